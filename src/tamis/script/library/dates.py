"""java.time: moments, zones, units and durations."""

import calendar
import time
from dataclasses import dataclass, replace
from datetime import UTC, timedelta, timezone, tzinfo
from functools import partial
from typing import Any, Self
from zoneinfo import ZoneInfo

from tamis.mapping.dates import gregorian, parse_zone
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, NANOS_PER_MILLI, SECOND
from tamis.mapping.dates.zones import to_instant
from tamis.script import moments
from tamis.script.classes import define
from tamis.script.columns import Compound, settle, whole
from tamis.script.errors import JavaError
from tamis.script.members import checked_index
from tamis.script.moments import (
    Date,
    Instant,
    LocalDate,
    LocalDateTime,
    Moment,
    ZonedDateTime,
    toward_zero,
    unit_nanos,
)
from tamis.script.values import Opaque


@dataclass(frozen=True, slots=True)
class Constant(Opaque):
    """A member of a Java enum."""

    name: str
    ordinal: int

    def sort_key(self) -> int:
        return self.ordinal

    def to_json(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.name


def define_enum(name: str, names: list[str]) -> list[Constant]:
    kind = type(name, (Constant,), {"__slots__": ()})
    members = {member: kind(member, ordinal) for ordinal, member in enumerate(names)}
    define(name, {"static def valueOf(String)": lambda member: list(members.values())[names.index(member)]})
    define(name, extends="Enum", instances=(kind,), constants=members)
    return list(members.values())


@dataclass(frozen=True, slots=True)
class Zone(Opaque):
    rules: tzinfo

    def to_json(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return str(self.rules) if isinstance(self.rules, ZoneInfo) else Instant(0, 0, self.rules).written("XXX")


def zone_named(name: str) -> Zone:
    """`UTC` is a region, whose name shows in a date's text."""
    return Zone(ZoneInfo(name) if name in ("UTC", "GMT") else parse_zone(name))


@dataclass(frozen=True, slots=True)
class Duration(Opaque, Compound):
    millis: Any
    nanos: Any = 0

    @classmethod
    def of(cls, amount: int, unit: str) -> Self:
        return cls(*divmod(amount * unit_nanos(unit), NANOS_PER_MILLI))

    def settled(self) -> Self:
        return self.of(int(settle(self.millis)) * NANOS_PER_MILLI + int(settle(self.nanos)), "NANOS")

    def sort_key(self) -> int:
        return int(self.millis * NANOS_PER_MILLI + self.nanos)

    def added_to(self, moment: Moment, sign: int) -> Moment:
        return moment.plus(sign * self.sort_key(), "NANOS")

    def to_json(self) -> str:
        return str(self)

    def __str__(self) -> str:
        sign, (seconds, nanos) = "-" * (self.sort_key() < 0), divmod(abs(self.sort_key()), 10**9)
        parts = (seconds // 3600, "H"), (seconds // 60 % 60, "M"), (f"{seconds % 60}.{nanos:09}".rstrip("0"), "S")
        texts = [(str(amount).removesuffix("."), letter) for amount, letter in parts]
        return "PT" + ("".join(sign + amount + letter for amount, letter in texts if amount != "0") or "0S")


def _between(start: Moment, end: Moment) -> Duration:
    borrowed, nanos = divmod(end.nanos - start.nanos, NANOS_PER_MILLI)
    return Duration(end.millis - start.millis + borrowed, nanos)


def _local(year: int, month: int, day: int, hour: int = 0, minute: int = 0, second: int = 0, nano: int = 0) -> Moment:
    try:
        if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60 and 0 <= nano < 10**9):
            raise ValueError("no such time of day")
        millis = gregorian.from_date(year, month, day) * DAY + hour * HOUR + minute * MINUTE + second * SECOND
    except ValueError as problem:
        raise JavaError("DateTimeException", f"Invalid date: {problem}") from None
    return LocalDateTime(millis).plus(nano, "NANOS")


def _zoned(moment: Moment, zone: Zone) -> Moment:
    """The same instant."""
    return ZonedDateTime(moment.millis, moment.nanos, zone.rules)


def _placed(moment: Moment, zone: Zone) -> Moment:
    """The same time on the wall clock."""
    return ZonedDateTime(to_instant(moment.wall_clock, zone.rules), moment.nanos, zone.rules)


def to_local_time(moment: Moment) -> Moment:
    return LocalDateTime(moment.wall_clock, moment.nanos)


def to_local_date(moment: Moment) -> Moment:
    return LocalDate(moment.wall_clock // DAY * DAY)


def without_zone(moment: Moment) -> Moment:
    return Instant(moment.millis, moment.nanos)


def _at_zone(moment: Moment, zone: Zone) -> Moment:
    return (_zoned if type(moment) is Instant else _placed)(moment, zone)


def _truncated(moment: Moment, unit: Constant) -> Moment:
    since_midnight = moment.get("MILLI_OF_DAY") * NANOS_PER_MILLI + moment.nanos
    millis, nanos = divmod(since_midnight - since_midnight % unit_nanos(unit.name), NANOS_PER_MILLI)
    return replace(moment.at_wall_clock(moment.wall_clock // DAY * DAY + millis), nanos=nanos)


def _with(field: str, moment: Moment, value: int) -> Moment:
    """Moves by the field's unit, on the wall clock."""
    if field not in _UNIT_OF_FIELD:
        raise JavaError("UnsupportedTemporalTypeException", f"Unsupported field: {field}")
    local = to_local_time(moment).plus(value - int(moment.get(field)), _UNIT_OF_FIELD[field])
    if local.get(field) != value:
        raise JavaError("DateTimeException", f"Invalid value for {field}: {value}")
    return replace(moment.at_wall_clock(local.millis), nanos=local.nanos)


def _is_before(first: Moment, second: Moment) -> Any:
    return _between(second, first).millis < 0


def _shifted(sign: int, unit: str, moment: Moment, amount: int) -> Moment:
    return moment.plus(sign * amount, unit)


_UNIT_OF_FIELD = {
    "YEAR": "YEARS", "MONTH_OF_YEAR": "MONTHS", "DAY_OF_MONTH": "DAYS", "DAY_OF_YEAR": "DAYS", "DAY_OF_WEEK": "DAYS",
    "HOUR_OF_DAY": "HOURS", "MINUTE_OF_HOUR": "MINUTES", "SECOND_OF_MINUTE": "SECONDS", "MILLI_OF_SECOND": "MILLIS",
    "NANO_OF_SECOND": "NANOS",
}  # fmt: skip
_PARTS = {
    "Year": "YEAR", "MonthValue": "MONTH_OF_YEAR", "DayOfMonth": "DAY_OF_MONTH", "DayOfYear": "DAY_OF_YEAR",
    "Hour": "HOUR_OF_DAY", "Minute": "MINUTE_OF_HOUR", "Second": "SECOND_OF_MINUTE", "Nano": "NANO_OF_SECOND",
    # Elasticsearch 7 also had Joda's names.
    "MonthOfYear": "MONTH_OF_YEAR", "HourOfDay": "HOUR_OF_DAY", "MinuteOfHour": "MINUTE_OF_HOUR",
    "SecondOfMinute": "SECOND_OF_MINUTE", "WeekOfWeekyear": "WEEK_OF_WEEK_BASED_YEAR",
}  # fmt: skip
_UNITS = [*moments.UNIT_NANOS, *moments.UNIT_MILLIS, *moments.UNIT_DAYS, *moments.UNIT_MONTHS]
_MONTH_NAMES = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"

define("Enum", {"String name()": str, "int ordinal()": Constant.sort_key}, extends="Comparable")
define_enum("ChronoUnit", _UNITS)
_FIELDS = define_enum("ChronoField", list(moments.FIELDS))
define("IsoFields", constants={field.name: field for field in _FIELDS})
define_enum("TextStyle", ["FULL", "SHORT", "NARROW"])
_MONTHS = define_enum("Month", _MONTH_NAMES.split())
_WEEKDAYS = define_enum("DayOfWeek", ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"])
for _name, _members in (("Month", _MONTHS), ("DayOfWeek", _WEEKDAYS)):
    define(_name, {
        "static def of(int)": partial(lambda members, value: members[checked_index(value - 1, len(members))], _members),
        "int getValue()": lambda member: member.ordinal + 1,
        "String getDisplayName(TextStyle, Locale)":
            lambda member, style, _: member.name.capitalize()[: (None, 3, 1)[style.ordinal]],
    })  # fmt: skip
define(
    "ChronoUnit", {"columnar long between(Temporal, Temporal)": lambda unit, start, end: start.until(end, unit.name)}
)
define("ZoneId", {
    "static def of(String)": zone_named,
    "static def systemDefault()": lambda: zone_named("UTC"),
    "String getId()": str,
}, extends="ZoneOffset TimeZone", instances=(Zone,))  # fmt: skip
define("ZoneOffset", {
    "static def of(String)": zone_named,
    "static def ofHours(int)": lambda hours: Zone(timezone(timedelta(hours=hours))),
    "int getTotalSeconds()": lambda zone: Instant(0, 0, zone.rules).wall_clock // SECOND,
}, constants={"UTC": Zone(UTC)})  # fmt: skip
define("TimeZone", {"static def getTimeZone(String)": zone_named})

define("Temporal", {
    **{f"columnar int get{part}()": partial(Moment.get, field=field) for part, field in _PARTS.items()},
    **{f"def with{part.removesuffix('Value')}(int)": partial(_with, field) for part, field in _PARTS.items()},
    **{f"def plus{unit.capitalize()}(long)": partial(_shifted, 1, unit) for unit in _UNITS},
    **{f"def minus{unit.capitalize()}(long)": partial(_shifted, -1, unit) for unit in _UNITS},
    "def plus(long, ChronoUnit)": lambda moment, amount, unit: moment.plus(amount, unit.name),
    "def minus(long, ChronoUnit)": lambda moment, amount, unit: moment.plus(-amount, unit.name),
    "def plus(TemporalAmount)": lambda moment, amount: amount.added_to(moment, 1),
    "def minus(TemporalAmount)": lambda moment, amount: amount.added_to(moment, -1),
    "def with(ChronoField, long)": lambda moment, field, value: _with(field.name, moment, value),
    "def truncatedTo(ChronoUnit)": _truncated,
    "columnar int get(ChronoField)": lambda moment, field: moment.get(field.name),
    "columnar long getLong(ChronoField)": lambda moment, field: moment.get(field.name),
    "columnar def getMonth()": lambda moment: _MONTHS[settle(moment.get("MONTH_OF_YEAR")) - 1],
    "columnar def getDayOfWeek()": lambda moment: _WEEKDAYS[settle(moment.get("DAY_OF_WEEK")) - 1],
    "columnar def getDayOfWeekEnum()": lambda moment: _WEEKDAYS[settle(moment.get("DAY_OF_WEEK")) - 1],
    "columnar long until(Temporal, ChronoUnit)": lambda start, end, unit: start.until(end, unit.name),
    "columnar boolean isBefore(Temporal)": _is_before,
    "columnar boolean isAfter(Temporal)": lambda first, second: _is_before(second, first),
    "boolean isEqual(Temporal)": lambda first, second: first.sort_key() == second.sort_key(),
    "columnar def toLocalDate()": to_local_date,
    "columnar def toLocalDateTime()": to_local_time,
    "columnar def atZone(ZoneId)": _at_zone,
    "columnar def atOffset(ZoneId)": _at_zone,
}, extends="Comparable TemporalAccessor")  # fmt: skip
define("TemporalAccessor")
define("TemporalAmount")
define("Instant", {
    "static columnar def ofEpochMilli(long)": lambda millis: Instant(whole(millis)),
    "static columnar def ofEpochSecond(long)": lambda seconds: Instant(whole(seconds) * SECOND),
    "static def ofEpochSecond(long, long)": lambda seconds, nanos: Instant(seconds * SECOND).plus(nanos, "NANOS"),
    "static columnar def from(Temporal)": without_zone,
    "columnar long toEpochMilli()": lambda moment: moment.millis,
    "columnar long getEpochSecond()": lambda moment: moment.millis // SECOND,
}, extends="Temporal", instances=(Instant,), constants={"EPOCH": Instant(0)})  # fmt: skip
for _name in ("ZonedDateTime", "OffsetDateTime"):
    define(_name, {
        "static columnar def ofInstant(Instant, ZoneId)": _zoned,
        "static def of(LocalDateTime, ZoneId)": _placed,
        "static def of(int, int, int, int, int, int, int, ZoneId)":
            lambda *parts: _placed(_local(*parts[:-1]), parts[-1]),
    })  # fmt: skip
define("ZonedDateTime", {
    "columnar def toInstant()": without_zone,
    "columnar long getMillis()": lambda moment: moment.millis,
    "columnar long toEpochMilli()": lambda moment: moment.millis,
    "columnar long toEpochSecond()": lambda moment: moment.millis // SECOND,
    "columnar def withZoneSameInstant(ZoneId)": _zoned,
    "columnar def withOffsetSameInstant(ZoneId)": _zoned,
    "def withZoneSameLocal(ZoneId)": _placed,
    "columnar def getZone()": lambda moment: Zone(moment.zone),
    "def getOffset()": lambda moment: Zone(timezone(timedelta(milliseconds=moment.wall_clock - moment.millis))),
}, extends="Temporal OffsetDateTime", instances=(ZonedDateTime,))  # fmt: skip
define("LocalDateTime", {
    **{f"static def of({', '.join(['int'] * count)})": _local for count in (5, 6, 7)},
    "static columnar def ofInstant(Instant, ZoneId)": lambda instant, zone: to_local_time(_zoned(instant, zone)),
    "def toInstant(ZoneId)": lambda moment, zone: without_zone(_placed(moment, zone)),
    "long toEpochSecond(ZoneId)": lambda moment, zone: _placed(moment, zone).millis // SECOND,
}, extends="Temporal", instances=(LocalDateTime,))  # fmt: skip
define("LocalDate", {
    "static def of(int, int, int)": lambda *parts: to_local_date(_local(*parts)),
    "static def ofEpochDay(long)": lambda days: LocalDate(days * DAY),
    "static columnar def from(Temporal)": to_local_date,
    "columnar long toEpochDay()": partial(Moment.get, field="EPOCH_DAY"),
    "def atStartOfDay()": to_local_time,
    "def atStartOfDay(ZoneId)": _placed,
    "def atTime(int, int)": lambda day, hour, minute: to_local_time(day).plus(hour * 60 + minute, "MINUTES"),
    "boolean isLeapYear()": lambda day: calendar.isleap(day.get("YEAR")),
    "int lengthOfMonth()": lambda day: calendar.monthrange(day.get("YEAR"), day.get("MONTH_OF_YEAR"))[1],
}, extends="Temporal", instances=(LocalDate,))  # fmt: skip
define("Date", {
    "static def new()": lambda: Date(time.time_ns() // NANOS_PER_MILLI),
    "static def new(long)": Date,
    "static def from(Instant)": lambda instant: Date(instant.millis),
    "long getTime()": lambda date: date.millis,
    "def toInstant()": without_zone,
    "boolean before(Date)": _is_before,
    "boolean after(Date)": lambda first, second: _is_before(second, first),
}, extends="Comparable TemporalAccessor", instances=(Date,))  # fmt: skip
define("Duration", {
    "static columnar def between(Temporal, Temporal)": _between,
    "static def of(long, ChronoUnit)": lambda amount, unit: Duration.of(amount, unit.name),
    **{f"static def of{unit.capitalize()}(long)": partial(Duration.of, unit=unit) for unit in _UNITS},
    **{
        f"columnar long to{name}()": partial(lambda length, duration: toward_zero(duration.millis, length), length)
        for name, length in {"Millis": 1, "Seconds": SECOND, "Minutes": MINUTE, "Hours": HOUR, "Days": DAY}.items()
    },
    "columnar long getSeconds()": lambda duration: duration.millis // SECOND,
    "long toNanos()": Duration.sort_key,
    "columnar boolean isNegative()": lambda duration: duration.millis < 0,
    "def abs()": lambda duration: Duration.of(abs(duration.sort_key()), "NANOS"),
}, extends="Comparable TemporalAmount", instances=(Duration,))  # fmt: skip
