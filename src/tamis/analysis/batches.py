"""What filters do to a whole batch of tokens: they change its dictionary, and its arrays follow."""

import sys
from collections.abc import Callable, Iterable
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.analysis.tokens import REMOVED, Token, TokenBatch, TokenStream
from tamis.analysis.vocabulary import intern
from tamis.native import I32, I64, PADDING, U8, Bytes, Strings, copy, entry_point, string_at

PIECE_BYTES = 1 << 20


class Expansion(NamedTuple):
    """The pieces that take the place of each term of a dictionary, one term's after another's."""

    terms: Strings
    term_ids: I32  # per piece
    counts: I64  # per old term: its pieces
    steps: I32 | None = None  # per piece: how far it stands after the token that it comes from
    shifts: I32 | None = None  # per old term: how far it moves the tokens that follow


def encoded(terms: Iterable[str]) -> Strings:
    return Strings.of([term.encode("utf-8", "surrogatepass") for term in terms])


def decoded(terms: Strings) -> list[str]:
    offsets = terms.offsets
    data = terms.data[offsets[0] : offsets[-1]].tobytes()
    spans = pairwise((offsets - offsets[0]).tolist())
    if data.isascii():
        text = data.decode()
        return [text[start:end] for start, end in spans]
    return [data[start:end].decode("utf-8", "surrogatepass") for start, end in spans]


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


def batch_of_terms(cut: Callable[[str], list[str]], texts: Strings) -> TokenBatch:
    """The terms that `cut` makes of a text stand one after another."""

    def tokenize(piece: Strings) -> TokenBatch:
        rows = list(map(cut, decoded(piece)))
        term_ids, terms = intern(Strings.of_texts(list(chain.from_iterable(rows))))
        sizes = np.array([*map(len, rows)], np.int64)
        return TokenBatch(terms, term_ids, ranks(sizes).astype(np.int32), np.cumsum(sizes), sizes.astype(np.int32))

    return in_pieces(tokenize, texts)


def concatenated(first: Strings, second: Strings) -> Strings:
    end = first.offsets[-1]
    data = np.concatenate([first.data[:end], second.data[second.offsets[0] :]])
    return Strings(data, np.concatenate([first.offsets, second.offsets[1:] - second.offsets[0] + end]))


def characters_of(terms: Strings) -> tuple[Strings, I64]:
    """Their characters, and the index of each term's first; last, the number of them all."""
    first, end = terms.offsets[0], terms.offsets[-1]
    starts = np.append(np.flatnonzero(terms.data[first:end] & 0xC0 != 0x80) + first, end)
    return Strings(terms.data, starts), np.searchsorted(starts, terms.offsets)


def is_among(terms: Strings, words: Strings) -> NDArray[np.bool_]:
    """For each term. The words must be distinct."""
    ids, _ = intern(concatenated(words, terms))
    return ids[len(words) :] < len(words)


