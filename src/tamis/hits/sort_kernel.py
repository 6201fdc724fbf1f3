"""Collects sorted hits. Each key becomes an int64 *rank* in which less is better, so hits compare as rows of ranks.
Only terms of different segments have to be looked up to be compared.

Once the heap is full, the bounds of the first key's column rule out whole chunks and blocks before they are matched.
"""

import numpy as np

from tamis.native import (
    I64,
    Array,
    Bytes,
    Float32,
    Growable,
    Struct,
    UInt64,
    compare_bytes,
    copy,
    float32,
    inlined,
    kernel,
    popcount,
    reinterpret,
    trailing_zeros,
)
from tamis.query.evaluator.column_ranges import rows_in_ranges
from tamis.query.evaluator.matching import match_rows
from tamis.query.evaluator.scoring import match_scored_clauses, score_batch
from tamis.query.evaluator.state import Evaluator, bits_of
from tamis.query.evaluator.window import known_count, open_window, select_possible
from tamis.query.walk import Walk
from tamis.segment.bitmap import WORD_ROWS, WORD_SHIFT, count_bits, without_lowest_bit
from tamis.segment.columns import (
    CHUNK_ROWS,
    CHUNK_SHIFT,
    GREATEST,
    LEAST,
    Column,
    block_bounds,
    is_dense,
    value_at,
    values_of_row,
)
from tamis.segment.encoding import first_at_least
from tamis.segment.field import Field
from tamis.segment.terms import TermFinder, find_term, term_at

BY_NUMBER = 0
BY_TERM = 1  # ordinal n has the value 2n + 1, which leaves room between them for a term that stands in for missing
BY_GIVEN = 2
BY_SCORE = 3
BY_DOC = 4

FROM_THE_START = -1
EXTRA_COLUMNS = 3  # after a hit's ranks come its doc, its segment and the bits of its score


class Key(Struct):
    kind: int
    descending: bool
    use_max: bool
    missing: int  # a rank
    has_missing_term: bool
    missing_term: Bytes
    after: int  # a rank: with the other keys', the place after which hits start
    has_after_term: bool
    after_term: Bytes
    segments: Array[Field]
    given_docs: I64  # ascending; every match is among them
    given_ranks: I64


class SegmentKey(Struct):
    """A key in the current segment."""

    key: Key
    column: Column
    missing: int
    after: int


class Sorting(Struct):
    evaluator: Evaluator
    walk: Walk
    keys: Array[SegmentKey]
    key_space: Growable[Array[SegmentKey]]
    width: int  # of a hit
    heap: I64  # the worst hit is on top
    hit_count: int
    size: int
    rank_to_beat: int  # the worst hit's first
    is_tie_exact: bool  # whether a row of that rank has the same value
    candidate: I64
    wanted_values: Growable[I64]  # the least and the greatest
    finder: TermFinder
    total: int
    count_limit: int
    needs_scores: bool
    after_doc: int  # breaks a tie with the keys' `after`; FROM_THE_START if they have none


@inlined
def rank_of_value(key: Key, value: int) -> int:
    value = 2 * value + 1 if key.kind == BY_TERM else value
    return ~value if key.descending else value


@inlined
def rank_of_row(bound: SegmentKey, row: int) -> int:
    column = bound.column
    if not len(column.chunks):
        return bound.missing
    chunk = column.chunks[row >> CHUNK_SHIFT]
    start, end = values_of_row(column, chunk, row)
    if start == end:
        return bound.missing
    return rank_of_value(bound.key, value_at(column, chunk, end - 1 if bound.key.use_max else start))


@inlined
def rank_bounds(sorting: Sorting, row: int, of_chunk: bool) -> tuple[int, int]:
    """The best and worst first key in the row's word, or from there on in its chunk."""
    first = sorting.keys[0]
    key, column = first.key, first.column
    if key.kind == BY_DOC:
        least = sorting.evaluator.segments[sorting.evaluator.segment].base + row
        greatest = least + (CHUNK_ROWS if of_chunk else WORD_ROWS) - 1
        return (~greatest, ~least) if key.descending else (least, greatest)
    if key.kind > BY_TERM:
        return LEAST, GREATEST
    if not len(column.chunks):
        return first.missing, first.missing
    chunk = column.chunks[row >> CHUNK_SHIFT]
    least, greatest = (chunk.minimum, chunk.maximum) if of_chunk else block_bounds(column, chunk, row)
    if least > greatest:
        return first.missing, first.missing
    best, worst = rank_of_value(key, least), rank_of_value(key, greatest)
    best, worst = min(best, worst), max(best, worst)
    return (best, worst) if is_dense(chunk) else (min(best, first.missing), max(worst, first.missing))


