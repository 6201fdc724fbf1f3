"""What each run of letters in a Java date pattern reads and writes. Names are English here."""

import re
from collections.abc import Callable, Sequence
from datetime import timezone, tzinfo
from functools import lru_cache
from typing import Any, NamedTuple

from tamis.mapping.dates import gregorian
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, SECOND
from tamis.mapping.dates.zones import abbreviation_at, parse_zone, to_wall_clock

MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Abbreviations that logs and mail headers carry and that the zone database lacks, or takes for a fixed offset.
ZONE_ABBREVIATIONS = {
    abbreviation: region
    for region, abbreviations in {
        "America/New_York": ("EST", "EDT"),
        "America/Chicago": ("CST", "CDT"),
        "America/Denver": ("MST", "MDT"),
        "America/Los_Angeles": ("PST", "PDT"),
        "Europe/London": ("BST",),
        "Europe/Paris": ("CET", "CEST"),
        "Europe/Bucharest": ("EET", "EEST"),
        "Asia/Tokyo": ("JST",),
        "Asia/Seoul": ("KST",),
        "Australia/Sydney": ("AEST", "AEDT"),
    }.items()
    for abbreviation in abbreviations
}
ZONE_REGEX = r"[+-]\d\d(?::\d\d(?::\d\d)?|\d\d)?|(?:UTC|GMT|UT)[+-]\d\d:\d\d|[A-Za-z][\w/+-]{0,40}"

Fields = dict[str, Any]  # the parts of a date by name: ints, but for the `zone`


class Element(NamedTuple):
    field: str
    regex: str
    read: Callable[[str], Any]
    write: Callable[[Fields], str]
    digits: int = 0  # how many it takes, if it is a number of fixed width


def fields_of(nanos: int, zone: tzinfo) -> Fields:
    instant = nanos // gregorian.NANOS_PER_MILLI
    wall_clock = to_wall_clock(instant, zone)
    days, time_of_day = divmod(wall_clock, DAY)
    hour = time_of_day // HOUR
    return _fields_of_day(days) | {
        "hour": hour,
        "clock_hour": hour or 24,
        "half_day": hour // 12,
        "half_day_hour": hour % 12,
        "half_day_clock_hour": hour % 12 or 12,
        "minute": time_of_day // MINUTE % 60,
        "second": time_of_day // SECOND % 60,
        "nano": nanos % (SECOND * gregorian.NANOS_PER_MILLI),
        "zone": zone,
        "offset": wall_clock - instant,
        "instant": instant,
    }


@lru_cache(maxsize=1024)
def _fields_of_day(days: int) -> Fields:
    year, month, day = gregorian.to_date(days)
    week_year, week, weekday = gregorian.to_week_date(days)
    return {
        "era": int(year > 0),
        "year": year,
        "year_of_era": year if year > 0 else 1 - year,
        "quarter": (month + 2) // 3,
        "month": month,
        "day": day,
        "day_of_year": days - gregorian.from_date(year, 1, 1) + 1,
        "week_year": week_year,
        "week": week,
        "weekday": weekday,
    }


def _number(field: str, count: int, max_digits: int = 2) -> Element:
    if count > max_digits:
        raise ValueError("Too many pattern letters")
    digits = count if count == max_digits else 0
    return Element(field, rf"\d{{{count},{max_digits}}}", int, lambda fields: f"{fields[field]:0{count}}", digits)


def _year(field: str, count: int) -> Element:
    if count == 2:
        return Element(
            field, r"\d\d", lambda text: 2000 + int(text), lambda fields: f"{abs(fields[field]) % 100:02}", 2
        )

    def write(fields: Fields) -> str:
        year = fields[field]
        sign = "-" if year < 0 else "+" if count >= 4 and year >= 10**count else ""
        return f"{sign}{abs(year):0{count}}"

    if count < 4:
        return Element(field, rf"-?\d{{{count},9}}", int, write)
    return Element(field, rf"\d{{{count}}}|-\d{{{count},19}}|\+\d{{{count + 1},19}}", int, write)


def names_element(field: str, names: Sequence[str], *also_read: Sequence[str], first: int) -> Element:
    numbers = {name: number for each in (*also_read, names) for number, name in enumerate(each, first)}
    regex = "|".join(map(re.escape, sorted(numbers, key=len, reverse=True)))  # no match is ever taken back
    return Element(field, regex, numbers.__getitem__, lambda fields: names[fields[field] - first])


def padded(element: Element, width: int) -> Element:
    """After `p`, as in syslog's `MMM ppd`."""
    return element._replace(
        regex=f" {{0,{width - 1}}}(?:{element.regex})",
        read=lambda text: element.read(text.lstrip()),
        write=lambda fields: element.write(fields).rjust(width),
    )


def _calendar_names(field: str, count: int, names: Sequence[str]) -> Element:
    if count > 5:
        raise ValueError("Too many pattern letters")
    length = {4: None, 5: 1}.get(count, 3)
    return names_element(field, [name[:length] for name in names], first=1)


def _number_or_names(field: str, count: int, names: Sequence[str]) -> Element:
    return _number(field, count) if count <= 2 else _calendar_names(field, count, names)


