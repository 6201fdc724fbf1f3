"""Filters that drop tokens."""

from collections.abc import Callable, Hashable

from tamis.analysis.components import TokenFilter
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokens import TokenStream
from tamis.analysis.unicode import utf16_length
from tamis.analysis.words import stop_words, word_test
from tamis.settings.values import MAX_INT


class Remove(TokenFilter):
    """Leaves a hole for each token that it drops, so that phrases do not match across it."""

    context_free = True

    def __init__(self, is_unwanted: Callable[[str], bool]) -> None:
        self._is_unwanted = is_unwanted

    def apply(self, stream: TokenStream) -> None:
        is_unwanted = self._is_unwanted
        stream.tokens = [token for token in stream.tokens if not is_unwanted(token.term)]


class Unique(TokenFilter):
    """Drops repeated terms, and closes the holes that they leave."""

    def __init__(self, parameters: Parameters) -> None:
        self._only_on_same_position = parameters.flag("only_on_same_position")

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


def stop(parameters: Parameters) -> TokenFilter:
    if not parameters.flag("remove_trailing", True):
        raise parameters.invalid("does not support [remove_trailing: false]")
    return Remove(word_test(stop_words(parameters, "_english_"), parameters.flag("ignore_case")))


def length(parameters: Parameters) -> TokenFilter:
    shortest = parameters.integer("min", 0)
    longest = parameters.integer("max", MAX_INT, minimum=shortest)
    return Remove(lambda term: not shortest <= utf16_length(term) <= longest)
