"""Reads a column's values for a batch of rows, a stretch within one chunk at a time."""

import numpy as np

from tamis.aggs.rows import Rows
from tamis.aggs.values.base import EMPTY_EXTENT, NOTHING, Extent
from tamis.aggs.values.dictionaries import FieldTerms, SegmentTerms
from tamis.context import RequestContext
from tamis.native import I64, Array, entry_point, fill, inlined, kernel, reinterpret, signed, unsigned
from tamis.segment.bitmap import WORD_SHIFT
from tamis.segment.columns import (
    ABSENT,
    CHUNK_ROWS,
    CHUNK_SHIFT,
    Chunk,
    Column,
    is_dense,
    row_of_value,
    value_at,
    values_of_row,
    values_of_word,
)
from tamis.segment.field import Field
from tamis.view.lookup import SegmentRows, segment_of
from tamis.view.view import View

BYTES_PER_VALUE = 48  # with what an aggregation makes of it
NO_TERMS = SegmentTerms.array(0)


class ColumnReader:
    """Lives as long as its view."""

    def __init__(self, view: View, name: str) -> None:
        self.segments, self.fields = view.rows, view.field(name)
        columns = [_chunks_of(field) for field in self.fields]
        chunks = np.concatenate([Chunk.array(0), *columns])
        self.is_complete = all(map(len, columns)) and bool((chunks["rows_offset"] == ABSENT).all())
        self._values_per_row = chunks["value_count"].sum() / max(view.row_count, 1)
        self.extent: Extent = EMPTY_EXTENT
        if chunks["value_count"].any():
            self.extent = int(chunks["minimum"].min()), int(chunks["maximum"].max())

    @staticmethod
    def of(view: View, name: str) -> "ColumnReader":
        if (ColumnReader, name) not in view.derived:
            view.derived[ColumnReader, name] = ColumnReader(view, name)
        found: ColumnReader = view.derived[ColumnReader, name]
        return found

    def read(self, rows: Rows, context: RequestContext, terms: FieldTerms | None = None) -> tuple[I64 | None, I64]:
        """As `Values.read`. Ordinals become the codes of `terms`."""
        count = len(rows)
        wanted = (NOTHING, rows.run.start, count) if rows.run else (rows.docs, 0, count)
        arguments = self.segments, self.fields, NO_TERMS if terms is None else terms.segments, *wanted
        if self.is_complete:
            codes = np.empty(count, np.int64)
            _read_values(*arguments, NOTHING, codes)
            return None, codes
        room = int(count * max(self._values_per_row * 1.1, 1)) + 1
        while True:
            context.reserve(room * BYTES_PER_VALUE, "reading the values of an aggregation")
            context.release(room * BYTES_PER_VALUE)
            places, codes = np.empty(room, np.int64), np.empty(room, np.int64)
            total = _read_values(*arguments, places, codes)
            if total <= room:
                return places[:total], codes[:total]
            room = total


def _chunks_of(field: np.void) -> Array[Chunk]:
    column = Column()
    memoryview(column)[:] = field["column"].tobytes()
    return column.chunks


@kernel
def read_consecutive(column: Column, chunk: Chunk, start: int, codes: I64) -> None:
    """A loop for each width, so that all of them are vectorised."""
    data, least = column.data[chunk.values_offset + start * (chunk.width >> 3) :], chunk.minimum
    if chunk.width == 0:
        fill(codes, least)
    elif chunk.width == 8:
        for index in range(len(codes)):
            codes[index] = least + data[index]
    elif chunk.width == 16:
        for index in range(len(codes)):
            codes[index] = least + reinterpret(data, np.uint16)[index]
    elif chunk.width == 32:
        for index in range(len(codes)):
            codes[index] = least + reinterpret(data, np.uint32)[index]
    else:
        for index in range(len(codes)):
            codes[index] = signed(unsigned(least) + reinterpret(data, np.uint64)[index])


@inlined
def _read_run(column: Column, chunk: Chunk, row: int, count: int, first_place: int, places: I64, codes: I64) -> int:
    """Returns how many values the `count` rows have. If those do not fit, it writes none."""
    start, end = values_of_row(column, chunk, row)[0], values_of_row(column, chunk, row + count - 1)[1]
    if end - start <= len(codes):
        read_consecutive(column, chunk, start, codes[: end - start])
        for index in range(min(end - start, len(places))):
            places[index] = first_place + row_of_value(column, chunk, start + index) - row
    return end - start


@inlined
def _read_listed(
    column: Column, chunk: Chunk, docs: I64, first_doc: int, first_place: int, places: I64, codes: I64
) -> int:
    """The same for docs of the chunk that begins at `first_doc`."""
    if is_dense(chunk):
        if len(docs) <= len(codes):
            for index in range(len(docs)):
                codes[index] = value_at(column, chunk, docs[index] - first_doc)
            for index in range(min(len(docs), len(places))):
                places[index] = first_place + index
        return len(docs)
    total = value = end = 0
    last_row = -1
    for index in range(len(docs)):
        row = docs[index] - first_doc
        if row <= last_row or row >> WORD_SHIFT != last_row >> WORD_SHIFT:
            value, end = values_of_word(column, chunk, row >> WORD_SHIFT)
        last_row = row
        while value < end and row_of_value(column, chunk, value) < row:
            value += 1
        while value < end and row_of_value(column, chunk, value) == row:
            if total < len(codes):
                places[total], codes[total] = first_place + index, value_at(column, chunk, value)
            total += 1
            value += 1
    return total


@entry_point
def _read_values(
    segments: Array[SegmentRows],
    fields: Array[Field],
    terms: Array[SegmentTerms],
    docs: I64,
    run_start: int,
    count: int,
    places: I64,
    codes: I64,
) -> int:
    """Reads `docs`, or else a run. Returns how many values there are, even if they did not all fit."""
    start = total = segment = 0
    while start < count:
        doc = docs[start] if len(docs) else run_start + start
        segment = segment_of(segments, segment, doc)
        base, column = segments[segment].base, fields[segment].column
        chunk_start = doc - ((doc - base) & (CHUNK_ROWS - 1))
        chunk_size = min(CHUNK_ROWS, base + segments[segment].count - chunk_start)
        end = start if len(docs) else min(count, start + chunk_start + chunk_size - doc)
        while end < len(docs) and unsigned(docs[end] - chunk_start) < unsigned(chunk_size):
            end += 1
        if len(column.chunks):
            chunk = column.chunks[(doc - base) >> CHUNK_SHIFT]
            free_places, free_codes = places[min(total, len(places)) :], codes[min(total, len(codes)) :]
            if len(docs):
                found = _read_listed(column, chunk, docs[start:end], chunk_start, start, free_places, free_codes)
            else:
                found = _read_run(column, chunk, doc - chunk_start, end - start, start, free_places, free_codes)
            if len(terms) and found <= len(free_codes):
                code_of_ordinal = terms[segment].codes
                for index in range(found):
                    free_codes[index] = code_of_ordinal[free_codes[index]]
            total += found
        start = end
    return total
