"""Reads many items of a bulk request at once, where their action lines differ only in their ids."""

import re
from typing import NamedTuple

import msgspec
import numpy as np

from tamis.native import (
    I64,
    Bytes,
    Struct,
    UInt64,
    brief_entry_point,
    inlined,
    load_u64,
    popcount,
    reinterpret,
    trailing_zeros,
    unsigned,
)
from tamis.segment.encoding import Output, put_bytes, written

MAX_RUN = 1024  # items

_ID_VALUE = re.compile(rb'"_id"\s*:\s*("[^"\\]*"|\d+)(?=\s*[,}])')
# No string holds a line break, so what stands between two separators must be whole values.
_SEPARATOR = np.frombuffer(b",\n", np.uint8)
_decode_ids = msgspec.json.Decoder(list[str | int]).decode
_LINE_BREAK = ord("\n")
_LOW_BITS, _LINE_BREAKS = (0x0101010101010101 * byte for byte in (0x7F, _LINE_BREAK))


class Run(NamedTuple):
    ids: list[str] | None  # None if the lines give none
    sources: list[bytes] | None  # the second lines, if the action has them
    length: int
    end: int  # its offset in the body


class Form(Struct):
    """An action line is `head`, the id and `tail`."""

    head: Bytes
    tail: Bytes
    has_id: bool
    has_source: bool


def cut_at_id(line: bytes) -> tuple[bytes, bytes] | None:
    """What stands before and after the first thing that looks like an id."""
    found = _ID_VALUE.search(line)
    return (line[: found.start(1)], line[found.end(1) :]) if found else None


def form_of(head: bytes, tail: bytes, has_id: bool, has_source: bool) -> Form:
    return Form(np.frombuffer(head, np.uint8), np.frombuffer(tail, np.uint8), has_id, has_source)


def read_run(body: bytes, start: int, form: Form) -> Run | None:
    """The items from `start` on that have the form. None if one only seems to, as it has more than an id there."""
    id_values, edges = Output(), np.empty(2 * MAX_RUN, np.int64)
    count, end = _find_run(np.frombuffer(body, np.uint8), start, form, id_values, edges)
    ids = sources = None
    if form.has_id:
        try:
            ids = list(map(str, _decode_ids(b"[%b]" % written(id_values)[: -len(_SEPARATOR)].tobytes())))
        except ValueError:
            return None
        if len(ids) != count:
            return None
    if form.has_source:
        numbers = iter(edges[: 2 * count].tolist())
        sources = [body[first:last] for first, last in zip(numbers, numbers, strict=True)]
    return Run(ids, sources, count, end)


def count_lines(body: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    return _count_line_breaks(np.frombuffer(body, np.uint8))


@brief_entry_point
def _count_line_breaks(body: Bytes) -> int:
    words, count = reinterpret(body, np.uint64), 0
    for word in words:
        count += popcount(_line_breaks_in(word))
    for byte in body[8 * len(words) :]:
        count += byte == _LINE_BREAK
    return count


@brief_entry_point
def _find_run(body: Bytes, start: int, form: Form, id_values: Output, source_edges: I64) -> tuple[int, int]:
    """Returns how many items there are, and where they end. The body ends in a line break."""
    count = 0
    while start < len(body) and 2 * count < len(source_edges):
        line = body[start : _line_end(body, start)]
        end, id_end = start + len(line) + 1, len(line) - len(form.tail)
        fits = id_end > len(form.head) if form.has_id else id_end == len(form.head)
        if not (fits and _starts_with(line, form.head) and _starts_with(line[id_end:], form.tail)):
            break
        if form.has_source:
            if end == len(body):
                break
            source_edges[2 * count], source_edges[2 * count + 1] = end, _line_end(body, end)
            end = source_edges[2 * count + 1] + 1
        put_bytes(id_values, line[len(form.head) : id_end])
        put_bytes(id_values, _SEPARATOR)
        count, start = count + 1, end
    return count, start


@inlined
def _starts_with(text: Bytes, head: Bytes) -> bool:
    differences = 0
    for index in range(len(head)):
        differences |= text[index] ^ head[index]
    return differences == 0


@inlined
def _line_breaks_in(word: UInt64) -> UInt64:
    """The high bit of each byte that is one."""
    differences, low_bits = word ^ unsigned(_LINE_BREAKS), unsigned(_LOW_BITS)
    return ~((differences & low_bits) + low_bits | differences | low_bits)


@inlined
def _line_end(body: Bytes, offset: int) -> int:
    while offset + 8 <= len(body):
        line_breaks = _line_breaks_in(load_u64(body, offset))
        if line_breaks:
            return offset + (trailing_zeros(line_breaks) >> 3)
        offset += 8
    while body[offset] != _LINE_BREAK:
        offset += 1
    return offset