@inlined
def is_hopeless(sorting: Sorting, bounds: tuple[int, int], row: int) -> bool:
    """For rows from this one on whose first key lies within the bounds."""
    rank, worst_rank = bounds
    if sorting.after_doc != FROM_THE_START and worst_rank < sorting.keys[0].after:
        return True
    if sorting.hit_count < sorting.size:
        return False
    if not sorting.size or rank > sorting.rank_to_beat:
        return True
    doc = sorting.evaluator.segments[sorting.evaluator.segment].base + row
    return len(sorting.keys) == 1 and rank == sorting.rank_to_beat and sorting.is_tie_exact and doc > sorting.heap[1]


@inlined
def hit_at(sorting: Sorting, place: int) -> I64:
    return sorting.heap[place * sorting.width : (place + 1) * sorting.width]


@inlined
def is_term(key: Key, rank: int) -> bool:
    return key.kind == BY_TERM and (key.has_missing_term or rank != key.missing)


@kernel
def term_of_rank(key: Key, rank: int, segment: int, finder: TermFinder) -> Bytes:
    value = ~rank if key.descending else rank
    return term_at(finder, key.segments[segment].terms, value >> 1) if value & 1 else key.missing_term


@kernel
def rank_of_term(key: Key, term: Bytes, segment: int, finder: TermFinder) -> int:
    is_present = find_term(finder, key.segments[segment].terms, term)
    value = 2 * finder.cursor.ordinal + is_present
    return ~value if key.descending else value


@kernel
def is_worse(sorting: Sorting, hit: I64, other: I64) -> bool:
    doc = len(sorting.keys)
    segment, other_segment = hit[doc + 1], other[doc + 1]
    for column in range(doc):
        key = sorting.keys[column].key
        if segment != other_segment and is_term(key, hit[column]) and is_term(key, other[column]):
            term = term_of_rank(key, hit[column], segment, sorting.finder)
            order = compare_bytes(term, term_of_rank(key, other[column], other_segment, sorting.evaluator.finder))
            if order:
                return (order > 0) != key.descending
        elif hit[column] != other[column]:
            return bool(hit[column] > other[column])
    return bool(hit[doc] > other[doc])


@kernel
def note_worst_hit(sorting: Sorting) -> None:
    """Expresses the first key of the full heap's top as a rank in the current segment."""
    key, segment = sorting.keys[0].key, sorting.evaluator.segment
    rank, its_segment = sorting.heap[0], sorting.heap[len(sorting.keys) + 1]
    sorting.rank_to_beat, sorting.is_tie_exact = rank, True
    if its_segment != segment and is_term(key, rank):
        term = term_of_rank(key, rank, its_segment, sorting.finder)
        sorting.rank_to_beat = rank_of_term(key, term, segment, sorting.evaluator.finder)
        sorting.is_tie_exact = (sorting.rank_to_beat & 1) != key.descending  # else it lies between two terms


@kernel
def replace_worst(sorting: Sorting, heap_size: int) -> None:
    place = 0
    while 2 * place + 1 < heap_size:
        child = 2 * place + 1
        child += child + 1 < heap_size and is_worse(sorting, hit_at(sorting, child + 1), hit_at(sorting, child))
        if is_worse(sorting, sorting.candidate, hit_at(sorting, child)):
            break
        copy(hit_at(sorting, place), hit_at(sorting, child))
        place = child
    copy(hit_at(sorting, place), sorting.candidate)


@kernel
def offer_candidate(sorting: Sorting) -> None:
    if sorting.hit_count < sorting.size:
        place = sorting.hit_count
        sorting.hit_count += 1
        while place and is_worse(sorting, sorting.candidate, hit_at(sorting, (place - 1) >> 1)):
            copy(hit_at(sorting, place), hit_at(sorting, (place - 1) >> 1))
            place = (place - 1) >> 1
        copy(hit_at(sorting, place), sorting.candidate)
    elif is_worse(sorting, hit_at(sorting, 0), sorting.candidate):
        replace_worst(sorting, sorting.size)
    else:
        return
    note_worst_hit(sorting)


@kernel
def comes_after_start(sorting: Sorting) -> bool:
    for index in range(len(sorting.keys)):
        bound, rank = sorting.keys[index], sorting.candidate[index]
        key = bound.key
        if rank != bound.after:
            return bool(rank > bound.after)
        if key.has_after_term and key.has_missing_term and rank == bound.missing:  # both may lie between two terms
            order = compare_bytes(key.missing_term, key.after_term)
            if order:
                return (order > 0) != key.descending
    return bool(sorting.candidate[len(sorting.keys)] > sorting.after_doc)


