"""A batch's sources in the one buffer that the kernels read, and what Python reads back from it."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from tamis.errors import DocumentParsingError, IllegalArgumentError
from tamis.mapping.fields.base import Identity, NumberText
from tamis.mapping.scanner.tokenizer import Kind
from tamis.mapping.source import read_value, values_at
from tamis.native import PADDING

MAX_BATCH_BYTES = (1 << 31) - 64  # positions are int32
NUMBER_KINDS = frozenset({Kind.INTEGER, Kind.DECIMAL})


class Documents:
    def __init__(self, sources: Sequence[bytes], ids: Sequence[str], routings: Sequence[str | None] | None) -> None:
        self.sources = sources
        self.ids = ids
        self._routings = routings
        self._buffer = bytearray(1).join([*sources, bytes(2 * PADDING)])  # a zero byte follows each
        if len(self._buffer) > MAX_BATCH_BYTES:
            raise IllegalArgumentError("a batch of documents must be smaller than 2 GB")
        self.data = np.frombuffer(self._buffer, np.uint8)
        self.sizes_before = np.fromiter(accumulate(map(len, sources), initial=0), np.int64, len(sources) + 1)

    def identity(self, document: int) -> Identity:
        def at_path(path: str, is_whole_array: bool) -> list[Any]:
            return list(values_at(read_value(self.sources[document]), path, is_whole_array))

        return Identity(self.ids[document], self._routings is None or self._routings[document] is not None, at_path)

    def offset(self, document: int, position: int) -> int:
        """Where a position of the buffer lies in its document's source."""
        return position - document - self.sizes_before.item(document)

    def text(self, start: int, end: int) -> str:
        return self._buffer[start:end].decode(errors="replace")

    def value(self, document: int, kind: int, start: int, end: int) -> Any:
        """The value of a token."""
        if kind == Kind.STRING:
            return self.text(start, end)
        if kind in NUMBER_KINDS:
            return NumberText(self.text(start, end))
        # In the buffer, the strings inside a container have lost their escapes.
        return read_value(self.sources[document][self.offset(document, start) : self.offset(document, end)])

    def locate(self, document: int, position: int) -> str:
        """`[line:column]`, both from 1."""
        source, offset = self.sources[document], self.offset(document, position)
        line, line_start = source.count(b"\n", 0, offset) + 1, source.rfind(b"\n", 0, offset) + 1
        return f"[{line}:{offset - line_start + 1}]"

    def error(self, document: int, position: int, reason: str) -> DocumentParsingError:
        return DocumentParsingError(f"{self.locate(document, position)} {reason}")
