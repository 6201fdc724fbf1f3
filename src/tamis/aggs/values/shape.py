"""What kind of values an aggregation works on, and how they are written in requests and replies."""

import base64
import math
from collections.abc import Sequence
from datetime import UTC, tzinfo
from enum import Enum
from functools import lru_cache, partial
from typing import Any

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import DEFAULT_PATTERN, date_format, parse_date_math, parse_zone
from tamis.mapping.decimal_format import format_decimal
from tamis.mapping.fields.ip import address_term, address_text
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.parameters import boolean, show
from tamis.script.numbers import number_text


class Kind(Enum):
    LONG = "long"
    UNSIGNED_LONG = "unsigned_long"
    DOUBLE = "double"
    DATE = "date"
    BOOLEAN = "boolean"
    KEYWORD = "keyword"
    IP = "ip"
    BINARY = "binary"
    GEO_POINT = "geo_point"
    RANGE = "range"
    DATE_RANGE = "date_range"


# What an aggregation may accept. The first kind is that of an unmapped field, and of a script, without a `value_type`.
NUMERIC = Kind.DOUBLE, Kind.LONG, Kind.UNSIGNED_LONG, Kind.DATE, Kind.BOOLEAN
TERMS = Kind.KEYWORD, Kind.IP, Kind.BINARY
KEYS = *TERMS, *NUMERIC
GEO = (Kind.GEO_POINT,)
RANGES = Kind.RANGE, Kind.DATE_RANGE
ANY = *KEYS, *GEO, *RANGES

DATES = Kind.DATE, Kind.DATE_RANGE

ADDRESS_BYTES = 16
MIXED_TYPES = (
    "Merging/Reducing the aggregations failed because the field you gave in the aggregation query existed as two "
    "different types in two different indices"
)


class Shape(Struct, frozen=True, array_like=True, gc=False):
    """A *key* is a value as every shard knows it: an int, a float, or bytes. A date is its milliseconds."""

    kind: Kind
    is_mapped: bool = True  # or given by a script
    pattern: str | None = None  # of dates or of decimals
    time_zone: str | None = None

    @property
    def zone(self) -> tzinfo:
        return parse_zone(self.time_zone) if self.time_zone else UTC

    @property
    def has_text(self) -> bool:
        """Whether numbers come with an `_as_string`."""
        return self.pattern is not None or self.kind in DATES or self.kind is Kind.BOOLEAN

    def text(self, number: float) -> str | None:
        """The `_as_string` of a number, if it has one."""
        if not math.isfinite(number):
            return None
        if self.kind in DATES:
            return _date_text(self.pattern, self.time_zone, int(number))
        if not self.has_text:
            return None
        return format_decimal(number, self.pattern) if self.pattern else "true" if int(number) else "false"

    def metric(self, number: float, name: str = "value") -> dict[str, Any]:
        text = self.text(number)
        return {name: number} if text is None else {name: number, f"{name}_as_string": text}

    def shown(self, key: Any) -> Any:
        return self.all_shown([key])[0]

    def all_shown(self, keys: list[Any]) -> list[Any]:
        if not keys or not isinstance(keys[0], bytes):
            return list(map(float, keys)) if self.kind is Kind.DOUBLE else keys
        if self.kind is Kind.BINARY:
            return [base64.b64encode(key).decode() for key in keys]
        if self.kind is not Kind.IP:
            return [key.decode(errors="replace") for key in keys]
        if set(map(len, keys)) != {ADDRESS_BYTES}:
            raise IllegalArgumentError(MIXED_TYPES)
        return list(map(address_text, keys))

    def key(self, key: Any) -> dict[str, Any]:
        """How a bucket begins."""
        if self.has_text and not isinstance(key, bytes):
            return {"key": self.shown(key), "key_as_string": self.text(key)}
        return {"key": self.shown(key)}

    def buckets(self, keys: NDArray[Any], counts: NDArray[np.int64]) -> list[dict[str, Any]]:
        shown = self.all_shown(keys.tolist())
        if not self.has_text:
            return [{"key": key, "doc_count": count} for key, count in zip(shown, counts.tolist(), strict=True)]
        are_instants = self.kind in DATES and keys.dtype == np.int64
        text = partial(_date_text, self.pattern, self.time_zone) if are_instants else self.text
        texts = {key: text(key) for key in set(shown)}
        pairs = zip(shown, counts.tolist(), strict=True)
        return [{"key_as_string": texts[key], "key": key, "doc_count": count} for key, count in pairs]

    def parse(self, value: Any, now_millis: int, round_up: bool = False) -> Any:
        """The key that a request means. A number that is not whole stays so, whatever the kind."""
        if self.kind is Kind.IP:
            return address_term(value)
        if self.kind in TERMS:
            return show(value).encode()
        if self.kind in DATES and isinstance(value, str):
            pattern = date_format(self.pattern or DEFAULT_PATTERN)
            return parse_date_math(value, pattern, now_millis, round_up=round_up, zone=self.zone)
        if self.kind is Kind.BOOLEAN and not (type(value) in (int, float) or value in ("0", "1")):
            try:
                return int(boolean(value))
            except ValueError:
                raise IllegalArgumentError(
                    f"Cannot parse boolean [{show(value)}], expected either [true] or [false]"
                ) from None
        if value in ("Infinity", "-Infinity"):
            return float(value)
        number = read_number(value)
        is_whole = -(1 << 64) < number < 1 << 64 and number == int(number)
        return int(number) if is_whole and self.kind is not Kind.DOUBLE else float(show(value))


@lru_cache(maxsize=1 << 14)  # a dashboard shows the same bars again and again
def _date_text(pattern: str | None, time_zone: str | None, millis: int) -> str:
    return date_format(pattern or DEFAULT_PATTERN).format(millis, parse_zone(time_zone or "UTC"))


def shape_for(pattern: str | None) -> Shape:
    """Of numbers that come from no field."""
    if pattern is not None:
        format_decimal(0, pattern)
    return Shape(Kind.DOUBLE, pattern=pattern)


def double_text(number: float) -> str:
    """As Java prints it."""
    return number_text(float(number))


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """Of a field that indices may map differently."""
    mapped = [shape for shape in shapes if shape.is_mapped] or shapes
    if mapped[0].kind in (Kind.LONG, Kind.UNSIGNED_LONG) and any(shape.kind is Kind.DOUBLE for shape in mapped):
        return structs.replace(mapped[0], kind=Kind.DOUBLE)
    return mapped[0]
