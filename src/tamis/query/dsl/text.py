"""Analyses a query's text, and makes a query of the tokens for one field or for several that act as one."""

import itertools
from collections.abc import Callable, Sequence
from typing import Protocol

from msgspec import Struct

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError, ParseError, QueryShardError
from tamis.mapping.fields import FieldType, StringField, TextField
from tamis.mapping.fields.completion import CompletionField
from tamis.mapping.parameters import show
from tamis.query.dsl import leaves
from tamis.query.dsl.expansion import DEFAULT_MAX_EXPANSIONS, FuzzyRule
from tamis.query.dsl.options import Scalar, boosted, read_choice
from tamis.query.dsl.reader import QueryReader, check_length
from tamis.query.dsl.token_graph import Stretch, analyse, spellings
from tamis.query.multi_term import BEYOND_UTF8, Between, PhrasePrefix, Rewrite
from tamis.query.spans import steps
from tamis.query.spans.query import Source, SpanQuery
from tamis.query.tree import (
    Accelerated,
    Bool,
    ConstantScore,
    DisMax,
    MatchNone,
    MultiPhrase,
    Phrase,
    Query,
    Synonyms,
    Term,
)

# What a lenient query forgives: a text that does not suit a field.
UNSUITABLE = (IllegalArgumentError, ParseError, QueryShardError)


class Target(Protocol):
    """Where tokens are looked for."""

    @property
    def has_positions(self) -> bool: ...
    def any_of(self, terms: Sequence[str], as_prefix: bool) -> Query: ...
    def phrase(self, stretches: Sequence[Stretch], slop: int, as_prefix: bool) -> Query: ...


class TextMatcher(Struct, gc=False):
    """Its methods return None for a text in which analysis leaves no token. `as_prefix` concerns the last token."""

    reader: QueryReader
    analyzer: Analyzer | None = None  # overrides each field's own
    requires_all: bool = False
    lenient: bool = False
    fuzzy: FuzzyRule | None = None
    synonyms_are_phrases: bool = True
    max_expansions: int = DEFAULT_MAX_EXPANSIONS  # of a phrase's prefix
    keeps_gaps: bool = True  # in phrases, where tokens were removed

    def analyzer_of(self, field: FieldType) -> Analyzer | None:
        return self.analyzer or (field.search_analyzer if isinstance(field, StringField) else None)

    def normalizer_of(self, field: FieldType) -> Analyzer | None:
        """Its analyzer or, if it takes values whole, what normalises them."""
        return self.analyzer_of(field) or (field.analyzer if isinstance(field, StringField) else None)

    def words(self, field: FieldType, value: Scalar, as_prefix: bool = False) -> Query | None:
        analyzer, target = self.analyzer_of(field), OneField(field, self)
        if analyzer is None:
            return target.value(value, as_prefix)
        stretches = analyse(value, analyzer)
        is_unfinished = as_prefix and any(stretch.ends_text for stretch in stretches)
        return self.words_in(target, stretches, self.requires_all, is_unfinished)

    def phrase(self, field: FieldType, value: Scalar, slop: int, as_prefix: bool = False) -> Query | None:
        if as_prefix and not isinstance(field, TextField):
            problem = f"Can only use phrase prefix queries on text fields - not on [{field.name}] which is of type"
            return self.forgive(QueryShardError(f"{problem} [{field.type}]"))
        analyzer = self.analyzer or (field.quote_analyzer if isinstance(field, TextField) else None)
        if analyzer is None:
            return OneField(field, self).value(value, False)
        stretches = analyse(value, analyzer)
        return OneField(field, self).phrase(stretches, slop, as_prefix) if stretches else None

    def words_in(
        self, target: Target, stretches: Sequence[Stretch], requires_all: bool, as_prefix: bool
    ) -> Query | None:
        queries = [
            (self._any_path(target, stretch.paths, is_last) if stretch.paths else target.any_of(stretch.terms, is_last))
            for stretch in stretches
            for is_last in [as_prefix and stretch is stretches[-1]]
        ]
        if len(queries) == 1 and not stretches[0].paths:
            return queries[0]
        return (Bool(must=queries) if requires_all else Bool(should=queries)) if queries else None

    def forgive(self, error: Exception) -> Query:
        if not self.lenient:
            raise error
        return MatchNone()

    def leaf(self, build: Callable[[], Query]) -> Query:
        try:
            query = build()
        except UNSUITABLE as error:
            return self.forgive(error)
        self.reader.count_clauses(1)
        return query

    def _any_path(self, target: Target, paths: Sequence[list[Stretch]], as_prefix: bool) -> Query:
        if self.synonyms_are_phrases and target.has_positions:
            return Bool(should=[target.phrase(path, 0, as_prefix) for path in paths])
        return Bool(should=[self.words_in(target, path, True, as_prefix) or MatchNone() for path in paths])


