"""Runs an automaton along term dictionaries.

It reads only the terms whose traits allow a match, and where one fails it seeks the next prefix that could succeed.
"""

import sys
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tamis import cores
from tamis.analysis.unicode import ASCII_END, read_code_point, write_code_point
from tamis.context import RequestContext
from tamis.native import (
    I32,
    I64,
    PADDING,
    U8,
    Array,
    Bytes,
    Growable,
    Struct,
    UInt64,
    compare_bytes,
    copy,
    entry_point,
    inlined,
    kernel,
    prefetch,
    reserve,
    trailing_zeros,
    unsigned,
)
from tamis.query.automata.automaton import LAST_CODE_POINT, Automaton
from tamis.query.automata.subsets import DEAD, NONE, REJECT, START, class_of
from tamis.query.evaluator.clauses import SEGMENT_SHIFT
from tamis.segment.bitmap import WORD_ROWS, WORD_SHIFT
from tamis.segment.encoding import Output, put_bytes, read_varint, written
from tamis.segment.field import Field
from tamis.segment.terms import (
    BLOCK_TERMS,
    CACHE_LINE,
    TermFinder,
    Terms,
    advance_to,
    current_term,
    find_term,
    key_of,
)
from tamis.segment.traits import CHARACTER_TRAITS, TRAITS, sift, traits_of
from tamis.view.view import View

MAX_CHARACTER_BYTES = 4
NEARBY_BLOCKS = 32
LEAST_SHARED_TERMS = 400_000
BYTES_PER_PLACE = 16
BYTES_PER_TERM_MATCH = 250  # as Python objects


class TermMatch(NamedTuple):
    term: bytes
    doc_freq: int  # zero in a field that has no postings
    edits: int  # for a Levenshtein automaton


class Walk(Struct):
    automaton: Automaton
    wants_text: bool
    finder: TermFinder
    ascii_classes: Growable[I32]
    states: Growable[I32]  # the state before each character of the current term, at the character's offset
    target: Growable[U8]
    found: Growable[I64]  # each term's place or, with text, its doc_freq, label and end in the text
    found_size: int
    text: Output
    wanted: int  # traits
    unwanted: int
    sifted_word: int
    candidates: UInt64  # among that word's terms
    next_candidates: UInt64


def locate_terms(
    view: View, field: str, automaton: Automaton, context: RequestContext, low: bytes = b"", high: bytes | None = None
) -> I64:
    """The places of the accepted terms from `low` up to but not including `high`, for `tree.FoundTerms`."""
    walks = _walk(automaton, view, field, context, low, high, sys.maxsize, False)
    places = _found_by(walks[0]) if len(walks) == 1 else np.sort(np.concatenate([*map(_found_by, walks)]))
    context.reserve(len(places) * BYTES_PER_PLACE, "the terms that fit a pattern")
    return places


def matching_terms(
    view: View,
    field: str,
    automaton: Automaton,
    context: RequestContext,
    low: bytes = b"",
    high: bytes | None = None,
    limit: int | None = None,
) -> list[TermMatch]:
    """The first `limit` accepted terms from `low` up to but not including `high`, in byte order."""
    edits: dict[bytes, int] = {}
    totals: dict[bytes, int] = {}
    for walk in _walk(automaton, view, field, context, low, high, sys.maxsize if limit is None else limit, True):
        found = _found_by(walk).reshape(-1, 3)
        context.check_room((len(totals) + len(found)) * BYTES_PER_TERM_MATCH, "the terms that fit a pattern")
        text, start = written(walk.text).tobytes(), 0
        for doc_freq, label, end in zip(*found.T.tolist(), strict=True):
            term, start = text[start:end], end
            edits[term], totals[term] = label, totals.get(term, 0) + doc_freq
    return [TermMatch(term, totals[term], edits[term]) for term in sorted(totals)[:limit]]


