"""A chain of components. Queries and `_analyze` pass one text through it, and indexing passes a field's many texts."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from tamis.analysis.batch_chain import analyze_together
from tamis.analysis.batches import batch_of, decoded, encoded
from tamis.analysis.components import CharFilter, Component, TokenFilter, Tokenizer
from tamis.analysis.deadline import seconds_for, without_time_limit
from tamis.analysis.offsets import Correction, apply_edits, to_utf16
from tamis.analysis.patterns import PatternTokenizer
from tamis.analysis.tokenizers import (
    DEFAULT_MAX_TOKEN_LENGTH,
    CharacterRuns,
    GrammarTokenizer,
    KeywordTokenizer,
    escaped,
)
from tamis.analysis.tokens import MAX_TOKENS, Token, TokenBatch, TokenStream, too_many_tokens
from tamis.analysis.unicode import SUPPLEMENTARY_CHARACTER, utf16_length
from tamis.native import Strings
from tamis.settings import IndexSettings
from tamis.settings.values import MAX_INT

DEFAULT_POSITION_GAP = 100
_MAX_GROWTH = 32  # how many times longer char filters may make a text...
_FREE_GROWTH = 1 << 16  # ...beyond this many characters
_FREE_MULTIPLIERS = 3  # with more such filters in a chain, the tokens of each text are counted before it is accepted
_CUT = "\ud800"  # between the terms of a prepared text; no valid text has a surrogate
_BETWEEN_CUTS = CharacterRuns(f"^{escaped(_CUT)}", MAX_INT)


class Analyzer(Component):
    def __init__(
        self,
        tokenizer: Tokenizer,
        filters: Sequence[TokenFilter] = (),
        char_filters: Sequence[CharFilter] = (),
        position_gap: int = DEFAULT_POSITION_GAP,
    ) -> None:
        self.is_custom = False  # its user chose the components
        self.tokenizer = tokenizer
        self.filters = filters
        self.char_filters = char_filters
        self.position_gap = position_gap  # between the values of a field
        # If so, `prepare` a text before promising to index it.
        self.may_refuse = bool(char_filters) or tokenizer.may_refuse or self._filters_need_check
        self.is_updateable = any(step.is_updateable for step in filters)

    @cached_property
    def _filters_need_check(self) -> bool:
        free_multipliers = 0 if self.tokenizer.may_refuse else _FREE_MULTIPLIERS  # it may make long tokens
        may_explode = sum(step.multiplies for step in self.filters) > free_multipliers
        return may_explode or any(step.may_refuse for step in self.filters)

    def followed_by(self, *filters: TokenFilter) -> Self:
        longer = copy(self)
        longer.filters = [*self.filters, *filters]
        return longer

    def tokens(self, text: str) -> list[Token]:
        return self.stream(text).tokens

    def indexed_tokens(self, text: str) -> list[Token]:
        """With offsets that index the Python string, where those of `tokens` count UTF-16 units."""
        return self.stream(text, in_utf16=False).tokens

    def stream(self, text: str, max_tokens: int = MAX_TOKENS, in_utf16: bool = True) -> TokenStream:
        filtered, corrections = _filter_with_offsets(text, self.char_filters) if self.char_filters else (text, [])
        stream = self._tokenize_and_filter(filtered, max_tokens)
        if in_utf16 and not text.isascii() and SUPPLEMENTARY_CHARACTER.search(text):
            corrections.append(to_utf16(text))
        for correct in corrections:
            for token in stream.tokens:
                token.start_offset, token.end_offset = correct(token.start_offset), correct(token.end_offset)
        return stream

    def tokens_of_values(
        self, texts: Iterable[str], position_gap: int, max_tokens: int = MAX_TOKENS
    ) -> Iterator[Token]:
        """Numbered on from text to text, as in a field with several values."""
        position = offset = 0
        for text in texts:
            stream = self.stream(text, max_tokens)
            for token in stream.tokens:
                token.position += position
                token.start_offset += offset
                token.end_offset += offset
                yield token
            position += stream.position_end + position_gap
            offset += utf16_length(text) + 1

    def normalize(self, text: str) -> str:
        """Applies only the steps that make sense on part of a word, such as the start of one."""
        if self.char_filters:
            text = filtered_text(text, (step for step in self.char_filters if step.normalizes))
        for token_filter in self.filters:
            if token_filter.normalize:
                text = token_filter.normalize(text)
        return text

    @property
    def makes_long_terms(self) -> bool:  # type: ignore[override]
        return any(step.makes_long_terms for step in (self.tokenizer, *self.filters))

    def prepare(self, texts: Iterable[str]) -> list[bytes]:
        """Applies the char filters and, so that it need not run twice, a tokenizer's pattern.

        Raises IllegalArgumentError if any step takes too long over a text, makes it too long or fails on it.
        """
        prepared = [filtered_text(text, self.char_filters) for text in texts]
        if rest := self._after_pattern():
            return rest.prepare(map(self._cut, prepared))
        if not self._is_checked_together(prepared):
            for text in prepared:
                self._check(text)
        return [text.encode("utf-8", "surrogatepass") for text in prepared]

    def _after_pattern(self) -> "Analyzer | None":
        """The chain that takes over from `_cut`, if that can stand for the tokenizer."""
        if isinstance(self.tokenizer, PatternTokenizer) and not any(step.reads_offsets for step in self.filters):
            return Analyzer(_BETWEEN_CUTS, self.filters)
        return None

    def _cut(self, text: str) -> str:
        assert isinstance(self.tokenizer, PatternTokenizer)
        terms = self.tokenizer.terms(text)
        if self._filters_need_check and max(map(len, terms), default=0) > DEFAULT_MAX_TOKEN_LENGTH:
            self._check(text)  # even one filter may make too many tokens of a long one
        return _CUT.join(terms)

    def _is_checked_together(self, texts: list[str]) -> bool:
        """Tries the filters that may refuse on a batch. That counts no tokens, so they must be unable to explode."""
        refusing = [index for index, step in enumerate(self.filters) if step.may_refuse]
        if len(texts) < 2 or not refusing or not isinstance(self.tokenizer, GrammarTokenizer | KeywordTokenizer):
            return False
        multiplies, end = [step.multiplies for step in self.filters], refusing[-1] + 1
        if sum(multiplies) > _FREE_MULTIPLIERS or any(multiplies[refusing[0] + 1 : end]):
            return False
        if (batch := analyze_together(self.tokenizer, self.filters[:end], encoded(texts))) is None:
            return False
        return not any(multiplies) or int(np.diff(batch.terms.offsets).max(initial=0)) <= DEFAULT_MAX_TOKEN_LENGTH

    def _check(self, text: str) -> None:
        max_tokens = MAX_TOKENS + _MAX_GROWTH * len(text)
        if self._filters_need_check:
            self._tokenize_and_filter(text, max_tokens)
        elif self.tokenizer.may_refuse:
            self.tokenizer.check(text, max_tokens)

    def check_limits(self, settings: IndexSettings) -> None:
        for step in (self.tokenizer, *self.filters):
            step.check_limits(settings)

    def check_installed(self) -> None:
        for step in (self.tokenizer, *self.filters):
            step.check_installed()

    def analyze(self, texts: Strings) -> TokenBatch:
        """The tokens of texts that are valid UTF-8 and have been accepted."""
        if self.char_filters:
            with without_time_limit():
                texts = encoded([filtered_text(text, self.char_filters) for text in decoded(texts)])
        return self._analyze_filtered(texts)

    def analyze_prepared(self, texts: Strings) -> TokenBatch:
        """The same for what `prepare` has made of them."""
        return (self._after_pattern() or self)._analyze_filtered(texts)

    def _analyze_filtered(self, texts: Strings) -> TokenBatch:
        with without_time_limit():
            if batch := analyze_together(self.tokenizer, self.filters, texts):
                return batch
            return batch_of(self._tokenize_and_filter(text, sys.maxsize) for text in decoded(texts))

    def _tokenize_and_filter(self, text: str, max_tokens: int) -> TokenStream:
        stream = self.tokenizer.tokenize(text, max_tokens + 1)
        if len(stream.tokens) > max_tokens:
            raise too_many_tokens(max_tokens)
        stream.text_length, stream.max_tokens = len(text), max_tokens
        for token_filter in self.filters:
            token_filter.apply(stream)
        return stream


def filtered_text(text: str, char_filters: Iterable[CharFilter]) -> str:
    seconds, max_length = _limits(text)
    for char_filter in char_filters:
        text = char_filter.filtered(text, seconds, max_length)
    return text


def _limits(text: str) -> tuple[float | None, int]:
    """The time that a char filter has for the text, and the length that it may give it."""
    return seconds_for(text), _FREE_GROWTH + _MAX_GROWTH * len(text)


def _filter_with_offsets(text: str, char_filters: Iterable[CharFilter]) -> tuple[str, list[Correction]]:
    """The filtered text, and the corrections that lead its offsets back to `text`, in the order to apply them."""
    seconds, max_length = _limits(text)
    corrections: list[Correction] = []
    for char_filter in char_filters:
        text, correction = apply_edits(text, char_filter.edits(text, seconds), max_length)
        corrections.insert(0, correction)
    return text, corrections
