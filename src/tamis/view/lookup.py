"""Kernels that look documents up across all the segments of a view."""

from tamis.native import (
    I64,
    U64,
    Array,
    Growable,
    Strings,
    Struct,
    entry_point,
    hash_bytes,
    inlined,
    kernel,
    reserve,
    string_at,
)
from tamis.segment.bitmap import has_bit
from tamis.segment.field import Field
from tamis.segment.postings import NO_ROW, Postings, open_postings, seek_row
from tamis.segment.terms import TermFinder, find_term, may_contain

NOT_FOUND = -1


class SegmentRows(Struct):
    base: int
    count: int
    live_count: int
    live: U64  # the rows of the view's level that are not deleted


class IdFinder(Struct):
    terms: TermFinder
    postings: Postings
    hashes: Growable[U64]


@inlined
def segment_of(segments: Array[SegmentRows], near: int, doc: int) -> int:
    while doc < segments[near].base:
        near -= 1
    while doc >= segments[near].base + segments[near].count:
        near += 1
    return near


@kernel
def first_live_row(postings: Postings, live: U64) -> int:
    row = seek_row(postings, 0)
    while row != NO_ROW and not has_bit(live, row):
        row = seek_row(postings, row + 1)
    return row


@entry_point
def find_ids(segments: Array[SegmentRows], fields: Array[Field], ids: Strings, finder: IdFinder, docs: I64) -> None:
    """A segment at a time, so that its filter stays in the cache and many reads of it are under way at once."""
    hashes = finder.hashes = reserve(finder.hashes, len(docs))
    for index in range(len(docs)):
        hashes[index], docs[index] = hash_bytes(string_at(ids, index)), NOT_FOUND
    for segment in range(len(segments)):
        field = fields[segment]
        for index in range(len(docs)):
            is_candidate = docs[index] == NOT_FOUND and may_contain(field.terms, hashes[index])
            if is_candidate and find_term(finder.terms, field.terms, string_at(ids, index)):
                open_postings(finder.postings, field.postings, finder.terms.cursor.postings_offset, field.row_count)
                row = first_live_row(finder.postings, segments[segment].live)
                if row != NO_ROW:
                    docs[index] = segments[segment].base + row
