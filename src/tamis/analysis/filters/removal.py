"""Filters that drop tokens."""

from collections.abc import Callable, Collection, Hashable

import numpy as np

from tamis.analysis.batches import concatenated, encoded, renumbered
from tamis.analysis.case import LOWER
from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import REMOVED, Token, TokenBatch, TokenStream
from tamis.analysis.unicode import utf16_length
from tamis.analysis.vocabulary import intern
from tamis.analysis.words import stop_words, word_test
from tamis.settings.values import MAX_INT


class Remove(TokenFilter):
    """Leaves a hole for each token that it drops, so that phrases do not match across it."""

    context_free = only_removes = True
    makes_long_terms = False

    def __init__(self, is_unwanted: Callable[[str], bool]) -> None:
        self._is_unwanted = is_unwanted

    def apply(self, stream: TokenStream) -> None:
        is_unwanted = self._is_unwanted
        stream.tokens = [token for token in stream.tokens if not is_unwanted(token.term)]


class Unique(TokenFilter):
    """Drops repeated terms, and closes the holes that they leave."""

    def __init__(self, only_on_same_position: bool) -> None:
        self._only_on_same_position = only_on_same_position

    def apply(self, stream: TokenStream) -> None:
        seen: set[Hashable] = set()
        kept = []
        closed = 0
        for token, increment in zip(stream.tokens, stream.increments(), strict=True):
            key = (token.term, token.position) if self._only_on_same_position else token.term
            if key in seen:
                closed += increment
            else:
                seen.add(key)
                token.position -= closed
                kept.append(token)
        stream.tokens = kept
        stream.position_end -= closed


class RemoveWords(Remove):
    def __init__(self, words: Collection[str], ignore_case: bool = False, spares_last: bool = False) -> None:
        """With `spares_last`, a word at the very end of the text stays, as it may be the start of a longer one."""
        super().__init__(word_test(words, ignore_case))
        self._words = encoded(set(map(LOWER.convert, words) if ignore_case else words))
        self._ignore_case = ignore_case
        self.context_free = not spares_last

    def apply(self, stream: TokenStream) -> None:
        last = stream.tokens[-1:]
        super().apply(stream)
        if not self.context_free and last and last[0].end_offset == stream.text_length and stream.tokens[-1:] != last:
            last[0].keyword = True
            stream.tokens += last

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        if not self.context_free:
            return None
        terms = LOWER.convert_all(batch.terms) if self._ignore_case else batch.terms
        ids, _ = intern(concatenated(self._words, terms))
        is_listed = ids[len(self._words) :] < len(self._words)
        return renumbered(batch, batch.terms, np.where(is_listed, REMOVED, np.arange(len(terms), dtype=np.int32)))


class Select(TokenFilter):
    """Keeps the tokens that a function picks from those of a text."""

    def __init__(self, pick: Callable[[list[Token]], list[Token]]) -> None:
        self._pick = pick

    def apply(self, stream: TokenStream) -> None:
        stream.tokens = self._pick(stream.tokens)


def stop(parameters: Parameters, default: str = "_english_") -> TokenFilter:
    spares_last = not parameters.flag("remove_trailing", True)
    return RemoveWords(stop_words(parameters, default), parameters.flag("ignore_case"), spares_last)


def keep(parameters: Parameters) -> TokenFilter:
    is_kept = word_test(parameters.lines("keep_words", required=True), parameters.flag("keep_words_case"))
    return Remove(lambda term: not is_kept(term))


def keep_types(parameters: Parameters) -> TokenFilter:
    types = set(parameters.lines("types", required=True))
    includes = parameters.choose("mode", "include", {"include": True, "exclude": False})
    return Select(lambda tokens: [token for token in tokens if (token.type in types) == includes])


def limit(parameters: Parameters) -> TokenFilter:
    count = parameters.integer("max_token_count", 1, minimum=1)
    parameters.flag("consume_all_tokens")  # whether Java reads on after the limit, with no effect on tokens
    return Select(lambda tokens: tokens[:count])


def remove_duplicates(_: Parameters) -> TokenFilter:
    return Unique(only_on_same_position=True)


def unique(parameters: Parameters) -> TokenFilter:
    return Unique(parameters.flag("only_on_same_position"))


def length(parameters: Parameters) -> TokenFilter:
    shortest = parameters.integer("min", 0)
    longest = parameters.integer("max", MAX_INT, minimum=shortest)
    return Remove(lambda term: not shortest <= utf16_length(term) <= longest)
