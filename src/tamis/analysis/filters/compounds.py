"""Filters that take a term apart, or put several together."""

import re
import struct
from collections.abc import Iterator

import mmh3
import numpy as np

from tamis.analysis.batches import concatenated, decoded, encoded
from tamis.analysis.case import LOWER
from tamis.analysis.components import TokenFilter
from tamis.analysis.filters.terms import Multiply
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import REMOVED, Layout, Token, TokenBatch, TokenStream

_MAX_HASHES = 1 << 16  # that `min_hash` keeps for a text
_CLASSIC_TYPES = ("<APOSTROPHE>", "<ACRONYM>")
_CLASSIC_MARKS = re.compile(r"'[sS]$|\.")


class Fingerprint(TokenFilter):
    """One token of all the distinct terms, in order."""

    def __init__(self, parameters: Parameters) -> None:
        self._separator = parameters.text("separator", " ")
        self._max_size = parameters.integer("max_output_size", 255, minimum=1)
        if len(self._separator) != 1:
            raise parameters.invalid("needs a [separator] of one character")

    def apply(self, stream: TokenStream) -> None:
        term = self._separator.join(sorted({token.term for token in stream.tokens}))
        is_kept = stream.tokens and len(term) <= self._max_size
        stream.tokens = [Token(term, 0, 0, stream.text_length, "fingerprint")] if is_kept else []
        stream.note_shift(1 - stream.position_end)


class MinHash(TokenFilter):
    """The smallest hashes of the terms in each bucket: similar texts have many in common."""

    def __init__(self, parameters: Parameters) -> None:
        self._hash_count = parameters.integer("hash_count", 1, 1, 256)
        self._bucket_count = parameters.integer("bucket_count", 512, 1, _MAX_HASHES // self._hash_count)
        self._set_size = parameters.integer("hash_set_size", 1, 1, _MAX_HASHES)
        self._rotates = parameters.flag("with_rotation", self._bucket_count > 1) and self._set_size == 1

    def apply(self, stream: TokenStream) -> None:
        terms, stream.tokens = {token.term for token in stream.tokens}, []
        for seed in range(self._hash_count if terms else 0):
            buckets: list[list[int]] = [[] for _ in range(self._bucket_count)]
            for hashed in sorted(mmh3.hash64(term, seed, signed=False)[0] for term in terms):
                buckets[hashed * self._bucket_count >> 64].append(hashed)
            if self._rotates:  # an empty bucket borrows from the next full one
                following = next(filter(None, buckets))
                for index in reversed(range(self._bucket_count)):
                    following = buckets[index] = buckets[index] or following
            for bucket in buckets:
                for hashed in bucket[: self._set_size]:
                    stream.add(Token(f"{hashed:016x}", len(stream.tokens), 0, stream.text_length, "MIN_HASH"))
        stream.note_shift(len(stream.tokens) - stream.position_end)


class DelimitedPayload(TokenFilter):
    """Moves what follows a delimiter out of the term, for term vectors to show."""

    context_free = may_refuse = True

    def __init__(self, parameters: Parameters) -> None:
        self._delimiter = parameters.text("delimiter", "|")[:1] or "|"
        self._encoding = parameters.choose("encoding", "float", {"float": ">f", "int": ">i", "identity": ""})
        self._invalid = parameters.invalid

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            token.term, delimiter, payload = token.term.partition(self._delimiter)
            if delimiter:
                token.payload = self._encode(payload)

    def _encode(self, payload: str) -> bytes:
        if not self._encoding:
            return payload.encode()
        try:
            return struct.pack(self._encoding, float(payload) if self._encoding == ">f" else int(payload))
        except (ValueError, OverflowError, struct.error):
            raise self._invalid(f"cannot read the payload [{payload[:200]}] as a number") from None


class TypeAsPayload(TokenFilter):
    context_free = True  # as far as the index goes, which holds no payloads

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            token.payload = token.type.encode()


class Classic(TokenFilter):
    """Takes the `'s` and the dots of acronyms from the tokens of the `classic` tokenizer."""

    reads_layout = True

    def apply(self, stream: TokenStream) -> None:
        for token in stream.tokens:
            if token.type in _CLASSIC_TYPES:
                token.term = _CLASSIC_MARKS.sub("", token.term)

    def apply_laid_out(self, batch: TokenBatch, layout: Layout) -> TokenBatch:
        changes = layout.has_type(_CLASSIC_TYPES) & (batch.term_ids != REMOVED)
        old_ids, new_ids = np.unique(batch.term_ids[changes], return_inverse=True)
        cleaned = encoded(
            _CLASSIC_MARKS.sub("", term) for term in decoded(batch.terms.picked(old_ids.astype(np.int64)))
        )
        term_ids = batch.term_ids.copy()
        term_ids[changes] = new_ids + len(batch.terms)
        return batch._replace(terms=concatenated(batch.terms, cleaned), term_ids=term_ids)


def dictionary_decompounder(parameters: Parameters) -> TokenFilter:
    words = frozenset(parameters.lines("word_list", required=True))
    words = frozenset(map(LOWER.convert, words)) if (ignores_case := parameters.flag("ignore_case")) else words
    shortest_word = parameters.integer("min_word_size", 5)
    shortest = parameters.integer("min_subword_size", 2, minimum=1)
    longest = min(parameters.integer("max_subword_size", 15), max(map(len, words), default=0))
    only_longest = parameters.flag("only_longest_match")

    def with_subwords(term: str) -> Iterator[str]:
        yield term
        key = LOWER.convert(term) if ignores_case else term
        for start in range(len(term) if len(term) >= shortest_word else 0):
            ends = range(start + shortest, min(start + longest, len(term)) + 1)
            found = [term[start:end] for end in ends if key[start:end] in words]
            yield from found[-1:] if only_longest else found

    return Multiply(with_subwords)
