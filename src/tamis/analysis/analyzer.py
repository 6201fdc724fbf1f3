"""A chain of components. Queries and `_analyze` pass one text through it, and indexing passes a field's many texts."""

import sys
from collections.abc import Iterable, Sequence

import numpy as np

from tamis.analysis.components import CharFilter, Component, TokenFilter, Tokenizer
from tamis.analysis.filters.terms import ChangeCase
from tamis.analysis.offsets import Correction, apply_edits, to_utf16
from tamis.analysis.tokens import REMOVED, Token, TokenBatch, TokenStream
from tamis.analysis.unicode import SUPPLEMENTARY_CHARACTER
from tamis.errors import IllegalArgumentError
from tamis.native import Strings

DEFAULT_POSITION_GAP = 100
MAX_TOKENS = 1_000_000  # in a text that is not being indexed
_MAX_GROWTH = 32  # how many times longer char filters may make a text...
_FREE_GROWTH = 1 << 16  # ...beyond this many characters
_BASE_SECONDS = 1.0  # what each char filter may take over a text...
_SECONDS_PER_CHARACTER = 5e-6  # ...and for each of its characters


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
        self.may_refuse = bool(char_filters)  # if so, `check` a text before promising to index it

    def tokens(self, text: str) -> list[Token]:
        return self.stream(text).tokens

    def stream(self, text: str, max_tokens: int = MAX_TOKENS) -> TokenStream:
        filtered, corrections = filter_characters(text, self.char_filters) if self.char_filters else (text, [])
        stream = self._tokenize_and_filter(filtered, max_tokens)
        if not text.isascii() and SUPPLEMENTARY_CHARACTER.search(text):
            corrections.append(to_utf16(text))
        for correct in corrections:
            for token in stream.tokens:
                token.start_offset, token.end_offset = correct(token.start_offset), correct(token.end_offset)
        return stream

    def normalize(self, text: str) -> str:
        """Applies only the steps that make sense on part of a word, such as the start of one."""
        if self.char_filters:
            text, _ = filter_characters(text, (step for step in self.char_filters if step.normalizes))
        for token_filter in self.filters:
            if token_filter.normalize:
                text = token_filter.normalize(text)
        return text

    def check(self, text: str) -> None:
        """Raises IllegalArgumentError if a char filter takes too long over the text or makes it too long."""
        filter_characters(text, self.char_filters)

    def analyze(self, texts: Strings) -> TokenBatch:
        """The tokens of texts that are valid UTF-8 and have passed `check`."""
        if self.char_filters:
            texts = Strings.of([self._filter_accepted(text.decode()).encode() for text in texts.to_list()])
        if all(step.context_free for step in self.filters) and (batch := self.tokenizer.tokenize_all(texts)):
            return self._filter_distinct_terms(batch)
        return _batch_of(self._tokenize_and_filter(text.decode(), sys.maxsize) for text in texts.to_list())

    def _tokenize_and_filter(self, text: str, max_tokens: int) -> TokenStream:
        stream = self.tokenizer.tokenize(text, max_tokens + 1)
        if len(stream.tokens) > max_tokens:
            raise IllegalArgumentError(f"a text to analyze may hold at most [{max_tokens}] tokens")
        for token_filter in self.filters:
            token_filter.apply(stream)
        return stream

    def _filter_accepted(self, text: str) -> str:
        """Has no limits: the text has passed `check`, and a busy machine must not make it fail now."""
        for char_filter in self.char_filters:
            text, _ = apply_edits(text, char_filter.edits(text, None), sys.maxsize)
        return text

    def _filter_distinct_terms(self, batch: TokenBatch) -> TokenBatch:
        terms, remaining = batch.terms, list(self.filters)
        while remaining and isinstance(first := remaining[0], ChangeCase):
            terms = first.case.convert_all(terms)
            del remaining[0]
        if not remaining:
            return batch._replace(terms=terms)

        # The dictionary goes through the filters as if it were a text, with each term's id as its position.
        tokens = [Token(term.decode(), term_id, 0, 0) for term_id, term in enumerate(terms.to_list())]
        stream = TokenStream(tokens, len(tokens))
        for token_filter in remaining:
            token_filter.apply(stream)
        new_ids = np.full(len(terms), REMOVED, np.int32)
        new_ids[[token.position for token in stream.tokens]] = np.arange(len(stream.tokens))
        filtered = Strings.of([token.term.encode() for token in stream.tokens])
        return batch._replace(terms=filtered, term_ids=new_ids[batch.term_ids])


def filter_characters(text: str, char_filters: Iterable[CharFilter]) -> tuple[str, list[Correction]]:
    """The filtered text, and the corrections that lead its offsets back to `text`, in the order to apply them."""
    max_length = _FREE_GROWTH + _MAX_GROWTH * len(text)
    seconds = _BASE_SECONDS + _SECONDS_PER_CHARACTER * len(text)
    corrections: list[Correction] = []
    for char_filter in char_filters:
        text, correction = apply_edits(text, char_filter.edits(text, seconds), max_length)
        corrections.insert(0, correction)
    return text, corrections


def _batch_of(streams: Iterable[TokenStream]) -> TokenBatch:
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
        Strings.of([term.encode() for term in ids]),
        np.array(term_ids, np.int32),
        np.array(positions, np.int32),
        np.array(token_ends, np.int64),
        np.array(position_ends, np.int32),
    )
