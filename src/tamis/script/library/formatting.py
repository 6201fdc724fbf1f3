"""`String.format`."""

import math
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from tamis.script.budget import allocate, step
from tamis.script.classes import class_name
from tamis.script.errors import illegal
from tamis.script.numbers import LONG, is_fractional, number_type
from tamis.script.values import to_text

_SPECIFIER = re.compile(r"%(?:([1-9]\d{0,3})\$)?([-+ 0,]{0,5})(\d{0,4})(?:\.(\d{1,3}))?(.?)", re.DOTALL)


def java_format(pattern: str, values: list[Any]) -> str:
    unread = iter(range(len(values) + 1))

    def fill(specifier: re.Match[str]) -> str:
        step()
        position, flags, width, precision, conversion = specifier.groups()
        if conversion in ("%", "n"):
            return "%" if conversion == "%" else "\n"
        index = int(position) - 1 if position else next(unread)
        if index >= len(values):
            raise illegal(f"Format specifier '{specifier[0]}' has no argument")
        text = _converted(values[index], conversion.lower(), flags, None if precision is None else int(precision))
        pad = str.ljust if "-" in flags else str.zfill if "0" in flags else str.rjust
        text = pad(text.upper() if conversion.isupper() else text, int(width or 0))
        allocate(len(text))
        return text

    return _SPECIFIER.sub(fill, pattern)


def _converted(value: Any, conversion: str, flags: str, precision: int | None) -> str:
    kind = number_type(value)
    options = ("+" if "+" in flags else " " if " " in flags else "") + ("," if "," in flags else "")
    if conversion == "b":
        return to_text(value is not None and value is not False)
    if conversion in ("s", "c") or value is None or (is_fractional(kind) and not math.isfinite(value)):
        return to_text(value)[:precision]
    if conversion in ("f", "e") and is_fractional(kind):
        with localcontext(rounding=ROUND_HALF_UP):  # of the shortest decimal, as in Java
            text = format(Decimal(repr(float(value))), f"{options}.{6 if precision is None else precision}{conversion}")
        return re.sub(r"(?<=e[+-])(\d)$", r"0\1", text)
    if conversion in ("d", "x", "o") and kind and not is_fractional(kind):
        number = int(value) if conversion == "d" else int(value) % (1 << (64 if kind is LONG else 32))
        return format(number, options + conversion)
    raise illegal(f"cannot format a [{class_name(value)}] with [%{conversion}]")
