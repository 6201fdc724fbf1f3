"""Documents without a Python object for each, and the kernel that writes them as the blocks of `stored`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tamis.native import I64, U8, Bytes, Strings, copy, entry_point, kernel, string_at

# MessagePack's markers. Those for lengths of two and four bytes follow the one for a length of one byte.
_SHORT_ARRAY, _ARRAY_16, _SHORT_TEXT, _TEXT_8, _BINARY_8, _NIL = 0x90, 0xDC, 0xA0, 0xD9, 0xC4, 0xC0
_MOST_HEADER_BYTES = 32  # of a block of one document, which is the worst case


class Packed(NamedTuple):
    ids: Strings
    routings: Strings  # empty for a document that has none
    sources: Strings

    @staticmethod
    def of(ids: Sequence[str], routings: Sequence[str | None], sources: Sequence[bytes]) -> "Packed":
        is_routed = any(routings)
        packed = Strings.of_texts([routing or "" for routing in routings]) if is_routed else Strings.empty(len(ids))
        return Packed(Strings.of_texts(ids), packed, Strings.of(sources))

    @staticmethod
    def joined(parts: Sequence["Packed"]) -> "Packed":
        return Packed(*map(Strings.joined, zip(*parts, strict=True)))

    def between(self, start: int, stop: int) -> "Packed":
        return Packed(*(strings.between(start, stop) for strings in self))

    def picked(self, indexes: I64) -> "Packed":
        return Packed(*(strings.picked(indexes) for strings in self))

    def blocks(self, edges: I64) -> Strings:
        """The documents from each edge to the next, as the MessagePack array `[ids, routings, sources]`."""
        first, end = edges.item(0), edges.item(-1)
        room = sum(strings.size for strings in self.between(first, end)) + _MOST_HEADER_BYTES * (end - first + 1)
        blocks = Strings(np.empty(room, np.uint8), np.zeros(len(edges), np.int64))
        _write_blocks(*self, edges, blocks)
        return blocks


@entry_point
def _write_blocks(ids: Strings, routings: Strings, sources: Strings, edges: I64, blocks: Strings) -> None:
    out, at = blocks.data, 0
    for block in range(len(edges) - 1):
        first, end = edges[block], edges[block + 1]
        at = _put_array_header(out, _put_array_header(out, at, 3), end - first)
        for document in range(first, end):
            at = _put_text(out, at, string_at(ids, document))
        at = _put_array_header(out, at, end - first)
        for document in range(first, end):
            routing = string_at(routings, document)
            at = _put_text(out, at, routing) if len(routing) else _put_header(out, at, _NIL, 0, 0)
        at = _put_array_header(out, at, end - first)
        for document in range(first, end):
            at = _put_string(out, at, _BINARY_8, string_at(sources, document))
        blocks.offsets[block + 1] = at


@kernel
def _put_header(out: U8, at: int, marker: int, length: int, width: int) -> int:
    """Like the others, returns the offset after what it wrote."""
    out[at] = marker
    for index in range(width):
        out[at + width - index] = length >> 8 * index & 0xFF
    return at + 1 + width


@kernel
def _put_array_header(out: U8, at: int, count: int) -> int:
    return _put_header(out, at, _SHORT_ARRAY | count, 0, 0) if count < 16 else _put_header(out, at, _ARRAY_16, count, 2)


@kernel
def _put_text(out: U8, at: int, text: Bytes) -> int:
    if len(text) >= 32:
        return _put_string(out, at, _TEXT_8, text)
    out[at] = _SHORT_TEXT | len(text)
    copy(out[at + 1 :], text)
    return at + 1 + len(text)


@kernel
def _put_string(out: U8, at: int, first_marker: int, string: Bytes) -> int:
    widening = (len(string) > 0xFF) + (len(string) > 0xFFFF)
    at = _put_header(out, at, first_marker + widening, len(string), 1 << widening)
    copy(out[at:], string)
    return at + len(string)
