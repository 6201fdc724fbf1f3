"""A column's values for many docs at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.native import I64, Array, brief_entry_point, kernel
from tamis.segment.columns import ABSENT, CHUNK_ROWS, CHUNK_SHIFT, Chunk, Column, is_dense, value_at, values_of_row
from tamis.segment.field import Field
from tamis.view.lookup import SegmentRows, segment_of


class ColumnValues(NamedTuple):
    """Doc i has `values[starts[i] : starts[i + 1]]`, ascending: encoded numbers, or ordinals in the doc's segment."""

    starts: I64
    values: I64
    is_single: bool  # every doc has exactly one

    @property
    def counts(self) -> I64:
        return self.starts[1:] - self.starts[:-1]

    def reduce(self, operation: np.ufunc, items: NDArray[Any], missing: float | bytes) -> NDArray[Any]:
        """Combines each doc's `items`, which are aligned with `values`. A doc that has none gets `missing`."""
        if self.is_single:
            return items
        has_value = self.counts > 0
        reduced = np.full(len(has_value), missing, items.dtype)
        reduced[has_value] = operation.reduceat(items, self.starts[:-1][has_value])
        return reduced


class Extent(NamedTuple):
    """Of a column's values in all rows, deleted ones too."""

    ends: I64  # the least and the greatest, if there are any
    is_complete: bool  # every row has exactly one


def extent_of(columns: Sequence[Array[Chunk]]) -> Extent:
    chunks = np.concatenate([np.zeros(0, Chunk.dtype), *columns])
    held = chunks[chunks["value_count"] > 0]
    ends = np.array([held["minimum"].min(), held["maximum"].max()] if len(held) else [], np.int64)
    return Extent(ends, all(map(len, columns)) and bool((chunks["rows_offset"] == ABSENT).all()))


def read_column(segments: Array[SegmentRows], fields: Array[Field], docs: I64) -> ColumnValues:
    starts, values = np.empty(len(docs) + 1, np.int64), np.empty(len(docs), np.int64)
    total, is_single = _read_values(segments, fields, docs, starts, values)
    if total > len(values):
        values = np.empty(total, np.int64)
        _read_values(segments, fields, docs, starts, values)
    return ColumnValues(starts, values[:total], is_single)


@brief_entry_point
def _read_values(
    segments: Array[SegmentRows], fields: Array[Field], docs: I64, starts: I64, values: I64
) -> tuple[int, bool]:
    """Returns how many values there are, even if they did not all fit."""
    total = segment = index = 0
    is_single = True
    while index < len(docs):
        segment = segment_of(segments, segment, docs[index])
        base, column = segments[segment].base, fields[segment].column
        if not len(column.chunks):
            starts[index], index, is_single = total, index + 1, False
            continue
        number = (docs[index] - base) >> CHUNK_SHIFT
        chunk, first_doc = column.chunks[number], base + (number << CHUNK_SHIFT)
        row_count = min(CHUNK_ROWS, base + segments[segment].count - first_doc)
        if is_dense(chunk) and is_single:
            while index < len(docs) and 0 <= docs[index] - first_doc < row_count:
                starts[index], values[index] = index, value_at(column, chunk, docs[index] - first_doc)
                index += 1
            total = index
            continue
        start, end = values_of_row(column, chunk, docs[index] - base)
        for place in range(start, min(end, start + len(values) - total)):
            values[total + place - start] = value_at(column, chunk, place)
        starts[index], total, index = total, total + end - start, index + 1
        is_single &= total == index
    starts[len(docs)] = total
    return total, is_single


@kernel
def _only_value(column: Column, row: int) -> int:
    chunk = column.chunks[row >> CHUNK_SHIFT]
    return value_at(column, chunk, values_of_row(column, chunk, row)[0])


@brief_entry_point
def read_versions(
    segments: Array[SegmentRows],
    versions: Array[Field],
    seq_nos: Array[Field],
    terms: Array[Field],
    docs: I64,
    out: I64,
) -> None:
    """Three numbers for each document."""
    segment = 0
    for index in range(len(docs)):
        segment = segment_of(segments, segment, docs[index])
        row = docs[index] - segments[segment].base
        out[3 * index] = _only_value(versions[segment].column, row)
        out[3 * index + 1] = _only_value(seq_nos[segment].column, row)
        out[3 * index + 2] = _only_value(terms[segment].column, row)
