"""Filters for Chinese, Japanese and Korean that need no dictionary."""

import re
import unicodedata

import numpy as np

from tamis.analysis.batches import characters_of, compacted, concatenated, join_runs, ranges
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.terms import NON_ASCII, Rewrite
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import REMOVED, Layout, Token, TokenBatch, TokenStream
from tamis.native import I32, I64, Struct, entry_point, kernel

_TYPES = {"han": "<IDEOGRAPHIC>", "hiragana": "<HIRAGANA>", "katakana": "<KATAKANA>", "hangul": "<HANGUL>"}
_ODD_WIDTH = re.compile("[\uff01-\uff5e]+|[\u30a6-\u30fd]?[\uff65-\uff9f]+")
_WHOLE = -1  # the width of a token that stays as it is


class _Plan(Struct):
    """Tokens are cut into *units*: characters, or the whole of a token of another type. One or two make a new token."""

    has_unigrams: bool
    # For each old token:
    widths: I64  # in characters
    starts: I64
    ends: I64
    old_positions: I32
    # For each new one:
    firsts: I64
    sizes: I64
    positions: I32
    count: int
    # For each text; both change in place:
    token_ends: I64
    position_ends: I32


class Bigrams(TokenFilter):
    """Turns characters that touch into overlapping pairs."""

    reads_layout = True

    def __init__(self, ignored_scripts: list[str], unigrams: bool) -> None:
        self._types = {kind for script, kind in _TYPES.items() if script not in ignored_scripts}
        self._unigrams = unigrams
        self.multiplies = unigrams

    def apply(self, stream: TokenStream) -> None:
        tokens, types = stream.tokens, self._types
        if not any(token.type in types for token in tokens):
            return
        rows = [(len(t.term) if t.type in types else _WHOLE, t.start_offset, t.end_offset, t.position) for t in tokens]
        widths, starts, ends, positions = np.array(rows, np.int64).T.copy()
        text = np.array([len(tokens)]), np.array([stream.position_end], np.int32)
        plan = self._plan(widths, starts, ends, positions.astype(np.int32), *text)
        units = [unit for token in tokens for unit in (_characters(token) if token.type in types else [token])]
        stream.tokens = []
        stream.note_shift(plan.position_ends.item() - stream.position_end)
        planned = (column[: plan.count].tolist() for column in (plan.firsts, plan.sizes, plan.positions))
        for first, size, position in zip(*planned, strict=True):
            token = units[first]
            if size == 2:
                span = token.start_offset, units[first + 1].end_offset
                token = Token(token.term + units[first + 1].term, 0, *span, "<DOUBLE>", 1 + self._unigrams)
            token.position = position
            stream.add(token)

    def apply_laid_out(self, batch: TokenBatch, layout: Layout) -> TokenBatch:
        kept = batch.term_ids != REMOVED
        is_cut = layout.has_type(self._types)[kept]
        if not is_cut.any():
            return batch
        terms, term_ids, positions, token_ends, position_ends = compacted(batch)
        characters, term_starts = characters_of(terms)
        widths = np.where(is_cut, np.diff(term_starts)[term_ids], _WHOLE)
        plan = self._plan(widths, layout.starts[kept], layout.ends[kept], positions, token_ends, position_ends.copy())
        unit_counts, first_units = np.abs(widths), np.where(is_cut, len(terms) + term_starts[term_ids], term_ids)
        units = ranges(first_units, unit_counts).astype(np.int32)
        new = slice(plan.count)
        term_ids, terms = join_runs(concatenated(terms, characters), units, plan.firsts[new], plan.sizes[new])
        return TokenBatch(terms, term_ids, plan.positions[new], plan.token_ends, plan.position_ends)

    def _plan(self, widths: I64, starts: I64, ends: I64, positions: I32, token_ends: I64, position_ends: I32) -> _Plan:
        room = np.abs(widths).sum() * (1 + self._unigrams)
        new = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int32)
        plan = _Plan(self._unigrams, widths, starts, ends, positions, *new, 0, token_ends, position_ends)
        _plan_bigrams(plan)
        return plan


@entry_point
def _plan_bigrams(plan: _Plan) -> None:
    first_token = unit = 0
    for text in range(len(plan.token_ends)):
        position = old_position = -1
        run = run_end = 0  # how many characters that touch have just gone by, and their end offset
        for token in range(first_token, plan.token_ends[text]):
            width = plan.widths[token]
            if run and (width == _WHOLE or plan.starts[token] != run_end):
                position, run = _add_run(plan, unit - run, unit, position), 0
            if width == _WHOLE:
                position += plan.old_positions[token] - old_position
                _add(plan, unit, 1, position)
            elif width:
                run, run_end = run + width, plan.ends[token]
            unit += abs(width)
            old_position = plan.old_positions[token]
        plan.position_ends[text] += _add_run(plan, unit - run, unit, position) - old_position
        first_token, plan.token_ends[text] = plan.token_ends[text], plan.count


@kernel
def _add_run(plan: _Plan, first: int, end: int, position: int) -> int:
    """Takes and returns the position of the last token so far."""
    for unit in range(first, end - 1):
        position += 1
        if plan.has_unigrams:
            _add(plan, unit, 1, position)
        _add(plan, unit, 2, position)
    if end - first == 1 or (end > first and plan.has_unigrams):
        position += 1
        _add(plan, end - 1, 1, position)
    return position


@kernel
def _add(plan: _Plan, first: int, size: int, position: int) -> None:
    plan.firsts[plan.count], plan.sizes[plan.count], plan.positions[plan.count] = first, size, position
    plan.count += 1


def _characters(token: Token) -> list[Token]:
    start, is_exact = token.start_offset, token.end_offset - token.start_offset == len(token.term)
    return [
        Token(character, 0, *((offset, offset + 1) if is_exact else (start, token.end_offset)), "<SINGLE>")
        for offset, character in enumerate(token.term, start)
    ]


def bigram(parameters: Parameters) -> TokenFilter:
    ignored = parameters.words("ignored_scripts")
    if unknown := set(ignored) - set(_TYPES):
        raise parameters.invalid(f"cannot ignore the script [{min(unknown)}]; the scripts are [{', '.join(_TYPES)}]")
    return Bigrams(ignored, parameters.flag("output_unigrams"))


def normal_width(term: str) -> str:
    """Narrows full-width ASCII, and widens half-width katakana."""
    return _ODD_WIDTH.sub(lambda run: unicodedata.normalize("NFKC", run[0]), term)


def width(_: Parameters | None = None) -> TokenFilter:
    return Rewrite(normal_width, normalizes=True, triggers=NON_ASCII)
