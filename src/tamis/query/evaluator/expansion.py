"""Leaves that are worked out for a whole segment at once: those of many terms, and precomputed ones."""

import numpy as np

from tamis.native import Bytes, fill, hash_bytes, inlined, kernel, load_u64, reinterpret, reserve, signed
from tamis.query.evaluator.clauses import FOUND_TERMS, SEGMENT_SHIFT, TERM_SET
from tamis.query.evaluator.state import BITMAP, COLUMN, Evaluator, Node, field_of
from tamis.segment.bitmap import set_bit
from tamis.segment.encoding import first_at_least
from tamis.segment.field import Field
from tamis.segment.postings import add_rows_to, open_postings
from tamis.segment.terms import fetch_block_for, find_in_block, find_term, may_contain, next_term

ROWS_PER_TERM = 64  # testing this many rows of a column costs about as much as opening one term's postings


@inlined
def length_at(operand: Bytes, offset: int) -> int:
    return signed(load_u64(operand, offset)) & 0xFFFFFFFF


@inlined
def split_operand(operand: Bytes) -> tuple[Bytes, Bytes]:
    """The first string of an operand, and the rest."""
    end = 4 + length_at(operand, 0)
    return operand[4:end], operand[end:]


@kernel
def add_range(evaluator: Evaluator, node: Node, low: int, high: int) -> None:
    evaluator.ranges = reserve(evaluator.ranges, node.end_range + 2)
    evaluator.ranges[node.end_range], evaluator.ranges[node.end_range + 1] = low, high
    evaluator.range_size = node.end_range = node.end_range + 2


@kernel
def add_term(evaluator: Evaluator, node: Node, field: Field, postings_offset: int, ordinal: int) -> None:
    """Through its postings or, in a field that has none, through its ordinal in the column."""
    if not len(field.postings):
        node.source = COLUMN
        add_range(evaluator, node, ordinal, ordinal)
        return
    if node.source != BITMAP:
        node.source, node.cost = BITMAP, 0
        fill(node.bitmap, 0)
    open_postings(node.postings, field.postings, postings_offset, field.row_count)
    add_rows_to(node.bitmap, node.postings)
    node.cost += node.postings.doc_freq


@kernel
def expand_terms(evaluator: Evaluator, node: Node) -> None:
    field = field_of(evaluator, node)
    if node.clause.kind == FOUND_TERMS:
        base, next_base = evaluator.segment << SEGMENT_SHIFT, evaluator.segment + 1 << SEGMENT_SHIFT
        for place in node.clause.given.docs[count_given_below(node, base) : count_given_below(node, next_base)]:
            if not evaluator.stop_flag[0]:
                add_term(evaluator, node, field, place - base, place - base)
    elif node.clause.kind == TERM_SET:
        expand_set(evaluator, node, field)
    else:
        expand_range(evaluator, node, field)


@kernel
def expand_set(evaluator: Evaluator, node: Node, field: Field) -> None:
    """A term waits while the next one's block is sought, so that its own has time to reach the cache."""
    terms, (lengths, rest) = field.terms, split_operand(node.operand)
    waiting, block, is_waiting = rest[:0], 0, False
    for offset in range(0, len(lengths), 4):
        term, rest = rest[: length_at(lengths, offset)], rest[length_at(lengths, offset) :]
        if len(terms.filter) and not may_contain(terms, hash_bytes(term)):
            continue
        next_block = fetch_block_for(terms, term, block)
        if is_waiting:
            add_if_present(evaluator, node, field, waiting, block)
        waiting, block, is_waiting = term, next_block, True
    if is_waiting:
        add_if_present(evaluator, node, field, waiting, block)


@inlined
def add_if_present(evaluator: Evaluator, node: Node, field: Field, term: Bytes, block: int) -> None:
    if find_in_block(evaluator.finder, field.terms, term, block):
        add_term(evaluator, node, field, evaluator.finder.cursor.postings_offset, evaluator.finder.cursor.ordinal)


@kernel
def expand_range(evaluator: Evaluator, node: Node, field: Field) -> None:
    finder, cursor = evaluator.finder, evaluator.finder.cursor
    low, rest = split_operand(node.operand)
    high = split_operand(rest)[0]
    find_term(finder, field.terms, high)
    end = cursor.ordinal if len(high) else field.terms.count
    find_term(finder, field.terms, low)
    if len(field.column.chunks) and (end - cursor.ordinal) * ROWS_PER_TERM > field.row_count:
        node.source = COLUMN
        add_range(evaluator, node, cursor.ordinal, end - 1)
        return
    while cursor.ordinal < end and not evaluator.stop_flag[0]:
        add_term(evaluator, node, field, cursor.postings_offset, cursor.ordinal)
        next_term(cursor, field.terms)


@kernel
def count_given_below(node: Node, doc: int) -> int:
    docs = node.clause.given.docs
    return first_at_least(reinterpret(docs, np.uint8), 64, 0, len(docs), doc)


@kernel
def expand_precomputed(evaluator: Evaluator, node: Node) -> None:
    base, count = evaluator.segments[evaluator.segment].base, evaluator.segments[evaluator.segment].count
    docs, bitmap = (
        node.clause.given.docs[count_given_below(node, base) : count_given_below(node, base + count)],
        node.bitmap,
    )
    if len(docs):
        node.source, node.cost = BITMAP, len(docs)
        fill(bitmap, 0)
    for doc in docs:
        set_bit(bitmap, doc - base)
