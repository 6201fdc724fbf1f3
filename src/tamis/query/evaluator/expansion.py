"""Leaves that are worked out for a whole segment at once: those of many terms, and precomputed ones."""

import numpy as np

from tamis.native import Bytes, fill, inlined, kernel, load_u64, reinterpret, reserve, signed
from tamis.query.evaluator.clauses import TERM_RANGE, TERM_SET
from tamis.query.evaluator.state import BITMAP, COLUMN, Evaluator, Node, field_of
from tamis.query.evaluator.wildcard import fits_pattern
from tamis.segment.bitmap import set_bit
from tamis.segment.encoding import first_at_least
from tamis.segment.field import Field
from tamis.segment.postings import add_rows_to, open_postings
from tamis.segment.terms import current_term, find_term, next_term

ROWS_PER_TERM = 64  # testing this many rows of a column costs about as much as opening one term's postings


@inlined
def split_operand(operand: Bytes) -> tuple[Bytes, Bytes]:
    """The first string of an operand, and the rest."""
    end = 4 + (signed(load_u64(operand, 0)) & 0xFFFFFFFF)
    return operand[4:end], operand[end:]


@kernel
def add_range(evaluator: Evaluator, node: Node, low: int, high: int) -> None:
    evaluator.ranges = reserve(evaluator.ranges, node.end_range + 2)
    evaluator.ranges[node.end_range], evaluator.ranges[node.end_range + 1] = low, high
    evaluator.range_size = node.end_range = node.end_range + 2


@kernel
def add_current_term(evaluator: Evaluator, node: Node, field: Field) -> None:
    """Through its postings or, in a field that has none, through its ordinal in the column."""
    cursor = evaluator.finder.cursor
    if not len(field.postings):
        node.source = COLUMN
        add_range(evaluator, node, cursor.ordinal, cursor.ordinal)
        return
    if node.source != BITMAP:
        node.source, node.cost = BITMAP, 0
        fill(node.bitmap, 0)
    open_postings(node.postings, field.postings, cursor.postings_offset, field.row_count)
    add_rows_to(node.bitmap, node.postings)
    node.cost += node.postings.doc_freq


@kernel
def expand_terms(evaluator: Evaluator, node: Node) -> None:
    field, finder, rest = field_of(evaluator, node), evaluator.finder, node.operand
    if node.clause.kind == TERM_SET:
        while len(rest):
            term, rest = split_operand(rest)
            if find_term(finder, field.terms, term):
                add_current_term(evaluator, node, field)
        return
    low, rest = split_operand(rest)
    high, pattern = split_operand(rest)
    find_term(finder, field.terms, high)
    end = finder.cursor.ordinal if len(high) else field.terms.count
    find_term(finder, field.terms, low)
    first = finder.cursor.ordinal
    is_range = node.clause.kind == TERM_RANGE
    if is_range and len(field.column.chunks) and (end - first) * ROWS_PER_TERM > field.row_count:
        node.source = COLUMN
        add_range(evaluator, node, first, end - 1)
        return
    for _ in range(first, end):
        if evaluator.stop_flag[0]:
            return
        if is_range or fits_pattern(current_term(finder.cursor), pattern, node.clause.parameter != 0):
            add_current_term(evaluator, node, field)
        next_term(finder.cursor, field.terms)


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
