"""Reading and writing dates: DateTimeFormatter, SimpleDateFormat and the `parse` methods."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, timezone, tzinfo
from functools import partial

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import date_format
from tamis.mapping.dates.gregorian import NANOS_PER_MILLI
from tamis.script.classes import define
from tamis.script.errors import JavaError
from tamis.script.library.dates import Zone, to_local_date, to_local_time, without_zone, zone_named
from tamis.script.moments import Date, LocalDate, LocalDateTime, Moment, ZonedDateTime
from tamis.script.values import Opaque

ISO = "strict_date_optional_time"
_REGION = re.compile(r"\[([\w/+-]{1,50})\]$")
_TRAILING_ZONE = re.compile(r"(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?|[A-Z][a-z]{1,20}/[\w/]{1,50})$")
_OTHER_ZONE = zone_named("+01:00").rules


@dataclass(eq=False, slots=True)
class Formatter(Opaque):
    pattern: str
    zone: tzinfo | None = None
    write: Callable[[Moment], str] | None = None  # for the ISO forms, whose fraction varies in length

    def __post_init__(self) -> None:
        date_format(self.pattern)  # refuses a bad pattern

    def format(self, moment: Moment) -> str:
        if self.zone is not None and not isinstance(moment, LocalDate | LocalDateTime):
            moment = replace(moment, zone=self.zone)
        return self.write(moment) if self.write else moment.written(self.pattern)

    def parse(self, text: str, problem: str = "DateTimeParseException") -> ZonedDateTime:
        """In the zone that the text names, or else in the formatter's."""
        region = _REGION.search(text)
        bare = text[: region.start()] if region else text
        zone = zone_named(region[1]).rules if region else self.zone or UTC
        read = partial(date_format(self.pattern).parse_nanos, bare)
        try:
            millis, nanos = divmod(read(zone=zone), NANOS_PER_MILLI)
        except IllegalArgumentError:
            raise JavaError(problem, f"Text '{text[:100]}' could not be parsed") from None
        if not region and (named := _TRAILING_ZONE.search(bare)) and read(zone=UTC) == read(zone=_OTHER_ZONE):
            zone = zone_named(named[0]).rules
        return ZonedDateTime(millis, nanos, zone)


def _local(moment: Moment) -> str:
    text = moment.local_text()
    return text.rstrip("0") if "." in text else text


def _with_offset(moment: Moment) -> str:
    return _local(moment) + ("" if isinstance(moment, LocalDateTime) else moment.written("XXX"))


def _with_region(moment: Moment) -> str:
    return _with_offset(moment) + ("" if isinstance(moment.zone, timezone) else f"[{moment.zone}]")


def _set_zone(formatter: Formatter, zone: Zone) -> None:
    formatter.zone = zone.rules


def _parsed(convert: Callable[[Moment], Moment], text: str, formatter: Formatter | None = None) -> Moment:
    return convert((formatter or Formatter(ISO)).parse(text))


class SimpleFormatter(Formatter):
    __slots__ = ()


define("DateTimeFormatter", {
    "static def ofPattern(String)": Formatter,
    "static def ofPattern(String, Locale)": lambda pattern, _: Formatter(pattern),
    "def withZone(ZoneId)": lambda formatter, zone: replace(formatter, zone=zone.rules),
    "def withLocale(Locale)": lambda formatter, _: formatter,
    "String format(TemporalAccessor)": Formatter.format,
    "def parse(String)": Formatter.parse,
}, instances=(Formatter,), constants={
    "BASIC_ISO_DATE": Formatter("uuuuMMdd"),
    "ISO_DATE": Formatter("uuuu-MM-dd"),
    "ISO_LOCAL_DATE": Formatter("uuuu-MM-dd"),
    "ISO_LOCAL_TIME": Formatter("HH:mm[:ss]", write=lambda moment: _local(moment).partition("T")[2]),
    "ISO_LOCAL_DATE_TIME": Formatter(ISO, write=_local),
    "ISO_OFFSET_DATE_TIME": Formatter(ISO, write=_with_offset),
    "ISO_ZONED_DATE_TIME": Formatter(ISO, write=_with_region),
    "ISO_DATE_TIME": Formatter(ISO, write=_with_region),
    "ISO_INSTANT": Formatter(ISO, write=lambda moment: str(without_zone(moment))),
    "RFC_1123_DATE_TIME": Formatter("EEE, d MMM uuuu HH:mm:ss 'GMT'", UTC),
})  # fmt: skip
define("DateFormat")
define("SimpleDateFormat", {
    "static def new(String)": SimpleFormatter,
    "static def new(String, Locale)": lambda pattern, _: SimpleFormatter(pattern),
    "void setTimeZone(TimeZone)": _set_zone,
    "String format(def)": lambda formatter, date: formatter.format(date if type(date) is Date else Date(int(date))),
    "def parse(String)": lambda formatter, text: Date(formatter.parse(text, "ParseException").millis),
}, extends="DateFormat", instances=(SimpleFormatter,))  # fmt: skip
define("Temporal", {"String format(DateTimeFormatter)": lambda moment, formatter: formatter.format(moment)})
for _name, _convert in {
    "ZonedDateTime": lambda moment: moment,
    "OffsetDateTime": lambda moment: moment,
    "Instant": without_zone,
    "LocalDateTime": to_local_time,
    "LocalDate": to_local_date,
}.items():
    _parse = partial(_parsed, _convert)
    define(_name, {"static def parse(String)": _parse, "static def parse(String, DateTimeFormatter)": _parse})
