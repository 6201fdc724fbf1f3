"""Reads a column's values for a batch of rows, a stretch within one chunk at a time."""

import numpy as np

from tamis.aggs.rows import Rows
from tamis.aggs.values.base import EMPTY_EXTENT, NOTHING, Extent
from tamis.aggs.values.dictionaries import FieldTerms, SegmentTerms
from tamis.context import RequestContext
from tamis.native import (
    I32,
    I64,
    Array,
    Struct,
    entry_point,
    fill,
    inlined,
    kernel,
    load_u64,
    reinterpret,
    signed,
    unsigned,
)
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
LEAST_RUN = 64
LISTED_AT_ONCE = 256  # docs, before looking for a run again
NO_TERMS = SegmentTerms.array(0)


class ColumnReader:
    """Lives as long as its view."""

    def __init__(self, view: View, name: str) -> None:
        self.segments, self.fields = view.rows, view.field(name)
        columns = [_chunks_of(field) for field in self.fields]
        chunks = np.concatenate([Chunk.array(0), *columns])
        self.is_complete = all(map(len, columns)) and bool((chunks["rows_offset"] == ABSENT).all())
        self.has_range_index = self.is_complete and bool((chunks["order_offset"] != ABSENT).all())
        self.has_postings = bool((self.fields["postings"]["length"] >= self.fields["terms"]["count"]).all())
        self.values_per_row = int(chunks["value_count"].sum()) / max(view.row_count, 1)
        self.extent: Extent = EMPTY_EXTENT
        if chunks["value_count"].any():
            self.extent = int(chunks["minimum"].min()), int(chunks["maximum"].max())

    @staticmethod
    def of(view: View, name: str) -> "ColumnReader":
        derived = view.derived_for(name)
        if (ColumnReader, name) not in derived:
            derived[ColumnReader, name] = ColumnReader(view, name)
        found: ColumnReader = derived[ColumnReader, name]
        return found

    def read(self, rows: Rows, context: RequestContext, terms: FieldTerms | None = None) -> tuple[I64 | None, I64]:
        """As `Values.read`. Ordinals become the codes of `terms`."""
        count = len(rows)
        wanted = NOTHING if rows.run else rows.docs, rows.ascends, rows.run.start if rows.run else 0, count
        arguments = Stretch.array(1), self.segments, self.fields, NO_TERMS if terms is None else terms.segments, *wanted
        if self.is_complete:
            codes = np.empty(count, np.int64)
            _read_values(*arguments, NOTHING, codes)
            return None, codes
        room = int(count * max(self.values_per_row * 1.1, 1)) + 1
        while True:
            context.check_room(room * BYTES_PER_VALUE, "reading the values of an aggregation")
            places, codes = np.empty(room, np.int64), np.empty(room, np.int64)
            total = _read_values(*arguments, places, codes)
            if total <= room:
                return places[:total], codes[:total]
            room = total


def _chunks_of(field: np.void) -> Array[Chunk]:
    column = Column()
    memoryview(column)[:] = field["column"].tobytes()
    return column.chunks


@inlined
def _code_of(code_of_ordinal: I32, value: int) -> int:
    return int(code_of_ordinal[value]) if len(code_of_ordinal) else value


@kernel
def _read_consecutive(column: Column, chunk: Chunk, start: int, code_of_ordinal: I32, codes: I64) -> None:
    """A loop for each width, so that they can be vectorised."""
    data, least = column.data[chunk.values_offset + start * (chunk.width >> 3) :], chunk.minimum
    if chunk.width == 8:
        for index in range(len(codes)):
            codes[index] = _code_of(code_of_ordinal, least + data[index])
    elif chunk.width == 16:
        for index in range(len(codes)):
            codes[index] = _code_of(code_of_ordinal, least + reinterpret(data, np.uint16)[index])
    elif chunk.width == 32:
        for index in range(len(codes)):
            codes[index] = _code_of(code_of_ordinal, least + reinterpret(data, np.uint32)[index])
    elif chunk.width == 64:
        for index in range(len(codes)):
            codes[index] = signed(unsigned(least) + reinterpret(data, np.uint64)[index])
    elif len(codes):
        fill(codes, _code_of(code_of_ordinal, least))


class Stretch(Struct):
    """Some rows of a batch that lie in one chunk, and the room for their values."""

    column: Column
    code_of_ordinal: I32  # empty for numbers
    first_doc: int  # of the chunk
    row_count: int  # of the chunk
    first_place: int
    places: I64  # empty if every row has one value
    codes: I64


