"""java.math: integers and decimals of any length up to a limit, on Python's."""

import decimal
import math
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from tamis.script.budget import CURRENT, allocate
from tamis.script.casts import cast_to
from tamis.script.classes import define
from tamis.script.errors import JavaError, over_limit
from tamis.script.library.arithmetic import in_radix, unreadable
from tamis.script.library.dates import Constant, define_enum
from tamis.script.numbers import number_text, number_type
from tamis.script.values import JavaArray, Opaque

MAX_DIGITS = 1000  # also the most places that a decimal's point may lie from its last digit
_BEYOND = 10**MAX_DIGITS
_DECIMAL = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,9})?")
_EXACT = decimal.Context(4 * MAX_DIGITS, traps=[decimal.Inexact, decimal.InvalidOperation])
_ROUNDINGS = ["UP", "DOWN", "CEILING", "FLOOR", "HALF_UP", "HALF_DOWN", "HALF_EVEN", "UNNECESSARY"]
_MODES = {mode.name: mode for mode in define_enum("RoundingMode", _ROUNDINGS)}


def _check_length(is_too_long: bool) -> None:
    if is_too_long:
        raise over_limit(f"A BigInteger or BigDecimal may have at most [{MAX_DIGITS}] digits.")


def _count(digits: int) -> None:
    _check_length(abs(digits) >= _BEYOND)
    if CURRENT.get(None):  # the constants are made outside any run
        allocate(digits.bit_length() // 8)


@dataclass(frozen=True, slots=True)
class BigInteger(Opaque):
    value: int

    def __post_init__(self) -> None:
        _count(self.value)

    def sort_key(self) -> int:
        return self.value

    def to_json(self) -> int:
        return self.value

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True, slots=True)
class BigDecimal(Opaque):
    """As in Java, `1.0` does not equal `1.00`."""

    unscaled: int
    scale: int

    def __post_init__(self) -> None:
        _check_length(abs(self.scale) > MAX_DIGITS)
        _count(self.unscaled)

    @property
    def value(self) -> Decimal:
        return Decimal(self.unscaled).scaleb(-self.scale, _EXACT)

    def sort_key(self) -> Decimal:
        return self.value

    def to_json(self) -> int | float:
        return float(self.value) if self.scale else self.unscaled

    def __str__(self) -> str:
        return str(self.value)


@dataclass(frozen=True, slots=True)
class MathContext(Opaque):
    precision: int  # 0 is no limit
    mode: Constant = _MODES["HALF_UP"]


def _decimal(value: Decimal) -> BigDecimal:
    scale = -int(value.as_tuple().exponent)
    _check_length(abs(scale) > MAX_DIGITS)
    return BigDecimal(int(value.scaleb(scale, _EXACT)), scale)


def _read_integer(text: str, radix: int = 10) -> BigInteger:
    _check_length(len(text) > 4 * MAX_DIGITS)
    try:
        return BigInteger(int(text if text.lstrip("+-").isalnum() else "", radix))
    except ValueError:
        raise unreadable(text) from None


def _read_decimal(given: Any) -> BigDecimal:
    """A double gives all the digits of its binary value."""
    if isinstance(given, BigInteger):
        return BigDecimal(given.value, 0)
    if number_type(given) and math.isfinite(given):
        return _decimal(Decimal(given if type(given) in (int, float) else given.item()))
    if not (type(given) is str and _DECIMAL.fullmatch(given)):
        raise unreadable(given)
    _check_length(len(given) > 2 * MAX_DIGITS)
    return _decimal(Decimal(given))


def _context(precision: int, mode: Constant) -> decimal.Context:
    if not precision or mode.name == "UNNECESSARY":
        return decimal.Context(precision or _EXACT.prec, traps=[decimal.Inexact])
    return decimal.Context(min(precision, _EXACT.prec), f"ROUND_{mode.name}")


def _computed(name: str, *operands: Any) -> BigDecimal:
    """By that method of Python's contexts. The last operand may be a `MathContext`."""
    numbers = [operand for operand in operands if isinstance(operand, BigDecimal)]
    wanted = operands[-1] if len(numbers) < len(operands) else MathContext(0)
    if name in ("divide", "remainder") and not numbers[1].unscaled:
        raise JavaError("ArithmeticException", "Division by zero")
    try:
        return _decimal(getattr(_context(wanted.precision, wanted.mode), name)(*(each.value for each in numbers)))
    except decimal.Inexact:
        reason = "Non-terminating decimal expansion; no exact representable decimal result."
        raise JavaError("ArithmeticException", reason) from None


