"""The kernel that walks all of a field's terms and postings, and unlike the others trusts none of their sizes."""

import numpy as np

from tamis.native import U64, Struct, compare_bytes, entry_point, hash_bytes, kernel
from tamis.segment.bitmap import WORD_ROWS, cardinality, count_bits, has_bit, set_bit
from tamis.segment.encoding import Output, packed_size, put_bytes, read_varint
from tamis.segment.field import Field
from tamis.segment.file import FieldEntry
from tamis.segment.postings import (
    BLOCK_HEADER_BYTES,
    BLOCK_POSTINGS,
    Postings,
    enter_block,
    frequency_at,
    lay_out,
    repeats_before,
    row_at,
    skip_and_word_counts,
    skip_data_size,
)
from tamis.segment.terms import (
    BLOCK_TERMS,
    TermCursor,
    Terms,
    current_term,
    key_of,
    may_contain,
    new_cursor,
    next_term,
    rewind_to_block,
)

SOUND, UNREADABLE, OUT_OF_ORDER, UNFINDABLE, BAD_POSTINGS = range(5)
_FLAWS = {
    UNREADABLE: "cannot be read",
    OUT_OF_ORDER: "is out of order",
    UNFINDABLE: "cannot be looked up",
    BAD_POSTINGS: "has postings that do not agree with their counts",
}
MAX_WIDTH = 32


class _Walk(Struct):
    cursor: TermCursor
    rows_with_terms: U64
    previous: Output
    postings: Postings
    last_row: int
    posting_count: int
    total_frequency: int


def flaw_in_terms(field: Field, entry: FieldEntry) -> str | None:
    terms = field.terms
    if not len(terms.block_keys) == len(terms.block_offsets) == -(-terms.count // BLOCK_TERMS):
        return "the blocks of terms do not fit their number"
    rows_with_terms = np.zeros(-(-field.row_count // WORD_ROWS), np.uint64)
    walk = _Walk(new_cursor(terms), rows_with_terms)
    if flaw := _walk_terms(walk, field):
        return f"term [{walk.cursor.ordinal}] {_FLAWS[flaw]}"
    counted = walk.cursor.next_entry, walk.posting_count, walk.total_frequency, cardinality(rows_with_terms)
    if counted != (len(terms.blocks), entry.posting_count, entry.total_frequency, entry.rows_with_terms):
        return "the terms and postings do not add up to their counts"
    return None


@kernel
def _next_entry_fits(cursor: TermCursor, terms: Terms) -> bool:
    ordinal, offset = cursor.ordinal + 1, cursor.next_entry
    if offset >= len(terms.blocks):
        return False
    if ordinal % BLOCK_TERMS == 0:
        if terms.block_offsets[ordinal // BLOCK_TERMS] != offset:
            return False
        _, offset = read_varint(terms.blocks, offset)
    shared, offset = read_varint(terms.blocks, offset)
    suffix_length, offset = read_varint(terms.blocks, offset)
    room = min(terms.longest - shared, len(terms.blocks) - offset)
    return 0 <= shared <= cursor.length and 0 <= suffix_length <= room


@kernel
def _walk_block(walk: _Walk, block: int, start: int, row_count: int) -> int:
    """Returns where the block ends, or -1 if it is not sound."""
    postings = walk.postings
    data, size = postings.blocks, min(BLOCK_POSTINGS, postings.doc_freq - block * BLOCK_POSTINGS)
    if start + BLOCK_HEADER_BYTES > len(data) or (block > 0 and postings.block_offsets[block] != start):
        return -1
    end = start + BLOCK_HEADER_BYTES + packed_size(size, data[start]) + packed_size(size, data[start + 1])
    if end > len(data) or max(data[start], data[start + 1], data[start + 2]) > MAX_WIDTH:
        return -1
    enter_block(postings, block)
    for index in range(size):
        row, frequency = row_at(postings, index), frequency_at(postings, index)
        if row <= walk.last_row or row >= row_count or frequency < 1:
            return -1
        if len(postings.bitmap) and not has_bit(postings.bitmap, row):
            return -1
        set_bit(walk.rows_with_terms, row)
        walk.last_row = row
        walk.total_frequency += frequency
    if walk.last_row != postings.last_row:
        return -1
    return end + packed_size(size + repeats_before(postings, size), postings.position_width)


@kernel
def _walk_postings(walk: _Walk, field: Field) -> bool:
    postings, start, end = walk.postings, walk.cursor.postings_offset, walk.cursor.postings_end
    if not 0 <= start < end <= len(field.postings):
        return False
    doc_freq, start = read_varint(field.postings, start)
    skip_count, word_count = skip_and_word_counts(doc_freq, field.row_count)
    if not 0 < doc_freq <= field.row_count or start + skip_data_size(skip_count, word_count) > end:
        return False
    lay_out(postings, field.postings[start:end], doc_freq, field.row_count)
    walk.posting_count += doc_freq
    walk.last_row, offset = -1, 0
    for block in range(postings.block_count):
        offset = _walk_block(walk, block, offset, field.row_count)
        if offset < 0:
            return False
    return offset == len(postings.blocks) and (word_count == 0 or count_bits(postings.bitmap) == doc_freq)


@entry_point
def _walk_terms(walk: _Walk, field: Field) -> int:
    """Stops with the cursor on the first term that has a flaw."""
    cursor, terms, previous = walk.cursor, field.terms, walk.previous
    rewind_to_block(cursor, 0)
    for ordinal in range(terms.count):
        if not _next_entry_fits(cursor, terms):
            cursor.ordinal = ordinal
            return UNREADABLE
        next_term(cursor, terms)
        term = current_term(cursor)
        if ordinal > 0 and compare_bytes(previous.data[: previous.size], term) >= 0:
            return OUT_OF_ORDER
        if ordinal % BLOCK_TERMS == 0 and terms.block_keys[ordinal // BLOCK_TERMS] != key_of(term):
            return UNFINDABLE
        if len(terms.filter) and not may_contain(terms, hash_bytes(term)):
            return UNFINDABLE
        if field.detail and not _walk_postings(walk, field):
            return BAD_POSTINGS
        previous.size = 0
        put_bytes(previous, term)
    return SOUND
