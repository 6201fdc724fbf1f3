"""JSON files: a document a line, an array of documents, or indented documents one after another.

A document is checked but never rewritten, so its numbers, escapes and key order reach the index as they are.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

import msgspec

from tamis.connectors.files.source import LONGEST_DOCUMENT, UNDECODABLE, Source
from tamis.connectors.writes import Rejection, Write

CHUNK_CHARACTERS = 1 << 20
OPENS_ARRAY = re.compile(r"\s*\[(?![^{\n]*\] *\n\{)")  # but not a stray array above lines of objects
OPENS_INDENTED_OBJECT = re.compile(r'\s*\{([^\n]*[,{\[])? *\n\s*["}]')
BULK_ACTION = re.compile(r'\s*\{\s*"(index|create)"\s*:\s*\{\s*("_(id|index|type)"[^{}]*)?\}\s*\} *\n')
BETWEEN_VALUES = re.compile(r"[\s,]*")


def read_json(source: Source, id_field: str | None) -> Iterator[Write | Rejection]:
    # Decoding only the id checks the rest of the document without building it.
    members = [] if id_field is None else [("id", Any, msgspec.field(default=None, name=id_field))]
    header = msgspec.defstruct("Header", members, gc=False)
    decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(header, float_hook=str)
    for line, text in json_values(source):
        try:
            document = text.encode()
            decoded = decoder.decode(document)
        except UnicodeEncodeError:
            yield Rejection(source.name, line, UNDECODABLE)
        except msgspec.ValidationError:
            yield Rejection(source.name, line, f"a document must be a JSON object, not {text[:40]}")
        except (msgspec.DecodeError, RecursionError) as error:
            yield Rejection(source.name, line, f"{error}: {text[:40]}")
        else:
            if id_field is None:
                yield Write(source.name, line, document)
            elif decoded.id is None or type(decoded.id) in (str, int):
                document = _without_id(document) if id_field == "_id" else document
                yield source.identified(line, document, "" if decoded.id is None else str(decoded.id))
            else:
                yield Rejection(source.name, line, "the field named by --id must hold a string or a number")


def _without_id(document: bytes) -> bytes:
    """`_id` is metadata: an index refuses it inside a document."""
    members = msgspec.json.decode(document, type=dict[str, msgspec.Raw])
    members.pop("_id", None)
    return msgspec.json.encode(members)


def json_values(source: Source) -> Iterator[tuple[int, str]]:
    """Each document's first line number, and its text on one line."""
    with source.open() as text:
        start = text.read(CHUNK_CHARACTERS)
    if BULK_ACTION.match(start):
        raise source.error(1, "this is the body of a _bulk request; post it to /INDEX/_bulk as it is")
    with source.open() as text:
        if OPENS_ARRAY.match(start) or OPENS_INDENTED_OBJECT.match(start):
            yield from _ValueStream(source, text)
            return
        for number, line in enumerate(source.lines(text), 1):
            if value := line.strip():
                yield number, value


class _ValueStream:
    """Cuts text into values, entering the arrays at its top level, and holds little more than one value at a time."""

    def __init__(self, source: Source, text: TextIO) -> None:
        self._source = source
        self._text = text
        self._buffer = ""
        self._offset = 0
        self._line = 1
        self._decoder = json.JSONDecoder(parse_int=str, strict=False)  # only finds where a value ends

    def __iter__(self) -> Iterator[tuple[int, str]]:
        in_array = False
        while character := self._next_character():
            if character == ("]" if in_array else "["):
                in_array = not in_array
                self._offset += 1
            else:
                yield self._line, self._take(self._value_end()).replace("\n", " ")
        if in_array:
            raise self._source.error(self._line, "the file ends before its array does; is it cut short?")

    def _next_character(self) -> str:
        while True:
            gap = BETWEEN_VALUES.match(self._buffer, self._offset)
            assert gap
            self._take(gap.end())
            if self._offset < len(self._buffer) or not self._read_more():
                return self._buffer[self._offset : self._offset + 1]

    def _value_end(self) -> int:
        while True:
            try:
                return self._decoder.raw_decode(self._buffer, self._offset)[1]
            except RecursionError:
                raise self._source.error(self._line, "the value is nested too deeply; reading stops here") from None
            except json.JSONDecodeError as error:
                if not self._read_more():  # until then, the value may only be incomplete
                    line = self._line + self._buffer.count("\n", self._offset, error.pos)
                    problem = f"not valid JSON ({error.msg.removesuffix(' at')}); reading stops here"
                    raise self._source.error(line, problem) from None

    def _take(self, end: int) -> str:
        taken = self._buffer[self._offset : end]
        self._offset = end
        self._line += taken.count("\n")
        return taken

    def _read_more(self) -> bool:
        unread = self._buffer[self._offset :]
        more = self._text.read(min(max(CHUNK_CHARACTERS, len(unread)), LONGEST_DOCUMENT - len(unread)))
        if more:
            self._buffer, self._offset = unread + more, 0
        elif len(unread) == LONGEST_DOCUMENT:
            problem = f"the value is not valid JSON, or longer than {LONGEST_DOCUMENT >> 20} MB; reading stops here"
            raise self._source.error(self._line, problem)
        return bool(more)
