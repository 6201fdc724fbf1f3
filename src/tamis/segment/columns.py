"""A field's int64 values (or term ordinals) by row, for sorting, ranges and aggregations.

A column is cut into chunks of 65,536 rows, so that it is written and merged a chunk at a time. A chunk holds:

- its values in row order, ascending within a row, less the chunk's minimum, in 0, 1, 2, 4 or 8 bytes each;
- the least and greatest value of each block of 128 rows;
- unless every row has exactly one value: each value's row (u16), and the first value of each 64 rows (u32);
- if the field has a range index: the indexes of its values, sorted by value.
"""

import numpy as np

from tamis.native import (
    I32,
    I64,
    Array,
    Bytes,
    Struct,
    brief_entry_point,
    entry_point,
    inlined,
    kernel,
    reinterpret,
    signed,
    store_u64,
    unsigned,
)
from tamis.segment.bitmap import WORD_SHIFT, words_for
from tamis.segment.encoding import Output, bits_needed, first_at_least, put_packed, read_packed, skip_ahead
from tamis.segment.sorting import Sorter, prepare_sorter, sort_by_key

CHUNK_SHIFT = 16
CHUNK_ROWS = 1 << CHUNK_SHIFT
BLOCK_SHIFT = 7
BLOCK_ROWS = 1 << BLOCK_SHIFT
ABSENT = -1
LEAST = -(2**63)
GREATEST = 2**63 - 1


class Chunk(Struct):
    """As it lies in the file. Offsets count from the start of the column's data."""

    value_count: int
    minimum: int
    maximum: int
    width: int  # in bits
    values_offset: int
    bounds_offset: int
    rows_offset: int  # ABSENT if every row has exactly one value
    first_values_offset: int
    order_offset: int  # ABSENT with no range index


class Column(Struct):
    chunks: Array[Chunk]  # empty if the field has no column
    data: Bytes


class ColumnWriter(Struct):
    output: Output
    output_offset: int  # of the output within the column's data
    encoded: Bytes  # the last chunk
    sorter: Sorter
    keeps_duplicates: bool
    has_range_index: bool


# Writing


@kernel
def sort_within_rows(writer: ColumnWriter, rows: I32, values: I64) -> int:
    """Sorts each row's values in place, dropping duplicates unless they are kept. Returns how many are left."""
    keys = writer.sorter.keys
    kept = start = 0
    while start < len(rows):
        row, end = rows[start], start + 1
        while end < len(rows) and rows[end] == row:
            end += 1
        for index in range(start, end):
            keys[index] = values[index] ^ LEAST
        if end - start > 1:
            sort_by_key(writer.sorter, start, end)
        for index in range(start, end):
            if writer.keeps_duplicates or index == start or keys[index] != keys[index - 1]:
                rows[kept], values[kept] = row, signed(keys[index]) ^ LEAST
                kept += 1
        start = end
    return kept


@kernel
def begin_part(writer: ColumnWriter, size: int) -> tuple[int, Bytes]:
    """Makes aligned room for one part of a chunk. Returns its offset and its bytes."""
    output = writer.output
    padded_size = (size + 7) & ~7
    start = skip_ahead(output, padded_size)
    store_u64(output.data, start + (size & ~7), 0)
    return writer.output_offset + start, output.data[start:]


@kernel
def write_bounds(writer: ColumnWriter, chunk: Chunk, rows: I32, values: I64, row_count: int) -> None:
    block_count = (row_count + BLOCK_ROWS - 1) >> BLOCK_SHIFT
    chunk.bounds_offset, part = begin_part(writer, 16 * block_count)
    bounds = reinterpret(part, np.int64)
    chunk.minimum, chunk.maximum = GREATEST, LEAST
    index = 0
    for block in range(block_count):
        least, greatest = GREATEST, LEAST
        while index < len(rows) and rows[index] >> BLOCK_SHIFT == block:
            least, greatest = min(least, values[index]), max(greatest, values[index])
            index += 1
        bounds[2 * block], bounds[2 * block + 1] = least, greatest
        chunk.minimum, chunk.maximum = min(chunk.minimum, least), max(chunk.maximum, greatest)


@kernel
def write_values(writer: ColumnWriter, chunk: Chunk, values: I64) -> None:
    minimum = unsigned(chunk.minimum)
    bits = bits_needed(unsigned(chunk.maximum) - minimum)
    size = 1 << bits_needed((bits - 1) >> 3) if bits else 0
    chunk.width = 8 * size
    chunk.values_offset, part = begin_part(writer, len(values) * size)
    for index in range(len(values)):
        store_u64(part, index * size, unsigned(values[index]) - minimum)


@kernel
def write_rows(writer: ColumnWriter, chunk: Chunk, rows: I32, row_count: int) -> None:
    chunk.rows_offset, part = begin_part(writer, 2 * len(rows))
    for index in range(len(rows)):
        reinterpret(part, np.uint16)[index] = rows[index]
    chunk.first_values_offset, part = begin_part(writer, 4 * (words_for(row_count) + 1))
    index = 0
    for word in range(words_for(row_count) + 1):
        while index < len(rows) and rows[index] >> WORD_SHIFT < word:
            index += 1
        reinterpret(part, np.uint32)[word] = index