def _walk(
    automaton: Automaton,
    view: View,
    field: str,
    context: RequestContext,
    low: bytes,
    high: bytes | None,
    limit: int,
    wants_text: bool,
) -> list[Walk]:
    """One for each thread that has taken part. Free cores help with a walk along the whole of large dictionaries."""
    fields, bounds = view.field(field), (low + bytes(PADDING), (high or b"") + bytes(PADDING))
    count = len(fields) if high is None or low < high else 0

    def walk_along(parts: Iterable[tuple[int, int]]) -> Walk:
        walk = Walk(automaton, wants_text)
        for first, end in parts:
            walk_dictionaries(walk, fields[:end], first, *bounds, limit, context.stop_flag)  # type: ignore[arg-type]
        return walk

    if (
        not low
        and automaton.takes_any_start()
        and view.term_count(field) >= LEAST_SHARED_TERMS
        and cores.free_count() > 0
    ):
        walks = cores.share(walk_along, pairwise(range(count + 1)), count)
    else:
        walks = [walk_along([(0, count)])]
    context.raise_if_cancelled()
    return walks


def _found_by(walk: Walk) -> I64:
    return walk.found[: walk.found_size]


@inlined
def symbol_of(walk: Walk, code_point: int) -> int:
    return (
        int(walk.ascii_classes[code_point])
        if code_point < ASCII_END
        else class_of(walk.automaton.class_starts, code_point)
    )


@inlined
def run_on_term(walk: Walk, term: Bytes) -> tuple[int, int]:
    """The last state and, if that is DEAD, the offset of the character that led there."""
    table, class_count, states = walk.automaton.transitions, len(walk.automaton.class_starts), walk.states
    state, offset = START, 0
    while offset < len(term):
        states[offset] = state
        code_point, width = read_code_point(term, offset)
        state = table[state * class_count + symbol_of(walk, code_point)]
        if state == DEAD:
            break
        offset += width
    return state, offset


@inlined
def least_viable(walk: Walk, state: int, code_point: int) -> int:
    """The first code point from this one on that does not lead from the state to DEAD, or NONE."""
    class_starts = walk.automaton.class_starts
    row = walk.automaton.transitions[state * len(class_starts) :]
    for symbol in range(symbol_of(walk, code_point), len(class_starts) if code_point <= LAST_CODE_POINT else 0):
        if row[symbol] != DEAD:
            return int(max(code_point, class_starts[symbol]))
    return NONE


@kernel
def next_prefix(walk: Walk, term: Bytes, offset: int) -> Bytes:
    """No accepted term lies between this one, which failed at `offset`, and the result. Empty if none follows."""
    while offset >= 0:
        code_point = least_viable(walk, walk.states[offset], read_code_point(term, offset)[0] + 1)
        if code_point != NONE:
            copy(walk.target, term[:offset])
            return walk.target[: offset + write_code_point(walk.target, offset, code_point)]
        offset -= 1
        while offset > 0 and term[offset] & 0xC0 == 0x80:
            offset -= 1
    return walk.target[:0]


@kernel
def first_worth_reading(finder: TermFinder, terms: Terms, target: Bytes) -> int:
    """An ordinal after the cursor's, up to which all terms are less than the target. The cursor may move there."""
    key, keys, following = key_of(target), terms.block_keys, finder.cursor.ordinal + 1
    block = first_block = finder.cursor.ordinal // BLOCK_TERMS
    while block + 1 < len(keys) and keys[block + 1] <= key:
        block += 1
        if keys[block] == key or block - first_block > NEARBY_BLOCKS:
            find_term(finder, terms, target)
            return finder.cursor.ordinal
    return max(following, block * BLOCK_TERMS)


