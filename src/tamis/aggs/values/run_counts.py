"""Counts the values of a run of docs from a field's index, without reading each doc's."""

import numpy as np

from tamis.aggs.values.dictionaries import SegmentTerms
from tamis.native import I64, U16, Array, Struct, entry_point, inlined, kernel, reinterpret
from tamis.segment.columns import CHUNK_ROWS, CHUNK_SHIFT, GREATEST, LEAST, Chunk, Column, value_at
from tamis.segment.encoding import first_at_least, read_varint
from tamis.segment.field import Field
from tamis.segment.postings import Postings, open_postings, rank_of
from tamis.segment.terms import TermFinder, cursor_for, next_term, rewind_to_block
from tamis.view.lookup import SegmentRows


class TermWalker(Struct):
    finder: TermFinder
    postings: Postings


@inlined
def _rows_within(segment: SegmentRows, start: int, end: int) -> tuple[int, int]:
    """The segment's rows among those docs. The first is not below the second if there are none."""
    return max(start - segment.base, 0), min(end - segment.base, segment.count)


@entry_point
def count_terms(
    walker: TermWalker,
    segments: Array[SegmentRows],
    fields: Array[Field],
    terms: Array[SegmentTerms],
    start: int,
    end: int,
    counts: I64,
) -> None:
    """Adds to the count of each code, by the postings."""
    for segment in range(len(segments)):
        field, (first, last) = fields[segment], _rows_within(segments[segment], start, end)
        cursor = cursor_for(walker.finder, field.terms)
        rewind_to_block(cursor, 0)
        while first < last and next_term(cursor, field.terms):
            if last - first == field.row_count:
                count = read_varint(field.postings, cursor.postings_offset)[0]
            else:
                open_postings(walker.postings, field.postings, cursor.postings_offset, field.row_count)
                count = rank_of(walker.postings, last) - rank_of(walker.postings, first)
            counts[terms[segment].codes[cursor.ordinal]] += count


@inlined
def _order_of(column: Column, chunk: Chunk) -> U16:
    """The rows of a dense chunk, by value."""
    return reinterpret(column.data[chunk.order_offset :], np.uint16)[: chunk.value_count]


@kernel
def _end_of_values_below(column: Column, chunk: Chunk, rank: int, limit: int) -> int:
    """The value at `rank` is below the limit. The search gallops, so that many small intervals cost little."""
    order, step = _order_of(column, chunk), 1
    while rank + step < len(order) and value_at(column, chunk, order[rank + step]) < limit:
        rank, step = rank + step, 4 * step
    end = min(rank + step, len(order))
    while rank + 1 < end:
        middle = (rank + end) >> 1
        rank, end = (middle, end) if value_at(column, chunk, order[middle]) < limit else (rank, middle)
    return end


@inlined
def _count_within(rows: U16, first: int, last: int) -> int:
    """Narrow numbers let a vector hold many."""
    count = np.uint32(0)
    for row in rows:
        count = np.uint32(count + np.uint32(np.uint16(row - first) < np.uint16(last - first)))
    return int(count)


@kernel
def _count_chunk(column: Column, chunk: Chunk, first: int, last: int, starts: I64, counts: I64) -> None:
    order, rank, place = _order_of(column, chunk), 0, 0
    while rank < len(order):
        value = value_at(column, chunk, order[rank])
        place = first_at_least(reinterpret(starts, np.uint8), 64, place + 1, len(starts), value)
        place -= place == len(starts) or starts[place] > value
        is_rest = place + 1 == len(starts) or chunk.maximum < starts[place + 1]
        end = len(order) if is_rest else _end_of_values_below(column, chunk, rank, starts[place + 1])
        if last - first == len(order):
            counts[place] += end - rank
        else:
            counts[place] += _count_within(order[rank:end], first, last)
        rank = end


@entry_point
def count_between(
    segments: Array[SegmentRows], fields: Array[Field], start: int, end: int, starts: I64, counts: I64
) -> None:
    """Adds to the count of each interval, by the range index. Every doc has one value, and none is below the first."""
    for segment in range(len(segments)):
        column, (first, last) = fields[segment].column, _rows_within(segments[segment], start, end)
        while first < last:
            base = first & -CHUNK_ROWS
            stop = min(last, base + CHUNK_ROWS)
            _count_chunk(column, column.chunks[first >> CHUNK_SHIFT], first - base, stop - base, starts, counts)
            first = stop


@entry_point
def find_extremes(segments: Array[SegmentRows], fields: Array[Field], start: int, end: int) -> tuple[int, int]:
    """The least and greatest value, by the range index. Every doc has one."""
    least, greatest = GREATEST, LEAST
    for segment in range(len(segments)):
        column, (first, last) = fields[segment].column, _rows_within(segments[segment], start, end)
        while first < last:
            chunk, base = column.chunks[first >> CHUNK_SHIFT], first & -CHUNK_ROWS
            order, low, high = _order_of(column, chunk), 0, chunk.value_count - 1
            while not first <= base + order[low] < last:
                low += 1
            while not first <= base + order[high] < last:
                high -= 1
            least = min(least, value_at(column, chunk, order[low]))
            greatest = max(greatest, value_at(column, chunk, order[high]))
            first = base + CHUNK_ROWS
    return least, greatest
