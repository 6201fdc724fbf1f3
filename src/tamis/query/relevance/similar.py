"""`more_like_this`: a search for the terms that best set some texts apart."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from tamis.context import RequestContext
from tamis.query.dsl.minimum_should_match import required_clauses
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
        by_field = defaultdict(list)
        for (field, term), frequency in frequencies.items():
            if frequency >= self.min_term_freq and self.min_word_length <= len(term) <= (
                self.max_word_length or len(term)
            ):
                by_field[field].append(term)
        scored = [
            (frequencies[field, term] * (math.log((view.document_count + 1) / (doc_freq + 1)) + 1), field, term)
            for field, terms in by_field.items()
            for term, (doc_freq, _) in zip(terms, count_terms(view, field, terms, with_occurrences=False), strict=True)
            if max(self.min_doc_freq, 1) <= doc_freq <= (doc_freq if self.max_doc_freq is None else self.max_doc_freq)
        ]
        return heapq.nlargest(self.max_terms, scored, key=lambda each: each[0])


class MoreLikeThis(Expanding):
    frequencies: Frequencies
    choice: TermChoice
    minimum_should_match: str
    boost_terms: float  # 0 weighs all alike

    def expand(self, view: View, context: RequestContext) -> Query:
        best = self.choice.best(view, self.frequencies)
        terms = [
            Term(
                field,
                term.encode(),
                boost=self.boost_terms * max(score, 0) / best[0][0] if self.boost_terms and best[0][0] > 0 else 1,
            )
            for score, field, term in best
        ]
        return Bool(should=terms, minimum_should_match=required_clauses(self.minimum_should_match, len(terms)))
