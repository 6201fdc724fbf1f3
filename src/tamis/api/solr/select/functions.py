"""Function queries, such as `recip(ms(NOW,added_dt),3.16e-11,1,1)`, as Painless expressions."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tamis.api.solr.params import Params, UnservedError
from tamis.api.solr.schema.fields import Field
from tamis.errors import IllegalArgumentError
from tamis.mapping.dates.solr import parse_solr_date

MAX_PARTS = 200  # of one function, with what it refers to
_TOKEN = re.compile(r"[(),]|[^\s(),]+")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_FORMULAS = {
    **{(name, 1): f"Math.{name}({{0}})" for name in ("abs", "sqrt", "exp", "floor", "ceil")},
    ("log", 1): "Math.log10({0})",
    ("ln", 1): "Math.log({0})",
    ("field", 1): "{0}",
    ("ms", 1): "{0}",
    ("ms", 2): "({0} - {1})",
    ("sub", 2): "({0} - {1})",
    ("div", 2): "({0} / {1})",
    ("mod", 2): "({0} % {1})",
    ("pow", 2): "Math.pow({0}, {1})",
    ("linear", 3): "({1} * {0} + {2})",
    ("recip", 4): "({2} / ({1} * {0} + {3}))",
    ("if", 3): "({0} != 0 ? {1} : {2})",
    **{(name, 2): f"({{0}} {sign} {{1}} ? 1.0 : 0.0)" for name, sign in [("gt", ">"), ("gte", ">="), ("eq", "==")]},
    **{(name, 2): f"({{0}} {sign} {{1}} ? 1.0 : 0.0)" for name, sign in [("lt", "<"), ("lte", "<=")]},
}
_FOLDS = {"sum": "({} + {})", "add": "({} + {})", "product": "({} * {})", "mul": "({} * {})"}
_FOLDS |= {"max": "Math.max({}, {})", "min": "Math.min({}, {})"}


class Function:
    """Names and numbers go in as the script's parameters, so nothing of the request becomes code."""

    def __init__(self, text: str, params: Params, find_field: Callable[[str], Field], now: int) -> None:
        self._text, self._params, self._find_field, self._now = text, params, find_field, now
        self._tokens = _TOKEN.findall(text)[::-1]
        self._taken = 0
        self._values: dict[str, Any] = {}
        self._source = self._expression()
        if self._tokens:
            raise self._malformed()

    def script(self, frame: str = "{}") -> dict[str, Any]:
        return {"source": frame.format(self._source), "params": self._values}

    def _expression(self) -> str:
        token = self._take()
        if token.startswith("$"):
            self._tokens += _TOKEN.findall(self._params.required(token[1:]))[::-1]
            return self._expression()
        if token in "(),":
            raise self._malformed()
        if not self._accept("("):
            return self._operand(token)
        if token in ("exists", "def"):
            return self._about_presence(token)
        arguments = [self._expression()]
        while self._accept(","):
            arguments.append(self._expression())
        self._close()
        if token in _FOLDS:
            folded = arguments[0]
            for argument in arguments[1:]:
                folded = _FOLDS[token].format(folded, argument)
            return folded
        if (token, len(arguments)) not in _FORMULAS:
            raise UnservedError("function", f"{token} of {len(arguments)} arguments")
        return _FORMULAS[token, len(arguments)].format(*arguments)

    def _about_presence(self, function: str) -> str:
        is_present, value = self._field(self._take(), is_read=function == "def")
        otherwise = self._expression() if function == "def" and self._accept(",") else "0.0"
        self._close()
        return f"({is_present} ? {value if function == 'def' else '1.0'} : {otherwise})"

    def _operand(self, token: str) -> str:
        if _NUMBER.fullmatch(token):
            return self._given(float(token))
        with suppress(IllegalArgumentError):
            return self._given(float(parse_solr_date(token, self._now)))
        return "({} ? {} : 0.0)".format(*self._field(token))

    def _field(self, name: str, is_read: bool = True) -> tuple[str, str]:
        """Whether a document has it, and its value."""
        field = self._find_field(name.strip("'\""))
        if is_read and not (field.is_numeric or field.type in ("date", "boolean")):
            raise IllegalArgumentError(f"a function takes numbers, dates and booleans, which [{name}] does not hold")
        key = self._given(field.name)
        value = f"doc[{key}].value"
        readings = {"date": f"{value}.toInstant().toEpochMilli()", "boolean": f"({value} ? 1 : 0)"}
        return f"doc.containsKey({key}) && doc[{key}].size() > 0", f"(double) {readings.get(field.type, value)}"

    def _given(self, value: object) -> str:
        self._values[name := f"p{len(self._values)}"] = value
        return f"params.{name}"

    def _take(self) -> str:
        self._taken += 1
        if self._taken > MAX_PARTS:
            raise IllegalArgumentError(f"a function may have at most [{MAX_PARTS}] parts")
        if not self._tokens:
            raise self._malformed()
        return str(self._tokens.pop())

    def _accept(self, token: str) -> bool:
        return self._tokens[-1:] == [token] and bool(self._tokens.pop())

    def _close(self) -> None:
        if not self._accept(")"):
            raise self._malformed()

    def _malformed(self) -> IllegalArgumentError:
        return IllegalArgumentError(f"Cannot parse the function '{self._text[:200]}'")


def split_outside_parentheses(text: str, separators: str) -> list[str]:
    parts, depth, start = [], 0, 0
    for mark in re.finditer(f"[(){separators}]", text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if not depth and mark[0] not in "()":
            parts.append(text[start : mark.start()])
            start = mark.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]
