"""The query_string query, which also answers `?q=`: gives the clauses of Lucene's syntax their meaning."""

import re
from collections.abc import Callable
from typing import Any, Literal

from tamis.errors import ParseError, ParsingError, QueryShardError
from tamis.mapping.dates import parse_zone
from tamis.mapping.fields import Bounds, DateField, FieldType, TextField
from tamis.mapping.parameters import show
from tamis.query.dsl import leaves
from tamis.query.dsl.fields import EVERY_FIELD, WeightedFields, has_every_field, resolve_fields
from tamis.query.dsl.minimum_should_match import Minimum, with_minimum
from tamis.query.dsl.options import Options, Scalar, Slop, TieBreaker, boosted, check_rewrite, read_options
from tamis.query.dsl.reader import MAX_CLAUSES, QueryReader, TooManyClausesError, check_length
from tamis.query.dsl.text import (
    UNSUITABLE,
    TextMatcher,
    analyse,
    best_of,
    named_analyzer,
    read_field_mode,
    requires_all,
)
from tamis.query.syntax import escape, parse_syntax
from tamis.query.syntax.nodes import Clause, Group, Operand, Pattern, Prefix, Quoted, Range, Word, Words
from tamis.query.tree import Bool, MatchAll, MatchNone, Query

EXISTS_FIELD = "_exists_"
COMPARISON = re.compile(r"([<>])(=?)(.+)", re.DOTALL)

Occur = Literal["must", "should", "must_not"]


class QueryStringOptions(Options):
    query: Scalar
    default_field: str | None = None
    fields: list[str] | str = ""
    default_operator: str = "or"
    type: str = "best_fields"
    tie_breaker: TieBreaker | None = None
    minimum_should_match: Minimum = None
    analyzer: str | None = None
    quote_analyzer: str | None = None
    quote_field_suffix: str = ""
    phrase_slop: Slop = 0
    analyze_wildcard: bool = False
    allow_leading_wildcard: bool = True
    enable_position_increments: bool = True
    lenient: bool | None = None
    escape: bool = False
    time_zone: str | None = None
    rewrite: str | None = None
    # Clients send these with every query. They only tune `term~`, `/regex/` and multi-word synonyms, which are refused.
    fuzziness: str | int | None = None
    fuzzy_prefix_length: int = 0
    fuzzy_max_expansions: int = 50
    fuzzy_transpositions: bool = True
    fuzzy_rewrite: str | None = None
    max_determinized_states: int = 10_000
    auto_generate_synonyms_phrase_query: bool = True


