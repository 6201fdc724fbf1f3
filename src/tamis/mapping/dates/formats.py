"""A field's date format: named formats and Java patterns, joined by `||`."""

import re
from datetime import UTC, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Protocol

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates.gregorian import NANOS_PER_MILLI, SECOND
from tamis.mapping.dates.locales import ROOT, Locale
from tamis.mapping.dates.named import NAMED_PATTERNS
from tamis.mapping.dates.patterns import Pattern

DEFAULT_PATTERN = "strict_date_optional_time||epoch_millis"
INSTANTS = range(-(1 << 63), 1 << 63)
EPOCH_UNITS = {"epoch_millis": 1, "epoch_second": SECOND}
MAX_PATTERN_LENGTH = 2000


class Notation(Protocol):
    def parse(self, text: str, round_up: bool, zone: tzinfo) -> int | None:
        """Nanoseconds since 1970, or None if the text is not a date in this notation."""

    def format(self, nanos: int, zone: tzinfo) -> str: ...


class Epoch:
    """A count of seconds or milliseconds, perhaps negative or with a fraction. It is the same in every zone."""

    NUMBER = re.compile(r"(-?[0-9]{1,19})(?:\.([0-9]{0,9}))?")

    def __init__(self, unit: int) -> None:
        self._unit = unit * NANOS_PER_MILLI

    def parse(self, text: str, round_up: bool, zone: tzinfo) -> int | None:
        match = self.NUMBER.fullmatch(text)
        if match is None:
            return None
        whole, fraction = match.groups()
        if fraction:
            scale: int = 10 ** len(fraction)
            return int(whole + fraction) * self._unit // scale
        return int(whole) * self._unit + (self._unit - 1 if round_up else 0)

    def format(self, nanos: int, zone: tzinfo) -> str:
        return f"{Decimal(nanos) / self._unit:f}"


class DateFormat:
    """Reads a date in the first of its notations that fits, and writes dates in the very first."""

    def __init__(self, pattern: str, locale: Locale) -> None:
        if len(pattern) > MAX_PATTERN_LENGTH:
            raise IllegalArgumentError(f"a date format may have at most [{MAX_PATTERN_LENGTH}] characters")
        self.pattern = pattern
        # A leading 8 is how Elasticsearch 6 asked for Java's patterns.
        self.names = tuple(pattern.removeprefix("8").split("||"))
        try:
            self.notations = [_notation(name, locale) for name in self.names]
        except ValueError as error:
            raise IllegalArgumentError(f"Invalid format: [{pattern}]: {error}") from None

    def parse(self, text: str, *, round_up: bool = False, zone: tzinfo = UTC) -> int:
        """`zone` serves a text that names none. With `round_up`, a missing time of day is 23:59:59.999."""
        return self.parse_nanos(text, round_up=round_up, zone=zone) // NANOS_PER_MILLI

    def parse_nanos(self, text: str, *, round_up: bool = False, zone: tzinfo = UTC) -> int:
        nanos = self._read(text, round_up, zone)
        if nanos is None:
            raise IllegalArgumentError(f"failed to parse date field [{text}] with format [{self.pattern}]")
        return nanos

    def try_parse(self, text: str) -> int | None:
        nanos = self._read(text, round_up=False, zone=UTC)
        return None if nanos is None else nanos // NANOS_PER_MILLI

    def _read(self, text: str, round_up: bool, zone: tzinfo) -> int | None:
        for notation in self.notations:
            nanos = notation.parse(text, round_up, zone)
            if nanos is not None and nanos // NANOS_PER_MILLI in INSTANTS:
                return nanos
        return None

    def format(self, instant: int, zone: tzinfo = UTC) -> str:
        return self.format_nanos(instant * NANOS_PER_MILLI, zone)

    def format_nanos(self, nanos: int, zone: tzinfo = UTC) -> str:
        return self.notations[0].format(nanos, zone)


@lru_cache(maxsize=256)
def date_format(pattern: str, locale: Locale = ROOT) -> DateFormat:
    """A shared DateFormat: building one takes far longer than using it."""
    return DateFormat(pattern, locale)


def _notation(name: str, locale: Locale) -> Notation:
    if not name.strip():
        raise ValueError("Cannot have empty element in multi date format pattern")
    if name in EPOCH_UNITS:
        return Epoch(EPOCH_UNITS[name])
    if name in NAMED_PATTERNS:
        return Pattern(*NAMED_PATTERNS[name])
    if "{" in re.sub("'[^']*'", "", name):
        raise ValueError("Pattern includes reserved character: '{'")
    return Pattern(name, name, locale)