class OneField(Struct, gc=False):
    field: FieldType
    matcher: TextMatcher

    @property
    def has_positions(self) -> bool:
        return leaves.has_positions(self.field)

    def value(self, value: Scalar, as_prefix: bool) -> Query:
        field, fuzzy, scope = self.field, self.matcher.fuzzy, self.matcher.reader.scope
        if as_prefix:
            return self.matcher.leaf(lambda: leaves.starts_with(field, value, scope))
        if isinstance(field, CompletionField):
            return self.matcher.leaf(lambda: self._whole_input(field, show(value)))
        if fuzzy is not None:
            return self.matcher.leaf(lambda: leaves.resembles(field, show(value), fuzzy, scope))
        return self.matcher.leaf(lambda: leaves.equals(field, value, scope))

    def _whole_input(self, field: CompletionField, text: str) -> Query:
        if self.matcher.fuzzy is not None:
            raise QueryShardError(f"Can only use fuzzy queries on keyword and text fields - not on [{field.name}]")
        check_length(text)
        return leaves.equals_any(field, field.readings(text, field.search_analyzer), self.matcher.reader)

    def any_of(self, terms: Sequence[str], as_prefix: bool) -> Query:
        """As in Elasticsearch, synonyms are neither prefixes nor fuzzy."""
        field = self.field
        is_scored_text = isinstance(field, TextField) and field.index
        if len(terms) == 1 and (as_prefix or self.matcher.fuzzy or not is_scored_text):
            return self.value(terms[0], as_prefix)
        if not is_scored_text:
            return best_of([self.value(term, False) for term in terms])
        self.matcher.reader.count_clauses(len(terms))
        if len(terms) == 1:
            return self._scored(Term(field.name, terms[0].encode()), field.boost)
        return self._scored(Synonyms(field.name, [term.encode() for term in terms]))

    def phrase(self, stretches: Sequence[Stretch], slop: int, as_prefix: bool) -> Query:
        query, pairs = self._phrase(stretches, slop, as_prefix), getattr(self.field, "phrase_field", None)
        if pairs and isinstance(query, Phrase) and not slop and query.positions[-1] == len(query.terms) - 1:
            terms = list(map(b" ".join, itertools.pairwise(query.terms)))
            faster = Phrase(pairs.name, terms, query.positions[:-1]) if terms[1:] else Term(pairs.name, terms[0])
            return Accelerated(query, faster)
        return self._scored(query)

    def _scored(self, query: Query, boost: float = 1.0) -> Query:
        return boosted(query if self.field.is_scored else ConstantScore(query), boost)

    def _phrase(self, stretches: Sequence[Stretch], slop: int, as_prefix: bool) -> Query:
        name, matcher = self.field.name, self.matcher
        if len(stretches) == 1 and not (stretches[0].paths or as_prefix):
            return self.any_of(stretches[0].terms, False)
        if not self.has_positions:
            problem = f"field:[{name}] was indexed without position data; cannot run PhraseQuery"
            return matcher.forgive(IllegalArgumentError(problem))
        if any(stretch.paths for stretch in stretches):
            if slop:
                return Bool(should=[self.phrase(spelling, slop, as_prefix) for spelling in spellings(stretches)])
            return SpanQuery(name, self._chain(stretches, as_prefix))
        slots = [[term.encode() for term in stretch.terms] for stretch in stretches]
        advances = [1 + stretch.gap * matcher.keeps_gaps for stretch in stretches[1:]]
        positions, term_count = list(itertools.accumulate(advances, initial=0)), sum(map(len, slots))
        matcher.reader.count_clauses(1 + term_count - len(slots))
        if as_prefix:
            return PhrasePrefix(MultiPhrase(name, slots, positions, slop), matcher.max_expansions)
        if term_count > len(slots):
            return MultiPhrase(name, slots, positions, slop)
        return Phrase(name, [term for [term] in slots], positions, slop)

    def _chain(self, stretches: Sequence[Stretch], as_prefix: bool) -> Source:
        parts: list[Source] = []
        for stretch in stretches:
            is_last = as_prefix and stretch is stretches[-1]
            if parts and stretch.gap and self.matcher.keeps_gaps:
                parts[-1] = parts[-1].then(steps.EXTEND, after=stretch.gap)
            paths = [self._chain(path, is_last) for path in stretch.paths]
            parts.append(Source.union(paths or [self._span_leaf(term.encode(), is_last) for term in stretch.terms]))
        return Source(steps.CHAIN, parts).then(steps.MAX_GAPS) if len(parts) > 1 else parts[0]

    def _span_leaf(self, term: bytes, as_prefix: bool) -> Source:
        self.matcher.reader.count_clauses(1)
        if not as_prefix:
            return Source.of(Term(self.field.name, term))
        rewrite = Rewrite("bm25", self.matcher.max_expansions)
        return Source.of(Between(term, term + BEYOND_UTF8, field=self.field.name, rewrite=rewrite))


def best_of(queries: Sequence[Query], tie_breaker: float = 0.0) -> Query:
    if len(queries) > 1:
        # Even over one query, this node keeps `minimum_should_match` from reaching a field's own words.
        possible = [query for query in queries if not isinstance(query, MatchNone)]
        return DisMax(possible, tie_breaker) if possible else MatchNone()
    return queries[0] if queries else MatchNone()


def named_analyzer(name: str | None, reader: QueryReader) -> Analyzer | None:
    return None if name is None else reader.scope.mapping.analysis.analyzer(name)


def requires_all(operator: str) -> bool:
    return read_choice("operator", operator, ("or", "and")) == "and"
