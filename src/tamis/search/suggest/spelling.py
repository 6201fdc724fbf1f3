"""Terms of a field that are spelt like a word, chosen as Lucene's DirectSpellChecker chooses them."""

import math
from collections.abc import Callable
from itertools import islice, pairwise
from typing import Annotated, NamedTuple

from msgspec import Meta
from rapidfuzz.distance import OSA, Jaro, Levenshtein, Prefix

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import StringField, TextField
from tamis.mapping.mapping import Mapping
from tamis.query import automata
from tamis.query.dsl.options import read_choice
from tamis.query.explanation import shown
from tamis.query.searcher import Searcher
from tamis.search.suggest.results import Suggester
from tamis.view.term_counts import count_terms

MAX_WORDS = 256  # in one text
LONGEST_WORD = 255


def _edit_similarity(word: str, other: str) -> float:
    return 1 - OSA.distance(word, other) / min(len(word), len(other))


def _jaro_winkler_similarity(word: str, other: str) -> float:
    """Lucene's variant, which rewards a shared prefix of any length."""
    jaro, reward = Jaro.similarity(word, other), Prefix.similarity(word, other) / max(len(word), len(other), 10)
    return jaro if jaro < 0.7 else jaro + reward * (1 - jaro)


def _bigram_similarity(word: str, other: str) -> float:
    """Kondrak's measure: an edit distance over pairs of letters, in which pairs may partly agree."""
    costs: list[float] = list(range(len(word) + 1))
    for row, theirs in enumerate(pairwise([None, *other]), 1):
        above, costs = costs, [row]
        for column, ours in enumerate(pairwise([None, *word])):
            differences = [one != two for one, two in zip(ours, theirs, strict=True) if one or two]
            costs.append(min(costs[-1] + 1, above[column + 1] + 1, above[column] + sum(differences) / len(differences)))
    return 1 - costs[-1] / max(len(word), len(other))


# For `string_distance`: how alike two words are, from 0 to 1.
SIMILARITIES: dict[str, Callable[[str, str], float]] = {
    "internal": _edit_similarity,
    "damerau_levenshtein": _edit_similarity,
    "levenshtein": Levenshtein.normalized_similarity,
    "ngram": _bigram_similarity,
    "jaro_winkler": _jaro_winkler_similarity,
}


class Correction(NamedTuple):
    word: str
    similarity: float
    doc_freq: int


class SpellChecker(Suggester, kw_only=True):
    """A frequency under 1 is a share of the documents."""

    suggest_mode: str = "missing"
    max_edits: Annotated[int, Meta(ge=1, le=2)] = 2
    prefix_length: Annotated[int, Meta(ge=0)] = 1
    min_word_length: Annotated[int, Meta(ge=1)] = 4
    max_inspections: Annotated[int, Meta(ge=0)] = 5
    min_doc_freq: Annotated[float, Meta(ge=0, lt=1 << 31)] = 0
    max_term_freq: Annotated[float, Meta(ge=0, lt=1 << 31)] = 0.01
    accuracy: Annotated[float, Meta(ge=0, le=1)] = 0.5
    sort: str = "score"
    string_distance: str = "internal"

    def __post_init__(self) -> None:
        self.suggest_mode = read_choice("suggest_mode", self.suggest_mode, ("missing", "popular", "always"))
        self.sort = read_choice("sort", self.sort, ("score", "frequency"))
        self.string_distance = read_choice("string_distance", self.string_distance, tuple(SIMILARITIES))

    def order_of(self, correction: Correction) -> tuple[float, float, str]:
        word, similarity, doc_freq = correction
        return (-similarity, -doc_freq, word) if self.sort == "score" else (-doc_freq, -similarity, word)

    def corrections(self, searcher: Searcher, word: str, size: int, least_doc_freq: int = 0) -> list[Correction]:
        """Best first. Words two edits away count only if those one away are too few."""
        if searcher.context.must_stop():
            return []
        view = searcher.view
        [(own, _)] = count_terms(view, self.field, [word], with_occurrences=False)
        most = self.max_term_freq if self.max_term_freq >= 1 else math.ceil(self.max_term_freq * view.row_count)
        is_known = own > (0 if self.suggest_mode == "missing" else most)
        if is_known or not self.min_word_length <= len(word) <= LONGEST_WORD:
            return []
        least = self.min_doc_freq if self.min_doc_freq >= 1 else int(self.min_doc_freq * view.row_count)
        least = max(least, least_doc_freq, own + 1 if self.suggest_mode == "popular" else 0)
        inspected, found = size * self.max_inspections, dict[str, Correction]()
        for edits in range(1, self.max_edits + 1):
            if len(found) < inspected:
                if edits == 1 or not self.prefix_length:  # with a prefix, one walk serves both
                    reach = self.max_edits if self.prefix_length else edits
                    automaton = automata.levenshtein(word, reach, max(self.prefix_length, edits - 1))
                    alike = automata.matching_terms(view, self.field, automaton, searcher.context)
                matches = [each for each in alike if 0 < each.edits <= edits and each.term and each.doc_freq >= least]
                matches.sort(key=lambda match: match.edits / min(len(word), len(match.term.decode())))
                near = (self._correction(word, match.term.decode(), match.doc_freq) for match in matches)
                close_enough = (each for each in near if each.similarity >= self.accuracy)
                found |= {each.word: each for each in islice(close_enough, inspected)}
        return sorted(found.values(), key=self.order_of)[:size]

    def _correction(self, word: str, other: str, doc_freq: int) -> Correction:
        return Correction(other, shown(SIMILARITIES[self.string_distance](word, other)), doc_freq)


def text_field(mapping: Mapping, name: str) -> StringField:
    field = mapping.field(name)
    if not isinstance(field, StringField):
        raise IllegalArgumentError(
            f"no mapping found for field [{name}]" if field is None else f"field [{name}] holds no text"
        )
    return field


def search_analyzer(mapping: Mapping, suggester: Suggester) -> Analyzer:
    field = text_field(mapping, suggester.field)
    if suggester.analyzer is not None:
        return mapping.analysis.analyzer(suggester.analyzer)
    return (
        field.search_analyzer
        if isinstance(field, TextField)
        else field.analyzer or mapping.analysis.analyzer("keyword")
    )


def check_word_count(count: int) -> None:
    if count > MAX_WORDS:
        raise IllegalArgumentError(f"a text to make suggestions for may have [{MAX_WORDS}] words, but has [{count}]")
