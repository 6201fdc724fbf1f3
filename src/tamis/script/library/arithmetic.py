"""Math, and the classes of boxed numbers and booleans."""

import math
import re
from functools import partial
from typing import Any

import numpy as np

from tamis.script.budget import CURRENT
from tamis.script.casts import BOXED, cast_to
from tamis.script.classes import define
from tamis.script.columns import settle
from tamis.script.errors import JavaError
from tamis.script.numbers import DOUBLE, FLOAT, PRIMITIVES, number_text
from tamis.script.values import compare, to_text

_DECIMAL = re.compile(r"([+-]?(?:NaN|Infinity|(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?))[fFdD]?", re.ASCII)
_INTEGER = re.compile(r"[+-]?[0-9a-zA-Z]{1,100}")
_random = np.random.default_rng()


def random_fraction() -> Any:
    width = CURRENT.get().width
    return _random.random(width) if width > 1 else _random.random()


def _round(number: Any) -> Any:
    """Halves go up. Adding a half first would carry the greatest double below one half up to one."""
    floor = np.floor(number)
    return floor + (number - floor >= 0.5)


def _floored(divide: Any, dividend: Any, divisor: Any) -> Any:
    if settle(divisor == 0):
        raise ZeroDivisionError("/ by zero")
    return divide(dividend, divisor)


_OF_ONE = {
    "abs": np.abs, "acos": np.arccos, "asin": np.arcsin, "atan": np.arctan, "cbrt": np.cbrt, "ceil": np.ceil,
    "cos": np.cos, "cosh": np.cosh, "exp": np.exp, "expm1": np.expm1, "floor": np.floor, "log": np.log,
    "log10": np.log10, "log1p": np.log1p, "rint": np.rint, "signum": np.sign, "sin": np.sin, "sinh": np.sinh,
    "sqrt": np.sqrt, "tan": np.tan, "tanh": np.tanh, "toDegrees": np.degrees, "toRadians": np.radians,
}  # fmt: skip
_OF_TWO = {
    "atan2": np.arctan2, "copySign": np.copysign, "hypot": np.hypot, "max": np.maximum, "min": np.minimum,
    "nextAfter": np.nextafter, "pow": np.power,
}  # fmt: skip
for _name in ("Math", "StrictMath"):
    # Painless has no overloads, so `Math.max(1, 2)` is a double.
    define(_name, {
        **{f"static columnar double {name}(double)": function for name, function in _OF_ONE.items()},
        **{f"static columnar double {name}(double, double)": function for name, function in _OF_TWO.items()},
        "static columnar long round(double)": _round,
        "static columnar long floorDiv(long, long)": partial(_floored, np.floor_divide),
        "static columnar long floorMod(long, long)": partial(_floored, np.mod),
        "static columnar double random()": random_fraction,
    }, constants={"E": math.e, "PI": math.pi})  # fmt: skip


def unreadable(text: str | None) -> JavaError:
    return JavaError("NumberFormatException", f'For input string: "{to_text(text)[:100]}"')


def _parse_integer(kind: Any, text: str | None, radix: int = 10) -> Any:
    try:
        if text is not None and _INTEGER.fullmatch(text) and all(int(digit, 36) < radix for digit in text.lstrip("+-")):
            return kind(int(text, radix))
    except (ValueError, OverflowError):
        pass
    raise unreadable(text)


def _parse_fraction(kind: Any, text: str) -> Any:
    number = _DECIMAL.fullmatch(text.strip())
    if number is None:
        raise unreadable(text)
    return kind(number[1])


def in_radix(number: int, radix: int) -> str:
    return np.base_repr(number, radix).lower()


def _define_box(box: str, primitive: str) -> None:
    kind, widen = PRIMITIVES[primitive], cast_to(primitive)
    parse = partial(_parse_fraction if kind in (FLOAT, DOUBLE) else _parse_integer, kind)
    define(box, {
        f"static {primitive} valueOf(def)": lambda value: parse(value) if type(value) is str else widen(value),
        f"static String toString({primitive})": lambda number: number_text(kind(number)),
        f"static int compare({primitive}, {primitive})": compare,
        f"static columnar {primitive} max({primitive}, {primitive})": np.maximum,
        f"static columnar {primitive} min({primitive}, {primitive})": np.minimum,
        f"static columnar {primitive} sum({primitive}, {primitive})": np.add,
    }, extends="Number", instances=(kind,))  # fmt: skip
    if kind in (FLOAT, DOUBLE):
        limits = np.finfo(kind)
        constants = {"MAX_VALUE": limits.max, "MIN_VALUE": limits.smallest_subnormal, "NaN": kind(math.nan)}
        constants |= {"POSITIVE_INFINITY": kind(math.inf), "NEGATIVE_INFINITY": kind(-math.inf)}
        define(box, {
            f"static {primitive} parse{box}(String)": parse,
            "static columnar boolean isNaN(double)": np.isnan,
            "static columnar boolean isInfinite(double)": np.isinf,
            "static columnar boolean isFinite(double)": np.isfinite,
            "columnar boolean isNaN()": np.isnan,
            "columnar boolean isInfinite()": np.isinf,
        }, constants=constants)  # fmt: skip
        return
    bounds = np.iinfo(kind)
    modulus = 1 << bounds.bits
    define(box, {
        f"static {primitive} parse{primitive.capitalize()}(String?)": parse,
        f"static {primitive} parse{primitive.capitalize()}(String?, int)": parse,
        f"static String toString({primitive}, int)": in_radix,
        f"static String toBinaryString({primitive})": lambda number: in_radix(number % modulus, 2),
        f"static String toOctalString({primitive})": lambda number: in_radix(number % modulus, 8),
        f"static String toHexString({primitive})": lambda number: in_radix(number % modulus, 16),
        f"static int bitCount({primitive})": lambda number: (number % modulus).bit_count(),
        f"static columnar int signum({primitive})": np.sign,
    }, constants={"MAX_VALUE": kind(bounds.max), "MIN_VALUE": kind(bounds.min)})  # fmt: skip


define("Number", extends="Comparable")
for _box, _primitive in BOXED.items():
    if _box not in ("Boolean", "Character"):
        _define_box(_box, _primitive)
        define("Number", {f"columnar {_primitive} {_primitive}Value()": lambda number: number})
define("Integer", instances=(int,))
define("Long", instances=(np.longlong,))
define("Double", instances=(float,))
define("Boolean", {
    "static boolean parseBoolean(String?)": lambda text: to_text(text).lower() == "true",
    "static boolean valueOf(def)": lambda value: to_text(value).lower() == "true",
    "static String toString(boolean)": to_text,
    "static int compare(boolean, boolean)": compare,
    "columnar boolean booleanValue()": lambda flag: flag,
}, extends="Comparable", instances=(bool,), constants={"TRUE": True, "FALSE": False})  # fmt: skip
