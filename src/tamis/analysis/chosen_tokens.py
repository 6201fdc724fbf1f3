"""The few tokens of some texts that have certain terms, with no Python object for the others."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import numpy as np

from tamis.analysis.analyzer import Analyzer
from tamis.analysis.batches import decoded
from tamis.analysis.tokenizers import GrammarTokenizer
from tamis.analysis.tokens import Token
from tamis.native import Strings

Choice = Callable[[Collection[str]], set[str]]  # the wanted ones among some terms


def chosen_tokens(analyzer: Analyzer, texts: Sequence[str], choose: Choice) -> list[list[Token]]:
    """For each text. They have a term, a position, and offsets that index the string."""
    tokenizer, moves_none = analyzer.tokenizer, all(step.context_free for step in analyzer.filters)
    if analyzer.may_refuse or not moves_none or not isinstance(tokenizer, GrammarTokenizer):
        return [_chosen_among(analyzer.indexed_tokens(text), choose) for text in texts]
    batch = analyzer.analyze(Strings.of_texts(texts))
    terms = decoded(batch.terms)
    is_chosen = bytes(map(choose(terms).__contains__, terms)) + b"\0"  # the last item serves removed tokens
    places = np.frombuffer(is_chosen, np.bool_)[batch.term_ids].nonzero()[0]
    term_ids, positions = batch.term_ids[places].tolist(), batch.positions[places].tolist()
    found: list[list[Token]] = []
    for text, (first, end) in zip(texts, pairwise([0, *places.searchsorted(batch.token_ends).tolist()]), strict=True):
        own = positions[first:end]
        spans = tokenizer.spans(text, own[-1] + 1).take(own, axis=0).tolist() if own else []
        described = zip(term_ids[first:end], own, spans, strict=True)
        found.append([Token(terms[term], position, start, stop) for term, position, (start, stop, _) in described])
    return found


def _chosen_among(tokens: list[Token], choose: Choice) -> list[Token]:
    chosen = choose({token.term for token in tokens})
    return [token for token in tokens if token.term in chosen]