def _quarter(count: int) -> Element:
    return names_element("quarter", ("Q1", "Q2", "Q3", "Q4"), first=1) if count == 3 else _number("quarter", count)


def _weekday_number(count: int) -> Element:
    return _number("weekday", 1, max_digits=1) if count == 1 else _number_or_names("weekday", count, WEEKDAYS)


def _read_fraction(text: str) -> int:
    return int(text.ljust(9, "0"))


def _fraction(count: int) -> Element:
    if count > 9:
        raise ValueError("Too many pattern letters")
    return Element("nano", rf"\d{{{count}}}", _read_fraction, lambda fields: f"{fields['nano']:09}"[:count], count)


def _write_offset(offset: int, separator: str, zero: str | None, optional_minutes: bool = False) -> str:
    if offset == 0 and zero is not None:
        return zero
    hours, minutes = divmod(abs(offset) // MINUTE, 60)
    signed_hours = f"{'-' if offset < 0 else '+'}{hours:02}"
    return signed_hours if optional_minutes and not minutes else f"{signed_hours}{separator}{minutes:02}"


def _offset(count: int, zero: str | None) -> Element:
    """From one letter to five: +01, +0100, +01:00, and the last two again with optional seconds."""
    if count > 5:
        raise ValueError("Too many pattern letters")
    separator = ":" if count in (3, 5) else ""
    repeats = {1: "?", 2: "", 3: ""}.get(count, "{1,2}")
    regex = rf"[+-]\d\d(?:{separator}\d\d){repeats}" + (f"|{zero}" if zero else "")
    return Element(
        "zone", regex, parse_zone, lambda fields: _write_offset(fields["offset"], separator, zero, count == 1)
    )


def _gmt_offset() -> Element:
    def write(fields: Fields) -> str:
        return "GMT" + _write_offset(fields["offset"], ":", zero="")

    return Element("zone", r"GMT(?:[+-]\d\d:\d\d)?", parse_zone, write)


def _rfc_offset(count: int) -> Element:
    if count <= 3:
        return _offset(2, zero=None)
    return _gmt_offset() if count == 4 else _offset(count, zero="Z")


def _write_zone_offset(fields: Fields) -> str:
    return _write_offset(fields["offset"], ":", zero="Z")


def _write_zone_id(fields: Fields) -> str:
    return _write_zone_offset(fields) if isinstance(fields["zone"], timezone) else str(fields["zone"])


def _read_zone_name(name: str) -> tzinfo:
    return parse_zone(ZONE_ABBREVIATIONS.get(name, name))


def _write_zone_name(fields: Fields) -> str:
    zone = fields["zone"]
    return _write_zone_offset(fields) if isinstance(zone, timezone) else abbreviation_at(fields["instant"], zone)


# From a letter to the element for so many of it in a row.
LETTERS: dict[str, Callable[[int], Element]] = {
    "G": lambda count: names_element("era", ("Before Christ", "Anno Domini") if count == 4 else ("BC", "AD"), first=0),
    "u": lambda count: _year("year", count),
    "y": lambda count: _year("year_of_era", count),
    "Y": lambda count: _year("week_year", count),
    "Q": _quarter,
    "q": _quarter,
    "M": lambda count: _number_or_names("month", count, MONTHS),
    "L": lambda count: _number_or_names("month", count, MONTHS),
    "d": lambda count: _number("day", count),
    "D": lambda count: _number("day_of_year", count, max_digits=3),
    "w": lambda count: _number("week", count),
    "E": lambda count: _calendar_names("weekday", count, WEEKDAYS),
    "e": _weekday_number,
    "c": _weekday_number,
    "a": lambda _: names_element("half_day", ("AM", "PM"), first=0),
    "H": lambda count: _number("hour", count),
    "k": lambda count: _number("clock_hour", count),
    "K": lambda count: _number("half_day_hour", count),
    "h": lambda count: _number("half_day_clock_hour", count),
    "m": lambda count: _number("minute", count),
    "s": lambda count: _number("second", count),
    "S": _fraction,
    "n": lambda count: _number("nano", count, max_digits=9),
    "X": lambda count: _offset(count, zero="Z"),
    "x": lambda count: _offset(count, zero=None),
    "Z": _rfc_offset,
    "V": lambda _: Element("zone", ZONE_REGEX, parse_zone, _write_zone_id),
    "z": lambda _: Element("zone", ZONE_REGEX, _read_zone_name, _write_zone_name),
}

# For the named formats alone.
EXTENSIONS = {
    # Where a year may stand alone, it must leave longer numbers and negative ones to a following `epoch_millis`.
    "{year}": _year("year", 4)._replace(regex=r"\d{4}|[+-]\d{4,9}(?=-)"),
    "{short_year}": _year("year", 4)._replace(regex=r"\d{1,5}|-\d{1,5}(?=-)"),
    "{fraction}": _fraction(3)._replace(regex=r"\d{1,9}", digits=0),
    "{exact_fraction}": _fraction(3)._replace(write=lambda fields: f"{fields['nano']:09}".rstrip("0").ljust(3, "0")),
    "{zone}": Element("zone", ZONE_REGEX, parse_zone, _write_zone_offset),
}
