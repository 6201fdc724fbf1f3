"""Reads postings the other way round: from rows to their terms."""

import numpy as np

from tamis.native import I32, I64, PADDING, U64, Bytes, Struct, compare_bytes, entry_point
from tamis.segment.builder import field_in_memory
from tamis.segment.field import Field
from tamis.segment.gather import FieldValues
from tamis.segment.postings import Postings, enter_block, open_postings, row_at
from tamis.segment.schema import NumbersSpec
from tamis.segment.terms import TermFinder, current_term, find_term, next_term


class _Reader(Struct):
    finder: TermFinder
    postings: Postings


def occurrences(field: Field, low: bytes = b"", high: bytes = b"\xff") -> tuple[I32, I64]:
    """The row and the ordinal of each posting, by term, from `low` up to but not including `high`."""
    bounds = [np.frombuffer(term + bytes(PADDING), np.uint8)[: len(term)] for term in (low, high)]
    count = _list_postings(_Reader(), field, bounds[0], bounds[1], np.empty(0, np.int32), np.empty(0, np.int64))
    rows, ordinals = np.empty(count, np.int32), np.empty(count, np.int64)
    _list_postings(_Reader(), field, bounds[0], bounds[1], rows, ordinals)
    return rows, ordinals


def with_column(field: Field, rows: I32, ordinals: I64, present: U64 | None = None) -> Field:
    """The field, as if it had been written with a column of these occurrences. By default only their rows have it."""
    if not len(rows):
        return field
    order = np.argsort(rows, kind="stable")
    made = field_in_memory(FieldValues(NumbersSpec("", False), rows[order], ordinals[order]), field.row_count)
    made.detail, made.terms, made.postings, made.norms = field.detail, field.terms, field.postings, field.norms
    if present is not None:
        made.present = present
    return made


@entry_point
def _list_postings(reader: _Reader, field: Field, low: Bytes, high: Bytes, rows: I32, ordinals: I64) -> int:
    """Only counts them if it is given no room."""
    if not field.terms.count:
        return 0
    find_term(reader.finder, field.terms, low)
    cursor, postings, count = reader.finder.cursor, reader.postings, 0
    while cursor.ordinal < field.terms.count and compare_bytes(current_term(cursor), high) < 0:
        open_postings(postings, field.postings, cursor.postings_offset, field.row_count)
        for block in range(postings.block_count):
            enter_block(postings, block)
            for index in range(postings.block_size if len(rows) else 0):
                rows[count + index], ordinals[count + index] = row_at(postings, index), cursor.ordinal
            count += postings.block_size
        next_term(cursor, field.terms)
    return count
