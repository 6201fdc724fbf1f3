"""The terms of a completion field, with a prefix, that have the greatest weights, and their documents."""

from tamis.mapping.fields.completion import WEIGHT_DIGITS
from tamis.native import PADDING, Array, Bytes, Struct, byte_swap, entry_point, kernel, load_u64, signed
from tamis.query.multi_term import BEYOND_UTF8
from tamis.segment.bitmap import has_bit
from tamis.segment.encoding import Output, put_bytes, written
from tamis.segment.field import Field
from tamis.segment.postings import NO_ROW, Postings, open_postings, seek_row
from tamis.segment.terms import TermFinder, current_term, find_term, next_term, term_at
from tamis.view.lookup import SegmentRows
from tamis.view.view import View


class _Found(Struct):
    key: int  # a weight's digits, which fall as it rises
    segment: int
    ordinal: int
    doc: int
    text_end: int


class _Best(Struct):
    """The best so far, best first."""

    found: Array[_Found]
    count: int
    finder: TermFinder
    postings: Postings
    text: Output


def heaviest(view: View, field: str, prefix: bytes, limit: int) -> list[tuple[bytes, int]]:
    """Pairs of a term that starts with the prefix and a live doc, heaviest first."""
    best, found = _Best(), _Found.array(limit)
    count = _scan(best, found, view.rows, view.field(field), prefix + BEYOND_UTF8 + bytes(PADDING))  # type: ignore[arg-type]
    text, ends = written(best.text).tobytes(), found["text_end"][:count].tolist()
    return [(text[start:end], doc) for start, end, doc in zip([0, *ends], ends, found["doc"].tolist(), strict=False)]


@kernel
def _has_room(best: _Best, key: int) -> bool:
    return best.count < len(best.found) or key < best.found[best.count - 1].key


@kernel
def _insert(best: _Best, key: int, segment: int, doc: int) -> None:
    place = min(best.count, len(best.found) - 1)
    best.count = place + 1
    while place and best.found[place - 1].key > key:
        best.found[place] = best.found[place - 1]
        place -= 1
    found = best.found[place]
    found.key, found.segment, found.ordinal, found.doc = key, segment, best.finder.cursor.ordinal, doc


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
def _scan(best: _Best, found: Array[_Found], segments: Array[SegmentRows], fields: Array[Field], high: Bytes) -> int:
    """`high` is the prefix, a byte that no term has, and padding."""
    best.found, high = found, high[: len(high) - PADDING]
    for segment in range(len(fields)):
        terms = fields[segment].terms
        find_term(best.finder, terms, high)
        end = best.finder.cursor.ordinal
        find_term(best.finder, terms, high[: len(high) - 1])
        for _ in range(best.finder.cursor.ordinal, end):
            _offer_term(best, segment, segments[segment], fields[segment])
            next_term(best.finder.cursor, terms)
    for each in found[: best.count]:
        put_bytes(best.text, term_at(best.finder, fields[each.segment].terms, each.ordinal))
        each.text_end = best.text.size
    return best.count
