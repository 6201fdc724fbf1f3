"""The intervals of histograms on a shard: which one each value falls in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.feed import Feed, Rows
from tamis.aggs.rounding import Rounding
from tamis.aggs.tally import without_repeats
from tamis.aggs.values.base import EMPTY_EXTENT, Extent, Flags, Values, distinct_rows, occurring, spans
from tamis.aggs.values.shape import Kind, Shape
from tamis.aggs.values.stored import StoredRanges
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import NumbersField
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.native import F64, I64, entry_point, inlined

LOCATED_AT_ONCE = 64  # dates, which mostly share an interval
WHOLE = 1 << 53  # from here on, all doubles are whole
_WHOLE_BITS = np.float64(WHOLE).view(np.int64).item()
BYTES_PER_ROW = 64


class Intervals(Values):
    """Values whose codes stand for the intervals that those of `inner` fall in."""

    def __init__(self, inner: Values, shape: Shape) -> None:
        super().__init__(shape)
        self.inner = inner
        self.is_complete = inner.is_complete


class NumberIntervals(Intervals):
    """A key is the number of intervals from the offset, a whole double. Up to `WHOLE`, so is its code."""

    def __init__(self, inner: Values, interval: float, offset: float) -> None:
        super().__init__(inner, Shape(Kind.DOUBLE))
        self._interval, self._offset = interval, offset
        self.extent = inner.extent
        if inner.extent is not None and inner.extent[0] <= inner.extent[1]:
            self.extent = tuple(self.of_doubles(inner.as_doubles(np.array(inner.extent))).tolist())

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, doubles = self.inner.read_doubles(rows)
        return places, self.of_doubles(doubles)

    def of_doubles(self, values: F64) -> I64:
        return _codes_of_wholes(np.floor((values - self._offset) / self._interval))

    def keys(self, codes: I64) -> F64:
        beyond = (np.abs(codes) - WHOLE + _WHOLE_BITS).view(np.float64)
        return np.where(np.abs(codes) <= WHOLE, codes, np.copysign(beyond, codes))

    def codes_of(self, keys: NDArray[Any]) -> tuple[I64, Flags]:
        numbers = keys.astype(np.float64)
        return _codes_of_wholes(np.ceil(numbers)), np.ceil(numbers) == numbers


def _codes_of_wholes(wholes: F64) -> I64:
    if not len(wholes) or (wholes.min() > -WHOLE and wholes.max() < WHOLE):
        return wholes.astype(np.int64)
    sizes = np.abs(wholes)
    codes = np.where(sizes < WHOLE, sizes.astype(np.int64), sizes.view(np.int64) - _WHOLE_BITS + WHOLE)
    return np.where(wholes < 0, -codes, codes)


class DateIntervals(Intervals):
    """A key is an interval's start. Its code is its place in a list of starts or, if that is too long, the key."""

    def __init__(self, inner: Values, rounding: Rounding, extent: Extent | None = None) -> None:
        super().__init__(inner, Shape(Kind.DATE))
        self._rounding = rounding
        self._starts: I64 | None = None
        extent = self.extent = extent or inner.extent
        if extent is not None and extent[0] <= extent[1]:
            first, last = self._instants(np.array(extent)).tolist()
            self.extent = None
            if rounding.can_list(first, last):
                self._starts = rounding.starts_around(first, last)
                self.extent = 0, len(self._starts) - 2

    def _instants(self, codes: I64) -> I64:
        is_whole = self.inner.shape.kind not in (Kind.DOUBLE, Kind.UNSIGNED_LONG)
        return codes if is_whole else np.clip(self.inner.as_doubles(codes), -(2.0**62), 2.0**62).astype(np.int64)

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, codes = self.inner.read(rows)
        return places, self.of(codes)

    def of(self, codes: I64) -> I64:
        if self._starts is None:
            return self._rounding.round(self._instants(codes))
        places = np.empty(len(codes), np.int64)
        _locate(self._starts, self._instants(codes), places)
        return places

    def keys(self, codes: I64) -> I64:
        return codes if self._starts is None else self._starts[codes]

    def codes_of(self, keys: NDArray[Any]) -> tuple[I64, Flags]:
        instants = keys.clip(MIN_INT64, MAX_INT64).astype(np.int64)
        if self._starts is None:
            return instants, np.ones(len(keys), np.bool_)
        codes = self._starts.searchsorted(instants)
        return codes, self._starts[codes] == instants

    def count_run(self, run: range) -> tuple[I64, I64] | None:
        if self._starts is None or self.inner.shape.kind is not Kind.DATE:
            return None
        return occurring(self.inner.count_between(run, self._starts[:-1]))


