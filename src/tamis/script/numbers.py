"""Java's primitive numbers, as NumPy's scalars and columns: they overflow and round as Java's do.

Numbers that come from JSON stay Python's until they are used: a float is a double, and an int is an int if it fits.
"""

import math
from typing import Any

import numpy as np

BYTE, SHORT, CHAR = np.int8, np.int16, np.uint16
INT, LONG, FLOAT, DOUBLE = np.int32, np.int64, np.float32, np.float64

PRIMITIVES: dict[str, Any] = {
    "byte": BYTE, "short": SHORT, "char": CHAR, "int": INT, "long": LONG, "float": FLOAT, "double": DOUBLE,
}  # fmt: skip
RANKS: dict[Any, int] = {BYTE: 0, SHORT: 1, CHAR: 1, INT: 2, LONG: 3, FLOAT: 4, DOUBLE: 5}
_TYPES: dict[Any, Any] = {kind: kind for kind in RANKS} | {float: DOUBLE, np.longlong: LONG}


def number_type(value: Any) -> Any:
    """One of the primitive types, or None for what is no number."""
    kind = type(value)
    if kind is int:
        return INT if -(1 << 31) <= value < 1 << 31 else LONG
    return _TYPES.get(value.dtype.type if kind is np.ndarray else kind)


def promoted_type(left: Any, right: Any = INT) -> Any:
    """The type in which Java computes with numbers of these types."""
    wider = left if RANKS[left] > RANKS[right] else right
    return wider if RANKS[wider] > RANKS[INT] else INT


def is_fractional(kind: Any) -> bool:
    return kind is DOUBLE or kind is FLOAT


def convert(number: Any, target: Any) -> Any:
    """Java's cast from one primitive type to another."""
    if type(number) is target:
        return number
    source = number_type(number)
    if source is target or RANKS[source] < RANKS[target]:
        return target(number)
    if is_fractional(source) and not is_fractional(target):
        return _saturated(DOUBLE(number), LONG if target is LONG else INT).astype(target)
    return source(number).astype(target)


def _saturated(number: Any, target: Any) -> Any:
    """Rounds toward zero. What is out of range becomes the nearest limit, and NaN becomes zero."""
    limits = np.iinfo(target)
    whole = np.where(abs(number) < -float(limits.min), number, 0).astype(target)
    return np.where(number >= limits.max, limits.max, np.where(number <= limits.min, limits.min, whole))[()]


def number_text(number: Any) -> str:
    """As Java prints it."""
    kind = number_type(number)
    if not is_fractional(kind):
        return chr(number) if kind is CHAR else str(number)
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return np.format_float_positional(number, trim="0")
    digits, _, exponent = np.format_float_scientific(number, trim="0").partition("e")
    return f"{digits}E{int(exponent)}"
