"""Dates and times as scripts hold them. Reading a part of one, and measuring between two, works on columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, timedelta, timezone, tzinfo
from typing import Any, Self

import numpy as np

from tamis.mapping.dates import date_format, gregorian
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, NANOS_PER_MILLI, SECOND
from tamis.mapping.dates.zones import to_instant, to_wall_clock
from tamis.script.columns import Compound, each_distinct, settle
from tamis.script.values import Opaque

# The length of each ChronoUnit: on the time line, on the wall clock, or in the calendar.
UNIT_NANOS = {"NANOS": 1, "MICROS": 1000}
UNIT_MILLIS = {"MILLIS": 1, "SECONDS": SECOND, "MINUTES": MINUTE, "HOURS": HOUR, "HALF_DAYS": 12 * HOUR}
UNIT_DAYS = {"DAYS": 1, "WEEKS": 7}
UNIT_MONTHS = {"MONTHS": 1, "YEARS": 12, "DECADES": 120, "CENTURIES": 1200}


@dataclass(frozen=True, slots=True)
class Moment(Opaque, Compound):
    millis: Any  # since 1970
    nanos: Any = 0  # past the millisecond
    zone: tzinfo = UTC

    def settled(self) -> Self:
        return replace(self, millis=int(settle(self.millis)), nanos=int(settle(self.nanos)))

    def sort_key(self) -> tuple[int, int]:
        return self.millis, self.nanos

    @property
    def wall_clock(self) -> Any:
        """What the zone's clocks show, as milliseconds since they showed 1970-01-01T00:00."""
        if isinstance(self.zone, timezone):
            return self.millis + self.zone.utcoffset(None) // timedelta(milliseconds=1)
        seconds, rest = divmod(self.millis, SECOND)
        return each_distinct(lambda second: to_wall_clock(second * SECOND, self.zone), seconds) + rest

    def at_wall_clock(self, wall_clock: int) -> Self:
        return replace(self, millis=to_instant(wall_clock, self.zone, self.wall_clock - self.millis))

    def get(self, field: str) -> Any:
        return FIELDS[field](self)

    def plus(self, amount: int, unit: str) -> Self:
        if unit in UNIT_DAYS:
            return self.at_wall_clock(self.wall_clock + amount * UNIT_DAYS[unit] * DAY)
        if unit in UNIT_MONTHS:
            days, time_of_day = divmod(self.wall_clock, DAY)
            return self.at_wall_clock(gregorian.add_months(days, amount * UNIT_MONTHS[unit]) * DAY + time_of_day)
        millis, nanos = divmod(self.nanos + amount * unit_nanos(unit), NANOS_PER_MILLI)
        return replace(self, millis=self.millis + millis, nanos=nanos)

    def until(self, end: "Moment", unit: str) -> Any:
        """How many whole units lie between them."""
        end = replace(end, zone=self.zone)
        nanos = end.nanos - self.nanos
        if unit in UNIT_NANOS:
            return toward_zero((end.millis - self.millis) * NANOS_PER_MILLI + nanos, UNIT_NANOS[unit])
        if unit in UNIT_MILLIS:
            return toward_zero(_less_a_started_one(end.millis - self.millis, nanos), UNIT_MILLIS[unit])
        if unit in UNIT_DAYS:
            return toward_zero(_less_a_started_one(end.wall_clock - self.wall_clock, nanos), UNIT_DAYS[unit] * DAY)
        months = end.get("PROLEPTIC_MONTH") - self.get("PROLEPTIC_MONTH")
        days, millis = (end.get(field) - self.get(field) for field in ("DAY_OF_MONTH", "MILLI_OF_DAY"))
        return toward_zero(_less_a_started_one(months, days * DAY + millis), UNIT_MONTHS[unit])

    def written(self, pattern: str) -> str:
        return date_format(pattern).format_nanos(self.millis * NANOS_PER_MILLI + self.nanos, self.zone)

    def local_text(self, shortest: bool = False) -> str:
        """ISO 8601 without a zone. The fraction has 0, 3, 6 or 9 digits, and the shortest form drops `:00`."""
        fraction = f".{self.get('NANO_OF_SECOND'):09}".removesuffix("000").removesuffix("000").removesuffix(".000")
        text = self.written("uuuu-MM-dd'T'HH:mm:ss")
        return text.removesuffix(":00") if shortest and not fraction else text + fraction

    def to_json(self) -> Any:
        return self.written("uuuu-MM-dd'T'HH:mm:ss.SSSXXX")


