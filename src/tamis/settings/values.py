"""Reads and writes the spellings that settings and URL parameters share: numbers, booleans, durations and sizes.

A reader takes text and raises ValueError with a phrase that its caller completes with the setting's name.
"""

import math
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Literal, NamedTuple

_SECONDS_PER_UNIT = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 1e-3, "micros": 1e-6, "nanos": 1e-9}
_BYTES_PER_UNIT = {"pb": 1 << 50, "tb": 1 << 40, "gb": 1 << 30, "mb": 1 << 20, "kb": 1 << 10, "b": 1}
_QUANTITY = re.compile(r"\s*(\d{1,19}(?:\.\d+)?)\s*([a-z]+)\s*", re.ASCII)
_INTEGER = re.compile(r"[+-]?\d{1,19}", re.ASCII)

MAX_INT = (1 << 31) - 1
MAX_LONG = (1 << 63) - 1
MAX_PORT = 65535

CopyCount = int | Literal["all"]


def boolean(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError("only [true] or [false] are allowed")
    return text == "true"


def copy_count(text: str) -> CopyCount:
    return "all" if text == "all" else integer()(text)


def integer(minimum: int = 0, maximum: int = MAX_INT) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not _INTEGER.fullmatch(text):
            raise ValueError("it must be a whole number")
        value = int(text)
        _check_bounds(value, minimum, maximum)
        return value

    return read


def number(minimum: float = 0, maximum: float = math.inf) -> Callable[[str], float]:
    def read(text: str) -> float:
        value = float(text)
        if not math.isfinite(value):
            raise ValueError("it must be a finite number")
        _check_bounds(value, minimum, maximum)
        return value

    return read


def choice(*options: str) -> Callable[[str], str]:
    """One of `options`, in any letter case."""
    by_lower_case = {option.lower(): option for option in options}

    def read(text: str) -> str:
        if text.lower() not in by_lower_case:
            raise ValueError(f"it must be one of [{', '.join(options)}]")
        return by_lower_case[text.lower()]

    return read


def duration(text: str) -> float:
    """Seconds; `-1` means never, and reads as infinity."""
    if text in ("-1", "-1s", "-1ms"):
        return math.inf
    if text == "0":
        return 0.0
    match = _QUANTITY.fullmatch(text.lower())
    if match is None or match[2] not in _SECONDS_PER_UNIT:
        raise ValueError(f"a time value needs a number and one of the units [{', '.join(_SECONDS_PER_UNIT)}]")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2]]


def duration_within(least: str, most: str) -> Callable[[str], float]:
    def read(text: str) -> float:
        if not duration(least) <= duration(text) <= duration(most):
            raise ValueError(f"it must be between [{least}] and [{most}]")
        return duration(text)

    return read


def byte_size(text: str) -> int:
    if text == "0":
        return 0
    match = _QUANTITY.fullmatch(text.lower())
    unit = match and match[2].removesuffix("b") + "b"  # both "5m" and "5mb"
    if match is None or unit not in _BYTES_PER_UNIT:
        raise ValueError(f"a size needs a number and one of the units [{', '.join(_BYTES_PER_UNIT)}]")
    return int(float(match[1]) * _BYTES_PER_UNIT[unit])


def rate(text: str) -> float:
    """Bytes a second; `0` is no limit."""
    return byte_size(text) or math.inf


class Watermark(NamedTuple):
    """How full a disk may be: up to a share of it, or until so many bytes are left."""

    used_share: float = 1.0
    free_bytes: int = 0

    def free_of(self, total: int) -> float:
        return total * (1 - self.used_share) + self.free_bytes


def watermark(text: str) -> Watermark:
    if text.endswith("%"):
        return Watermark(used_share=number(0, 100)(text[:-1]) / 100)
    if text[-1:].isalpha():
        return Watermark(free_bytes=byte_size(text))
    return Watermark(used_share=number(0, 1)(text))


def comma_list(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def interval(text: str) -> float:
    """A duration between two runs of some background work."""
    if (seconds := duration(text)) < 0.1:
        raise ValueError("it must be >= 100ms")
    return seconds


def format_byte_size(size: int) -> str:
    unit, scale = next(((unit, scale) for unit, scale in _BYTES_PER_UNIT.items() if size >= scale), ("b", 1))
    return _one_decimal(size / scale) + unit


def format_duration(seconds: float) -> str:
    unit, scale = next(((unit, scale) for unit, scale in _SECONDS_PER_UNIT.items() if seconds >= scale), ("s", 1))
    return _one_decimal(seconds / scale) + unit


def format_time(epoch_millis: int) -> str:
    return datetime.fromtimestamp(epoch_millis / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def printable(text: str) -> str:
    """With line breaks and other control characters escaped."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _one_decimal(value: float) -> str:
    return f"{math.floor(value * 10) / 10:.1f}".removesuffix(".0")


def _check_bounds(value: float, minimum: float, maximum: float) -> None:
    if value < minimum:
        raise ValueError(f"it must be >= {minimum}")
    if value > maximum:
        raise ValueError(f"it must be <= {maximum}")
