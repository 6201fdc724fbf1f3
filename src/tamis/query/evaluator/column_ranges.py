"""The leaf that matches ranges of a column's values."""

from tamis.native import I64, UInt64, inlined, kernel, popcount, prefetch, trailing_zeros, unsigned
from tamis.query.evaluator.areas import is_in_area
from tamis.query.evaluator.state import WINDOW_WORDS, Evaluator, Node, bits_of, field_of, ranges_of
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
    values_of_word,
)

MOST_RANGES_TO_LOOK_UP = 512  # in the range index; with more, testing rows is quicker
POINTS_AHEAD = 16
DENSE_ROWS_TO_SCAN = 20
SPARSE_ROWS_TO_SCAN = 3  # finding one row's values takes two searches

OUTSIDE = 0
INSIDE = 1
UNDECIDED = 2


@inlined
def first_reaching(ranges: I64, value: int) -> int:
    """The start of the first range that does not end before the value, or else of the last."""
    first, count = 0, len(ranges) >> 1
    while count > 1:
        half = count >> 1
        first += 2 * half if ranges[first + 2 * half - 1] < value else 0
        count -= half
    return first


@inlined
def compare_with_ranges(ranges: I64, least: int, greatest: int) -> int:
    """Whether the values from `least` to `greatest` lie OUTSIDE all the ranges or INSIDE one."""
    first = first_reaching(ranges, least)
    low, high = ranges[first], ranges[first + 1]
    if high < least or low > greatest:
        return OUTSIDE
    return INSIDE if low <= least and greatest <= high else UNDECIDED


@inlined
def ranges_near(ranges: I64, least: int, greatest: int) -> I64:
    """At least one, and all that overlap these values."""
    return ranges[first_reaching(ranges, least) : first_reaching(ranges, max(least, greatest)) + 2]


@kernel
def chunk_of(evaluator: Evaluator, node: Node) -> tuple[Column, Chunk, I64]:
    """The window's, with the node's ranges that matter there."""
    column = field_of(evaluator, node).column
    chunk = column.chunks[evaluator.start >> CHUNK_SHIFT]
    return column, chunk, ranges_near(ranges_of(evaluator, node), chunk.minimum, chunk.maximum)


@kernel
def ranks_of_range(column: Column, chunk: Chunk, low: int, high: int) -> tuple[int, int]:
    return 0 if low == LEAST else count_at_most(column, chunk, low - 1), count_at_most(column, chunk, high)


@kernel
def can_look_up(evaluator: Evaluator, node: Node) -> bool:
    _, chunk, ranges = chunk_of(evaluator, node)
    return chunk.order_offset != ABSENT and len(ranges) <= 2 * MOST_RANGES_TO_LOOK_UP


@kernel
def estimate_ranges(evaluator: Evaluator, node: Node) -> None:
    """The estimate is for the whole chunk, as is the cost of `mark_ranges`."""
    column, chunk, ranges = chunk_of(evaluator, node)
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
    node.is_estimate_exact = is_whole_chunk and not len(node.area)


@kernel
def mark_ranges(evaluator: Evaluator, node: Node) -> None:
    column, chunk, ranges = chunk_of(evaluator, node)
    marks, skipped_rows = evaluator.marks, evaluator.start & (CHUNK_ROWS - 1)
    row_count, area = evaluator.end - evaluator.start, node.area
    for low in range(0, len(ranges), 2):
        first, end = ranks_of_range(column, chunk, ranges[low], ranges[low + 1])
        for rank in range(first, end):
            index = index_of_rank(column, chunk, rank)
            if len(area):
                ahead = index_of_rank(column, chunk, min(rank + POINTS_AHEAD, end - 1))
                prefetch(column.data, chunk.values_offset + (ahead * chunk.width >> 3))
            if not len(area) or is_in_area(area, value_at(column, chunk, index)):
                row = row_of_value(column, chunk, index) - skipped_rows
                if 0 <= row < row_count:
                    set_bit(marks, row)


@inlined
def compare_block(node: Node, column: Column, chunk: Chunk, ranges: I64, word: int) -> int:
    least, greatest = block_bounds(column, chunk, word << WORD_SHIFT)
    verdict = compare_with_ranges(ranges, least, greatest) if least <= greatest else OUTSIDE
    return UNDECIDED if verdict == INSIDE and (len(node.area) or not is_dense(chunk)) else verdict


@kernel
def drop_blocks_outside(evaluator: Evaluator, node: Node) -> int:
    """Returns how many rows the bounds of their blocks leave undecided."""
    column, chunk, ranges = chunk_of(evaluator, node)
    bits, words = bits_of(evaluator, node), evaluator.words
    undecided = 0
    for slot in range(len(bits)):
        verdict = compare_block(node, column, chunk, ranges, words[slot]) if bits[slot] else OUTSIDE
        bits[slot] = unsigned(0) if verdict == OUTSIDE else bits[slot]
        undecided += popcount(bits[slot]) if verdict == UNDECIDED else 0
    return undecided


@inlined
def rows_of_values(column: Column, chunk: Chunk, ranges: I64, area: I64, start: int, end: int) -> UInt64:
    """The rows of those of these values that match. They lie in one word."""
    found = unsigned(0)
    for index in range(start, end):
        value = value_at(column, chunk, index)
        first = first_reaching(ranges, value)
        is_match = (ranges[first] <= value) & (value <= ranges[first + 1])
        if len(area) and is_match:
            is_match = is_in_area(area, value)
        found |= bit_of(row_of_value(column, chunk, index)) * unsigned(is_match)
    return found


@kernel
def rows_in_ranges(column: Column, chunk: Chunk, ranges: I64, area: I64, word: int, untested: UInt64) -> UInt64:
    """Goes through all the word's values, unless few of its rows are asked about."""
    if popcount(untested) >= (DENSE_ROWS_TO_SCAN if is_dense(chunk) else SPARSE_ROWS_TO_SCAN):
        word &= WINDOW_WORDS - 1
        start, end = word << WORD_SHIFT, min(word + 1 << WORD_SHIFT, chunk.value_count)
        if not is_dense(chunk):
            start, end = values_of_word(column, chunk, word)
        if len(ranges) == 2 and not len(area):  # the compiler makes a tight loop of the common case
            return untested & rows_of_values(column, chunk, ranges[:2], area[:0], start, end)
        return untested & rows_of_values(column, chunk, ranges, area, start, end)
    found = unsigned(0)
    while untested:
        start, end = values_of_row(column, chunk, (word << WORD_SHIFT) + trailing_zeros(untested))
        found |= rows_of_values(column, chunk, ranges, area, start, end)
        untested = without_lowest_bit(untested)
    return found


@kernel
def check_undecided_rows(evaluator: Evaluator, node: Node) -> None:
    column, chunk, ranges = chunk_of(evaluator, node)
    bits, words = bits_of(evaluator, node), evaluator.words
    for slot in range(len(bits)):
        if bits[slot] and compare_block(node, column, chunk, ranges, words[slot]) == UNDECIDED:
            bits[slot] = rows_in_ranges(column, chunk, ranges, node.area, words[slot], bits[slot])