class Instant(Moment):
    __slots__ = ()

    def __str__(self) -> str:
        return self.local_text() + "Z"


class ZonedDateTime(Moment):
    __slots__ = ()

    def __str__(self) -> str:
        region = "" if isinstance(self.zone, timezone) else f"[{self.zone}]"
        return self.local_text(shortest=True) + self.written("XXX") + region


class LocalDateTime(Moment):
    """Kept as the moment at which UTC's clocks show it."""

    __slots__ = ()

    def __str__(self) -> str:
        return self.local_text(shortest=True)

    def to_json(self) -> str:
        return self.written("uuuu-MM-dd'T'HH:mm:ss.SSS")


class LocalDate(Moment):
    __slots__ = ()

    def __str__(self) -> str:
        return self.written("uuuu-MM-dd")

    def to_json(self) -> str:
        return str(self)


class Date(Moment):
    """java.util.Date."""

    __slots__ = ()

    def __str__(self) -> str:
        return self.written("EEE MMM dd HH:mm:ss 'UTC' uuuu")


def unit_nanos(unit: str) -> int:
    """A day counts as 24 hours."""
    if unit in UNIT_MONTHS:
        raise ValueError(f"the unit [{unit}] has no exact length")
    return UNIT_NANOS.get(unit) or (UNIT_MILLIS.get(unit) or UNIT_DAYS[unit] * DAY) * NANOS_PER_MILLI


def toward_zero(dividend: Any, divisor: int) -> Any:
    return (dividend + (dividend < 0) * (divisor - 1)) // divisor


def _less_a_started_one(count: Any, rest: Any) -> Any:
    """`count` boundaries were crossed; if the rest has the other sign, the last unit is not whole."""
    return count - np.sign(count) * (np.sign(count) == -np.sign(rest))


def _of_day(part: Callable[[int], int]) -> Callable[[Moment], Any]:
    return lambda moment: each_distinct(part, moment.wall_clock // DAY)


def _of_time(unit: int, cycle: int) -> Callable[[Moment], Any]:
    return lambda moment: moment.wall_clock % cycle // unit


def _day_of_year(days: int) -> int:
    return days - gregorian.from_date(gregorian.to_date(days)[0], 1, 1) + 1


# By the names of ChronoField and IsoFields.
FIELDS: dict[str, Callable[[Moment], Any]] = {
    "YEAR": _of_day(lambda days: gregorian.to_date(days)[0]),
    "MONTH_OF_YEAR": _of_day(lambda days: gregorian.to_date(days)[1]),
    "DAY_OF_MONTH": _of_day(lambda days: gregorian.to_date(days)[2]),
    "DAY_OF_YEAR": _of_day(_day_of_year),
    "WEEK_BASED_YEAR": _of_day(lambda days: gregorian.to_week_date(days)[0]),
    "WEEK_OF_WEEK_BASED_YEAR": _of_day(lambda days: gregorian.to_week_date(days)[1]),
    "DAY_OF_WEEK": _of_day(lambda days: gregorian.to_week_date(days)[2]),
    "ALIGNED_WEEK_OF_YEAR": lambda moment: (moment.get("DAY_OF_YEAR") + 6) // 7,
    "QUARTER_OF_YEAR": lambda moment: (moment.get("MONTH_OF_YEAR") + 2) // 3,
    "PROLEPTIC_MONTH": lambda moment: moment.get("YEAR") * 12 + moment.get("MONTH_OF_YEAR") - 1,
    "EPOCH_DAY": lambda moment: moment.wall_clock // DAY,
    "INSTANT_SECONDS": lambda moment: moment.millis // SECOND,
    "AMPM_OF_DAY": _of_time(12 * HOUR, DAY),
    "HOUR_OF_DAY": _of_time(HOUR, DAY),
    "MINUTE_OF_DAY": _of_time(MINUTE, DAY),
    "MINUTE_OF_HOUR": _of_time(MINUTE, HOUR),
    "SECOND_OF_DAY": _of_time(SECOND, DAY),
    "SECOND_OF_MINUTE": _of_time(SECOND, MINUTE),
    "MILLI_OF_DAY": _of_time(1, DAY),
    "MILLI_OF_SECOND": _of_time(1, SECOND),
    "NANO_OF_SECOND": lambda moment: moment.millis % SECOND * NANOS_PER_MILLI + moment.nanos,
}
