"""Cuts a script into tokens."""

import re
from enum import Enum
from typing import NamedTuple

from tamis.script.errors import illegal


class Kind(Enum):
    NAME = "name"
    NUMBER = "number"
    STRING = "string"
    REGEX = "regex"
    SYMBOL = "symbol"  # keywords too
    END = "end"


class Token(NamedTuple):
    kind: Kind
    text: str
    at: int


KEYWORDS = {
    *("if", "else", "while", "do", "for", "in", "continue", "break", "return", "new", "try", "catch", "throw"),
    *("this", "instanceof", "true", "false", "null"),
}

_SKIPPED = re.compile(r"(?:\s+|//[^\n\r]*|/\*.*?\*/)*+", re.DOTALL)
_TOKEN = re.compile(
    r"""(?:java(?:\.[a-z]+){1,3}\.(?=[A-Z]))?(?P<name>Map\.Entry\b|[A-Za-z_$]\w*)
    |(?P<number>0[xX][0-9a-fA-F]+[lL]?|\d+[lL]|\d+(?:\.\d+)?(?:[eE][+-]?\d+)?[fFdD]?)
    |(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    |(?P<symbol>>>>=?|===|!==|==~|<<=?|>>=?|\?[.:]|::|->|=~|\+\+|--|&&|\|\||[-+*/%&|^<>=!]=?|[{}\[\]().,;?:~])""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_MEMBER = re.compile(r"(?P<name>\w+)", re.ASCII)  # after a dot, digits and keywords are names
_REGEX = re.compile(r"(?P<regex>/(?:[^/\\\n]|\\.)++/[cilmsUux]*)")


def tokenize(source: str) -> list[Token]:
    tokens: list[Token] = []
    at = _skip(source, 0)
    while at < len(source):
        previous = tokens[-1] if tokens else Token(Kind.SYMBOL, ";", 0)
        if source.startswith("/*", at):
            raise illegal("unterminated comment.", at)
        if previous.text in (".", "?."):
            pattern = _MEMBER
        else:
            pattern = _REGEX if source[at] == "/" and not _ends_a_value(previous) else _TOKEN
        match = pattern.match(source, at)
        if match is None:
            raise illegal(f"unexpected character [{source[at]}].", at)
        kind = Kind(match.lastgroup)
        text = match[kind.value]
        tokens.append(Token(Kind.SYMBOL if pattern is _TOKEN and text in KEYWORDS else kind, text, at))
        at = _skip(source, match.end())
    return [*tokens, Token(Kind.END, "<EOF>", len(source))]


def _skip(source: str, at: int) -> int:
    skipped = _SKIPPED.match(source, at)
    return skipped.end() if skipped else at


def _ends_a_value(token: Token) -> bool:
    """After such a token a slash divides; elsewhere it opens a regular expression."""
    return token.kind is not Kind.SYMBOL or token.text in (")", "]", "++", "--")
