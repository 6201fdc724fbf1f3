"""Turns the bytes of one whole document into text."""

from contextlib import suppress

from w3lib.encoding import read_bom

from tamis.connectors.files.source import UNDECODABLE
from tamis.connectors.formats import UnreadableError


def decoded(content: bytes, declared: str | None, encoding: str | None) -> str:
    """The user's `encoding` comes last, since it is given for a whole folder, of which most is likely to be UTF-8."""
    marked, mark = read_bom(content)
    problem = UNDECODABLE
    for candidate in filter(None, [marked or declared or "utf-8", encoding]):
        with suppress(UnicodeError):
            if "\0" not in (text := content.removeprefix(mark or b"").decode(candidate)):
                return text
            problem = "it holds NUL bytes, so it is not text, or needs --encoding utf-16"
    raise UnreadableError(problem)


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()
