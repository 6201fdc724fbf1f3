"""The terms of a completion field, within a range, that have the greatest weights, and their documents."""

import numpy as np

from tamis.mapping.fields.completion import WEIGHT_DIGITS
from tamis.native import I64, Array, Strings, Struct, byte_swap, entry_point, kernel, load_u64, signed, string_at
from tamis.segment.bitmap import has_bit
from tamis.segment.field import Field, terms_at
from tamis.segment.postings import NO_ROW, Postings, open_postings, seek_row
from tamis.segment.terms import TermFinder, current_term, find_term, next_term
from tamis.view.lookup import SegmentRows
from tamis.view.view import View


class _Best(Struct):
    """The best so far, best first."""

    keys: I64  # a weight's digits, which fall as it rises
    segments: I64
    ordinals: I64
    docs: I64
    count: int
    finder: TermFinder
    postings: Postings


def heaviest(view: View, field: str, low: bytes, high: bytes, limit: int) -> list[tuple[bytes, int]]:
    """Pairs of a term and a live doc, heaviest first."""
    keys, segments, ordinals, docs = np.empty((4, limit), np.int64)
    best, fields = _Best(keys, segments, ordinals, docs), view.field(field)
    count = _scan(best, view.rows, fields, Strings.of([low, high]))
    return list(zip(terms_at(fields, segments[:count], ordinals[:count]).to_list(), docs[:count].tolist(), strict=True))


@kernel
def _has_room(best: _Best, key: int) -> bool:
    return best.count < len(best.keys) or key < best.keys[best.count - 1]


@kernel
def _insert(best: _Best, key: int, segment: int, doc: int) -> None:
    place = min(best.count, len(best.keys) - 1)
    best.count = place + 1
    while place and best.keys[place - 1] > key:
        best.keys[place], best.segments[place] = best.keys[place - 1], best.segments[place - 1]
        best.ordinals[place], best.docs[place] = best.ordinals[place - 1], best.docs[place - 1]
        place -= 1
    best.keys[place], best.segments[place] = key, segment
    best.ordinals[place], best.docs[place] = best.finder.cursor.ordinal, doc


@kernel
def _offer_term(best: _Best, segment: int, rows: SegmentRows, field: Field) -> None:
    term, weight_start = current_term(best.finder.cursor), 1
    while term[weight_start - 1]:
        weight_start += 1
    key = signed(byte_swap(load_u64(term[weight_start : weight_start + WEIGHT_DIGITS], 0)))
    if not _has_room(best, key):
        return
    open_postings(best.postings, field.postings, best.finder.cursor.postings_offset, field.row_count)
    row = seek_row(best.postings, 0)
    while row != NO_ROW and _has_room(best, key):
        if has_bit(rows.live, row):
            _insert(best, key, segment, rows.base + row)
        row = seek_row(best.postings, row + 1)


@entry_point
def _scan(best: _Best, segments: Array[SegmentRows], fields: Array[Field], bounds: Strings) -> int:
    for segment in range(len(fields)):
        terms = fields[segment].terms
        find_term(best.finder, terms, string_at(bounds, 1))
        end = best.finder.cursor.ordinal
        find_term(best.finder, terms, string_at(bounds, 0))
        for _ in range(best.finder.cursor.ordinal, end):
            _offer_term(best, segment, segments[segment], fields[segment])
            next_term(best.finder.cursor, terms)
    return best.count