@inlined
def order_width(chunk: Chunk) -> int:
    return 16 if chunk.value_count <= 1 << 16 else 32


@kernel
def write_order(writer: ColumnWriter, chunk: Chunk, values: I64) -> None:
    sorter, output = writer.sorter, writer.output
    for index in range(len(values)):
        sorter.keys[index], sorter.items[index] = unsigned(values[index]) - unsigned(chunk.minimum), index
    sort_by_key(sorter, 0, len(values))
    chunk.order_offset = writer.output_offset + output.size
    put_packed(output, sorter.items[: len(values)], 0, order_width(chunk))
    skip_ahead(output, -output.size & 7)


@brief_entry_point
def begin_column(writer: ColumnWriter, keeps_duplicates: bool, has_range_index: bool) -> None:
    writer.output_offset = writer.output.size = 0
    writer.keeps_duplicates, writer.has_range_index = keeps_duplicates, has_range_index


@entry_point
def write_chunk(writer: ColumnWriter, chunk: Chunk, rows: I32, values: I64, row_count: int) -> None:
    """`rows` ascend, and count from the chunk's first. Both arrays are overwritten, and so is the output."""
    writer.output_offset += writer.output.size
    writer.output.size = 0
    prepare_sorter(writer.sorter, len(rows))
    count = sort_within_rows(writer, rows, values)
    rows, values = rows[:count], values[:count]
    chunk.value_count = count
    chunk.rows_offset = chunk.order_offset = ABSENT
    write_bounds(writer, chunk, rows, values, row_count)
    write_values(writer, chunk, values)
    one_value_a_row = count == row_count
    for index in range(count):
        one_value_a_row &= rows[index] == index
    if not one_value_a_row:
        write_rows(writer, chunk, rows, row_count)
    if writer.has_range_index:
        write_order(writer, chunk, values)
    writer.encoded = writer.output.data[: writer.output.size]


# Reading


@inlined
def is_dense(chunk: Chunk) -> bool:
    return chunk.rows_offset == ABSENT


@inlined
def value_at(column: Column, chunk: Chunk, index: int) -> int:
    excess = read_packed(column.data[chunk.values_offset :], chunk.width, index)
    return signed(unsigned(chunk.minimum) + unsigned(excess))


@inlined
def row_of_value(column: Column, chunk: Chunk, index: int) -> int:
    """Counted from the chunk's first row."""
    return index if is_dense(chunk) else read_packed(column.data[chunk.rows_offset :], 16, index)


@inlined
def values_of_word(column: Column, chunk: Chunk, word: int) -> tuple[int, int]:
    """The range of the values of 64 rows, in a chunk that is not dense. `word` counts from the chunk's first."""
    first_values = column.data[chunk.first_values_offset :]
    return read_packed(first_values, 32, word), read_packed(first_values, 32, word + 1)


@inlined
def values_of_row(column: Column, chunk: Chunk, row: int) -> tuple[int, int]:
    """The range of a row's values, for `value_at`."""
    row &= CHUNK_ROWS - 1
    if is_dense(chunk):
        return row, row + 1
    rows = column.data[chunk.rows_offset :]
    start, end = values_of_word(column, chunk, row >> WORD_SHIFT)
    start = first_at_least(rows, 16, start, end, row)
    return start, first_at_least(rows, 16, start, end, row + 1)


@inlined
def block_bounds(column: Column, chunk: Chunk, row: int) -> tuple[int, int]:
    """The least and greatest value in the row's block. With no values there, the least is the greater."""
    bounds, block = reinterpret(column.data[chunk.bounds_offset :], np.int64), (row & (CHUNK_ROWS - 1)) >> BLOCK_SHIFT
    return bounds[2 * block], bounds[2 * block + 1]


@inlined
def index_of_rank(column: Column, chunk: Chunk, rank: int) -> int:
    """The index of the chunk's value that comes at `rank` when they are sorted."""
    return read_packed(column.data[chunk.order_offset :], order_width(chunk), rank)


@kernel
def count_at_most(column: Column, chunk: Chunk, limit: int) -> int:
    """How many of the chunk's values are at most `limit`, by its range index."""
    low, high = (
        (chunk.value_count if limit >= chunk.maximum else 0),
        (chunk.value_count if limit >= chunk.minimum else 0),
    )
    while low < high:
        middle = (low + high) >> 1
        if value_at(column, chunk, index_of_rank(column, chunk, middle)) <= limit:
            low = middle + 1
        else:
            high = middle
    return low


@entry_point
def read_chunk(column: Column, number: int, rows: I32, values: I64) -> None:
    """Fills arrays as long as the chunk's value count. The rows are the segment's."""
    chunk = column.chunks[number]
    for index in range(chunk.value_count):
        rows[index] = (number << CHUNK_SHIFT) + row_of_value(column, chunk, index)
        values[index] = value_at(column, chunk, index)
