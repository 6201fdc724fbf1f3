"""`multi_terms`: `terms` whose keys are tuples, with a value of each of some fields."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.base import Result
from tamis.aggs.buckets.terms import Options, Terms
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.options import read_parameters
from tamis.aggs.tally import Tally, counted_values
from tamis.aggs.values.base import NOTHING, Flags, Values, tuples_of
from tamis.aggs.values.shape import KEYS, Kind, Shape, double_text
from tamis.aggs.values.source import Source, SourceOptions
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.mapping.fields.base import MAX_INT64
from tamis.native import I64
from tamis.view.arrays import sorted_distinct

NARROW_EXTENT = 1 << 20


class MultiOptions(Options, kw_only=True):
    terms: list[SourceOptions]


class MultiTerms(Terms):
    typed_name = "multi_terms"

    def configure(self, body: dict[str, Any]) -> None:
        if unknown := body.keys() & {*SourceOptions.__struct_fields__, "include", "exclude"}:
            raise MalformedContentError(f"[{self.type}] unknown field [{min(unknown)}]")
        options = read_parameters(self.type, body, MultiOptions)
        if len(options.terms) < 2:
            raise IllegalArgumentError(
                f"The [terms] parameter in the aggregation [{self.name}] must be present and have at least 2 fields or "
                "scripts. For a single field use the terms aggregation."
            )
        for term in options.terms:
            Source(self, term, KEYS)
        options.min_doc_count = max(options.min_doc_count, 1)
        self.take_options(options)
        self.is_plain = False  # nearly every row may have a combination of its own

    def values(self, feed: Feed) -> Values:
        return feed.memo((self, Values), lambda: Combinations(feed, [source.on(feed) for source in self.sources]))

    def buckets(self, chosen: Tally) -> list[Result]:
        keys = [
            [_shown(source.shape, part) for source, part in zip(self.sources, key, strict=True)] for key in chosen.keys
        ]
        return [
            {"key": key, "key_as_string": "|".join(map(_text, key)), "doc_count": count}
            for key, count in zip(keys, chosen.counts.tolist(), strict=True)
        ]


def _shown(shape: Shape, key: Any) -> Any:
    if shape.kind is Kind.BOOLEAN and shape.pattern is None:
        return bool(key)
    head = shape.key(key)
    return head.get("key_as_string", head["key"])


def _text(part: Any) -> str:
    return double_text(part) if isinstance(part, float) else str(part).lower() if isinstance(part, bool) else str(part)


class Digit(NamedTuple):
    """One source's place in the code of a combination."""

    values: Values
    known: I64  # its codes, ascending; the digit is a place among them
    prefixes: I64 | None  # where the earlier digits would overflow: the codes that they make, to be numbered anew


class Combinations(Values):
    """Those that occur in one feed. A code is a number with a digit for each source."""

    def __init__(self, feed: Feed, parts: Sequence[Values]) -> None:
        super().__init__(Shape(Kind.LONG))
        self._digits: list[Digit] = []
        size = 1
        for values in parts:
            known = _known_codes(feed, values)
            prefixes = _known_codes(feed, self) if size * len(known) > MAX_INT64 else None
            self._digits.append(Digit(values, known, prefixes))
            size = len(known) * (size if prefixes is None else len(prefixes))
            self.extent = 0, size - 1

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, codes = None, np.zeros(len(rows), np.int64)
        for values, known, prefixes in self._digits:
            kept, own = values.read(rows if places is None else rows.take(places))
            if kept is not None:
                is_new = (np.diff(kept, prepend=-1) != 0) | (np.diff(own, prepend=0) != 0)
                kept, own = kept[is_new], own[is_new]
                places, codes = kept if places is None else places[kept], codes[kept]
            if not (len(own) and len(known)):
                return NOTHING, NOTHING
            # Codes stay within the extent even if a script gives other values than before.
            has_no_holes = values.extent == (known[0], int(known[0]) + len(known) - 1)
            codes = codes if prefixes is None else prefixes[:-1].searchsorted(codes)
            codes = codes * len(known) + (own - known[0] if has_no_holes else known[:-1].searchsorted(own))
        return places, codes

    def parts(self, codes: I64) -> list[tuple[Values, I64]]:
        parts = []
        for values, known, prefixes in reversed(self._digits):
            codes, digits = np.divmod(codes, max(len(known), 1))
            codes = codes if prefixes is None else prefixes[codes]
            parts.append((values, known[digits]))
        return parts[::-1]

    def keys(self, codes: I64) -> NDArray[Any]:
        return tuples_of([values.keys(own) for values, own in self.parts(codes)])

    def codes_of(self, keys: NDArray[Any]) -> tuple[I64, Flags]:
        codes, is_known = np.zeros(len(keys), np.int64), np.ones(len(keys), np.bool_)
        for place, (values, known, prefixes) in enumerate(self._digits):
            own, is_own = values.codes_of(np.fromiter((key[place] for key in keys), object, len(keys)))
            is_known &= is_own & np.isin(own, known)
            if prefixes is not None:
                is_known &= np.isin(codes, prefixes)
                codes = prefixes.searchsorted(codes)
            codes = codes * len(known) + known.searchsorted(own)
        return codes, is_known


def _known_codes(feed: Feed, values: Values) -> I64:
    """At least those that occur."""
    if values.extent is not None and values.extent[1] - values.extent[0] < NARROW_EXTENT:
        return values.extent[0] + np.arange(values.extent[1] - values.extent[0] + 1)
    return sorted_distinct(counted_values(feed, values).entries()[1])
