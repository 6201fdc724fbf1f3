"""Matches as a bitmap of a view's docs, cut into batches that depend on nothing but the bitmap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.native import (
    F32,
    I64,
    U8,
    U64,
    UInt64,
    brief_entry_point,
    entry_point,
    fill,
    inlined,
    kernel,
    leading_zeros,
    popcount,
    trailing_zeros,
    unsigned,
)
from tamis.segment.bitmap import WORD_ROWS, WORD_SHIFT, bit_of, count_bits, has_bit, without_lowest_bit

BATCH_DOCS = 1 << 16
LEAST_RUN = 1 << 14  # a shorter one is not worth a batch of its own


class Cut(NamedTuple):
    """Where a batch lies."""

    start: int  # its first doc
    end: int  # after its last
    size: int
    before: int  # matches

    @property
    def is_run(self) -> bool:
        return self.size == self.end - self.start


class MatchSet(NamedTuple):
    bitmap: U64  # its last word is empty
    total: int
    scores: F32  # by ascending doc; empty unless they were asked for

    @property
    def size(self) -> int:
        """In bytes."""
        return self.bitmap.nbytes + self.scores.nbytes

    def cuts(self) -> list[Cut]:
        cuts: list[Cut] = []
        end = before = 0
        while before < self.total:
            start, end, size = _next_cut(self.bitmap, end, self.total - before, BATCH_DOCS)
            cuts.append(Cut(start, end, size, before))
            before += size
        return cuts

    def docs(self, cut: Cut) -> I64:
        docs = np.empty(cut.size, np.int64)
        _list_docs(self.bitmap, cut.start, docs)
        return docs

    def scores_of(self, cut: Cut) -> F32:
        return self.scores[cut.before : cut.before + cut.size]

    def has(self, docs: I64) -> NDArray[np.bool_]:
        flags = np.empty(len(docs), np.uint8)
        _read_marks(self.bitmap, docs, flags)
        return flags.view(np.bool_)

    def narrowed(self, other: "MatchSet", keeps_marked: bool) -> "MatchSet":
        """Those that are among the others, or else those that are not. They lose their scores."""
        bitmap = np.empty_like(self.bitmap)
        return MatchSet(bitmap, _intersect(self.bitmap, other.bitmap, keeps_marked, bitmap), self.scores[:0])

    def union(self, other: "MatchSet") -> "MatchSet":
        """They have no doc in common."""
        scores = np.empty(len(self.scores) + len(other.scores), np.float32)
        if len(scores):
            _interleave(self.bitmap, self.scores, other.bitmap, other.scores, scores)
        return MatchSet(self.bitmap | other.bitmap, self.total + other.total, scores)


def empty_bitmap(row_count: int) -> U64:
    return np.zeros(row_count // WORD_ROWS + 2, np.uint64)


@inlined
def mark_word(bitmap: U64, first_doc: int, bits: UInt64) -> None:
    """A segment may begin in the middle of a word."""
    shift = unsigned(first_doc & (WORD_ROWS - 1))
    bitmap[first_doc >> WORD_SHIFT] |= bits << shift
    bitmap[(first_doc >> WORD_SHIFT) + 1] |= bits >> unsigned(1) >> (unsigned(WORD_ROWS - 1) - shift)


@inlined
def _from_doc_on(doc: int) -> UInt64:
    """Of its word."""
    return ~(bit_of(doc) - unsigned(1))


@kernel
def mark_run(bitmap: U64, start: int, end: int) -> None:
    first, last = start >> WORD_SHIFT, end >> WORD_SHIFT
    if first == last:
        bitmap[first] |= _from_doc_on(start) & ~_from_doc_on(end)
    else:
        bitmap[first] |= _from_doc_on(start)
        fill(bitmap[first + 1 : last], ~unsigned(0))
        bitmap[last] |= ~_from_doc_on(end)


@inlined
def _next_doc(bitmap: U64, doc: int, inversion: UInt64, limit: int) -> int:
    """The first from `doc` on that is marked or, with all bits inverted, is not. It is no greater than `limit`."""
    word = doc >> WORD_SHIFT
    bits = (bitmap[word] ^ inversion) & _from_doc_on(doc)
    while not bits and word < limit >> WORD_SHIFT:
        word += 1
        bits = bitmap[word] ^ inversion
    return min((word << WORD_SHIFT) + trailing_zeros(bits), limit)


@brief_entry_point
def _next_cut(bitmap: U64, doc: int, left: int, most: int) -> tuple[int, int, int]:
    """Of the `left` matches from `doc` on: a run, or else about `most`, or all up to the next run."""
    last_doc = (len(bitmap) << WORD_SHIFT) - 1
    start = _next_doc(bitmap, doc, unsigned(0), last_doc)
    end = _next_doc(bitmap, start, ~unsigned(0), min(start + most, last_doc))
    if end - start >= min(LEAST_RUN, left):
        return start, end, end - start
    word = start >> WORD_SHIFT
    size, full_words = popcount(bitmap[word] & _from_doc_on(start)), 0
    while size < min(most, left) and full_words * WORD_ROWS < LEAST_RUN:
        word += 1
        size += popcount(bitmap[word])
        full_words = 0 if ~bitmap[word] else full_words + 1
    if full_words * WORD_ROWS >= LEAST_RUN:
        word, size = word - full_words, size - full_words * WORD_ROWS
    return start, ((word + 1) << WORD_SHIFT) - leading_zeros(bitmap[word]), size


@entry_point
def _list_docs(bitmap: U64, start: int, docs: I64) -> None:
    word, count = start >> WORD_SHIFT, 0
    bits = bitmap[word] & _from_doc_on(start)
    while count < len(docs):
        if not ~bits and count + WORD_ROWS <= len(docs):
            whole_word = docs[count : count + WORD_ROWS]
            for place in range(WORD_ROWS):
                whole_word[place] = (word << WORD_SHIFT) + place
            count += WORD_ROWS
        else:
            for _ in range(min(popcount(bits), len(docs) - count)):
                docs[count] = (word << WORD_SHIFT) + trailing_zeros(bits)
                bits = without_lowest_bit(bits)
                count += 1
        word += 1
        bits = bitmap[word]


@entry_point
def _read_marks(bitmap: U64, docs: I64, flags: U8) -> None:
    for index in range(len(docs)):
        flags[index] = has_bit(bitmap, docs[index])


@entry_point
def _intersect(left: U64, right: U64, keeps_marked: bool, both: U64) -> int:
    inversion = unsigned(0) if keeps_marked else ~unsigned(0)
    for word in range(len(both)):
        both[word] = left[word] & (right[word] ^ inversion)
    return count_bits(both)


@entry_point
def _interleave(left: U64, left_scores: F32, right: U64, right_scores: F32, scores: F32) -> None:
    on_left = on_right = 0
    for word in range(len(left)):
        bits = left[word] | right[word]
        while bits:
            is_left = left[word] & bit_of(trailing_zeros(bits)) != 0
            scores[on_left + on_right] = left_scores[on_left] if is_left else right_scores[on_right]
            on_left, on_right = on_left + is_left, on_right + (not is_left)
            bits = without_lowest_bit(bits)
