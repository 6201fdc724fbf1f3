"""The terms behind the codes of a field, of a script, or of either with a `missing` value."""

from bisect import bisect_left
from functools import cached_property

import numpy as np

from tamis.aggs.values.base import Dictionary, Flags, hashes_of
from tamis.context import RequestContext
from tamis.native import I32, I64, Array, Bytes, Strings, Struct, compare_bytes, entry_point, inlined, kernel, string_at
from tamis.segment.field import Field, terms_at
from tamis.segment.terms import (
    TermCursor,
    TermFinder,
    Terms,
    current_term,
    find_term,
    new_cursor,
    next_term,
    rewind_to_block,
)
from tamis.view.view import View

BYTES_PER_TERM = 16
HASHED_AT_ONCE = 1 << 16
STEPS_BEFORE_SEEKING = 6
MANY = 1 / 4  # of all terms
BYTES_PER_LISTED_TERM = 48
MOST_BYTES_LISTED = 1 << 15  # of a dictionary that is kept as Python's objects, which are quicker to get a few of
MOST_TEXT_KEPT = 32 << 20


class SegmentTerms(Struct):
    terms: Terms
    codes: I32  # by ordinal
    cursor: TermCursor


class FieldTerms(Dictionary):
    """All the terms of a field, numbered across a view's segments. It lives as long as the view."""

    def __init__(self, fields: Array[Field]) -> None:
        self._fields = fields
        counts = fields["terms"]["count"]
        self._firsts = np.cumsum(counts) - counts
        self.segment_codes = np.empty(counts.sum(), np.int32)  # each segment's, by ordinal
        self.segments = SegmentTerms.table(list(map(self._segment_terms, fields, self._firsts.tolist())))
        examples, heap = np.empty(len(self.segment_codes), np.int64), np.empty(len(fields), np.int64)
        count = _number_terms(self.segments, self._firsts, heap, examples)
        self._examples = examples[:count].copy()  # for each code, a place in `segment_codes` that has it
        self._hashes: I64 | None = None
        self._all: Strings | None = None
        is_small = count * int(fields["terms"]["longest"].max(initial=0) + BYTES_PER_LISTED_TERM) <= MOST_BYTES_LISTED
        self._listed = ListedTerms(self.strings(np.arange(count)).to_list()) if is_small else None

    def _segment_terms(self, field: np.void, first: int) -> SegmentTerms:
        terms = Terms()
        memoryview(terms)[:] = field["terms"].tobytes()
        return SegmentTerms(terms, self.segment_codes[first : first + terms.count], new_cursor(terms))

    @staticmethod
    def of(view: View, name: str, context: RequestContext) -> "FieldTerms":
        derived = view.derived_for(name)
        if (FieldTerms, name) not in derived:
            fields = view.field(name)
            context.check_room(int(fields["terms"]["count"].sum()) * BYTES_PER_TERM, f"numbering the terms of [{name}]")
            derived[FieldTerms, name] = FieldTerms(fields)
        found: FieldTerms = derived[FieldTerms, name]
        return found

    def __len__(self) -> int:
        return len(self._examples)

    def strings(self, codes: I64) -> Strings:
        examples = self._examples.take(codes)
        segments = self._firsts.searchsorted(examples, "right") - 1
        return terms_at(self._fields, segments, examples - self._firsts.take(segments))

    def terms(self, codes: I64) -> list[bytes]:
        return self.strings(codes).to_list() if self._listed is None else self._listed.terms(codes)

    def all_if_many(self, count: int) -> Strings | None:
        if count <= len(self) * MANY or len(self) * self.mean_size > MOST_TEXT_KEPT:
            return None
        self._all = self._all or self.strings(np.arange(len(self)))
        return self._all

    def find(self, terms: list[bytes]) -> tuple[I64, Flags]:
        if self._listed is not None:
            return self._listed.find(terms)
        codes, is_known = np.full(len(terms), len(self)), np.zeros(len(terms), np.int64)
        _find_terms(self.segments, TermFinder(), Strings.of(terms), codes, is_known)
        return codes, is_known > 0

    @property
    def are_hashed(self) -> bool:
        return self._hashes is not None

    def hashes(self, codes: I64) -> I64:
        if self._hashes is None:
            parts = np.array_split(np.arange(len(self)), len(self) // HASHED_AT_ONCE + 1)
            self._hashes = np.concatenate([hashes_of(self.strings(part)) for part in parts])
        return self._hashes.take(codes)


class PrefixedTerms(Dictionary):
    """Those of one key of a flattened field, which segments hold after the key."""

    def __init__(self, whole: FieldTerms, prefix: bytes) -> None:
        self._whole = whole
        self._prefix = prefix

    def __len__(self) -> int:
        return len(self._whole)

    def terms(self, codes: I64) -> list[bytes]:
        return [term.removeprefix(self._prefix) for term in self._whole.terms(codes)]

    def find(self, terms: list[bytes]) -> tuple[I64, Flags]:
        return self._whole.find([self._prefix + term for term in terms])

    def hashes(self, codes: I64) -> I64:
        return self._whole.hashes(codes)


class ListedTerms(Dictionary):
    def __init__(self, terms: list[bytes]) -> None:
        self._terms = terms

    def __len__(self) -> int:
        return len(self._terms)

    def terms(self, codes: I64) -> list[bytes]:
        return [self._terms[code] for code in codes.tolist()]

    def find(self, terms: list[bytes]) -> tuple[I64, Flags]:
        codes = [bisect_left(self._terms, term) for term in terms]
        is_known = [self._terms[code : code + 1] == [term] for code, term in zip(codes, terms, strict=True)]
        return np.array(codes, np.int64), np.array(is_known, np.bool_)

    def hashes(self, codes: I64) -> I64:
        return self._hashes.take(codes)

    @cached_property
    def _hashes(self) -> I64:
        return hashes_of(Strings.of(self._terms))


class WithTerm(Dictionary):
    """Another dictionary and a term that it lacks, which takes the code `place`."""

    def __init__(self, others: Dictionary, term: bytes, place: int) -> None:
        self._others = others
        self._term = term
        self._place = place

    def __len__(self) -> int:
        return len(self._others) + 1

    def terms(self, codes: I64) -> list[bytes]:
        others = iter(self._others.terms((codes - (codes > self._place))[codes != self._place]))
        return [self._term if code == self._place else next(others) for code in codes.tolist()]

    def find(self, terms: list[bytes]) -> tuple[I64, Flags]:
        codes, is_known = self._others.find(terms)
        wanted, own = np.fromiter(terms, object, len(terms)), np.fromiter([self._term], object, 1)
        return codes + (wanted > own), is_known | (wanted == own)

    def hashes(self, codes: I64) -> I64:
        hashes, is_other = hashes_of(Strings.of([self._term])).repeat(len(codes)), codes != self._place
        hashes[is_other] = self._others.hashes((codes - (codes > self._place))[is_other])
        return hashes


@inlined
def _comes_before(first: SegmentTerms, second: SegmentTerms) -> bool:
    return compare_bytes(current_term(first.cursor), current_term(second.cursor)) < 0


@kernel
def _sift_down(segments: Array[SegmentTerms], heap: I64, place: int) -> None:
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and _comes_before(segments[heap[child + 1]], segments[heap[child]]):
            child += 1
        if not _comes_before(segments[heap[child]], segments[heap[place]]):
            return
        heap[place], heap[child] = heap[child], heap[place]
        place = child


@entry_point
def _number_terms(segments: Array[SegmentTerms], firsts: I64, heap: I64, examples: I64) -> int:
    """Merges the dictionaries, with the segments in a heap by their current terms. Returns the number of codes."""
    size = count = 0
    for index in range(len(segments)):
        rewind_to_block(segments[index].cursor, 0)
        if next_term(segments[index].cursor, segments[index].terms):
            heap[size] = index
            size += 1
    for place in range(size // 2, -1, -1):
        _sift_down(segments, heap[:size], place)
    while size:
        # The least segment leaves the heap, and keeps its term until all those that share it have moved on.
        leader = heap[0]
        examples[count] = firsts[leader] + segments[leader].cursor.ordinal
        size -= 1
        heap[0] = heap[size]
        _sift_down(segments, heap[:size], 0)
        while size and not _comes_before(segments[leader], segments[heap[0]]):
            if not _move_on(segments[heap[0]], count):
                size -= 1
                heap[0] = heap[size]
            _sift_down(segments, heap[:size], 0)
        if _move_on(segments[leader], count):
            place = size
            while place and _comes_before(segments[leader], segments[heap[(place - 1) // 2]]):
                heap[place] = heap[(place - 1) // 2]
                place = (place - 1) // 2
            heap[place] = leader
            size += 1
        count += 1
    return count


@kernel
def _move_on(segment: SegmentTerms, code: int) -> bool:
    segment.codes[segment.cursor.ordinal] = code
    return next_term(segment.cursor, segment.terms)


@inlined
def _step_towards(cursor: TermCursor, terms: Terms, target: Bytes) -> int:
    """Negative if a few steps do not reach the target, zero if they end on it, and else positive."""
    for _ in range(STEPS_BEFORE_SEEKING):
        order = compare_bytes(current_term(cursor), target) if cursor.ordinal < terms.count else 1
        if order >= 0:
            return order
        next_term(cursor, terms)
    return -1


@entry_point
def _find_terms(segments: Array[SegmentTerms], finder: TermFinder, terms: Strings, codes: I64, is_known: I64) -> None:
    """Many terms mostly ascend, and then each lies close behind the last."""
    for place in range(len(segments)):
        segment, last = segments[place], -1
        for index in range(len(codes) if segment.terms.count else 0):
            if not is_known[index]:
                term = string_at(terms, index)
                ascends = last >= 0 and compare_bytes(string_at(terms, last), term) <= 0
                order = _step_towards(finder.cursor, segment.terms, term) if ascends else -1
                is_known[index], last = find_term(finder, segment.terms, term) if order < 0 else order == 0, index
                if finder.cursor.ordinal < segment.terms.count:
                    codes[index] = min(codes[index], segment.codes[finder.cursor.ordinal])