def in_pieces(tokenize: Callable[[Strings], TokenBatch], texts: Strings) -> TokenBatch:
    """For a step that takes much memory for each character."""
    edges = [0, *(np.flatnonzero(np.diff(texts.offsets[:-1] // PIECE_BYTES)) + 1).tolist(), len(texts)]
    batches = [tokenize(texts.between(start, stop)) for start, stop in pairwise(edges)]
    if len(batches) == 1:
        return batches[0]
    new_ids, terms = intern(Strings.joined([batch.terms for batch in batches]))
    first_term = first_token = 0
    for place, batch in enumerate(batches):
        own_ids = new_ids[first_term : first_term + len(batch.terms)]
        batches[place] = renumbered(batch, terms, own_ids)._replace(token_ends=batch.token_ends + first_token)
        first_term, first_token = first_term + len(batch.terms), first_token + len(batch.term_ids)
    return TokenBatch(terms, *map(np.concatenate, zip(*(batch[1:] for batch in batches), strict=True)))


def renumbered(batch: TokenBatch, terms: Strings, new_ids: I32) -> TokenBatch:
    """With another dictionary, in which each old term has the id `new_ids[old id]`, or none."""
    return batch._replace(terms=terms, term_ids=np.append(new_ids, np.int32(REMOVED))[batch.term_ids])


def compacted(batch: TokenBatch) -> TokenBatch:
    """Without the entries of removed tokens."""
    kept = np.flatnonzero(batch.term_ids != REMOVED)
    token_ends = np.searchsorted(kept, batch.token_ends)
    return batch._replace(term_ids=batch.term_ids[kept], positions=batch.positions[kept], token_ends=token_ends)


def pruned(batch: TokenBatch) -> TokenBatch:
    """Without the terms that no token has."""
    is_used = np.zeros(len(batch.terms) + 1, bool)  # the last item serves removed tokens
    is_used[batch.term_ids] = True
    used = np.flatnonzero(is_used[:-1])
    return renumbered(batch, batch.terms.picked(used), np.cumsum(is_used[:-1], dtype=np.int32) - 1)


def shares_positions(batch: TokenBatch) -> bool:
    """Whether two tokens of a text stand at one position. The batch must be compacted."""
    repeats = np.flatnonzero(np.diff(batch.positions) == 0) + 1
    return not np.isin(repeats, batch.token_ends).all()


def ranks(counts: I64) -> I64:
    """0, 1, 2... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def ranges(firsts: I32 | I64, counts: I64) -> I64:
    """For each first in turn, its count of consecutive numbers."""
    return np.arange(counts.sum()) + np.repeat(firsts - np.cumsum(counts) + counts, counts)


def filter_distinct_terms(batch: TokenBatch, *filters: Callable[[TokenStream], None]) -> TokenBatch:
    """The dictionary goes through the filters as if it were a text, with each term's id as its position."""
    tokens = [Token(term, term_id, 0, 0) for term_id, term in enumerate(decoded(batch.terms))]
    stream = TokenStream(tokens, len(tokens))
    for apply in filters:
        apply(stream)
    term_ids, terms = intern(encoded([token.term for token in stream.tokens]))
    origins = np.array([token.position for token in stream.tokens], np.int64)
    return expanded(batch, Expansion(terms, term_ids, np.bincount(origins, minlength=len(batch.terms))))


def filter_stretches(
    batch: TokenBatch, terms: list[str], lengths: I64, apply: Callable[[TokenStream], None]
) -> TokenBatch:
    """For a filter that can only change the `lengths[i]` tokens from token `i` on, and move those that follow.

    The batch must be compacted, and `terms` are its own.
    """
    starts = np.flatnonzero(lengths)
    if not len(starts):
        return batch
    texts = np.searchsorted(batch.token_ends, starts, "right")
    ends = np.maximum.accumulate(np.minimum(starts + lengths[starts], batch.token_ends[texts]))
    is_apart = np.append(True, starts[1:] >= ends[:-1])
    starts, texts, ends = starts[is_apart], texts[is_apart], ends[np.roll(is_apart, -1)]
    inside = ranges(starts, ends - starts)
    limits = np.where(ends == batch.token_ends[texts], batch.position_ends[texts], batch.positions[ends - 1] + 1)
    pairs = zip(batch.term_ids[inside].tolist(), batch.positions[inside].tolist(), strict=True)

    def filtered(size: int, position_end: int) -> TokenStream:
        tokens = [Token(terms[term_id], position, 0, 0) for term_id, position in islice(pairs, size)]
        apply(stream := TokenStream(tokens, position_end, max_tokens=sys.maxsize))
        return stream

    new = batch_of(map(filtered, (ends - starts).tolist(), limits.tolist()))
    # Each stretch's first token stands for all its new ones, and the others go.
    new_counts = np.diff(new.token_ends, prepend=0)
    counts, shifts = np.ones(len(lengths), np.int64), np.zeros(len(lengths), np.int32)
    counts[inside] = 0
    counts[starts], shifts[starts] = new_counts, new.position_ends - limits
    moves, position_ends = moves_by(batch, shifts)
    firsts = running_total(counts)
    term_ids, positions = np.repeat(batch.term_ids, counts), np.repeat(batch.positions + moves, counts)
    places = ranges(firsts[starts], new_counts)
    term_ids[places] = new.term_ids + len(terms)
    positions[places] = new.positions + np.repeat(moves[starts], new_counts)
    return TokenBatch(
        concatenated(batch.terms, new.terms), term_ids, positions, firsts[batch.token_ends], position_ends
    )


def moves_by(batch: TokenBatch, shifts: I32) -> tuple[I32, I32]:
    """How far each token moves if each shifts those after it in its text, and the texts' new `position_ends`."""
    shifted, bounds = running_total(shifts), np.append(0, batch.token_ends)
    moves = shifted[:-1] - np.repeat(shifted[bounds[:-1]], np.diff(bounds))
    return moves.astype(np.int32), (batch.position_ends + np.diff(shifted[bounds])).astype(np.int32)


def expanded(batch: TokenBatch, expansion: Expansion) -> TokenBatch:
    terms, piece_ids, counts, steps, shifts = expansion
    if shifts is None and counts.max(initial=0) <= 1:
        new_ids = np.full(len(counts), REMOVED, np.int32)
        new_ids[counts == 1] = piece_ids
        return renumbered(batch, terms, new_ids)
    _, term_ids, positions, token_ends, position_ends = batch = compacted(batch)
    if shifts is not None:
        moves, position_ends = moves_by(batch, shifts[term_ids])
        positions = positions + moves
    repeats = counts[term_ids]
    pieces = ranges(running_total(counts)[term_ids], repeats)
    positions = np.repeat(positions, repeats)
    if steps is not None:
        positions += steps[pieces]
    return TokenBatch(terms, piece_ids[pieces], positions, running_total(repeats)[token_ends], position_ends)


def join_runs(strings: Strings, members: I32, firsts: I64, sizes: I64, separator: str = "") -> tuple[I32, Strings]:
    """For each run `members[first : first + size]`, joins the strings that it indexes. Returns what `intern` does."""
    glue = np.frombuffer(separator.encode(), np.uint8)
    lengths = running_total(np.diff(strings.offsets)[members] + len(glue))
    offsets = running_total(lengths[firsts + sizes] - lengths[firsts] - len(glue))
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


def running_total(values: I32 | I64) -> I64:
    """The sum before each value, and last the sum of all."""
    totals = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=totals[1:])
    return totals