def _at_scale(exact: Fraction, scale: int, mode: Constant = _MODES["UNNECESSARY"]) -> BigDecimal:
    _check_length(abs(scale) > MAX_DIGITS)
    floor, rest = divmod(exact * Fraction(10) ** scale, 1)
    if rest and mode.name == "UNNECESSARY":
        raise JavaError("ArithmeticException", "Rounding necessary")
    if not rest:
        return BigDecimal(floor, scale)
    # Any fraction on the same side of a half rounds alike.
    stand_in = _EXACT.add(floor, Decimal("0.25" if 2 * rest < 1 else "0.75" if 2 * rest > 1 else "0.5"))
    return BigDecimal(int(stand_in.to_integral_value(f"ROUND_{mode.name}")), scale)


def _quotient(dividend: BigDecimal, divisor: BigDecimal, scale: int, mode: Constant) -> BigDecimal:
    if not divisor.unscaled:
        raise JavaError("ArithmeticException", "/ by zero")
    return _at_scale(Fraction(dividend.value) / Fraction(divisor.value), scale, mode)


def _divided(dividend: BigDecimal, divisor: BigDecimal, how: Any) -> BigDecimal:
    if isinstance(how, Constant):
        return _quotient(dividend, divisor, dividend.scale, how)
    return _computed("divide", dividend, divisor, cast_to("MathContext")(how))


def _moved(number: BigDecimal, places: int) -> BigDecimal:
    moved = BigDecimal(number.unscaled, number.scale - places)
    return _at_scale(Fraction(moved.value), max(moved.scale, 0))


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise JavaError("ArithmeticException", "Negative exponent")
    _check_length(math.log10(abs(base) or 1) * exponent > MAX_DIGITS)
    return int(base**exponent)


def _truncated(dividend: int, divisor: int) -> int:
    if not divisor:
        raise JavaError("ArithmeticException", "BigInteger divide by zero")
    return int(Fraction(dividend, divisor))


def _remainder(dividend: int, divisor: int) -> int:
    return dividend - _truncated(dividend, divisor) * divisor


def _modulus(number: int) -> int:
    if number <= 0:
        raise JavaError("ArithmeticException", "BigInteger: modulus not positive")
    return number


def _shifted(number: int, places: int) -> int:
    return number * _power(2, places) if places > 0 else number >> -places


def _on_integers(function: Callable[..., int]) -> Callable[..., BigInteger]:
    return lambda *operands: BigInteger(function(*(getattr(each, "value", each) for each in operands)))


