"""Filters that join neighbouring tokens into one."""

from itertools import islice, product

import numpy as np

from tamis.analysis.batches import (
    compacted,
    concatenated,
    decoded,
    encoded,
    join_runs,
    ranks,
    running_total,
    shares_positions,
)
from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import Token, TokenBatch, TokenStream
from tamis.analysis.words import word_test
from tamis.errors import IllegalArgumentError
from tamis.native import I32, I64, Struct, entry_point, kernel
from tamis.settings import IndexSettings

MAX_SHINGLE_SIZE = 64
MAX_SPELLINGS = 100  # of one shingle, where synonyms share positions

_FILLER = -1


class _Plan(Struct):
    """Which shingles some texts have. The slots are their tokens in a row, with fillers in the holes."""

    smallest: int
    largest: int
    unigrams: int
    unigrams_if_alone: int
    slots: I32  # a token's index, or _FILLER
    firsts: I64  # per shingle: its first slot
    sizes: I64
    positions: I32
    ends: I64  # per text: one past its last shingle
    position_ends: I32
    slot_count: int = 0
    count: int = 0


class Shingles(TokenFilter):
    multiplies = True

    def __init__(self, parameters: Parameters) -> None:
        self._smallest = parameters.integer("min_shingle_size", 2, 2, MAX_SHINGLE_SIZE)
        self._largest = parameters.integer("max_shingle_size", 2, self._smallest, MAX_SHINGLE_SIZE)
        if self._largest < self._smallest:
            raise parameters.invalid("has a [min_shingle_size] greater than its [max_shingle_size]")
        self._unigrams = parameters.flag("output_unigrams", True)
        self._unigrams_if_alone = parameters.flag("output_unigrams_if_no_shingles")
        self._separator = parameters.text("token_separator", " ")
        self._filler = parameters.text("filler_token", "_")
        self._spread = self._largest - self._smallest + self._unigrams

    def check_limits(self, settings: IndexSettings) -> None:
        if self._spread > settings.max_shingle_diff:
            raise IllegalArgumentError(
                "In Shingle TokenFilter the difference between max_shingle_size and min_shingle_size (and +1 if "
                f"outputting unigrams) must be less than or equal to: [{settings.max_shingle_diff}] but was "
                f"[{self._spread}]. This limit can be set by changing the [index.max_shingle_diff] index level setting."
            )

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        positions = np.array([token.position for token in originals], np.int32)
        plan = self._plan(positions, np.array([len(originals)]), np.array([stream.position_end], np.int32))
        words: list[Token] = []
        offset = stream.text_length  # a filler stands where the next token starts
        for slot in plan.slots[: plan.slot_count][::-1].tolist():
            words.append(Token(self._filler, 0, offset, offset) if slot == _FILLER else originals[slot])
            offset = words[-1].start_offset
        words.reverse()
        shingles = (each[: plan.count].tolist() for each in (plan.firsts, plan.sizes, plan.positions))
        for first, size, position in zip(*shingles, strict=True):
            run = words[first : first + size]
            term, kind = self._separator.join([word.term for word in run]), "shingle" if size > 1 else run[0].type
            length = size if self._unigrams else max(1, size - self._smallest + 1)
            stream.add(Token(term, position, run[0].start_offset, run[-1].end_offset, kind, length, run[0].keyword))
        stream.note_shift(int(plan.position_ends[0]) - stream.position_end)

    def apply_all(self, batch: TokenBatch) -> TokenBatch:
        batch = compacted(batch)
        plan = self._plan(batch.positions, batch.token_ends, batch.position_ends)
        members = np.append(batch.term_ids, np.int32(len(batch.terms)))[plan.slots[: plan.slot_count]]
        words = concatenated(batch.terms, encoded([self._filler]))
        ids, terms = join_runs(words, members, plan.firsts[: plan.count], plan.sizes[: plan.count], self._separator)
        return TokenBatch(terms, ids, plan.positions[: plan.count], plan.ends, plan.position_ends)

    def _plan(self, positions: I32, token_ends: I64, position_ends: I32) -> _Plan:
        slot_room = len(positions) + int(position_ends.sum())
        room = slot_room * (self._spread + 1)
        plan = _Plan(
            *(self._smallest, self._largest, int(self._unigrams), int(self._unigrams_if_alone)),
            slots=np.empty(slot_room, np.int32),
            firsts=np.empty(room, np.int64),
            sizes=np.empty(room, np.int64),
            positions=np.empty(room, np.int32),
            ends=np.empty_like(token_ends),
            position_ends=np.empty_like(position_ends),
        )
        _plan_shingles(plan, positions, token_ends, position_ends)
        return plan