class RangeIntervals(Intervals):
    """A range is in every interval that it touches, within the bounds."""

    def __init__(self, ranges: StoredRanges, feed: Feed, rule: Rounding | tuple[float, float], bounds: Any) -> None:
        super().__init__(ranges, ranges.shape)
        self._feed = feed
        self.is_complete = False
        assert ranges.extent is not None and isinstance(ranges.field.low, NumbersField)
        low, high = ranges.ends(np.arange(ranges.extent[1] + 1))
        self._intervals: NumberIntervals | DateIntervals
        if isinstance(rule, Rounding):
            low, high = np.maximum(low, max(bounds[0], MIN_INT64)), np.minimum(high, min(bounds[1], MAX_INT64))
            inside = low <= high
            extent = (int(low[inside].min()), int(high[inside].max())) if inside.any() else EMPTY_EXTENT
            self._intervals = DateIntervals(Values(Shape(Kind.DATE)), rule, extent)
            if self._intervals.extent is None:
                raise IllegalArgumentError("The ranges span too many intervals. Limit them with [hard_bounds].")
            first, last = self._intervals.of(low * inside), self._intervals.of(high * inside)
        else:
            least = np.maximum(ranges.field.low.as_doubles(low), bounds[0])
            greatest = np.minimum(ranges.field.low.as_doubles(high), bounds[1])
            self._intervals, inside = NumberIntervals(Values(Shape(Kind.DOUBLE)), *rule), least <= greatest
            first, last = self._intervals.of_doubles(least), self._intervals.of_doubles(greatest)
        self._firsts, self._counts = first, np.where(inside, np.minimum(last - first.astype(float) + 1, 2.0**40), 0)
        self.extent = None

    def distinct(self, rows: Rows) -> tuple[Rows, I64]:
        rows, ranges = distinct_rows(rows, *self.inner.read(rows))
        size = int(self._counts[ranges].sum()) * BYTES_PER_ROW
        self._feed.context.check_room(size, "the intervals that ranges span, without [hard_bounds]")
        counts = self._counts[ranges].astype(np.int64)
        return without_repeats(rows.take(np.arange(len(rows)).repeat(counts)), spans(self._firsts[ranges], counts))

    def keys(self, codes: I64) -> NDArray[Any]:
        return self._intervals.keys(codes)

    def codes_of(self, keys: NDArray[Any]) -> tuple[I64, Flags]:
        return self._intervals.codes_of(keys)


@inlined
def _place_of(starts: I64, instant: int) -> int:
    """Intervals are nearly even, so it can be guessed. The last of the starts is their end."""
    last = len(starts) - 2
    guess = (float(instant) - starts[0]) * (last / (float(starts[last]) - starts[0] + 1))
    place = int(min(max(guess, 0.0), last))
    while place < last and starts[place + 1] <= instant:
        place += 1
    while place and starts[place] > instant:
        place -= 1
    return place


@entry_point
def _locate(starts: I64, all_instants: I64, all_places: I64) -> None:
    place = 0
    for first in range(0, len(all_instants), LOCATED_AT_ONCE):
        last = min(first + LOCATED_AT_ONCE, len(all_instants))
        instants, places = all_instants[first:last], all_places[first:last]
        start, end, is_outside = starts[place], starts[place + 1], 0
        for index in range(len(instants)):
            places[index] = place
            is_outside |= (instants[index] < start) | (instants[index] >= end)
        for index in range(len(instants) * is_outside):
            if not starts[place] <= instants[index] < starts[place + 1]:
                place = _place_of(starts, instants[index])
            places[index] = place
