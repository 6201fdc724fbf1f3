"""What each operator means. One definition serves single values and columns."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tamis.script.budget import allocate
from tamis.script.casts import to_boolean
from tamis.script.classes import class_name
from tamis.script.columns import plain, settle
from tamis.script.errors import JavaError
from tamis.script.members import call_method
from tamis.script.numbers import DOUBLE, INT, LONG, convert, is_fractional, number_type, promoted_type
from tamis.script.values import equals, to_text

Binary = Callable[[Any, Any], Any]


def _inapplicable(symbol: str, *operands: Any) -> JavaError:
    names = [class_name(settle(operand)) for operand in operands]
    problem = "NullPointerException" if "null" in names else "ClassCastException"
    return JavaError(problem, f"Cannot apply [{symbol}] operation to types [{'] and ['.join(names)}].")


def _numeric(symbol: str, compute: Binary, otherwise: Binary | None = None) -> Binary:
    """`compute` gets two numbers of the promoted type, and `otherwise` any other operands."""

    def apply(left: Any, right: Any) -> Any:
        kind = type(left)
        if kind is type(right) and (kind is INT or kind is DOUBLE or kind is LONG):
            return plain(compute(left, right))
        left_type, right_type = number_type(left), number_type(right)
        if left_type and right_type:
            kind = promoted_type(left_type, right_type)
            return plain(compute(kind(left), kind(right)))
        if otherwise is None:
            raise _inapplicable(symbol, left, right)
        return otherwise(left, right)

    return apply


def _concatenate(left: Any, right: Any) -> str:
    if type(left) is not str and type(right) is not str:
        raise _inapplicable("+", left, right)
    first, second = to_text(left), to_text(right)
    allocate(len(first) + len(second))
    return first + second


def _remainder(left: Any, right: Any) -> Any:
    if right.dtype.kind == "i" and settle(right == 0):
        raise JavaError("ArithmeticException", "/ by zero")
    return np.fmod(left, right)


def _divide(left: Any, right: Any) -> Any:
    """Integers round toward zero."""
    return left / right if right.dtype.kind == "f" else (left - _remainder(left, right)) // right


def _objects_equal(left: Any, right: Any) -> Any:
    if left is None or right is None:
        return left is right
    if all(type(side) is bool or (type(side) is np.ndarray and side.dtype == np.bool_) for side in (left, right)):
        return left == right
    return equals(settle(left), settle(right))


def _identical(left: Any, right: Any) -> Any:
    return _objects_equal(left, right) if type(left) in (str, bool, np.ndarray) else left is right


def negation(value: Any) -> Any:
    return not value if type(value) is bool else ~to_boolean(value)


def _negated(test: Binary) -> Binary:
    return lambda left, right: negation(test(left, right))


def _bitwise(symbol: str, compute: Binary) -> Binary:
    def on_integers(left: Any, right: Any) -> Any:
        if left.dtype.kind == "f":
            raise _inapplicable(symbol, left, right)
        return compute(left, right)

    return _numeric(symbol, on_integers, lambda left, right: compute(to_boolean(left), to_boolean(right)))


def _shift(symbol: str, compute: Binary) -> Binary:
    """The result has the left operand's type, and the distance wraps at its width."""

    def apply(left: Any, right: Any) -> Any:
        if any(kind is None or is_fractional(kind) for kind in (number_type(left), number_type(right))):
            raise _inapplicable(symbol, left, right)
        kind = promoted_type(number_type(left))
        return compute(kind(left), convert(right, kind) & (63 if kind is LONG else 31))

    return apply


def _shift_in_zeros(number: Any, distance: Any) -> Any:
    unsigned = f"u{number.itemsize}"
    return (number.astype(unsigned) >> distance.astype(unsigned)).astype(number.dtype)


def _regex_test(method: str) -> Binary:
    return lambda text, pattern: call_method(call_method(pattern, "matcher", text), method)


def _unary(symbol: str, compute: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(operand: Any) -> Any:
        kind = number_type(operand)
        if kind is None or (symbol == "~" and is_fractional(kind)):
            raise _inapplicable(symbol, operand)
        return compute(promoted_type(kind)(operand))

    return apply


_equal = _numeric("==", operator.eq, _objects_equal)
_same = _numeric("===", operator.eq, _identical)

ARITHMETIC: dict[str, Binary] = {
    "+": _numeric("+", operator.add, _concatenate),
    "-": _numeric("-", operator.sub),
    "*": _numeric("*", operator.mul),
    "/": _numeric("/", _divide),
    "%": _numeric("%", _remainder),
    "&": _bitwise("&", operator.and_),
    "|": _bitwise("|", operator.or_),
    "^": _bitwise("^", operator.xor),
}
BINARY: dict[str, Binary] = ARITHMETIC | {
    "<<": _shift("<<", operator.lshift),
    ">>": _shift(">>", operator.rshift),
    ">>>": _shift(">>>", _shift_in_zeros),
    "<": _numeric("<", operator.lt),
    "<=": _numeric("<=", operator.le),
    ">": _numeric(">", operator.gt),
    ">=": _numeric(">=", operator.ge),
    "==": _equal,
    "!=": _negated(_equal),
    "===": _same,
    "!==": _negated(_same),
    "=~": _regex_test("find"),
    "==~": _regex_test("matches"),
}
UNARY: dict[str, Callable[[Any], Any]] = {
    "+": _unary("+", operator.pos),
    "-": _unary("-", operator.neg),
    "~": _unary("~", operator.invert),
    "!": negation,
}
