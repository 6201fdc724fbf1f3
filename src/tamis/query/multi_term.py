"""The queries whose terms, or the weights of whose terms, depend on what a view holds."""

import heapq
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from tamis.context import RequestContext
from tamis.query import automata
from tamis.query.automata import Automaton, TermMatch
from tamis.query.automata.regexp_syntax import Syntax
from tamis.query.explanation import Explanation
from tamis.query.limits import MAX_CLAUSES, TooManyClausesError
from tamis.query.searcher import Searcher
from tamis.query.statistics import FieldStatistics
from tamis.query.tree import (
    Bool,
    ConstantScore,
    Deferred,
    Demand,
    DisMax,
    FoundTerms,
    MultiPhrase,
    Query,
    Term,
    children,
)
from tamis.view.view import View

BEYOND_UTF8 = b"\xff"

# In nanoseconds.
_TERM_COST = 10  # of testing one term
_CHARACTER_COST = 10_000  # of building the automaton, for each character of the pattern
_EXPANSION_COST = 0.1  # of one more term in a phrase, for each row
_RUNAWAY_COST = 50_000_000  # of finding that an automaton is too complex
_MOST_SAFE_GAPS = 5  # each `?` can double the states of a wildcard's automaton
_GAP = re.compile(r"[.\[(@?|]|\\[dDsSwW]")  # so can these in a regular expression...
_OPERATOR = re.compile("[{<~&]")  # ...and these can do worse


class Rewrite(NamedTuple):
    """How the terms of a pattern score, if not as one constant. A term's boost is its similarity to a fuzzy one."""

    scoring: Literal["bm25", "boost", "blended"]  # blended: BM25, as if each were as common as the commonest
    size: int | None = None  # keeps the terms with the best boosts, and then the first; None keeps all


class Expanding(Deferred):
    """It becomes ordinary nodes once it has read term dictionaries."""

    def expand(self, view: View, context: RequestContext) -> Query:
        """Without its boost."""
        raise NotImplementedError

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        return Bool(must=[self.expand(searcher.view, searcher.context)], boost=demand.boost)

    def weighed_terms(self, view: View, context: RequestContext) -> Iterable[Term]:
        query = self.expand(view, context)
        if isinstance(query, MultiPhrase):
            return [Term(query.field, term) for terms in query.slots for term in terms]
        return [part for part in children(query) if isinstance(part, Term)]

    def explain_parts(
        self, searcher: Searcher, doc: int, explain: Callable[[Query], Explanation | None]
    ) -> Explanation:
        explanation = explain(self.expand(searcher.view, searcher.context))
        assert explanation is not None
        return explanation


class TermPattern(Expanding, kw_only=True):
    """Any of the field's terms that an automaton accepts. With no `rewrite` it scores its boost."""

    field: str
    rewrite: Rewrite | None = None

    def automaton(self) -> Automaton:
        raise NotImplementedError

    def bounds(self) -> tuple[bytes, bytes | None]:
        return b"", None

    def similarity(self, match: TermMatch) -> float:
        return 1.0

    def accepts(self, terms: Iterable[bytes]) -> list[bytes]:
        """Those of the terms that fit."""
        automaton, (low, high) = self.automaton(), self.bounds()
        return [term for term in terms if low <= term < (high or BEYOND_UTF8) and automaton.accepts(term)]

    def cost(self, view: View) -> float:
        return _TERM_COST * view.term_count(self.field)

    def best_terms(self, view: View, context: RequestContext) -> list[TermMatch]:
        """As many as its `rewrite` keeps."""
        size = self.rewrite.size if self.rewrite else None
        if size is None:
            return self._all_terms(view, context)
        return self._top_terms(view, context, min(size, MAX_CLAUSES))

    def expand(self, view: View, context: RequestContext) -> Query:
        if self.rewrite is None:
            places = automata.locate_terms(view, self.field, self.automaton(), context, *self.bounds())
            return FoundTerms(self.field, places, self)
        matches, scoring = self.best_terms(view, context), self.rewrite.scoring
        doc_freq = max((match.doc_freq for match in matches), default=0) if scoring == "blended" else None
        terms = [Term(self.field, match.term, doc_freq, boost=max(self.similarity(match), 0)) for match in matches]
        return Bool(should=[ConstantScore(term, boost=term.boost) for term in terms] if scoring == "boost" else terms)

    def weighed_terms(self, view: View, context: RequestContext) -> Iterable[Term]:
        return super().weighed_terms(view, context) if self.rewrite else ()

    def _all_terms(self, view: View, context: RequestContext) -> list[TermMatch]:
        matches = self._first_terms(view, context, MAX_CLAUSES + 1)
        if len(matches) > MAX_CLAUSES:
            raise TooManyClausesError
        return matches

    def _top_terms(self, view: View, context: RequestContext, size: int) -> list[TermMatch]:
        return self._first_terms(view, context, size)

    def _first_terms(self, view: View, context: RequestContext, limit: int | None) -> list[TermMatch]:
        return automata.matching_terms(view, self.field, self.automaton(), context, *self.bounds(), limit)