@entry_point
def _plan_shingles(plan: _Plan, positions: I32, token_ends: I64, position_ends: I32) -> None:
    first_token = 0
    for text in range(len(token_ends)):
        first_slot, previous = plan.slot_count, -1
        for token in range(first_token, token_ends[text]):
            _fill_hole(plan, positions[token] - previous - 1)
            plan.slots[plan.slot_count] = token
            plan.slot_count += 1
            previous = positions[token]
        _fill_hole(plan, position_ends[text] - previous - 1)
        plan.position_ends[text] = _add_shingles(plan, first_slot)
        plan.ends[text] = plan.count
        first_token = token_ends[text]


@kernel
def _fill_hole(plan: _Plan, width: int) -> None:
    for _ in range(min(width, plan.largest - 1)):
        plan.slots[plan.slot_count] = _FILLER
        plan.slot_count += 1


@kernel
def _add_shingles(plan: _Plan, first_slot: int) -> int:
    """Those of one text that are more than fillers. Returns how many positions they take."""
    unigrams = plan.unigrams != 0 or (plan.unigrams_if_alone != 0 and plan.slot_count - first_slot < plan.smallest)
    position = 0
    for first in range(first_slot, plan.slot_count):
        count_before, has_word = plan.count, False
        for size in range(1, min(plan.largest, plan.slot_count - first) + 1):
            has_word = has_word or plan.slots[first + size - 1] != _FILLER
            if has_word and (size >= plan.smallest or (size == 1 and unigrams)):
                plan.firsts[plan.count], plan.sizes[plan.count], plan.positions[plan.count] = first, size, position
                plan.count += 1
        position += plan.count > count_before
    return position


class FixedShingles(TokenFilter):
    """Joins each token with those at the next positions, and keeps its own, as the sub-fields of a text field need.

    With `pads_end`, the last tokens begin shingles too.
    """

    def __init__(self, size: int, pads_end: bool = False) -> None:
        self._size = size
        self._reach = 1 if pads_end else size  # the positions that a shingle needs before the text ends

    def apply(self, stream: TokenStream) -> None:
        slots: dict[int, list[Token]] = {}
        for token in stream.tokens:
            slots.setdefault(token.position, []).append(token)
        stream.tokens = []
        for position, firsts in slots.items():
            if position + self._reach > stream.position_end:
                break
            hole = [Token("", position, 0, 0)]
            following = [slots.get(later, hole) for later in range(position + 1, position + self._size)]
            for words in islice(product(firsts, *following), MAX_SPELLINGS):
                term, end = " ".join([word.term for word in words]), max(word.end_offset for word in words)
                stream.add(Token(term, position, words[0].start_offset, end, "shingle"))

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        batch = compacted(batch)
        if shares_positions(batch):
            return None
        words, term_ids, positions, token_ends, position_ends = batch
        counts, widths = np.diff(token_ends, prepend=0), position_ends.astype(np.int64) + self._size
        slots = np.repeat(np.cumsum(widths) - widths, counts) + positions.astype(np.int64)
        members = np.full(widths.sum(), len(words), np.int32)
        members[slots] = term_ids
        kept = np.flatnonzero(positions + self._reach <= np.repeat(position_ends, counts))
        sizes = np.full(len(kept), self._size)
        ids, terms = join_runs(concatenated(words, encoded([""])), members, slots[kept], sizes, " ")
        return TokenBatch(terms, ids, positions[kept], np.searchsorted(kept, token_ends), position_ends)


class CommonGrams(TokenFilter):
    """Adds a pair for each common word and each of its neighbours."""

    multiplies = True

    def __init__(self, parameters: Parameters) -> None:
        self._is_common = word_test(parameters.lines("common_words", required=True), parameters.flag("ignore_case"))
        self._query_mode = parameters.flag("query_mode")

    def apply(self, stream: TokenStream) -> None:
        words, stream.tokens = stream.tokens, []
        follows_pair = False
        for word, following in zip(words, [*words[1:], None], strict=False):
            pair = None
            if following and (self._is_common(word.term) or self._is_common(following.term)):
                span = word.start_offset, following.end_offset
                pair = Token(
                    f"{word.term}_{following.term}", word.position, *span, "gram", 1 if self._query_mode else 2
                )
            if not self._query_mode or not (pair or (follows_pair and not following)):
                stream.tokens.append(word)
            if pair:
                stream.tokens.append(pair)
            follows_pair = pair is not None

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        if self._query_mode:
            return None
        words, term_ids, positions, token_ends, position_ends = compacted(batch)
        is_common = np.array([*map(self._is_common, decoded(words))], bool)[term_ids]
        counts = np.ones(len(term_ids), np.int64)  # 2 for a word that begins a pair
        counts[:-1] += is_common[:-1] | is_common[1:]
        counts[token_ends[token_ends > 0] - 1] = 1
        ids, terms = join_runs(words, term_ids, np.arange(len(counts)).repeat(counts), ranks(counts) + 1, "_")
        return TokenBatch(terms, ids, positions.repeat(counts), running_total(counts)[token_ends], position_ends)