@kernel
def offer_row(sorting: Sorting, row: int, score: Float32) -> None:
    evaluator, candidate, key_count = sorting.evaluator, sorting.candidate, len(sorting.keys)
    doc = candidate[key_count] = evaluator.segments[evaluator.segment].base + row
    candidate[key_count + 1], candidate[key_count + 2] = evaluator.segment, 0
    reinterpret(candidate[key_count + 2 :], np.float32)[0] = score
    for index in range(key_count):
        key = sorting.keys[index].key
        if key.kind >= BY_SCORE:  # scores are not negative, so their bits sort as they do
            candidate[index] = rank_of_value(key, doc if key.kind == BY_DOC else candidate[key_count + 2])
        elif key.kind == BY_GIVEN:
            docs = key.given_docs
            candidate[index] = key.given_ranks[first_at_least(reinterpret(docs, np.uint8), 64, 0, len(docs), doc)]
        else:
            candidate[index] = rank_of_row(sorting.keys[index], row)
    if sorting.after_doc == FROM_THE_START or comes_after_start(sorting):
        offer_candidate(sorting)


@kernel
def drop_hopeless_words(sorting: Sorting) -> None:
    evaluator = sorting.evaluator
    words, bits = evaluator.words, evaluator.nodes[0].bits
    kept = 0
    for slot in range(len(words)):
        row = words[slot] << WORD_SHIFT
        words[kept], bits[kept] = words[slot], bits[slot]
        kept += not is_hopeless(sorting, rank_bounds(sorting, row, False), row)
    evaluator.words = words[:kept]


@kernel
def rows_within_reach(sorting: Sorting, word: int, rows: UInt64) -> UInt64:
    """Drops those that have no value of the first key between the start and the worst hit."""
    first, wanted = sorting.keys[0], sorting.wanted_values[:2]
    best = LEAST if sorting.after_doc == FROM_THE_START else first.after
    worst = GREATEST if sorting.hit_count < sorting.size else sorting.rank_to_beat
    if first.key.kind > BY_TERM or not len(first.column.chunks):
        return rows
    worst -= is_hopeless(sorting, (worst, worst), word << WORD_SHIFT)  # a tie would lose
    chunk = first.column.chunks[word << WORD_SHIFT >> CHUNK_SHIFT]
    if best <= first.missing <= worst and not is_dense(chunk):
        return rows
    least, greatest = (~worst, ~best) if first.key.descending else (best, worst)
    if first.key.kind == BY_TERM:
        least, greatest = least >> 1, (greatest >> 1) - 1 + (greatest & 1)
    wanted[0], wanted[1] = least, greatest
    return rows_in_ranges(first.column, chunk, wanted, wanted[:0], word, rows)


@kernel
def collect_window(sorting: Sorting, backwards: bool) -> None:
    evaluator, first, bits = sorting.evaluator, sorting.keys[0], sorting.evaluator.nodes[0].bits
    if sorting.needs_scores:
        match_scored_clauses(evaluator)
    count = len(evaluator.words)
    for step in range(count):
        slot = count - 1 - step if backwards else step
        first_row = evaluator.words[slot] << WORD_SHIFT
        if not bits[slot] or is_hopeless(sorting, rank_bounds(sorting, first_row, False), first_row):
            continue
        bits[slot] = untested = rows_within_reach(sorting, evaluator.words[slot], bits[slot])
        if untested and sorting.needs_scores:
            score_batch(evaluator, slot, slot + 1)
        for place in range(popcount(untested)):
            row = first_row + trailing_zeros(untested)
            untested = without_lowest_bit(untested)
            if first.key.kind <= BY_TERM:
                rank = rank_of_row(first, row)
                if is_hopeless(sorting, (rank, rank), row):
                    continue
            offer_row(sorting, row, evaluator.batch.scores[place] if sorting.needs_scores else float32(0))


@kernel
def sort_window(sorting: Sorting, start: int, end: int, backwards: bool) -> None:
    evaluator = sorting.evaluator
    wants_hits = not is_hopeless(sorting, rank_bounds(sorting, start, True), start)
    wants_count = sorting.total <= sorting.count_limit
    if not (wants_hits or wants_count) or not open_window(evaluator, start, end):
        return
    if wants_count and known_count(evaluator) >= 0:
        sorting.total += known_count(evaluator)
        wants_count = False
    if wants_hits or wants_count:
        select_possible(evaluator, 0)
        if not wants_count:
            drop_hopeless_words(sorting)
        match_rows(evaluator, 0)
        sorting.total += count_bits(bits_of(evaluator, evaluator.nodes[0])) if wants_count else 0
        if wants_hits:
            collect_window(sorting, backwards)
