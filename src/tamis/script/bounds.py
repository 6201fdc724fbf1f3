"""The most that a script can return, by interval arithmetic on its tree.

It knows the usual scoring formula: one expression, in which no part is negative and each operation is monotonic.
What it can bound cannot fail either, so a document that is left unscored hides no error.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from tamis.script.numbers import DOUBLE, INT, LONG, number_type
from tamis.script.syntax.nodes import Binary, Block, Call, Conditional, Constant, Element, Field, Name, Node, Return

_INT_LIMIT = 1 << 31
_RISING = {
    **{
        (name, 1): getattr(np, name)
        for name in ("abs", "cbrt", "ceil", "exp", "floor", "log", "log10", "log1p", "sqrt")
    },
    ("max", 2): np.maximum,
    ("min", 2): np.minimum,
}


class Interval(NamedTuple):
    low: Any
    high: Any  # a number, or an ascending column of them
    may_be_whole: bool = False


class FieldInterval(NamedTuple):
    values: Interval
    is_complete: bool  # every document has a value


class _UnboundedError(Exception):
    pass


def greatest_result(
    body: Block, parameter: Callable[[str], Any], field: Callable[[str], FieldInterval | None], greatest_score: Any
) -> Any:
    """Infinite if it is not known. For an ascending column of scores, it may be a column."""
    try:
        match body.statements:
            case [Return(value=Node() as formula)] | [formula]:
                with np.errstate(all="ignore"):
                    return _Bounder(parameter, field, Interval(0.0, greatest_score)).of(formula, ()).high
    except (_UnboundedError, RecursionError):
        pass
    return np.inf


def is_formula(body: Block) -> bool:
    """Whether it has the form that can be bounded. Then it is quick on columns, and gives the same answer each time."""
    any_field = FieldInterval(Interval(2.0, 2.0), is_complete=True)
    return bool(greatest_result(body, lambda _: 2.0, lambda _: any_field, 2.0) < np.inf)


class _Bounder(NamedTuple):
    parameter: Callable[[str], Any]
    field: Callable[[str], FieldInterval | None]
    score: Interval

    def of(self, node: Node, present: Collection[str]) -> Interval:
        """`present` names the fields that are known to have a value."""
        low, high, may_be_whole = interval = self._unchecked(node, present)
        if not (0 <= low < np.inf and _greatest(high) < (_INT_LIMIT if may_be_whole else np.inf)):
            raise _UnboundedError
        return interval

    def _unchecked(self, node: Node, present: Collection[str]) -> Interval:
        match node:
            case Constant(value=value):
                return _exactly(value)
            case Name(name="_score"):
                return self.score
            case Field(receiver=Name(name="params"), name=name) | Element(_, Name(name="params"), Constant(_, name)):
                return _exactly(self.parameter(name))
            case Field(receiver=Element(_, Name(name="doc"), Constant(_, str(name))), name="value"):
                values, is_complete = self._field(name)
                if is_complete or name in present:
                    return values
            case Binary(_, symbol, left, right):
                return _combined(symbol, self.of(left, present), self.of(right, present))
            case Conditional(_, condition, if_true, if_false):
                name, has_value = _tested_field(condition)
                self._field(name)
                with_value, without = (if_true, if_false) if has_value else (if_false, if_true)
                one, other = self.of(with_value, (*present, name)), self.of(without, present)
                may_be_whole = one.may_be_whole or other.may_be_whole
                return Interval(min(one.low, other.low), np.maximum(one.high, other.high), may_be_whole)
            case Call(_, Name(name="Math"), name, arguments):
                return _result_of(name, [self.of(argument, present) for argument in arguments])
            case Call(_, None, "saturation", [value, pivot]):
                if self.of(value, present).low + self.of(pivot, present).low > 0:
                    return Interval(0.0, 1.0)
        raise _UnboundedError

    def _field(self, name: str) -> FieldInterval:
        if (found := self.field(name)) is None:
            raise _UnboundedError
        return found


def _greatest(high: Any) -> Any:
    return high[-1] if type(high) is np.ndarray else high


def _exactly(value: Any) -> Interval:
    """A float would make Java compute in single precision, which rounds otherwise."""
    kind = number_type(value)
    if kind not in (INT, LONG, DOUBLE) or abs(value) > 1 << 62:
        raise _UnboundedError
    return Interval(float(value), float(value), kind is not DOUBLE)


def _combined(symbol: str, left: Interval, right: Interval) -> Interval:
    may_be_whole = left.may_be_whole and right.may_be_whole
    if symbol == "+":
        return Interval(left.low + right.low, left.high + right.high, may_be_whole)
    if symbol == "*":
        return Interval(left.low * right.low, left.high * right.high, may_be_whole)
    if symbol == "/" and right.low > 0:
        low = left.low / _greatest(right.high)
        return Interval(np.floor(low) if may_be_whole else low, left.high / right.low, may_be_whole)
    raise _UnboundedError


def _result_of(name: str, arguments: list[Interval]) -> Interval:
    lows, highs = [each.low for each in arguments], [each.high for each in arguments]
    if function := _RISING.get((name, len(arguments))):
        return Interval(function(*lows), function(*highs))
    if name == "pow" and lows[1] == _greatest(highs[1]):
        return Interval(np.power(*lows), np.power(*highs))
    raise _UnboundedError


def _tested_field(condition: Node) -> tuple[str, bool]:
    """Of a test for a missing value: the field, and whether the test passes if it has one."""
    match condition:
        case Binary(_, "==" | "!=" | ">" as symbol, Call(_, values, "size", []), Constant(_, 0)):
            has_value = symbol != "=="
        case Field(receiver=values, name="empty") | Call(_, values, "isEmpty", []):
            has_value = False
        case _:
            raise _UnboundedError
    match values:
        case Element(_, Name(name="doc"), Constant(_, str(name))):
            return name, has_value
    raise _UnboundedError
