"""Java's date patterns (`java.time.format.DateTimeFormatter`), compiled to a regular expression and a writer."""

import re
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from enum import Enum
from itertools import takewhile

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import gregorian
from tamis.mapping.dates.elements import EXTENSIONS, LETTERS, Element, Fields, fields_of, padded
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, NANOS_PER_MILLI, SECOND
from tamis.mapping.dates.locales import ROOT, Locale
from tamis.mapping.dates.zones import to_instant

TOKEN = re.compile(r"(?P<pad>p*)(?P<run>(?P<letter>[A-Za-z])(?P=letter)*)|'(?:[^']|'')*'|\{\w+\}|.", re.DOTALL)
MAX_OPTIONAL_DEPTH = 20
CALENDAR_FIELDS = {"year", "year_of_era", "month", "day"}


class Optional(Enum):
    """The brackets around an optional section. Like Java's parser, their expression never takes a match back."""

    START = "(?>(?:"
    END = ")?)"


Part = Element | Optional | str


class Pattern:
    """Raises ValueError for an invalid pattern."""

    def __init__(self, read_pattern: str, write_pattern: str, locale: Locale = ROOT) -> None:
        parts = list(_split(read_pattern, locale))
        self.regex = re.compile("".join(_regex_of(parts, at) for at in range(len(parts))), re.ASCII)
        self.readers = [(part.field, part.read) for part in parts if isinstance(part, Element)]
        self._written = [part for part in _split(write_pattern, locale) if not isinstance(part, Optional)]

    def parse(self, text: str, round_up: bool, zone: tzinfo) -> int | None:
        match = self.regex.fullmatch(text)
        if match is None:
            return None
        try:
            found = zip(self.readers, match.groups(), strict=True)
            fields = {field: read(group) for (field, read), group in found if group is not None}
            return nanos_of(fields, round_up, zone)
        except (ValueError, IllegalArgumentError):  # no such date, or no such zone
            return None

    def format(self, nanos: int, zone: tzinfo) -> str:
        fields = fields_of(nanos, zone)
        return "".join([part if isinstance(part, str) else part.write(fields) for part in self._written])


def nanos_of(fields: Fields, round_up: bool, zone: tzinfo) -> int:
    """Raises ValueError if there is no such date."""
    wall_clock = _days(fields) * DAY + _time_of_day(fields, round_up)
    nano: int = fields.get("nano", 999_999_999 if round_up else 0)
    return to_instant(wall_clock, fields.get("zone", zone)) * NANOS_PER_MILLI + nano


def _split(pattern: str, locale: Locale) -> Iterator[Part]:
    depth = 0
    for match in TOKEN.finditer(pattern):
        token = match[0]
        if letter := match["letter"]:
            if letter not in LETTERS:
                raise ValueError(f"Unknown pattern letter: {letter}")
            element = locale.element(letter, len(match["run"]))
            yield padded(element, len(match["pad"])) if match["pad"] else element
        elif token in ("[", "]"):
            depth += 1 if token == "[" else -1
            if not 0 <= depth <= MAX_OPTIONAL_DEPTH:
                raise ValueError(f"Pattern has a ] without a [, or nests more than {MAX_OPTIONAL_DEPTH} of them")
            yield Optional.START if token == "[" else Optional.END
        elif token == "'":
            raise ValueError("Pattern ends with an incomplete string literal")
        elif token in ("{", "}", "#"):
            raise ValueError(f"Pattern includes reserved character: '{token}'")
        elif token.startswith("'"):
            yield token[1:-1].replace("''", "'") or "'"
        else:
            yield EXTENSIONS.get(token, token)
    yield from [Optional.END] * depth


def _regex_of(parts: Sequence[Part], at: int) -> str:
    part = parts[at]
    if isinstance(part, Optional):
        return part.value
    if isinstance(part, str):
        return re.escape(part)
    # In `Hmm`, the hour leaves its two digits to the minutes.
    widths = (later.digits if isinstance(later, Element) else 0 for later in parts[at + 1 :])
    reserved = sum(takewhile(bool, widths))
    return rf"(?>({part.regex})(?=\d{{{reserved}}}))" if reserved else f"(?>({part.regex}))"


def _days(fields: Fields) -> int:
    """Missing parts are those of 1970-01-01."""
    if "week_year" in fields and CALENDAR_FIELDS.isdisjoint(fields):
        return gregorian.from_week_date(fields["week_year"], fields.get("week", 1), fields.get("weekday", 1))
    year = _year(fields)
    if "day_of_year" in fields:
        return gregorian.from_ordinal_date(year, fields["day_of_year"])
    month = fields["month"] if "month" in fields else 3 * fields.get("quarter", 1) - 2
    days = gregorian.from_date(year, month, fields.get("day", 1))
    if "weekday" in fields and "day" in fields and _has_year(fields):
        _, _, weekday = gregorian.to_week_date(days)
        if weekday != fields["weekday"]:
            raise ValueError("the date falls on another weekday")
    return days


def _has_year(fields: Fields) -> bool:
    return "year" in fields or "year_of_era" in fields


def _year(fields: Fields) -> int:
    if "year" in fields:
        return int(fields["year"])
    year: int = fields["year_of_era"] if "year_of_era" in fields else fields.get("week_year", 1970)
    if year < 1:
        raise ValueError("an era's years start at 1")
    return year if fields.get("era", 1) else 1 - year


def _time_of_day(fields: Fields, round_up: bool) -> int:
    hour = fields["hour"] if "hour" in fields else _clock_hour(fields, default=23 if round_up else 0)
    minute: int = fields.get("minute", 59 if round_up else 0)
    second: int = fields.get("second", 59 if round_up else 0)
    if hour > 23 or minute > 59 or second > 59:
        raise ValueError("no such time of day")
    return int(hour) * HOUR + minute * MINUTE + second * SECOND


def _clock_hour(fields: Fields, default: int) -> int:
    """The hour of the day, from one on a clock face of 12 or 24 hours."""
    for field, hours in (
        ("clock_hour", range(1, 25)),
        ("half_day_clock_hour", range(1, 13)),
        ("half_day_hour", range(12)),
    ):
        if field in fields:
            if fields[field] not in hours:
                raise ValueError("no such hour")
            afternoon = len(hours) == 12 and fields.get("half_day") == 1
            return int(fields[field]) % len(hours) + 12 * afternoon
    return default
