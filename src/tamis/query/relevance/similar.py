"""`more_like_this`: a search for the terms that best set some texts apart."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tamis.analysis.analyzer import Analyzer
from tamis.context import RequestContext
from tamis.mapping.fields import StringField
from tamis.mapping.mapping import Mapping as IndexMapping
from tamis.query.dsl.minimum_should_match import required_clauses
from tamis.query.limits import MAX_CLAUSES
from tamis.query.multi_term import Expanding
from tamis.query.tree import Bool, Query, Term
from tamis.view.term_counts import count_terms
from tamis.view.view import View

Frequencies = Mapping[tuple[str, str], int]  # by field and term


class TermChoice(NamedTuple):
    max_terms: int
    min_term_freq: int
    min_doc_freq: int
    max_doc_freq: int | None
    min_word_length: int
    max_word_length: int  # 0 is no limit

    def best(self, view: View, frequencies: Frequencies) -> list[tuple[float, str, str]]:
        """The score by tf-idf, the field and the term of each, best first."""
        eligible = {
            (field, term): frequency
            for (field, term), frequency in frequencies.items()
            if frequency >= self.min_term_freq
            and self.min_word_length <= len(term) <= (self.max_word_length or len(term))
        }
        scored = [
            (frequencies[field, term] * (math.log((view.document_count + 1) / (doc_freq + 1)) + 1), field, term)
            for field, term, doc_freq in _doc_freqs(view, eligible)
            if max(self.min_doc_freq, 1) <= doc_freq <= (doc_freq if self.max_doc_freq is None else self.max_doc_freq)
        ]
        return heapq.nlargest(self.max_terms, scored, key=lambda each: each[0])


def analyzer_for(field: StringField, per_field: Mapping[str, str] | None, mapping: IndexMapping) -> Analyzer:
    """The one that makes a document's terms, unless the request names another."""
    name = (per_field or {}).get(field.name)
    return mapping.analysis.analyzer(name or "keyword") if name or not field.analyzer else field.analyzer


class MoreLikeThis(Expanding):
    """Of documents, the best terms of each field. Of texts, the best words, each in the field where it is commonest."""

    frequencies: Frequencies
    are_of_texts: bool
    choice: TermChoice
    minimum_should_match: str
    boost_terms: float  # of the weakest term; 0 weighs all alike

    def expand(self, view: View, context: RequestContext) -> Query:
        terms = []
        for group in [self._in_commonest_fields(view)] if self.are_of_texts else _by_field(self.frequencies).values():
            best = self.choice.best(view, group)
            for score, field, term in best:
                boost = self.boost_terms * score / best[-1][0] if self.boost_terms and best[-1][0] > 0 else 1
                terms.append(Term(field, term.encode(), boost=boost))
        del terms[MAX_CLAUSES:]
        return Bool(should=terms, minimum_should_match=required_clauses(self.minimum_should_match, len(terms)))

    def _in_commonest_fields(self, view: View) -> Frequencies:
        fields: dict[str, tuple[int, str]] = {}
        for field, term, doc_freq in _doc_freqs(view, self.frequencies):
            if doc_freq > fields.get(term, (0,))[0]:
                fields[term] = doc_freq, field
        return {(field, term): self.frequencies[field, term] for term, (_, field) in fields.items()}


def _by_field(frequencies: Frequencies) -> Mapping[str, Frequencies]:
    groups: defaultdict[str, dict[tuple[str, str], int]] = defaultdict(dict)
    for (field, term), frequency in frequencies.items():
        groups[field][field, term] = frequency
    return groups


def _doc_freqs(view: View, frequencies: Frequencies) -> Iterator[tuple[str, str, int]]:
    for field, group in _by_field(frequencies).items():
        terms = [term for _, term in group]
        for term, counts in zip(terms, count_terms(view, field, terms, with_occurrences=False), strict=True):
            yield field, term, counts.doc_freq