class Between(TermPattern):
    """A `TermRange` whose terms are needed one by one."""

    low: bytes
    high: bytes | None

    def automaton(self) -> Automaton:
        return _any_term()

    def bounds(self) -> tuple[bytes, bytes | None]:
        return self.low, self.high

    def __str__(self) -> str:
        return f"{self.field}:[{self.low.decode(errors='replace')} TO {(self.high or b'*').decode(errors='replace')}}}"


class Wildcard(TermPattern):
    pattern: str
    case_insensitive: bool = False

    def automaton(self) -> Automaton:
        return automata.wildcard(self.pattern, self.case_insensitive)

    def cost(self, view: View) -> float:
        if self.pattern.count("?") > _MOST_SAFE_GAPS:
            return _RUNAWAY_COST
        return _CHARACTER_COST * len(self.pattern) + super().cost(view) / (1 if self.pattern.startswith("*") else 10)

    def __str__(self) -> str:
        return f"{self.field}:{self.pattern}"


class Regexp(TermPattern):
    pattern: str
    syntax: Syntax = Syntax.ALL
    case_insensitive: bool = False
    state_limit: int = automata.DEFAULT_STATE_LIMIT

    def automaton(self) -> Automaton:
        return automata.regexp(self.pattern, self.syntax, self.case_insensitive, self.state_limit)

    def cost(self, view: View) -> float:
        if len(_GAP.findall(self.pattern)) > _MOST_SAFE_GAPS or _OPERATOR.search(self.pattern):
            return _RUNAWAY_COST
        has_prefix = self.pattern[:2].isalnum() and "|" not in self.pattern
        return _CHARACTER_COST * len(self.pattern) + super().cost(view) / (10 if has_prefix else 1)

    def __str__(self) -> str:
        return f"{self.field}:/{self.pattern}/"


class Fuzzy(TermPattern):
    text: str
    max_edits: int
    prefix_length: int = 0
    transpositions: bool = True

    def automaton(self) -> Automaton:
        return automata.levenshtein(self.text, self.max_edits, self.prefix_length, self.transpositions)

    def similarity(self, match: TermMatch) -> float:
        if not match.edits:
            return 1.0
        length = min(len(self.text), len(match.term.decode()))
        return 1 - match.edits / length if length else -math.inf

    def cost(self, view: View) -> float:
        return _CHARACTER_COST * len(self.text) * self.max_edits + super().cost(view) * self.max_edits / 10

    def _top_terms(self, view: View, context: RequestContext, size: int) -> list[TermMatch]:
        return heapq.nlargest(size, self._first_terms(view, context, None), key=self.similarity)

    def __str__(self) -> str:
        return f"{self.field}:{self.text}~{self.max_edits}"


class PhrasePrefix(Expanding):
    """A phrase whose last slot holds prefixes, which stand for their first `max_expansions` terms."""

    phrase: MultiPhrase
    max_expansions: int

    def expand(self, view: View, context: RequestContext) -> Query:
        field, (*slots, prefixes) = self.phrase.field, self.phrase.slots
        terms: dict[bytes, None] = {}
        for prefix in prefixes:
            room = min(max(self.max_expansions, 1), MAX_CLAUSES) - len(terms)
            matches = automata.matching_terms(view, field, _any_term(), context, prefix, prefix + BEYOND_UTF8, room)
            terms |= dict.fromkeys(match.term for match in matches)
        if slots and terms:
            return MultiPhrase(field, [*slots, list(terms)], self.phrase.positions, self.phrase.slop)
        return Bool(should=[Term(field, term) for term in terms])

    def cost(self, view: View) -> float:
        return _EXPANSION_COST * min(self.max_expansions, MAX_CLAUSES) * view.row_count


class BlendedTerms(Expanding):
    """The best of terms in different fields, which all weigh about what the commonest does: Elasticsearch's way.

    Each rarer one is made a little commoner still, so that the field where a word usually stands wins.
    """

    terms: Sequence[Term]
    tie_breaker: float

    def expand(self, view: View, context: RequestContext) -> Query:
        counted = [(term, FieldStatistics.of(view, term.field, [term.term])) for term in self.terms]
        found = [(counts.doc_freqs[term.term], term, counts) for term, counts in counted if counts.doc_freqs[term.term]]
        ranks = sorted({doc_freq for doc_freq, _, _ in found}, reverse=True)
        ceiling = min([view.row_count, *(counts.total_frequency for _, _, counts in found)])
        blended = [
            Term(term.field, term.term, min(ranks[0] + ranks.index(own), ceiling, counts.doc_count), boost=term.boost)
            for own, term, counts in found
        ]
        return DisMax(blended, self.tie_breaker)

    def cost(self, view: View) -> float:
        return 0


@cache
def _any_term() -> Automaton:
    return automata.wildcard("*")
