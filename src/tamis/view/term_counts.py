"""How common terms are in a view. As in Lucene, deleted documents count until a merge drops them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tamis.native import I64, U64, Array, Strings, Struct, entry_point, kernel, string_at
from tamis.segment.bitmap import WORD_ROWS, WORD_SHIFT, has_bit
from tamis.segment.field import Field
from tamis.segment.postings import Postings, enter_block, open_postings, repeats_before, row_at
from tamis.segment.terms import TermFinder, find_term
from tamis.view.lookup import SegmentRows
from tamis.view.view import View


class TermCounts(NamedTuple):
    doc_freq: int
    occurrences: int


class _Reader(Struct):
    finder: TermFinder
    postings: Postings


def count_terms(view: View, field: str, terms: Sequence[str], with_occurrences: bool = True) -> list[TermCounts]:
    """Occurrences take a pass over each term's blocks; without them, they equal the doc_freq."""
    counts = np.zeros((2, len(terms)), np.int64)
    _count(_Reader(), view.field(field), Strings.of([term.encode() for term in terms]), with_occurrences, *counts)
    return [TermCounts(doc_freq, doc_freq + repeats) for doc_freq, repeats in counts.T.tolist()]


@entry_point
def _count(
    reader: _Reader, fields: Array[Field], terms: Strings, with_repeats: bool, doc_freqs: I64, repeats: I64
) -> None:
    postings = reader.postings
    for field in fields:
        for index in range(len(doc_freqs) if len(field.postings) else 0):
            if find_term(reader.finder, field.terms, string_at(terms, index)):
                open_postings(postings, field.postings, reader.finder.cursor.postings_offset, field.row_count)
                doc_freqs[index] += postings.doc_freq
                for block in range(postings.block_count if with_repeats else 0):
                    enter_block(postings, block)
                    repeats[index] += repeats_before(postings, postings.block_size)


def count_docs_among(view: View, field: str, terms: Strings, marks: U64) -> I64:
    """How many of the docs in a bitmap have each term."""
    counts = np.zeros(len(terms), np.int64)
    _count_marked(_Reader(), view.rows, view.field(field), terms, marks, counts)
    return counts


@kernel
def _are_all_marked(marks: U64, doc: int, end: int) -> bool:
    while doc < end and has_bit(marks, doc):
        doc = doc + 1 if ~marks[doc >> WORD_SHIFT] else (doc | (WORD_ROWS - 1)) + 1
    return doc >= end


@entry_point
def _count_marked(
    reader: _Reader, segments: Array[SegmentRows], fields: Array[Field], terms: Strings, marks: U64, counts: I64
) -> None:
    postings = reader.postings
    for segment in range(len(fields)):
        field, base = fields[segment], segments[segment].base
        is_whole = _are_all_marked(marks, base, base + field.row_count)
        for index in range(len(counts) if len(field.postings) else 0):
            if find_term(reader.finder, field.terms, string_at(terms, index)):
                open_postings(postings, field.postings, reader.finder.cursor.postings_offset, field.row_count)
                counts[index] += postings.doc_freq if is_whole else 0
                for block in range(0 if is_whole else postings.block_count):
                    enter_block(postings, block)
                    for place in range(postings.block_size):
                        counts[index] += has_bit(marks, base + row_at(postings, place))


def count_postings(view: View, field: str) -> int:
    return sum(
        segment.field_entries[field].posting_count for segment in view.segments if field in segment.field_entries
    )