def build_query_string(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("query_string", body, QueryStringOptions)
    if options.default_field is not None and options.fields:
        raise ParsingError("[query_string] cannot use [fields] parameter in conjunction with [default_field]")
    if not options.enable_position_increments:
        raise ParsingError("[query_string] query does not support [enable_position_increments] set to false")
    check_rewrite(options.rewrite)
    if options.time_zone is not None:
        parse_zone(options.time_zone)
    text = show(options.query)
    check_length(text)
    interpreter = Interpreter(options, reader)
    if not text.strip():
        return MatchNone()
    try:
        group = parse_syntax(escape(text) if options.escape else text)
    except ParseError as error:
        raise QueryShardError(f"Failed to parse query [{text}]: {error.reason}") from error
    query = interpreter.group(group, interpreter.default_field) or MatchNone()
    return boosted(with_minimum(query, options.minimum_should_match), options.boost)


class Interpreter:
    """In its methods, a `name` of None means the query's `fields`, and a result of None a clause with no tokens."""

    def __init__(self, options: QueryStringOptions, reader: QueryReader) -> None:
        self._options = options
        self._reader = reader
        self._scope = reader.scope
        self._resolved: dict[tuple[str | None, str], WeightedFields] = {}
        settings = reader.scope.mapping.settings
        self._patterns = options.default_field or options.fields or settings.default_field
        every_field = has_every_field(self._patterns)
        self.default_field = options.default_field or (EVERY_FIELD if every_field and not options.fields else None)
        lenient = (every_field or settings.query_string_lenient) if options.lenient is None else options.lenient
        self._as_phrase, self._tie_breaker = read_field_mode(options.type, options.tie_breaker)
        analyzer = named_analyzer(options.analyzer, reader)
        self._matcher = TextMatcher(reader, analyzer, requires_all(options.default_operator), lenient)
        self._quote_matcher = TextMatcher(
            reader, named_analyzer(options.quote_analyzer, reader) or analyzer, False, lenient
        )

    def group(self, group: Group, name: str | None) -> Query | None:
        if len(group.clauses) > MAX_CLAUSES:
            raise TooManyClausesError
        queries = [self._clause(clause, name) for clause in group.clauses]
        if len(queries) == 1 and group.clauses[0].modifier is None:
            return queries[0]
        return _join(group.clauses, queries, self._matcher.requires_all)

    def _clause(self, clause: Clause, name: str | None) -> Query | None:
        query = self._operand(clause.operand, name if clause.field is None else clause.field)
        return query and boosted(query, clause.boost)

    def _operand(self, operand: Operand, name: str | None) -> Query | None:
        match operand:
            case Word(text) | Words(text) | Quoted(text) if name == EXISTS_FIELD:
                return leaves.exists_under(text, self._reader)
            case Word(text) | Words(text):
                return self._words(text, name)
            case Quoted(text, slop):
                return self._phrase(text, self._options.phrase_slop if slop is None else slop, name)
            case Prefix(text):
                return self._on_fields(name, lambda field: self._prefix(field, text))
            case Pattern(pattern):
                return self._pattern(pattern, name)
            case Range():
                return self._on_fields(name, lambda field: self._range(field, operand))
        assert isinstance(operand, Group)
        return self.group(operand, name)

    def _words(self, text: str, name: str | None) -> Query | None:
        if name is not None:
            if comparison := COMPARISON.fullmatch(text):
                sign, or_equal, bound = comparison.groups()
                low, high = (bound, None) if sign == ">" else (None, bound)
                return self._operand(Range(low, high, bool(or_equal), bool(or_equal)), name)
            if self._options.time_zone is not None and isinstance(self._scope.mapping.field(name), DateField):
                return self._operand(Range(text, text, include_low=True, include_high=True), name)
        if self._as_phrase:
            return self._on_fields(name, lambda field: self._matcher.phrase(field, text, self._options.phrase_slop))
        return self._on_fields(name, lambda field: self._matcher.words(field, text))

    def _phrase(self, text: str, slop: int, name: str | None) -> Query | None:
        suffix = self._options.quote_field_suffix
        return self._on_fields(name, lambda field: self._quote_matcher.phrase(field, text, slop), suffix)

    def _prefix(self, field: FieldType, text: str) -> Query | None:
        if not (self._options.analyze_wildcard and isinstance(field, TextField)):
            self._reader.count_clauses(1)
            return leaves.starts_with(field, self._normalized(field, text), self._scope)
        slots = list(analyse(text, self._matcher.analyzer or field.search_analyzer).values())
        if not slots:
            return None
        self._reader.count_clauses(len(slots[-1]))
        last = best_of([leaves.starts_with(field, term, self._scope) for term in slots[-1]])
        return self._matcher.combine([*self._matcher.terms(field, slots[:-1]), last])

    def _pattern(self, pattern: str, name: str | None) -> Query | None:
        if pattern == "*":
            if name is None:
                return self._on_fields(None, lambda field: leaves.exists_under(field.name, self._reader))
            return MatchAll() if name == EVERY_FIELD else leaves.exists_under(name, self._reader)
        if pattern[0] in "*?" and not self._options.allow_leading_wildcard:
            raise QueryShardError(f"'*' or '?' not allowed as first character in WildcardQuery: [{pattern}]")

        def on_field(field: FieldType) -> Query:
            self._reader.count_clauses(1)
            normalized = leaves.normalized_pattern(pattern, lambda part: self._normalized(field, part))
            return leaves.fits(field, normalized, self._scope)

        return self._on_fields(name, on_field)

    def _range(self, field: FieldType, ends: Range) -> Query:
        self._reader.count_clauses(1)
        low, high = (end and self._normalized(field, end) for end in (ends.low, ends.high))
        zone, now = self._options.time_zone, self._scope.now_millis
        return leaves.between(field, Bounds(low, high, ends.include_low, ends.include_high, time_zone=zone, now=now))

    def _normalized(self, field: FieldType, text: str) -> str:
        if not isinstance(field, TextField):
            return text
        return (self._matcher.analyzer or field.search_analyzer).normalize(text)

    def _on_fields(
        self, name: str | None, build: Callable[[FieldType], Query | None], suffix: str = ""
    ) -> Query | None:
        fields = self._fields(name, suffix)
        queries = []
        for field, boost in fields:
            try:
                query = build(field)
            except UNSUITABLE as error:
                query = self._matcher.forgive(error)
            if query is not None:
                queries.append(boosted(query, boost))
        return best_of(queries, self._tie_breaker) if queries or not fields else None

    def _fields(self, name: str | None, suffix: str) -> WeightedFields:
        if (name, suffix) not in self._resolved:
            self._resolved[name, suffix] = resolve_fields(name or self._patterns, self._scope.mapping, suffix)
        return self._resolved[name, suffix]


def _join(clauses: list[Clause], queries: list[Query | None], requires_all: bool) -> Query | None:
    """AND makes the clauses on both its sides required. OR makes them optional, where required is the default."""
    occurs: list[Occur] = []
    kept: list[Query] = []
    for clause, query in zip(clauses, queries, strict=True):
        if occurs and occurs[-1] != "must_not":
            if clause.conjunction == "AND":
                occurs[-1] = "must"
            elif clause.conjunction == "OR" and requires_all:
                occurs[-1] = "should"
        if query is not None:
            parts = _parts(clause, query)
            kept += parts
            occurs += [_occur(clause, requires_all)] * len(parts)
    if not kept:
        return None
    by_occur: dict[Occur, list[Query]] = {"must": [], "should": [], "must_not": []}
    for occur, query in zip(occurs, kept, strict=True):
        by_occur[occur].append(query)
    joined = Bool(must=by_occur["must"], should=by_occur["should"], must_not=by_occur["must_not"])
    if not (joined.must or joined.should):
        joined.filter = [MatchAll()]
    return joined


def _parts(clause: Clause, query: Query) -> list[Query]:
    """Each term of a row of words becomes a clause of the enclosing group."""
    if isinstance(clause.operand, Words) and isinstance(query, Bool) and query.boost == 1:
        return [*query.must, *query.should]
    return [query]


def _occur(clause: Clause, requires_all: bool) -> Occur:
    if clause.modifier == "-":
        return "must_not"
    if requires_all:
        return "should" if clause.conjunction == "OR" else "must"
    return "must" if clause.modifier == "+" or clause.conjunction == "AND" else "should"
