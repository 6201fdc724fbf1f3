"""One source of a `composite` aggregation on a shard: the first keys that it adds to the beginnings found so far."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from tamis.aggs.buckets.composite_sources import Part
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.key_table import SMALL_ARRAY, KeyTable
from tamis.aggs.streams import Stream
from tamis.aggs.tally import Keyed, Tally, best_of_each, counted, counted_values, route_by_key
from tamis.aggs.values.base import Extent, Flags, Values, distinct_rows
from tamis.aggs.values.stored import with_default
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.native import I64, entry_point

FIRST_LOOK = 1 << 11  # rows, which show where the page will end at the latest
LOOK_GROWTH = 16
SPARE_PAIRS = 4  # times as many as are wanted, before the limit is drawn in
CAUTION = 16  # docs share terms, and an owner has only some of them
NO_LIMIT = MAX_INT64, MAX_INT64


class Start(NamedTuple):
    """Where the page begins among the keys of the first owner."""

    code: int | None  # the least that is not below the key; None for the missing key
    is_known: bool
    is_left_out: bool


class Step:
    """A missing value has a code that no value has."""

    def __init__(self, part: Part, values: Values) -> None:
        self.part, self.values = part, values
        least, greatest = values.extent or (MIN_INT64 + 2, MAX_INT64)
        self.missing = least - 1 if least > MIN_INT64 else greatest + 1 if greatest < MAX_INT64 else MIN_INT64 + 1
        self._extent: Extent | None = values.extent and (min(least, self.missing), max(greatest, self.missing))
        self._flip = -1 if part.descends else 0  # `code ^ flip` rises in the part's order
        self._missing_sign = 1 if part.missing_is_last else -1

    def code_of(self, key: Any) -> tuple[int | None, bool]:
        if key is None:
            return None, True
        codes, is_known = self.values.codes_of(np.fromiter([key], object, 1))
        return codes.item(), is_known.item()

    def route(self, owners: I64, codes: I64, is_known: Flags | None, feed: Feed) -> Stream[Rows]:
        return route_by_key(feed, self._keyed(feed), owners, codes, is_known, self._extent)

    def first_pairs(self, feed: Feed, size: int, start: Start | None) -> Tally:
        """In order."""
        if not (self._extent and (self._extent[1] - self._extent[0]) * feed.owner_count < SMALL_ARRAY):
            count_first = partial(self._count_first, feed, size, start)
            table = reduce(KeyTable.absorb, feed.shared(count_first, self._keyed(feed)))
        elif self.part.has_missing:
            table = counted(feed, self._keyed(feed), self._extent)
        else:
            table = counted_values(feed, self.values)
        return self._first(Tally(*table.entries()), size, start)

    def _count_first(self, feed: Feed, size: int, start: Start | None, batches: Iterator[tuple[Rows, I64]]) -> KeyTable:
        """Rows beyond the first pairs that are known so far are not even counted."""
        low = MIN_INT64 if start is None or start.code is None else start.code ^ self._flip
        table, limit, look = KeyTable(feed.context, feed.owner_count, None), NO_LIMIT, FIRST_LOOK
        for rows, codes in batches:
            weights, done = feed.weights(rows), 0
            while done < len(codes):
                end, look = min(done + look, len(codes)), min(look * LOOK_GROWTH, MAX_INT64)
                places = np.empty(end - done, np.int64)
                count = _find_between(
                    rows.owners[done:end], codes[done:end], self._flip, self.missing, low, *limit, places
                )
                places, done = places[:count] + done, end
                table.add(rows.owners[places], codes[places], None if weights is None else weights[places])
                if table.used > SPARE_PAIRS * size:
                    found = self._first(Tally(*table.entries()), size, start)
                    table, limit = KeyTable(feed.context, feed.owner_count, None), self._limit(found, size)
                    table.add(*found)
        return table

    def owners_to_fill(self, size: int, doc_counts: I64) -> int:
        """How many of the first owners probably have so many pairs. Only terms are known to fill their extent."""
        term_count = 0 if self.values.dictionary is None else len(self.values.dictionary)
        return int(np.minimum(doc_counts, term_count).cumsum().searchsorted(size * CAUTION)) + 1

    def begins_with(self, found: Tally, start: Start) -> bool:
        return bool(len(found.keys) and found.owners[0] == 0 and self._compare(found.keys[:1], start) == 0)

    def _keyed(self, feed: Feed) -> Keyed:
        return feed.map(self._with_missing if self.part.has_missing else self.values.distinct)

    def _with_missing(self, rows: Rows) -> tuple[Rows, I64]:
        return distinct_rows(rows, *with_default(len(rows), *self.values.read(rows), self.missing))

    def _limit(self, found: Tally, size: int) -> tuple[int, int]:
        """An owner and a flipped code beyond which nothing can be among the first."""
        if len(found.keys) < size:
            return NO_LIMIT
        owner, code = found.owners.item(-1), found.keys.item(-1)
        return owner, MAX_INT64 if code == self.missing else code ^ self._flip

    def _compare(self, codes: I64, start: Start) -> I64:
        """-1, 0 or 1 as each comes before the start, is it, or comes after it."""
        is_missing = codes == self.missing
        if start.code is None:
            return np.where(is_missing, 0, -self._missing_sign)
        signs = np.where(codes < start.code, -1, (codes > start.code) | (not start.is_known))
        return np.where(is_missing, self._missing_sign, -signs if self.part.descends else signs)

    def _first(self, found: Tally, size: int, start: Start | None) -> Tally:
        if start is not None:
            found = found.take((found.owners > 0) | (self._compare(found.keys, start) >= start.is_left_out))
        groups, codes = 3 * found.owners + (found.keys == self.missing) * self._missing_sign, found.keys ^ self._flip
        best = best_of_each(1, np.zeros(len(codes), np.int64), -groups, codes, size)
        return found.take(best[np.lexsort((codes[best], groups[best]))])


@entry_point
def _find_between(
    owners: I64, codes: I64, flip: int, missing: int, low: int, last_owner: int, high: int, places: I64
) -> int:
    """The pairs from (0, low) to (last_owner, high), and the missing values of those owners."""
    count = 0
    for index in range(len(codes)):
        owner, code = owners[index], codes[index] ^ flip
        is_between = ((owner > 0) | (code >= low)) & ((owner < last_owner) | (code <= high))
        places[count] = index
        count += (owner <= last_owner) & (is_between | (codes[index] == missing))
    return count
