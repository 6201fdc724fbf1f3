"""Cuts the bytes of a log into events: a line, with the lines of its stack trace."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from tamis.errors import IllegalArgumentError

PIECE_BYTES = 1 << 20  # also the longest event: a longer one is shipped in parts
HOLD_SECONDS = 0.3  # how long an event waits for more lines of its trace
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_LINE = r"(?:[^\n]*+\n|[^\n]++)"
_BLANKS = r"(?:\r?\n)*+"
_JAVA_EXCEPTION = r"(?:[a-z]\w*\.)++[\w$]*(?:Exception|Error|Throwable)\b"
_DETAILS = rf"(?:\r?\n|(?:[ \t]++(?!\{{\")|Caused by: ){_LINE})*+"
_TRACEBACK_TITLE = r"Traceback \(most recent call last\):"
_TRACEBACK = rf"{_TRACEBACK_TITLE}{_LINE}?(?:[ \t]{_LINE})*+(?:(?=[A-Za-z_][\w.]*+(?:: |\r?$)){_LINE})?{_BLANKS}"
_CHAINED = rf"(?:During handling of the above|The above exception was){_LINE}{_BLANKS}(?:{_TRACEBACK})?"
_PYTHON_TRACE = rf"{_TRACEBACK}(?:{_CHAINED})*+"
_HEADING = rf"(?:(?={_JAVA_EXCEPTION}){_LINE}|{_LINE}(?:{_JAVA_EXCEPTION}{_LINE}?)?)"
_TEXT_EVENT = rf"{_PYTHON_TRACE}|{_HEADING}{_DETAILS}(?:{_PYTHON_TRACE})?"
_JSON_LINE = r"[ \t]*+\{[^\n]*+\n?"


class Piece(NamedTuple):
    """Events that were read together, each with its offset in the input that `token` stands for."""

    path: str | None
    token: str
    events: Iterable[tuple[int, bytes]]
    replayed: bool = False
    acknowledged: Callable[[], None] = lambda: None


class Cutter:
    def __init__(self, first_line: str | None, json: bool) -> None:
        """`first_line` is a pattern for the lines that begin an event, in place of the built-in rules."""
        self._json_lines = json and first_line is None
        if first_line is not None:
            event = rf"{_LINE}(?:(?!{first_line}){_LINE})*+"
        else:
            event = f"{_JSON_LINE}|{_TEXT_EVENT}" if json else _TEXT_EVENT
        try:
            re.compile(first_line or "")
            self._event = re.compile(event.encode(), re.MULTILINE)
        except re.error as error:
            raise IllegalArgumentError(f"--multiline is not a usable regular expression: {error.msg}") from None

    def events(self, data: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
        # A writer that keeps its place through a truncation leaves a hole, which reads as zeros.
        start = len(data) - len(data.lstrip(b"\0").removeprefix(BYTE_ORDER_MARK))
        for match in self._event.finditer(data, start):
            if not (event := match[0]).isspace():
                yield offset + match.start(), event.rstrip() if event.endswith(b"\n") else event

    def ready(self, data: bytes, *, idle: bool, ended: bool) -> int:
        """How many of these bytes can be shipped. If `idle`, none have come for a moment; if `ended`, none will."""
        lines = data.rfind(b"\n", 0, PIECE_BYTES) + 1
        if len(data) >= PIECE_BYTES:
            return self._closed_events(data, lines) or lines or _whole_characters(data[:PIECE_BYTES])
        if ended or (idle and self._json_lines and _is_json_object(data[lines:])):
            return len(data)
        return lines if idle else self._closed_events(data, lines)

    def _closed_events(self, data: bytes, lines: int) -> int:
        """The length of the events that no later line can join."""
        last_line = data.rfind(b"\n", 0, max(lines - 1, 0)) + 1
        if not lines or (self._json_lines and data.startswith(b"{", last_line)):
            return lines
        return deque(self._event.finditer(data, 0, lines), maxlen=1)[0].start()


def _whole_characters(data: bytes) -> int:
    last_character = re.search(rb"[\xc0-\xff][\x80-\xbf]*\Z", data[-3:])
    return len(data) - len(last_character[0] if last_character else b"")


def _is_json_object(data: bytes) -> bool:
    try:
        msgspec.json.decode(data, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return False
    return True
