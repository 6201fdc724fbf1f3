"""The leaf that matches ranges of a column's values."""

from tamis.native import I64, UInt64, inlined, kernel, popcount, trailing_zeros, unsigned
from tamis.query.evaluator.clauses import Clause
from tamis.query.evaluator.state import Evaluator, Node, bits_of, field_of, ranges_of
from tamis.segment.bitmap import WORD_SHIFT, bit_of, set_bit, without_lowest_bit
from tamis.segment.columns import (
    ABSENT,
    CHUNK_ROWS,
    CHUNK_SHIFT,
    LEAST,
    Chunk,
    Column,
    block_bounds,
    count_at_most,
    index_of_rank,
    is_dense,
    row_of_value,
    value_at,
    values_of_row,
)

MOST_RANGES_TO_LOOK_UP = 64  # in the range index; with more, testing rows is quicker

LONGITUDE_MASK = (1 << 32) - 1

OUTSIDE = 0
INSIDE = 1
UNDECIDED = 2


@inlined
def chunk_of(evaluator: Evaluator, node: Node) -> tuple[Column, Chunk]:
    column = field_of(evaluator, node).column
    return column, column.chunks[evaluator.start >> CHUNK_SHIFT]


@inlined
def compare_with_ranges(ranges: I64, least: int, greatest: int) -> int:
    """Whether the values from `least` to `greatest` lie OUTSIDE all the ranges or INSIDE one."""
    first, count = 0, len(ranges) >> 1
    while count > 1:
        half = count >> 1
        first += 2 * half if ranges[first + 2 * half - 1] < least else 0
        count -= half
    low, high = ranges[first], ranges[first + 1]
    if high < least or low > greatest:
        return OUTSIDE
    return INSIDE if low <= least and greatest <= high else UNDECIDED


@inlined
def is_in_gap(clause: Clause, value: int) -> bool:
    return (value & LONGITUDE_MASK) - clause.gap_start & LONGITUDE_MASK < clause.gap_width


@kernel
def ranks_of_range(column: Column, chunk: Chunk, low: int, high: int) -> tuple[int, int]:
    return 0 if low == LEAST else count_at_most(column, chunk, low - 1), count_at_most(column, chunk, high)


@kernel
def can_look_up(evaluator: Evaluator, node: Node) -> bool:
    has_range_index = chunk_of(evaluator, node)[1].order_offset != ABSENT
    return has_range_index and node.end_range - node.first_range <= 2 * MOST_RANGES_TO_LOOK_UP


@kernel
def estimate_ranges(evaluator: Evaluator, node: Node) -> None:
    """The estimate is for the whole chunk, as is the cost of `mark_ranges`."""
    (column, chunk), ranges = chunk_of(evaluator, node), ranges_of(evaluator, node)
    node.estimate, node.is_estimate_exact = 0, False
    if not chunk.value_count or compare_with_ranges(ranges, chunk.minimum, chunk.maximum) == OUTSIDE:
        return
    if not can_look_up(evaluator, node):
        node.estimate = CHUNK_ROWS
        return
    for low in range(0, len(ranges), 2):
        first, end = ranks_of_range(column, chunk, ranges[low], ranges[low + 1])
        node.estimate += end - first
    is_whole_chunk = is_dense(chunk) and chunk.value_count == evaluator.end - evaluator.start
    node.is_estimate_exact = is_whole_chunk and not node.clause.gap_width


@kernel
def mark_ranges(evaluator: Evaluator, node: Node) -> None:
    (column, chunk), ranges = chunk_of(evaluator, node), ranges_of(evaluator, node)
    marks, skipped_rows = evaluator.marks, evaluator.start & (CHUNK_ROWS - 1)
    row_count, has_gap = evaluator.end - evaluator.start, node.clause.gap_width > 0
    for low in range(0, len(ranges), 2):
        first, end = ranks_of_range(column, chunk, ranges[low], ranges[low + 1])
        for rank in range(first, end):
            index = index_of_rank(column, chunk, rank)
            row = row_of_value(column, chunk, index) - skipped_rows
            if 0 <= row < row_count and not (has_gap and is_in_gap(node.clause, value_at(column, chunk, index))):
                set_bit(marks, row)


@inlined
def compare_block(clause: Clause, column: Column, chunk: Chunk, ranges: I64, word: int) -> int:
    least, greatest = block_bounds(column, chunk, word << WORD_SHIFT)
    verdict = compare_with_ranges(ranges, least, greatest) if least <= greatest else OUTSIDE
    return UNDECIDED if verdict == INSIDE and (clause.gap_width or not is_dense(chunk)) else verdict


@kernel
def drop_blocks_outside(evaluator: Evaluator, node: Node) -> int:
    """Returns how many rows the bounds of their blocks leave undecided."""
    (column, chunk), ranges = chunk_of(evaluator, node), ranges_of(evaluator, node)
    bits, words = bits_of(evaluator, node), evaluator.words
    undecided = 0
    for slot in range(len(bits)):
        verdict = compare_block(node.clause, column, chunk, ranges, words[slot])
        bits[slot] = unsigned(0) if verdict == OUTSIDE else bits[slot]
        undecided += popcount(bits[slot]) if verdict == UNDECIDED else 0
    return undecided


@inlined
def rows_in_ranges(clause: Clause, column: Column, chunk: Chunk, ranges: I64, word: int, untested: UInt64) -> UInt64:
    found = unsigned(0)
    while untested:
        row = (word << WORD_SHIFT) + trailing_zeros(untested)
        untested = without_lowest_bit(untested)
        start, end = values_of_row(column, chunk, row)
        for index in range(start, end):
            value = value_at(column, chunk, index)
            is_match = (compare_with_ranges(ranges, value, value) == INSIDE) & (not is_in_gap(clause, value))
            found |= bit_of(row) * unsigned(is_match)
    return found


@kernel
def check_undecided_rows(evaluator: Evaluator, node: Node) -> None:
    (column, chunk), ranges = chunk_of(evaluator, node), ranges_of(evaluator, node)
    bits, words = bits_of(evaluator, node), evaluator.words
    for slot in range(len(bits)):
        if bits[slot] and compare_block(node.clause, column, chunk, ranges, words[slot]) == UNDECIDED:
            bits[slot] = rows_in_ranges(node.clause, column, chunk, ranges, words[slot], bits[slot])
