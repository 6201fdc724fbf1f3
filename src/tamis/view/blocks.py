"""Moves between the levels of a document's block: the document, its nested objects, and theirs.

A row comes right before the objects inside it, so the row that holds an object is the nearest earlier one of its level.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.mapping.fields.metadata import NESTED_PATH
from tamis.native import (
    I64,
    U64,
    Array,
    brief_entry_point,
    entry_point,
    inlined,
    leading_zeros,
    trailing_zeros,
    unsigned,
)
from tamis.segment.bitmap import WORD_ROWS, WORD_SHIFT, bit_of, bitmap_of, cardinality
from tamis.segment.reader import Segment
from tamis.segment.uninvert import occurrences
from tamis.view.lookup import SegmentRows, segment_of

USUAL_OBJECTS = 4  # in a document, at most


class Groups(NamedTuple):
    """Group i is `docs[starts[i] : starts[i + 1]]`, ascending."""

    starts: I64
    docs: I64

    def only(self, is_kept: NDArray[np.bool_]) -> "Groups":
        return Groups(is_kept.nonzero()[0].searchsorted(self.starts), self.docs[is_kept])

    def split(self) -> list[I64]:
        return [self.docs[start:end] for start, end in pairwise(self.starts.tolist())]


def level_rows(base: int, segment: Segment, deletions: U64 | None, path: str) -> SegmentRows:
    """The segment's documents, or with a path the nested objects there."""
    if not path:
        return SegmentRows(base, segment.row_count, segment.live_documents(deletions), segment.live_roots(deletions))

    def all_objects() -> U64:
        flags = np.zeros(segment.row_count, np.bool_)
        flags[occurrences(segment.field(NESTED_PATH), path.encode(), path.encode() + b"\0")[0]] = True
        return bitmap_of(flags)

    objects = segment.derive((NESTED_PATH, path), all_objects)
    live = objects if deletions is None else objects & ~deletions
    return SegmentRows(base, segment.row_count, cardinality(live), live)


def objects_inside(outer: Array[SegmentRows], inner: Array[SegmentRows], docs: I64) -> Groups:
    starts = np.empty(len(docs) + 1, np.int64)
    objects = np.empty(USUAL_OBJECTS * len(docs), np.int64)
    if (total := _list_objects(outer, inner, docs, starts, objects)) > len(objects):
        objects = np.empty(total, np.int64)
        _list_objects(outer, inner, docs, starts, objects)
    return Groups(starts, objects[:total])


@entry_point
def find_holders(outer: Array[SegmentRows], docs: I64) -> None:
    """Replaces each doc by the row of the outer level that it lies in."""
    segment = 0
    for index in range(len(docs)):
        segment = segment_of(outer, segment, docs[index])
        base, rows = outer[segment].base, outer[segment].live
        row = docs[index] - base
        word = row >> WORD_SHIFT
        bits = rows[word] & (bit_of(row) | (bit_of(row) - unsigned(1)))
        while not bits:
            word -= 1
            bits = rows[word]
        docs[index] = base + (word << WORD_SHIFT) + WORD_ROWS - 1 - leading_zeros(bits)


@inlined
def _next_row(rows: U64, first: int, end: int) -> int:
    """The first of the rows from `first` on, or `end` if that comes sooner."""
    word, wanted = first >> WORD_SHIFT, ~(bit_of(first) - unsigned(1))
    while word << WORD_SHIFT < end:
        if rows[word] & wanted:
            return min((word << WORD_SHIFT) + trailing_zeros(rows[word] & wanted), end)
        word, wanted = word + 1, ~unsigned(0)
    return end


@brief_entry_point
def _list_objects(outer: Array[SegmentRows], inner: Array[SegmentRows], docs: I64, starts: I64, objects: I64) -> int:
    """Returns how many there are, even if they did not fit."""
    total = segment = 0
    for index in range(len(docs)):
        starts[index] = total
        segment = segment_of(outer, segment, docs[index])
        base, rows = outer[segment].base, inner[segment].live
        end = _next_row(outer[segment].live, docs[index] - base + 1, outer[segment].count)
        row = _next_row(rows, docs[index] - base + 1, end)
        while row < end:
            if total < len(objects):
                objects[total] = base + row
            total += 1
            row = _next_row(rows, row + 1, end)
    starts[len(docs)] = total
    return total
