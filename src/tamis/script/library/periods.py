"""java.time.Period: an amount of time in the calendar's years, months and days."""

import calendar
import re
from dataclasses import astuple, dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Self

from tamis.script.classes import define
from tamis.script.errors import JavaError
from tamis.script.library.dates import Constant, to_local_date
from tamis.script.moments import Moment, toward_zero
from tamis.script.values import Opaque

_PARTS = ("years", "months", "days")
_TEXT = re.compile("([+-]?)P(?=.)" + "".join(f"(?:([+-]?[0-9]{{1,10}}){unit})?" for unit in "YMWD"), re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Period(Opaque):
    years: int = 0
    months: int = 0
    days: int = 0

    def __post_init__(self) -> None:
        if not all(-(1 << 31) <= part < 1 << 31 for part in astuple(self)):
            raise JavaError("ArithmeticException", "integer overflow")

    @property
    def total_months(self) -> int:
        return 12 * self.years + self.months

    def normalized(self) -> Self:
        years = toward_zero(self.total_months, 12)
        return replace(self, years=years, months=self.total_months - 12 * years)

    def times(self, factor: int) -> "Period":
        return Period(*(part * factor for part in astuple(self)))

    def plus(self, other: "Period") -> "Period":
        return Period(self.years + other.years, self.months + other.months, self.days + other.days)

    def added_to(self, moment: Moment, sign: int) -> Moment:
        return moment.plus(sign * self.total_months, "MONTHS").plus(sign * self.days, "DAYS")

    def to_json(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return "P" + ("".join(f"{part}{unit}" for part, unit in zip(astuple(self), "YMD", strict=True) if part) or "0D")


def _between(start: Moment, end: Moment) -> Period:
    start, end = to_local_date(start), to_local_date(end)
    months = int(start.until(end, "MONTHS"))
    days = int(end.get("DAY_OF_MONTH") - start.get("DAY_OF_MONTH"))
    if end.millis > start.millis and days < 0:
        days = int(start.plus(months, "MONTHS").until(end, "DAYS"))
    elif end.millis < start.millis and days > 0:  # Java counts back to the same day of the next month
        days -= calendar.monthrange(end.get("YEAR"), end.get("MONTH_OF_YEAR"))[1]
    return Period(0, months, days).normalized()


def _parse(text: str) -> Period:
    if not (parts := _TEXT.fullmatch(text)):
        raise JavaError("DateTimeParseException", "Text cannot be parsed to a Period")
    years, months, weeks, days = (int(part or 0) for part in parts.groups()[1:])
    return Period(years, months, 7 * weeks + days).times(-1 if parts[1] == "-" else 1)


def _part(period: Period, unit: Constant) -> int:
    if unit.name.lower() not in _PARTS:
        raise JavaError("UnsupportedTemporalTypeException", f"Unsupported unit: {unit}")
    return int(getattr(period, unit.name.lower()))


def _with(part: str, period: Period, amount: int) -> Period:
    return replace(period, **{part: amount})


def _shifted(part: str, sign: int, period: Period, amount: int) -> Period:
    return period.plus(Period(**{part: sign * amount}))


for _part_name in _PARTS:
    _title = _part_name.capitalize()
    define("Period", {
        f"static def of{_title}(int)": partial(_with, _part_name, Period()),
        f"int get{_title}()": attrgetter(_part_name),
        f"def with{_title}(int)": partial(_with, _part_name),
        f"def plus{_title}(long)": partial(_shifted, _part_name, 1),
        f"def minus{_title}(long)": partial(_shifted, _part_name, -1),
    })  # fmt: skip
define("Period", {
    "static def of(int, int, int)": Period,
    "static def ofWeeks(int)": lambda weeks: Period(days=7 * weeks),
    "static def between(LocalDate, LocalDate)": _between,
    "static def parse(String)": _parse,
    "long get(ChronoUnit)": _part,
    "long toTotalMonths()": attrgetter("total_months"),
    "boolean isZero()": lambda period: period == Period(),
    "boolean isNegative()": lambda period: min(astuple(period)) < 0,
    "def normalized()": Period.normalized,
    "def negated()": lambda period: period.times(-1),
    "def multipliedBy(int)": Period.times,
    "def plus(Period)": Period.plus,
    "def minus(Period)": lambda period, other: period.plus(other.times(-1)),
}, extends="TemporalAmount", instances=(Period,), constants={"ZERO": Period()})  # fmt: skip
define("LocalDate", {"def until(LocalDate)": _between})
