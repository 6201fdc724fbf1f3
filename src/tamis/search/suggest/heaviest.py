"""The terms of a completion field, within a range, that have the greatest weights."""

import numpy as np

from tamis.mapping.fields.completion import WEIGHT_DIGITS
from tamis.native import I64, U64, Array, Strings, Struct, byte_swap, entry_point, kernel, load_u64, string_at
from tamis.segment.field import Field, terms_at
from tamis.segment.terms import TermFinder, current_term, find_term, next_term
from tamis.view.view import View


class _Best(Struct):
    """The best terms so far, best first."""

    finder: TermFinder
    keys: U64  # a weight's digits, which fall as it rises
    segments: I64
    ordinals: I64
    count: int


def heaviest_terms(view: View, field: str, low: bytes, high: bytes, limit: int) -> list[bytes]:
    """Heaviest first. A term that is in several segments comes as often."""
    limit = min(limit, int(view.field(field)["terms"]["count"].sum()) + 1)
    segments, ordinals = np.empty(limit, np.int64), np.empty(limit, np.int64)
    best = _Best(keys=np.empty(limit, np.uint64), segments=segments, ordinals=ordinals)
    _scan(best, view.field(field), Strings.of([low, high]))
    return terms_at(view.field(field), segments[: best.count], ordinals[: best.count]).to_list()


@kernel
def _offer(best: _Best, segment: int) -> None:
    term, weight_start = current_term(best.finder.cursor), 0
    while term[weight_start]:
        weight_start += 1
    key = byte_swap(load_u64(term[weight_start + 1 : weight_start + 1 + WEIGHT_DIGITS], 0))
    if best.count == len(best.keys) and key >= best.keys[best.count - 1]:
        return
    place = min(best.count, len(best.keys) - 1)
    best.count = place + 1
    while place and best.keys[place - 1] > key:
        best.keys[place], best.segments[place] = best.keys[place - 1], best.segments[place - 1]
        best.ordinals[place] = best.ordinals[place - 1]
        place -= 1
    best.keys[place], best.segments[place], best.ordinals[place] = key, segment, best.finder.cursor.ordinal


@entry_point
def _scan(best: _Best, fields: Array[Field], bounds: Strings) -> None:
    for segment in range(len(fields)):
        terms = fields[segment].terms
        find_term(best.finder, terms, string_at(bounds, 1))
        end = best.finder.cursor.ordinal
        find_term(best.finder, terms, string_at(bounds, 0))
        for _ in range(best.finder.cursor.ordinal, end):
            _offer(best, segment)
            next_term(best.finder.cursor, terms)
