"""The functions of a `function_score` query. Each maps a batch of matches to a float64 for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import mmh3
import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.geo import arc_distance
from tamis.mapping.fields.base import NumbersField
from tamis.mapping.fields.geo_point import GeoPointField
from tamis.native import F64, I64
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher
from tamis.script import Script, contexts
from tamis.script.formulas import CURVES, random_fractions
from tamis.view.columns import ColumnValues
from tamis.view.view import View

MODIFIERS: dict[str, Callable[[F64], F64]] = {
    "none": lambda values: values,
    "log": np.log10,
    "log1p": lambda values: np.log10(values + 1),
    "log2p": lambda values: np.log10(values + 2),
    "ln": np.log,
    "ln1p": np.log1p,
    "ln2p": lambda values: np.log1p(values + 1),
    "square": np.square,
    "sqrt": np.sqrt,
    "reciprocal": np.reciprocal,
}
MULTI_VALUE_MODES = {"min": np.minimum, "max": np.maximum, "sum": np.add, "avg": np.add}


class Function(Protocol):
    @property
    def description(self) -> str: ...

    def __call__(self, searcher: Searcher, matches: Matches) -> F64: ...

    def ceiling(self, searcher: Searcher) -> float:
        """No doc scores more. Infinite if that is unknown, or if the function may fail on some doc."""
        return 1.0


@dataclass(frozen=True)
class One(Function):
    """Stands under a `weight` that has no function."""

    description = "constant score 1.0 - no function provided"

    def __call__(self, searcher: Searcher, matches: Matches) -> F64:
        return np.ones(len(matches.docs))


@dataclass(frozen=True)
class FieldValueFactor(Function):
    name: str
    field: NumbersField | None  # None if it is not mapped
    factor: float
    modifier: str
    missing: float | None

    @property
    def description(self) -> str:
        default = "" if self.missing is None else f"?:{self.missing}"
        return f"field value function: {self.modifier}(doc['{self.name}'].value{default} * factor={self.factor})"

    def __call__(self, searcher: Searcher, matches: Matches) -> F64:
        column = searcher.view.column(self.name, matches.docs)
        if self.missing is None and not column.is_single and not column.counts.all():
            raise IllegalArgumentError(f"Missing value for field [{self.name}]")
        numbers = self.field.as_doubles(column.values) if self.field else np.zeros(0)
        values = column.reduce(np.minimum, numbers, self.missing or 0.0)
        scores = self._modified(values)
        if np.count_nonzero(scores < 0):
            first = np.argmax(scores < 0)
            raise IllegalArgumentError(
                "field value function must not produce negative scores, but got: "
                f"[{scores[first]}] for field value: [{values[first]}]"
            )
        return scores

    def ceiling(self, searcher: Searcher) -> float:
        """Where a modifier is valid for the least and the greatest value, it is greatest at one of them."""
        view = searcher.view
        if self.field is None or self.name in view.mapping.runtime:
            return np.inf
        ends, is_complete = view.extent(self.name)
        if self.missing is None and not is_complete:
            return np.inf
        values = self.field.as_doubles(ends)
        with np.errstate(all="ignore"):
            scores: list[float] = self._modified(
                values if is_complete else np.append(values, self.missing or 0)
            ).tolist()
        return max(scores, default=0) if all(score >= 0 for score in scores) else np.inf

    def _modified(self, values: F64) -> F64:
        return MODIFIERS[self.modifier](values * float(np.float32(self.factor)))


@dataclass(frozen=True)
class Distance:
    """From an origin to a field's values: in metres for points, in milliseconds for dates."""

    field: NumbersField
    origin: tuple[float, ...]

    def of(self, view: View, docs: I64) -> tuple[ColumnValues, F64]:
        column = view.column(self.field.name, docs)
        if isinstance(self.field, GeoPointField):
            return column, arc_distance(*self.field.as_places(column.values), *self.origin)
        return column, np.abs(self.field.as_doubles(column.values) - self.origin[0])


@dataclass(frozen=True)
class Decay(Function):
    """A document with no value scores 1."""

    curve: str
    distance: Distance
    scale: float
    offset: float
    decay: float
    mode: str

    @property
    def description(self) -> str:
        return f"Function for field {self.distance.field.name}: {self.curve} decay"

    def __call__(self, searcher: Searcher, matches: Matches) -> F64:
        column, distances = self.distance.of(searcher.view, matches.docs)
        distances = column.reduce(MULTI_VALUE_MODES[self.mode], np.maximum(distances - self.offset, 0), 0.0)
        if self.mode == "avg":
            distances /= np.maximum(column.counts, 1)
        scores: F64 = CURVES[self.curve](distances, self.scale, self.decay)
        return scores


@dataclass(frozen=True)
class RandomScore(Function):
    """From 0 up to 1, by a hash of the seed and of the field's least value."""

    seed: int
    field: str
    holds_terms: bool

    @property
    def description(self) -> str:
        return f"random score function (seed: {self.seed}, field: {self.field})"

    def __call__(self, searcher: Searcher, matches: Matches) -> F64:
        column = searcher.view.column(self.field, matches.docs)
        keys = column.reduce(np.minimum, column.values, -1)
        if self.holds_terms:
            keys = self._term_hashes(searcher.view, matches.docs, keys)
        fractions: F64 = random_fractions(keys, self.seed)
        return fractions

    def _term_hashes(self, view: View, docs: I64, ordinals: I64) -> I64:
        """Ordinals change when segments merge, and a document's score must not."""
        has_term = ordinals >= 0
        docs, ordinals = docs[has_term], ordinals[has_term]
        segments = np.searchsorted(view.bases, docs, side="right")
        _, first, inverse = np.unique(segments << 32 | ordinals, return_index=True, return_inverse=True)
        terms = view.terms_at(self.field, docs[first].tolist(), ordinals[first].tolist())
        hashes = np.zeros(len(has_term), np.int64)
        hashes[has_term] = np.fromiter(map(mmh3.hash, terms), np.int64, len(terms))[inverse]
        return hashes


@dataclass(frozen=True)
class ScriptScore(Function):
    script: Script

    description = "script score function"

    def __call__(self, searcher: Searcher, matches: Matches) -> F64:
        scores: F64 = searcher.script(self.script, contexts.SCORE).column(*matches)
        if not (scores >= 0).all():
            raise IllegalArgumentError(
                f"script score function must not produce negative scores, but got: [{scores[~(scores >= 0)][0]}]"
            )
        return scores

    def ceiling(self, searcher: Searcher) -> float:
        script = searcher.script(self.script, contexts.SCORE)
        return np.inf if script.uses_score else float(script.ceiling(0.0))
