"""Reads and writes dates for processors. Many log lines share their day, so that is worked out once."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import date_format, gregorian
from tamis.mapping.dates.elements import Fields
from tamis.mapping.dates.formats import Notation
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, NANOS_PER_MILLI, SECOND
from tamis.mapping.dates.locales import Locale
from tamis.mapping.dates.patterns import Pattern, nanos_of
from tamis.mapping.dates.zones import to_instant, to_wall_clock

DEFAULT_OUTPUT = "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"
CACHED_DAYS = 1024

_NANOS_PER_SECOND = SECOND * NANOS_PER_MILLI
_MINUTES = [f"{hour:02}:{minute:02}:" for hour in range(24) for minute in range(60)]
_SECONDS = [f"{second:02}." for second in range(60)]
_MILLIS = [f"{millis:03}" for millis in range(SECOND)]
# For each part of the time of day, the milliseconds that each way to write it stands for.
_CLOCK: dict[str, dict[str | None, int]] = {
    field: {None: 0, **{f"{number:0{width}}": number * unit for number in range(count) for width in (1, 2)}}
    for field, count, unit in (("hour", 24, HOUR), ("minute", 60, MINUTE), ("second", 60, SECOND))
}
_YEARS = ("year", "year_of_era", "week_year")
_EPOCH_NUMBER = re.compile(r"[+-]?\d{1,16}(?:\.\d{0,20})?(?:[eE]\+?\d{1,2})?", re.ASCII)
_TAI64N = re.compile(r"@?4([0-9a-fA-F]{15})([0-9a-fA-F]{8})")
_TAI_LEAD_SECONDS = 10

Reader = Callable[[str], int | None]  # gives nanoseconds since 1970, or None if the text is no such date


@lru_cache(maxsize=256)
def date_reader(formats: tuple[str, ...], zone: tzinfo, locale: Locale, year: int) -> Callable[[str], int]:
    """`zone` and `year` serve a text that has none."""
    readers = [reader for name in formats for reader in _readers(name, zone, locale, year)]

    def read(text: str) -> int:
        for reader in readers:
            if (nanos := reader(text)) is not None:
                return nanos
        cause = IllegalArgumentError(f"failed to parse date field [{text[:1000]}] with format [{formats[-1]}]")
        raise IllegalArgumentError(f"unable to parse date [{text[:1000]}]") from cause

    return read


@lru_cache(maxsize=256)
def date_writer(pattern: str, zone: tzinfo) -> Callable[[int], str]:
    if pattern != DEFAULT_OUTPUT:
        return partial(date_format(pattern).format_nanos, zone=zone)
    before, _, after = pattern.partition("HH:mm:ss.SSS")
    around_time, fixed_offset = date_format(f"{before}|{after}"), _fixed_offset(zone)

    @lru_cache(maxsize=CACHED_DAYS)
    def frame(day: int, offset: int) -> list[str]:
        return around_time.format(day * DAY - offset, timezone(timedelta(milliseconds=offset))).split("|")

    def write(nanos: int) -> str:
        instant = nanos // NANOS_PER_MILLI
        offset = to_wall_clock(instant, zone) - instant if fixed_offset is None else fixed_offset
        day, time = divmod(instant + offset, DAY)
        head, tail = frame(day, offset)
        return f"{head}{_MINUTES[time // MINUTE]}{_SECONDS[time // SECOND % 60]}{_MILLIS[time % SECOND]}{tail}"

    return write


def _fixed_offset(zone: tzinfo) -> int | None:
    return to_wall_clock(0, zone) if isinstance(zone, timezone) else None


def _readers(name: str, zone: tzinfo, locale: Locale, year: int) -> Sequence[Reader]:
    if reader := _SPECIAL.get(name):
        return [reader]
    notations = date_format("iso8601" if name == "ISO8601" else name, locale).notations
    return [_notation_reader(notation, zone, locale, year) for notation in notations]


def _notation_reader(notation: Notation, zone: tzinfo, locale: Locale, year: int) -> Reader:
    if not isinstance(notation, Pattern):
        return lambda text: notation.parse(text, False, zone)
    elements = list(enumerate(notation.readers))
    coarse = [(at, field, read) for at, (field, read) in elements if field not in (*_CLOCK, "nano")]
    clock = [(at, _CLOCK[field]) for at, (field, _) in elements if field in _CLOCK]
    fractions = [(at, read) for at, (field, read) in elements if field == "nano"]
    fullmatch, day_of = notation.regex.fullmatch, _picking([at for at, _, _ in coarse])

    @lru_cache(maxsize=CACHED_DAYS)
    def start_of(groups: tuple[str | None, ...]) -> tuple[int, tzinfo, int | None] | None:
        """The day's start on the wall clock, its zone, and that zone's offset if it never changes."""
        try:
            found = zip(coarse, groups, strict=True)
            fields = {field: read(group) for (_, field, read), group in found if group is not None}
            own_zone = fields.pop("zone", zone)
            wall_clock = nanos_of(_completed(fields, locale, year), False, UTC) // NANOS_PER_MILLI
        except (ValueError, IllegalArgumentError):  # no such date, or no such zone
            return None
        return wall_clock, own_zone, _fixed_offset(own_zone)

    def read(text: str) -> int | None:
        if (match := fullmatch(text)) is None or (start := start_of(day_of(groups := match.groups()))) is None:
            return None
        wall_clock, own_zone, offset = start
        for at, millis_of in clock:
            if (millis := millis_of.get(groups[at])) is None:
                return None
            wall_clock += millis
        nanos = (to_instant(wall_clock, own_zone) if offset is None else wall_clock - offset) * NANOS_PER_MILLI
        for at, read_fraction in fractions:
            nanos += read_fraction(groups[at] or "0")
        return nanos

    return read


def _picking(places: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    return itemgetter(*places) if len(places) > 1 else lambda groups: tuple(groups[at] for at in places)


def _completed(fields: Fields, locale: Locale, year: int) -> Fields:
    if not any(name in fields for name in _YEARS):
        fields["week_year" if "week" in fields else "year"] = year
    if locale.weeks_start_on_sunday and "week" in fields and "week_year" in fields:
        new_year = gregorian.from_date(fields.pop("week_year"), 1, 1)
        sunday = new_year - gregorian.to_week_date(new_year)[2] % 7 + 7 * (fields.pop("week") - 1)
        day = sunday + fields.pop("weekday", 0) % 7
        fields["year"], fields["month"], fields["day"] = gregorian.to_date(day)
    return fields


def _read_epoch(millis_per_unit: int, text: str) -> int | None:
    if _EPOCH_NUMBER.fullmatch(text) is None or abs(millis := int(Decimal(text) * millis_per_unit)) >= 10**16:
        return None
    return millis * NANOS_PER_MILLI


def _read_tai64n(text: str) -> int | None:
    if (match := _TAI64N.fullmatch(text)) is None:
        return None
    return (int(match[1], 16) - _TAI_LEAD_SECONDS) * _NANOS_PER_SECOND + int(match[2], 16)


_SPECIAL: dict[str, Reader] = {
    "UNIX": partial(_read_epoch, SECOND),
    "UNIX_MS": partial(_read_epoch, 1),
    "TAI64N": _read_tai64n,
}
