"""The values of number and string literals."""

import math
import re
from typing import Any

from tamis.script.errors import illegal
from tamis.script.numbers import DOUBLE, FLOAT, INT, LONG
from tamis.script.syntax.tokens import Token

# Painless itself has only the backslash and the quote.
_ESCAPES = {"\\": "\\", "'": "'", '"': '"', "n": "\n", "t": "\t", "r": "\r"}


def read_number(token: Token, sign: int = 1) -> Any:
    text = token.text.lower()
    if not text.startswith("0x") and re.search("[.efd]", text):
        fraction = (FLOAT if text.endswith("f") else DOUBLE)(sign * float(text.rstrip("fd")))
        if math.isinf(fraction):
            raise illegal(f"Invalid constant [{token.text[:50]}].", token.at)
        return fraction
    kind, name = (LONG, "long") if text.endswith("l") else (INT, "int")
    try:
        return kind(sign * int(text.removesuffix("l"), 16 if text.startswith("0x") else 8 if text[0] == "0" else 10))
    except (OverflowError, ValueError):
        advice = f" If you want a long constant then change it to [{token.text[:50]}L]." if kind is INT else ""
        raise illegal(f"Invalid {name} constant [{token.text[:50]}].{advice}", token.at) from None


def read_string(token: Token) -> str:
    def unescape(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise illegal(f"unexpected escape sequence [{escape[0]}] in a string.", token.at + 1 + escape.start())
        return _ESCAPES[escape[1]]

    return re.sub(r"\\(.)", unescape, token.text[1:-1], flags=re.DOTALL)