@kernel
def sift_ahead(walk: Walk, terms: Terms, word: int) -> UInt64:
    """The candidates among 64 terms, whose blocks it starts to bring into the cache."""
    candidates = sift(terms.traits[word * TRAITS :], walk.wanted, walk.unwanted, walk.automaton.max_edits)
    first_block = word * (WORD_ROWS // BLOCK_TERMS)
    for block in range(min(WORD_ROWS // BLOCK_TERMS, len(terms.block_offsets) - first_block) if candidates else 0):
        prefetch(terms.blocks, terms.block_offsets[first_block + block])
        prefetch(terms.blocks, terms.block_offsets[first_block + block] + CACHE_LINE)
    return candidates


@inlined
def next_candidate(walk: Walk, terms: Terms, ordinal: int, end: int) -> int:
    """The first term from this one on that its traits do not rule out."""
    while len(terms.traits) and ordinal < end:
        word = ordinal >> WORD_SHIFT
        if word != walk.sifted_word:
            is_foreseen = word == walk.sifted_word + 1 > 0
            walk.candidates = walk.next_candidates if is_foreseen else sift_ahead(walk, terms, word)
            walk.sifted_word = word
            if word + 1 << WORD_SHIFT < end:
                walk.next_candidates = sift_ahead(walk, terms, word + 1)
        left = walk.candidates >> unsigned(ordinal % WORD_ROWS)
        if left:
            return ordinal + trailing_zeros(left)
        ordinal = word + 1 << WORD_SHIFT
    return ordinal


@inlined
def is_before(term: Bytes, target: Bytes) -> bool:
    return key_of(term) < key_of(target) or (key_of(term) == key_of(target) and compare_bytes(term, target) < 0)


@inlined
def has_ending(term: Bytes, ending: Bytes) -> bool:
    start, differences = len(term) - len(ending), 0
    for offset in range(len(ending) if start >= 0 else 0):
        differences |= term[start + offset] ^ ending[offset]
    return start >= 0 and not differences


@kernel
def record_term(walk: Walk, field: Field, segment: int, label: int) -> None:
    cursor, has_postings = walk.finder.cursor, len(field.postings) > 0
    walk.found = reserve(walk.found, walk.found_size + 3)
    found = walk.found[walk.found_size :]
    if walk.wants_text:
        put_bytes(walk.text, current_term(cursor))
        found[0] = read_varint(field.postings, cursor.postings_offset)[0] if has_postings else 0
        found[1], found[2] = label, walk.text.size
    else:
        found[0] = segment << SEGMENT_SHIFT | (cursor.postings_offset if has_postings else cursor.ordinal)
    walk.found_size += 3 if walk.wants_text else 1


@kernel
def walk_dictionary(walk: Walk, field: Field, segment: int, end: int, limit: int, stop_flag: Bytes) -> None:
    """From the cursor on."""
    terms, cursor, target = field.terms, walk.finder.cursor, walk.target[:0]
    count, walk.sifted_word, ending = 0, NONE, walk.automaton.ending
    ordinal = next_candidate(walk, terms, cursor.ordinal, end)
    while ordinal < end and count < limit and not stop_flag[0]:
        advance_to(cursor, terms, ordinal)
        ordinal += 1
        if has_ending(current_term(cursor), ending) and not is_before(current_term(cursor), target):
            state, offset = run_on_term(walk, current_term(cursor))
            if state == DEAD:
                target = next_prefix(walk, current_term(cursor), offset)
                ordinal = first_worth_reading(walk.finder, terms, target) if len(target) else end
            elif walk.automaton.labels[state] != REJECT:
                record_term(walk, field, segment, walk.automaton.labels[state])
                count += 1
        ordinal = next_candidate(walk, terms, ordinal, end)


@entry_point
def walk_dictionaries(
    walk: Walk, fields: Array[Field], first: int, low: Bytes, high: Bytes, limit: int, stop_flag: Bytes
) -> None:
    """The bounds are padded, and an empty `high` is no bound. The limit is for each segment."""
    finder, automaton = walk.finder, walk.automaton
    walk.ascii_classes = reserve(walk.ascii_classes, ASCII_END)
    for code_point in range(ASCII_END):
        walk.ascii_classes[code_point] = class_of(automaton.class_starts, code_point)
    walk.wanted = traits_of(automaton.sample) & (1 << (TRAITS if automaton.is_whole else CHARACTER_TRAITS)) - 1
    walk.unwanted = walk.wanted ^ (1 << TRAITS) - 1 if automaton.is_whole else 0
    for segment in range(first, len(fields)):
        terms = fields[segment].terms
        walk.states = reserve(walk.states, terms.longest)
        walk.target = reserve(walk.target, terms.longest + MAX_CHARACTER_BYTES + PADDING)
        find_term(finder, terms, high[: len(high) - PADDING])
        end = finder.cursor.ordinal if len(high) > PADDING else terms.count
        find_term(finder, terms, low[: len(low) - PADDING])
        walk_dictionary(walk, fields[segment], segment, end, limit, stop_flag)
