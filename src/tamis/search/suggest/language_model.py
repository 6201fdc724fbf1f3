"""How likely a word is after the ones before it, from the counts of a field's words and shingles."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from tamis.errors import ParsingError
from tamis.query.dsl.options import Parameters, read_options
from tamis.query.statistics import FieldStatistics
from tamis.view.term_counts import count_terms
from tamis.view.view import View

Share = Annotated[float, Meta(ge=0, le=1)]
_NEXT_TO_NOTHING = 1e-11


class Counts:
    def __init__(self, view: View, field: str, separator: str, words: Sequence[str]) -> None:
        """The `words` are counted together, and any other gram when it is asked about."""
        self.total = FieldStatistics.of(view, field).total_frequency
        self.distinct = view.row_count if len(view.segments) != 1 else view.segments[0].field(field).terms.count
        self._count, self._separator = partial(count_terms, view, field), separator
        self._known = dict(zip(words, self._count(words), strict=True))

    def of(self, *words: str) -> int:
        gram = self._separator.join(words)
        if gram not in self._known:
            [self._known[gram]] = self._count([gram])
        return self._known[gram].occurrences

    def unigram(self, word: str) -> float:
        return (1 + self.of(word)) / (self.total + self.distinct)


class Smoothing(Parameters):
    def likelihood(self, counts: Counts, words: Sequence[str]) -> float:
        """Of the last of one to three words."""
        raise NotImplementedError


class StupidBackoff(Smoothing):
    discount: Share = 0.4

    def likelihood(self, counts: Counts, words: Sequence[str]) -> float:
        for start in range(len(words) - 1):
            if counts.of(*words[start:]):
                return (
                    self.discount**start * counts.of(*words[start:]) / (counts.of(*words[start:-1]) + _NEXT_TO_NOTHING)
                )
        return counts.unigram(words[-1]) * (self.discount if len(words) > 1 else 1)


class Laplace(Smoothing):
    alpha: Annotated[float, Meta(gt=0)] = 0.5

    def likelihood(self, counts: Counts, words: Sequence[str]) -> float:
        before = counts.of(*words[:-1]) if len(words) > 1 else counts.total
        return (self.alpha + counts.of(*words)) / (before + self.alpha * counts.distinct)


class LinearInterpolation(Smoothing):
    trigram_lambda: Share
    bigram_lambda: Share
    unigram_lambda: Share

    def __post_init__(self) -> None:
        if abs(self.trigram_lambda + self.bigram_lambda + self.unigram_lambda - 1) > 0.001:
            raise ParsingError("linear smoothing lambdas must sum to 1")

    def likelihood(self, counts: Counts, words: Sequence[str]) -> float:
        if len(words) == 1:
            return counts.unigram(words[0])
        last_two = words[-2:]
        likelihood = self.unigram_lambda * counts.unigram(words[-1])
        likelihood += self.bigram_lambda * counts.of(*last_two) / (0.5 + counts.of(last_two[0]))
        if len(words) == 3:
            likelihood += self.trigram_lambda * counts.of(*words) / (1 + counts.of(*words[:2]))
        return likelihood


_MODELS: dict[str, type[Smoothing]] = {
    "stupid_backoff": StupidBackoff,
    "laplace": Laplace,
    "linear_interpolation": LinearInterpolation,
}


def read_smoothing(given: dict[str, Any] | None) -> Smoothing:
    if given is None:
        return StupidBackoff()
    if len(given) != 1 or not given.keys() <= _MODELS.keys():
        raise ParsingError(f"[smoothing] takes one of [{', '.join(_MODELS)}]")
    [(name, parameters)] = given.items()
    return read_options(name, parameters, _MODELS[name])
