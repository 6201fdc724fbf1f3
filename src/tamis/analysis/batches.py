"""What filters do to a whole batch of tokens: they change its dictionary, and its arrays follow."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tamis.analysis.tokens import REMOVED, Token, TokenBatch, TokenStream
from tamis.analysis.vocabulary import intern
from tamis.native import I32, I64, PADDING, U8, Bytes, Strings, copy, entry_point, string_at


class Expansion(NamedTuple):
    """The pieces that take the place of each term of a dictionary, one term's after another's."""

    terms: Strings
    term_ids: I32  # per piece
    counts: I64  # per old term: its pieces
    steps: I32 | None = None  # per piece: how far it stands after the token that it comes from
    shifts: I32 | None = None  # per old term: how far it moves the tokens that follow


def encoded(terms: Iterable[str]) -> Strings:
    return Strings.of([term.encode() for term in terms])


def decoded(terms: Strings) -> list[str]:
    return [term.decode() for term in terms.to_list()]


def batch_of(streams: Iterable[TokenStream]) -> TokenBatch:
    ids: dict[str, int] = {}
    term_ids: list[int] = []
    positions: list[int] = []
    token_ends: list[int] = []
    position_ends: list[int] = []
    for stream in streams:
        term_ids += [ids.setdefault(token.term, len(ids)) for token in stream.tokens]
        positions += [token.position for token in stream.tokens]
        token_ends.append(len(term_ids))
        position_ends.append(stream.position_end)
    return TokenBatch(
        encoded(ids),
        np.array(term_ids, np.int32),
        np.array(positions, np.int32),
        np.array(token_ends, np.int64),
        np.array(position_ends, np.int32),
    )


def concatenated(first: Strings, second: Strings) -> Strings:
    end = first.offsets[-1]
    data = np.concatenate([first.data[:end], second.data[second.offsets[0] :]])
    return Strings(data, np.concatenate([first.offsets, second.offsets[1:] - second.offsets[0] + end]))


def renumbered(batch: TokenBatch, terms: Strings, new_ids: I32) -> TokenBatch:
    """With another dictionary, in which each old term has the id `new_ids[old id]`, or none."""
    return batch._replace(terms=terms, term_ids=np.append(new_ids, np.int32(REMOVED))[batch.term_ids])


def compacted(batch: TokenBatch) -> TokenBatch:
    """Without the entries of removed tokens."""
    kept = np.flatnonzero(batch.term_ids != REMOVED)
    token_ends = np.searchsorted(kept, batch.token_ends)
    return batch._replace(term_ids=batch.term_ids[kept], positions=batch.positions[kept], token_ends=token_ends)


def shares_positions(batch: TokenBatch) -> bool:
    """Whether two tokens of a text stand at one position. The batch must be compacted."""
    repeats = np.flatnonzero(np.diff(batch.positions) == 0) + 1
    return not np.isin(repeats, batch.token_ends).all()


def ranks(counts: I64) -> I64:
    """0, 1, 2... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def filter_distinct_terms(batch: TokenBatch, *filters: Callable[[TokenStream], None]) -> TokenBatch:
    """The dictionary goes through the filters as if it were a text, with each term's id as its position."""
    tokens = [Token(term, term_id, 0, 0) for term_id, term in enumerate(decoded(batch.terms))]
    stream = TokenStream(tokens, len(tokens))
    for apply in filters:
        apply(stream)
    term_ids, terms = intern(encoded([token.term for token in stream.tokens]))
    origins = np.array([token.position for token in stream.tokens], np.int64)
    return expanded(batch, Expansion(terms, term_ids, np.bincount(origins, minlength=len(batch.terms))))


def expanded(batch: TokenBatch, expansion: Expansion) -> TokenBatch:
    terms, piece_ids, counts, steps, shifts = expansion
    if shifts is None and counts.max(initial=0) <= 1:
        new_ids = np.full(len(counts), REMOVED, np.int32)
        new_ids[counts == 1] = piece_ids
        return renumbered(batch, terms, new_ids)
    _, term_ids, positions, token_ends, position_ends = compacted(batch)
    if shifts is not None:
        shifted = _running_total(shifts[term_ids])
        bounds = np.append(0, token_ends)
        positions = (positions + shifted[:-1] - np.repeat(shifted[bounds[:-1]], np.diff(bounds))).astype(np.int32)
        position_ends = (position_ends + np.diff(shifted[bounds])).astype(np.int32)
    repeats = counts[term_ids]
    pieces = np.repeat(_running_total(counts)[term_ids], repeats) + ranks(repeats)
    positions = np.repeat(positions, repeats)
    if steps is not None:
        positions += steps[pieces]
    return TokenBatch(terms, piece_ids[pieces], positions, _running_total(repeats)[token_ends], position_ends)


def join_runs(strings: Strings, members: I32, firsts: I64, sizes: I64, separator: str = "") -> tuple[I32, Strings]:
    """For each run `members[first : first + size]`, joins the strings that it indexes. Returns what `intern` does."""
    glue = np.frombuffer(separator.encode(), np.uint8)
    lengths = _running_total(np.diff(strings.offsets)[members] + len(glue))
    offsets = _running_total(lengths[firsts + sizes] - lengths[firsts] - len(glue))
    data = np.empty(offsets[-1] + PADDING, np.uint8)
    _join_runs(strings, members, firsts, sizes, glue, data)
    return intern(Strings(data, offsets))


@entry_point
def _join_runs(strings: Strings, members: I32, firsts: I64, sizes: I64, separator: Bytes, data: U8) -> None:
    written = 0
    for run in range(len(firsts)):
        for index in range(sizes[run]):
            if index:
                copy(data[written:], separator)
                written += len(separator)
            string = string_at(strings, members[firsts[run] + index])
            copy(data[written:], string)
            written += len(string)


def _running_total(values: I32 | I64) -> I64:
    """The sum before each value, and last the sum of all."""
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return totals
