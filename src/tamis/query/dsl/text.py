"""Analyses a query's text for one field, and makes a query of the tokens."""

import itertools
import math
from collections.abc import Iterable, Sequence

from tamis.analysis.analyzer import Analyzer
from tamis.errors import IllegalArgumentError, ParseError, QueryShardError
from tamis.mapping.fields import FieldType, TextField
from tamis.mapping.parameters import show
from tamis.query.dsl import leaves
from tamis.query.dsl.options import Scalar, read_choice
from tamis.query.dsl.reader import MAX_CLAUSES, QueryReader, TooManyClausesError, check_length
from tamis.query.tree import Bool, DisMax, MatchNone, Phrase, Query, Term

# What a lenient query forgives: a text that does not suit a field.
UNSUITABLE = (IllegalArgumentError, ParseError, QueryShardError)


class TextMatcher:
    """Its methods return None for a text in which analysis leaves no token."""

    __slots__ = ("analyzer", "lenient", "reader", "requires_all")

    def __init__(
        self, reader: QueryReader, analyzer: Analyzer | None, requires_all: bool = False, lenient: bool = False
    ) -> None:
        self.reader = reader
        self.analyzer = analyzer  # overrides each field's own
        self.requires_all = requires_all
        self.lenient = lenient

    def words(self, field: FieldType, value: Scalar) -> Query | None:
        analyzer = self.analyzer or (field.search_analyzer if isinstance(field, TextField) else None)
        if analyzer is None:
            return self._whole_value(field, value)
        return self.combine(self.terms(field, analyse(value, analyzer).values()))

    def phrase(self, field: FieldType, value: Scalar, slop: int) -> Query | None:
        analyzer = self.analyzer or (field.quote_analyzer if isinstance(field, TextField) else None)
        if analyzer is None:
            return self._whole_value(field, value)
        slots = analyse(value, analyzer)
        if len(slots) < 2:
            return self.combine(self.terms(field, slots.values()))
        if not (isinstance(field, TextField) and field.index and field.has_positions):
            problem = f"field:[{field.name}] was indexed without position data; cannot run PhraseQuery"
            return self.forgive(IllegalArgumentError(problem))
        self.reader.count_clauses(math.prod(map(len, slots.values())))
        first = min(slots)
        positions = [position - first for position in slots]
        spellings = itertools.product(*slots.values())
        return best_of([Phrase(field.name, [term.encode() for term in terms], positions, slop) for terms in spellings])

    def terms(self, field: FieldType, slots: Iterable[list[str]]) -> list[Query]:
        """One query for each position, which any of the terms there satisfies."""
        return [
            self._term(field, slot[0]) if len(slot) == 1 else best_of([self._term(field, term) for term in slot])
            for slot in slots
        ]

    def combine(self, queries: Sequence[Query]) -> Query | None:
        if len(queries) > 1:
            return Bool(must=queries) if self.requires_all else Bool(should=queries)
        return queries[0] if queries else None

    def forgive(self, error: Exception) -> Query:
        if not self.lenient:
            raise error
        return MatchNone()

    def _term(self, field: FieldType, term: str) -> Query:
        if not (isinstance(field, TextField) and field.index):
            return self._whole_value(field, term)
        self.reader.count_clauses(1)
        return Term(field.name, term.encode())

    def _whole_value(self, field: FieldType, value: Scalar) -> Query:
        try:
            query = leaves.equals(field, value, self.reader.scope)
        except UNSUITABLE as error:
            return self.forgive(error)
        self.reader.count_clauses(1)
        return query


def analyse(value: Scalar, analyzer: Analyzer) -> dict[int, list[str]]:
    """The terms at each position: one, unless a filter adds another spelling."""
    text = show(value)
    check_length(text)
    tokens = analyzer.tokens(text)
    if len(tokens) > MAX_CLAUSES:
        raise TooManyClausesError
    slots: dict[int, list[str]] = {}
    for token in tokens:
        slots.setdefault(token.position, []).append(token.term)
    return slots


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


def read_field_mode(type_name: str, tie_breaker: float | None) -> tuple[bool, float]:
    """Whether a query over several fields takes its text as a phrase, and how much the fields but the best count."""
    mode = read_choice("type", type_name, ("best_fields", "most_fields", "phrase"))
    if tie_breaker is None:
        tie_breaker = 1.0 if mode == "most_fields" else 0.0
    return mode == "phrase", tie_breaker
