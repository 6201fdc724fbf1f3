"""N-grams: the pieces of a term that have a length in some range. A filter stacks them; a tokenizer lines them up."""

from typing import NamedTuple

import numpy as np

from tamis.analysis.batches import (
    Expansion,
    characters_of,
    expanded,
    in_pieces,
    join_runs,
    ranges,
    ranks,
    running_total,
)
from tamis.analysis.components import TokenFilter, Tokenizer
from tamis.analysis.parameters import Parameters
from tamis.analysis.tokenizers import CHARACTER_CLASSES, CharacterRuns, KeywordTokenizer, escaped
from tamis.analysis.tokens import Token, TokenBatch, TokenStream, too_many_tokens
from tamis.errors import IllegalArgumentError
from tamis.native import I64, Strings
from tamis.settings import IndexSettings
from tamis.settings.values import MAX_INT

MAX_GRAM = 1024


class Grams(NamedTuple):
    lengths: range
    edge: bool  # only those at the start of the term
    keeps_original: bool = False  # a term whose own length is out of range

    def spans(self, length: int) -> list[tuple[int, int]]:
        shortest, stop = self.lengths.start, self.lengths.stop
        starts = range(1 if self.edge else length)
        spans = [(at, end) for at in starts for end in range(at + shortest, min(at + stop, length + 1))]
        return [*spans, (0, length)] if self.keeps_original and length not in self.lengths else spans

    def of_all(self, terms: Strings) -> Expansion:
        """Terms of one length share their spans."""
        characters, term_starts = characters_of(terms)
        lengths, kinds = np.unique(np.diff(term_starts), return_inverse=True)
        tables = self._tables(lengths.tolist())
        table_sizes = np.array([len(table) for table in tables], np.int64)
        counts = table_sizes[kinds]
        rows = ranges(running_total(table_sizes)[kinds], counts)
        starts, ends = np.concatenate([*tables, np.empty((0, 2), np.int64)])[rows].T
        members = np.arange(len(characters), dtype=np.int32)
        ids, grams = join_runs(characters, members, np.repeat(term_starts[:-1], counts) + starts, ends - starts)
        return Expansion(grams, ids, counts)

    def _tables(self, lengths: list[int]) -> list[I64]:
        """The spans for each length. Without originals, they are those of the longest that fit."""
        if self.keeps_original:
            return [_table(self.spans(length)) for length in lengths]
        longest = _table(self.spans(max(lengths, default=0)))
        beginnings = (longest[: length * len(self.lengths)] for length in lengths)
        return [spans[spans[:, 1] <= length] for spans, length in zip(beginnings, lengths, strict=True)]

    def check_limits(self, settings: IndexSettings) -> None:
        if not self.edge and (spread := len(self.lengths) - 1) > settings.max_ngram_diff:
            raise IllegalArgumentError(
                "The difference between max_gram and min_gram in NGram Tokenizer must be less than or equal to: "
                f"[{settings.max_ngram_diff}] but was [{spread}]. This limit can be set by changing the "
                "[index.max_ngram_diff] index level setting."
            )


def _table(spans: list[tuple[int, int]]) -> I64:
    return np.array(spans, np.int64).reshape(-1, 2)


class GramFilter(TokenFilter):
    context_free = True
    multiplies = True

    def __init__(self, grams: Grams, from_back: bool = False) -> None:
        self._grams = grams
        self._from_back = from_back

    def check_limits(self, settings: IndexSettings) -> None:
        self._grams.check_limits(settings)

    def apply(self, stream: TokenStream) -> None:
        originals, stream.tokens = stream.tokens, []
        for token in originals:
            term, length = token.term, len(token.term)
            for start, end in self._grams.spans(length):
                stream.add(token.with_term(term[length - end :] if self._from_back else term[start:end]))

    def apply_all(self, batch: TokenBatch) -> TokenBatch | None:
        return super().apply_all(batch) if self._from_back else expanded(batch, self._grams.of_all(batch.terms))


def prefixes(lengths: range) -> TokenFilter:
    return GramFilter(Grams(lengths, edge=True))


class GramTokenizer(Tokenizer):
    def __init__(self, grams: Grams, runs: Tokenizer) -> None:
        self._grams = grams
        self._runs = runs

    def check_limits(self, settings: IndexSettings) -> None:
        self._grams.check_limits(settings)

    def tokenize(self, text: str, max_tokens: int) -> TokenStream:
        tokens: list[Token] = []
        for run in self._runs.tokenize(text, len(text) + 1).tokens:
            if len(tokens) > max_tokens or (not self._grams.edge and len(run.term) > max_tokens + MAX_GRAM):
                raise too_many_tokens()
            for start, end in self._grams.spans(len(run.term)):
                tokens.append(Token(run.term[start:end], len(tokens), run.start_offset + start, run.start_offset + end))
        return TokenStream(tokens, len(tokens))

    def tokenize_all(self, texts: Strings) -> TokenBatch:
        return self._tokenize_piece(texts) if self._grams.edge else in_pieces(self._tokenize_piece, texts)

    def _tokenize_piece(self, texts: Strings) -> TokenBatch:
        runs = self._runs.tokenize_all(texts)
        grams = self._grams.of_all(runs.terms)
        steps, shifts = ranks(grams.counts).astype(np.int32), (grams.counts - 1).astype(np.int32)
        return expanded(runs, grams._replace(steps=steps, shifts=shifts))


def ngram_filter(parameters: Parameters) -> TokenFilter:
    return GramFilter(Grams(_lengths(parameters), False, parameters.flag("preserve_original")))


def edge_ngram_filter(parameters: Parameters) -> TokenFilter:
    # Used by its bare name, Elasticsearch's filter makes only the first letter.
    lengths = _lengths(parameters) if parameters.is_defined else range(1, 2)
    from_back = parameters.choose("side", "front", {"front": False, "back": True})
    return GramFilter(Grams(lengths, True, parameters.flag("preserve_original")), from_back)


def ngram_tokenizer(parameters: Parameters) -> Tokenizer:
    return GramTokenizer(Grams(_lengths(parameters), edge=False), _runs(parameters))


def edge_ngram_tokenizer(parameters: Parameters) -> Tokenizer:
    parameters.choose("side", "front", {"front": None})
    return GramTokenizer(Grams(_lengths(parameters), edge=True), _runs(parameters))


def _lengths(parameters: Parameters) -> range:
    shortest, longest = parameters.integer("min_gram", 1, 1, MAX_GRAM), parameters.integer("max_gram", 2, 1, MAX_GRAM)
    if shortest > longest:
        raise parameters.invalid("has a [min_gram] greater than its [max_gram]")
    return range(shortest, longest + 1)


def _runs(parameters: Parameters) -> Tokenizer:
    names = [name.strip().lower() for name in parameters.words("token_chars")]
    classes = CHARACTER_CLASSES | {"custom": escaped(parameters.text("custom_token_chars", ""))}
    for name in names:
        if name not in classes:
            raise parameters.invalid(f"has the unknown token type [{name}]; the types are [{', '.join(classes)}]")
        if not classes[name]:
            raise parameters.invalid("requires [custom_token_chars] for the token type [custom]")
    return CharacterRuns("".join(classes[name] for name in names), MAX_INT) if names else KeywordTokenizer()