@kernel
def _read_run(stretch: Stretch, chunk: Chunk, row: int, count: int) -> int:
    """Returns how many values the `count` rows have. If those do not fit, it writes none."""
    column, shift = stretch.column, stretch.first_place - row
    start, end = values_of_row(column, chunk, row)[0], values_of_row(column, chunk, row + count - 1)[1]
    if end - start <= len(stretch.codes):
        _read_consecutive(column, chunk, start, stretch.code_of_ordinal, stretch.codes[: end - start])
        places = stretch.places[: min(end - start, len(stretch.places))]
        if is_dense(chunk):
            for index in range(len(places)):
                places[index] = shift + start + index
        else:
            rows = reinterpret(column.data[chunk.rows_offset :], np.uint16)[start:end]
            for index in range(len(places)):
                places[index] = shift + rows[index]
    return end - start


@kernel
def _read_dense(stretch: Stretch, chunk: Chunk, docs: I64) -> int:
    """Goes on while the docs are in the chunk, and returns how many those are. There is room for all."""
    data, width, least = stretch.column.data[chunk.values_offset :], chunk.width, unsigned(chunk.minimum)
    first_doc, row_count, code_of_ordinal, codes = (
        stretch.first_doc,
        stretch.row_count,
        stretch.code_of_ordinal,
        stretch.codes,
    )
    size, mask, count = width >> 3, ~unsigned(0) >> unsigned(64 - width) if width else unsigned(0), 0
    while count < len(docs) and unsigned(docs[count] - first_doc) < unsigned(row_count):
        codes[count] = _code_of(
            code_of_ordinal, signed(least + (load_u64(data, (docs[count] - first_doc) * size) & mask))
        )
        count += 1
    for index in range(min(count, len(stretch.places))):
        stretch.places[index] = stretch.first_place + index
    return count


@kernel
def _read_listed(stretch: Stretch, chunk: Chunk, docs: I64) -> tuple[int, int]:
    """For any chunk. Returns the number of docs, and that of their values, even if those did not all fit."""
    column, places, codes, code_of_ordinal = stretch.column, stretch.places, stretch.codes, stretch.code_of_ordinal
    count = total = value = end = 0
    last_row = -1
    while count < len(docs) and unsigned(docs[count] - stretch.first_doc) < unsigned(stretch.row_count):
        row = docs[count] - stretch.first_doc
        if is_dense(chunk):
            value, end = row, row + 1
        elif row <= last_row or row >> WORD_SHIFT != last_row >> WORD_SHIFT:
            value, end = values_of_word(column, chunk, row >> WORD_SHIFT)
        last_row = row
        while value < end and row_of_value(column, chunk, value) < row:
            value += 1
        while value < end and row_of_value(column, chunk, value) == row:
            if total < len(codes):
                places[total] = stretch.first_place + count
                codes[total] = _code_of(code_of_ordinal, value_at(column, chunk, value))
            total += 1
            value += 1
        count += 1
    return count, total


@kernel
def _leading_run(docs: I64) -> int:
    """How many of the ascending docs follow the first without a gap, or 0 if they are few."""
    low, high = LEAST_RUN, len(docs)
    if high < low or docs[low - 1] - docs[0] >= low:
        return 0
    while low < high:
        middle = (low + high + 1) >> 1
        low, high = (middle, high) if docs[middle - 1] - docs[0] < middle else (low, middle - 1)
    return low


@entry_point
def _read_values(
    room: Array[Stretch],
    segments: Array[SegmentRows],
    fields: Array[Field],
    terms: Array[SegmentTerms],
    docs: I64,
    ascends: bool,
    run_start: int,
    count: int,
    places: I64,
    codes: I64,
) -> int:
    """Reads `docs`, or else a run. Returns how many values there are, even if they did not all fit."""
    stretch = room[0]
    start = total = segment = 0
    while start < count:
        doc = docs[start] if len(docs) else run_start + start
        segment = segment_of(segments, segment, doc)
        base, column = segments[segment].base, fields[segment].column
        if not len(column.chunks):
            start += 1 if len(docs) else base + segments[segment].count - doc
            continue
        chunk, row = column.chunks[(doc - base) >> CHUNK_SHIFT], (doc - base) & (CHUNK_ROWS - 1)
        stretch.column.data, stretch.first_doc, stretch.first_place = column.data, doc - row, start
        stretch.row_count = min(CHUNK_ROWS, base + segments[segment].count - stretch.first_doc)
        stretch.places, stretch.codes = places[min(total, len(places)) :], codes[min(total, len(codes)) :]
        if len(terms):
            stretch.code_of_ordinal = terms[segment].codes
        run = count - start if not len(docs) else _leading_run(docs[start:]) if ascends else 0
        listed = docs[min(start, len(docs)) : min(start + LISTED_AT_ONCE if ascends else count, len(docs))]
        if run:
            taken = min(run, stretch.row_count - row)
            found = _read_run(stretch, chunk, row, taken)
        elif is_dense(chunk) and count - start <= len(stretch.codes):
            taken = found = _read_dense(stretch, chunk, listed)
        else:
            taken, found = _read_listed(stretch, chunk, listed)
        start, total = start + taken, total + found
    return total
