"""Rounds instants down to the start of their interval, on the clocks of a time zone.

An interval starts whenever the clocks show one of its boundaries. So an hour that they show twice is two intervals,
though a day begins only once. Where they skip a boundary, a day or a fixed interval starts as they jump.
"""

import re
from datetime import timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, SECOND
from tamis.mapping.dates.zones import EARLIEST, LATEST, to_wall_clock
from tamis.native import I64
from tamis.segment.columns import GREATEST
from tamis.view.arrays import sorted_distinct

PERIOD = 1 << 35  # about a year; a zone's changes are looked for a period at a time
PROBE_STEP = PERIOD >> 6
LISTED_AT_ONCE = 1 << 8  # intervals
MOST_LISTED = 1 << 18
MOST_LISTED_PERIODS = 300
MONDAY = 4 * DAY  # the first one of 1970
SHORTEST_MONTH = 28 * DAY
AVERAGE_MONTH = 2_629_746 * SECOND
LIMIT = 1 << 62  # instants beyond it count as if they were on it, so that no sum overflows

_DURATION = re.compile(r"([+-]?)([0-9]{1,18}) ?(ms|s|m|h|d)")
_MILLIS = {"ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}


class Interval(NamedTuple):
    millis: int  # if it has months, the least that it can have
    months: int = 0
    unit: str | None = None  # of the calendar; None for a fixed interval


CALENDAR_UNITS = {
    "second": Interval(SECOND, unit="second"),
    "minute": Interval(MINUTE, unit="minute"),
    "hour": Interval(HOUR, unit="hour"),
    "day": Interval(DAY, unit="day"),
    "week": Interval(7 * DAY, unit="week"),
    "month": Interval(SHORTEST_MONTH, 1, "month"),
    "quarter": Interval(3 * SHORTEST_MONTH, 3, "quarter"),
    "year": Interval(12 * SHORTEST_MONTH, 12, "year"),
}
CALENDAR_UNITS |= {f"1{letter}": unit for letter, unit in zip("smhdwMqy", CALENDAR_UNITS.values(), strict=True)}


def read_duration(parameter: str, given: str | int) -> int:
    """In milliseconds, perhaps with a sign."""
    match = _DURATION.fullmatch(f"{given}ms" if isinstance(given, int) or given == "0" else given.strip())
    if match is None or (millis := int(match[2]) * _MILLIS[match[3]]) >= LIMIT >> 8:
        raise IllegalArgumentError(
            f"failed to parse setting [{parameter}] with value [{given}] as a time value: "
            "unit is missing or unrecognized"
        )
    return -millis if match[1] == "-" else millis


def average_millis(unit: str) -> int:
    """Of a calendar unit or a duration."""
    interval = read_interval(None, None, unit)
    return interval.months * AVERAGE_MONTH or interval.millis


def read_interval(calendar: str | None, fixed: str | None, either: str | int | None) -> Interval:
    if sum(given is not None for given in (calendar, fixed, either)) > 1:
        raise IllegalArgumentError("Cannot use [fixed_interval] with [calendar_interval] configuration option.")
    if calendar is not None or either in CALENDAR_UNITS:
        if (calendar or either) not in CALENDAR_UNITS:
            raise IllegalArgumentError(
                f"The supplied interval [{calendar}] could not be parsed as a calendar interval."
            )
        return CALENDAR_UNITS[str(calendar or either)]
    length = either if fixed is None else fixed
    if length is None:
        raise IllegalArgumentError("Invalid interval specified, must be non-null and non-empty")
    if (millis := read_duration("date_histogram.fixedInterval", length)) < 1:
        raise IllegalArgumentError("Zero or negative time interval not supported")
    return Interval(millis)


class Rounding(NamedTuple):
    interval: Interval
    zone: tzinfo
    offset: int = 0  # moves every start

    def round(self, instants: I64) -> I64:
        instants = np.minimum(np.maximum(instants, -LIMIT), LIMIT) - self.offset
        if isinstance(self.zone, timezone):
            return self._floor(instants, to_wall_clock(0, self.zone)) + self.offset
        if not len(instants):
            return instants
        periods = sorted_distinct(np.concatenate((instants, instants - self.interval.millis)) // PERIOD)
        starts, shifts, earliest, carried = _stretches(self, tuple(np.union1d(periods, periods - 1).tolist()))
        stretch = starts.searchsorted(instants, "right") - 1
        floors = self._floor(instants, shifts[stretch])
        return np.where(floors >= earliest[stretch], floors, carried[stretch]) + self.offset

    def round_one(self, instant: int) -> int:
        return int(self.round(np.array([min(max(instant, -LIMIT), LIMIT)]))[0])

    def starts(self, first: int, last: int) -> I64:
        """Of the intervals from that of `first` to that of `last`. There are about `most_between` of them."""
        if first > last:
            return np.zeros(0, np.int64)
        first, last = max(first, -LIMIT), min(last, LIMIT)
        probes = [np.arange(first, last, self.interval.millis), np.array([last])]
        if not isinstance(self.zone, timezone):  # an interval can only be shorter next to a change
            periods = sorted_distinct((np.concatenate(probes) - self.offset) // PERIOD)
            nearby = np.union1d(periods, periods + 1).tolist()
            changes = np.array([at for period in nearby for at, _ in _changes(self.zone, period)]) + self.offset
            probes += [instants[(instants >= first) & (instants <= last)] for instants in (changes, changes - 1)]
        return sorted_distinct(self.round(np.concatenate(probes)))

    def starts_around(self, first: int, last: int) -> I64:
        """Those and some more on both sides, which lets the list be kept for others. `GREATEST` ends it."""
        step = max(min(self.interval.millis * LISTED_AT_ONCE, PERIOD), self.interval.millis)
        return _kept_starts(self, min(first - first % step, LIMIT), max(last + -last % step, -LIMIT))

    def can_list(self, first: int, last: int) -> bool:
        """Whether that is quick. A zone's changes have to be looked for in every year."""
        has_few_changes = isinstance(self.zone, timezone) or last - first <= MOST_LISTED_PERIODS * PERIOD
        return has_few_changes and self.most_between(first, last) <= MOST_LISTED

    def most_between(self, first: int, last: int) -> int:
        return max(last - first, 0) // self.interval.millis + 2

    def probes_between(self, first: int, last: int) -> int:
        """How often the zone's clocks may have to be read to find their changes."""
        return 0 if isinstance(self.zone, timezone) else max(last - first, 0) // PROBE_STEP

    def following(self, start: int) -> int:
        """The start of the next interval."""
        return int(self.starts(start, start + 2 * self.interval.millis + DAY * (self.interval.millis >= HOUR))[:2][-1])

    def _floor(self, instants: I64, shifts: I64 | int) -> I64:
        """As if the clocks had always been ahead by `shifts`."""
        millis, months, unit = self.interval
        shown = instants + shifts
        if not months:
            past_start: I64 = (shown - (MONDAY if unit == "week" else 0)) % millis
            return instants - past_start
        month = shown.view("datetime64[ms]").astype("datetime64[M]").view(np.int64) // months * months
        starts: I64 = month.view("datetime64[M]").astype("datetime64[ms]").view(np.int64)
        return starts - shifts


@lru_cache(maxsize=32)
def _kept_starts(rounding: Rounding, first: int, last: int) -> I64:
    return np.append(rounding.starts(first, last), GREATEST)


@lru_cache(maxsize=256)
def _stretches(rounding: Rounding, periods: tuple[int, ...]) -> tuple[I64, I64, I64, I64]:
    """For each time between two changes of the clocks: its start, its shift, the earliest start of an interval that
    its clocks can give, and the start of the interval that it begins in otherwise."""
    interval = rounding.interval
    is_days, is_clock_unit = interval.unit and interval.millis >= DAY, interval.unit and interval.millis < DAY
    (start, shift), *changes = (change for period in periods for change in _changes(rounding.zone, period))
    stretches = [(start, shift, -2 * LIMIT, 0)]
    for start, shift in changes:
        _, old_shift, old_earliest, old_carried = stretches[-1]
        if shift == old_shift:
            continue
        old_floor, floor = rounding._floor(np.array([start - 1, start]), np.array([old_shift, shift])).tolist()
        skips_a_boundary = floor + shift >= start + old_shift and not is_clock_unit
        carried = start if skips_a_boundary else old_floor if old_floor >= old_earliest else old_carried
        stretches.append((start, shift, start + (max(old_shift - shift, 0) if is_days else 0), carried))
    starts, shifts, earliest, all_carried = np.array(stretches, np.int64).T.copy()
    return starts, shifts, earliest, all_carried


@lru_cache(maxsize=1 << 14)
def _changes(zone: tzinfo, period: int) -> list[tuple[int, int]]:
    """The period's start and each instant in it at which the clocks jump, with their shift from then on."""

    def shift_at(instant: int) -> int:
        return to_wall_clock(instant, zone) - instant

    changes = [(period * PERIOD, shift_at(period * PERIOD))]
    if not EARLIEST // PERIOD <= period <= LATEST // PERIOD:
        return changes
    for before, after in pairwise(range(period * PERIOD - 1, (period + 1) * PERIOD, PROBE_STEP)):
        while shift_at(after) != changes[-1][1]:
            low, high = max(before, changes[-1][0]), after
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if shift_at(middle) == changes[-1][1] else (low, middle)
            changes.append((high, shift_at(high)))
    return changes