def _wrapped(bits: int, number: BigInteger | BigDecimal) -> int:
    return (int(number.value) + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _exactly(bits: int, number: BigInteger | BigDecimal) -> int:
    if _wrapped(bits, number) != number.value:
        raise JavaError("ArithmeticException", "Overflow or rounding")
    return int(number.value)


_INTEGER_OPERATIONS: dict[str, Callable[..., int]] = {
    "abs()": abs, "negate()": operator.neg, "not()": operator.invert, "pow(int)": _power,
    "add(BigInteger)": operator.add, "subtract(BigInteger)": operator.sub, "multiply(BigInteger)": operator.mul,
    "divide(BigInteger)": _truncated, "remainder(BigInteger)": _remainder, "gcd(BigInteger)": math.gcd,
    "and(BigInteger)": operator.and_, "or(BigInteger)": operator.or_, "xor(BigInteger)": operator.xor,
    "shiftLeft(int)": _shifted, "shiftRight(int)": lambda number, places: _shifted(number, -places),
    "mod(BigInteger)": lambda number, modulus: number % _modulus(modulus),
    "modPow(BigInteger, BigInteger)": lambda number, exponent, modulus: pow(number, exponent, _modulus(modulus)),
    "modInverse(BigInteger)": lambda number, modulus: pow(number, -1, _modulus(modulus)),
}  # fmt: skip
_OF_ONE = {"abs": "abs", "negate": "minus", "plus": "plus"}
_OF_TWO = {"add": "add", "subtract": "subtract", "multiply": "multiply", "remainder": "remainder"}
_BITS = {"byte": 8, "short": 16, "int": 32, "long": 64}

for _name in ("BigInteger", "BigDecimal"):
    define(_name, {
        **{f"{kind} {kind}Value()": partial(_wrapped, bits) for kind, bits in _BITS.items()},
        **{f"{kind} {kind}ValueExact()": partial(_exactly, bits) for kind, bits in _BITS.items()},
        **{f"{kind} {kind}Value()": lambda number: float(str(number)) for kind in ("float", "double")},
        "int signum()": lambda number: (number.value > 0) - (number.value < 0),
        f"def max({_name})": lambda *pair: max(pair, key=lambda number: number.value),
        f"def min({_name})": lambda *pair: min(pair, key=lambda number: number.value),
    }, extends="Number")  # fmt: skip
define("BigInteger", {
    "static def new(String)": _read_integer,
    "static def new(String, int)": _read_integer,
    "static def valueOf(long)": BigInteger,
    **{f"def {signature}": _on_integers(function) for signature, function in _INTEGER_OPERATIONS.items()},
    "def divideAndRemainder(BigInteger)": lambda *pair: JavaArray(
        "BigInteger", [_on_integers(function)(*pair) for function in (_truncated, _remainder)]
    ),
    "int bitLength()": lambda number: max(number.value, ~number.value).bit_length(),
    "int bitCount()": lambda number: max(number.value, ~number.value).bit_count(),
    "boolean testBit(int)": lambda number, place: bool(number.value >> place & 1),
    "String toString(int)": lambda number, radix: in_radix(number.value, radix),
}, instances=(BigInteger,), constants={
    name: BigInteger(value) for name, value in {"ZERO": 0, "ONE": 1, "TWO": 2, "TEN": 10}.items()
})  # fmt: skip
define("BigDecimal", {
    "static def new(def)": _read_decimal,
    "static def new(def, MathContext)": lambda given, context: _computed("plus", _read_decimal(given), context),
    "static def valueOf(double)": lambda number: _read_decimal(number_text(number)),
    "static def valueOf(long, int)": BigDecimal,
    **{f"def {java}({end})": partial(_computed, own) for java, own in _OF_ONE.items() for end in ("", "MathContext")},
    **{
        f"def {java}(BigDecimal{end})": partial(_computed, own)
        for java, own in _OF_TWO.items() for end in ("", ", MathContext")
    },
    "def round(MathContext)": partial(_computed, "plus"),
    "def divide(BigDecimal)": partial(_computed, "divide"),
    "def divide(BigDecimal, Object)": _divided,
    "def divide(BigDecimal, int, RoundingMode)": _quotient,
    "def pow(int)": lambda number, exponent: BigDecimal(_power(number.unscaled, exponent), number.scale * exponent),
    "def setScale(int)": lambda number, scale: _at_scale(Fraction(number.value), scale),
    "def setScale(int, RoundingMode)": lambda number, scale, mode: _at_scale(Fraction(number.value), scale, mode),
    "def stripTrailingZeros()": partial(_computed, "normalize"),
    "def movePointLeft(int)": lambda number, places: _moved(number, -places),
    "def movePointRight(int)": _moved,
    "def scaleByPowerOfTen(int)": lambda number, places: BigDecimal(number.unscaled, number.scale - places),
    "def ulp()": lambda number: BigDecimal(1, number.scale),
    "int scale()": lambda number: number.scale,
    "int precision()": lambda number: len(str(abs(number.unscaled))),
    "def unscaledValue()": lambda number: BigInteger(number.unscaled),
    "def toBigInteger()": lambda number: BigInteger(int(number.value)),
    "String toPlainString()": lambda number: f"{number.value:f}",
}, instances=(BigDecimal,), constants={
    name: BigDecimal(value, 0) for name, value in {"ZERO": 0, "ONE": 1, "TEN": 10}.items()
})  # fmt: skip
define("MathContext", {
    "static def new(int)": MathContext,
    "static def new(int, RoundingMode)": MathContext,
    "int getPrecision()": lambda context: context.precision,
    "def getRoundingMode()": lambda context: context.mode,
}, instances=(MathContext,), constants={
    "UNLIMITED": MathContext(0),
    **{f"DECIMAL{bits}": MathContext(digits, _MODES["HALF_EVEN"]) for bits, digits in {32: 7, 64: 16, 128: 34}.items()},
})  # fmt: skip
