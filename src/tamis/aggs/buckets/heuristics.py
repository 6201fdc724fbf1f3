"""How significant a term is, from how often it occurs in a bucket and in the background."""

import math
import sys
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from tamis.aggs.options import Parameters
from tamis.aggs.scripts import runner
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.native import F64, I64
from tamis.script import contexts, parse_script

IGNORED_RISE = 1.05  # `p_value` takes no notice of a smaller one


class Frequencies(NamedTuple):
    """Of each term. Scripts know them by these names, after an underscore."""

    subset_freq: I64
    subset_size: I64
    superset_freq: I64
    superset_size: I64


class Table(NamedTuple):
    """Documents, by whether they are in the bucket and whether they have the term."""

    inside_with: F64
    inside: F64
    outside_with: F64
    outside: F64

    @property
    def is_rarer_inside(self) -> Any:
        return self.inside_with / self.inside < self.outside_with / self.outside

    @property
    def log_likelihood_ratio(self) -> F64:
        """Of the term's having a rate of its own inside, against one rate for all."""
        share = (self.inside_with + self.outside_with) / (self.inside + self.outside)
        cells = [
            (seen, size * rate)
            for count, size in ((self.inside_with, self.inside), (self.outside_with, self.outside))
            for seen, rate in ((count, share), (size - count, 1 - share))
        ]
        ratio: F64 = np.sum([np.where(seen > 0, seen * np.log(seen / expected), 0) for seen, expected in cells], axis=0)
        return ratio


class Heuristic(Parameters, kw_only=True):
    """Only a score above zero is significant."""

    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        raise NotImplementedError


class Jlh(Heuristic):
    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        subset_freq, subset_size, superset_freq, superset_size = frequencies
        inside, overall = subset_freq / subset_size, np.maximum(superset_freq, 1) / superset_size
        return (inside - overall) * (inside / overall)


class Percentage(Heuristic):
    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        return np.where(frequencies.superset_freq, frequencies.subset_freq / frequencies.superset_freq, 0)


class Scripted(Heuristic, kw_only=True):
    script: Any

    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        run = runner(parse_script(self.script), contexts.HEURISTIC, context)
        distinct, places = np.unique(np.stack(frequencies, axis=1), axis=0, return_inverse=True)
        names = [f"_{name}" for name in Frequencies._fields]
        return np.array([run(dict(zip(names, each, strict=True))) for each in distinct], np.float64)[places.ravel()]


class OnTable(Heuristic, kw_only=True):
    background_is_superset: bool = True

    def table(self, frequencies: Frequencies) -> Table:
        inside_with, inside, outside_with, outside = (each.astype(np.float64) for each in frequencies)
        if self.background_is_superset:
            outside_with, outside = outside_with - inside_with, outside - inside
            if ((outside_with < 0) | (outside < outside_with)).any():
                raise IllegalArgumentError(
                    "The background does not hold all the documents of the bucket. Did you use a background filter? "
                    "Then set [background_is_superset] to false"
                )
        return Table(inside_with, inside, outside_with, outside)


class NormalizedDistance(OnTable):
    """Cilibrasi and Vitanyi's, turned round so that nearer is higher."""

    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        both, inside, outside_with, outside = self.table(frequencies)
        logs = np.log([both + outside_with, inside])
        distance = (logs.max(axis=0) - np.log(both)) / (np.log(inside + outside) - logs.min(axis=0))
        return np.where((outside_with == 0) & (both == inside), 1, np.exp(-distance))


class Association(OnTable, kw_only=True):
    include_negatives: bool = False

    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        table = self.table(frequencies)
        return np.where(table.is_rarer_inside & (not self.include_negatives), 0, self.strength(table))

    def strength(self, table: Table) -> F64:
        raise NotImplementedError


class ChiSquare(Association):
    def strength(self, table: Table) -> F64:
        inside_with, inside, outside_with, outside = table
        total, with_term = inside + outside, inside_with + outside_with
        cross = inside_with * outside - inside * outside_with
        return total * cross**2 / (inside * outside * with_term * (total - with_term))


class MutualInformation(Association):
    def strength(self, table: Table) -> F64:
        is_independent = table.inside_with * table.outside == table.inside * table.outside_with
        return np.where(is_independent, 0, table.log_likelihood_ratio / (table.inside + table.outside) / math.log(2))


class PValue(OnTable, kw_only=True):
    """Minus the logarithm of the chance of so great a rise, by a likelihood-ratio test."""

    normalize_above: Annotated[int, Meta(ge=0)] = 0

    def scores(self, frequencies: Frequencies, context: RequestContext) -> F64:
        whole = self.table(frequencies)
        inside_with, inside = self._normalized(whole.inside_with, whole.inside)
        outside_with, outside = self._normalized(whole.outside_with, whole.outside)
        outside_with = np.floor(np.minimum(IGNORED_RISE * outside_with, inside_with / inside * outside) + 0.5)
        ratio = Table(inside_with, inside, outside_with, outside).log_likelihood_ratio
        chance = _erfc(np.sqrt(ratio.clip(0)))
        has_risen = whole.inside_with * whole.outside > whole.inside * whole.outside_with
        return np.where(has_risen, -np.log(chance.clip(sys.float_info.min)), 0)

    def _normalized(self, count: F64, size: F64) -> tuple[F64, F64]:
        smaller = size.clip(None, self.normalize_above or math.inf)
        return np.floor(count * smaller / size), smaller


_erfc: Callable[[F64], F64] = np.vectorize(math.erfc, [np.float64])


class HeuristicOptions(Parameters, kw_only=True):
    jlh: Jlh | None = None
    percentage: Percentage | None = None
    script_heuristic: Scripted | None = None
    gnd: NormalizedDistance | None = None
    chi_square: ChiSquare | None = None
    mutual_information: MutualInformation | None = None
    p_value: PValue | None = None

    def heuristic(self) -> Heuristic:
        given = [name for name in HeuristicOptions.__struct_fields__ if getattr(self, name) is not None]
        if len(given) > 1:
            raise IllegalArgumentError(f"only one significance heuristic may be given, but found [{', '.join(given)}]")
        chosen: Heuristic = getattr(self, given[0]) if given else Jlh()
        return chosen
