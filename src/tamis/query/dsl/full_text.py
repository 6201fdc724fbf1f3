"""The queries that analyse their text: match, match_phrase and multi_match."""

from typing import Any

from tamis.query.dsl.fields import has_every_field, resolve_fields
from tamis.query.dsl.minimum_should_match import Minimum, with_minimum
from tamis.query.dsl.options import (
    Options,
    Scalar,
    Slop,
    TieBreaker,
    boosted,
    read_choice,
    read_field_options,
    read_options,
)
from tamis.query.dsl.reader import QueryReader
from tamis.query.dsl.text import TextMatcher, best_of, named_analyzer, read_field_mode, requires_all
from tamis.query.tree import MatchAll, MatchNone, Query


class TextOptions(Options):
    query: Scalar
    analyzer: str | None = None
    zero_terms_query: str = "none"


class PhraseOptions(TextOptions):
    slop: Slop = 0


class MatchOptions(TextOptions):
    operator: str = "or"
    minimum_should_match: Minimum = None
    lenient: bool | None = None
    # Clients send these with every query. They only tune `fuzziness` and multi-word synonyms, which are refused.
    prefix_length: int = 0
    max_expansions: int = 50
    fuzzy_transpositions: bool = True
    fuzzy_rewrite: str | None = None
    auto_generate_synonyms_phrase_query: bool = True


class MultiMatchOptions(MatchOptions):
    fields: list[str] | str = ""
    type: str = "best_fields"
    tie_breaker: TieBreaker | None = None
    slop: Slop = 0


def build_match(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("match", body, MatchOptions, shorthand="query")
    matcher = _matcher(options, reader, lenient=bool(options.lenient))
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    query = _or_zero_terms(matcher.words(field, options.query), options)
    return boosted(with_minimum(query, options.minimum_should_match), options.boost)


def build_match_phrase(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("match_phrase", body, PhraseOptions, shorthand="query")
    matcher = TextMatcher(reader, named_analyzer(options.analyzer, reader))
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(_or_zero_terms(matcher.phrase(field, options.query, options.slop), options), options.boost)


def build_multi_match(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("multi_match", body, MultiMatchOptions)
    mapping = reader.scope.mapping
    patterns = options.fields or mapping.settings.default_field
    as_phrase, tie_breaker = read_field_mode(options.type, options.tie_breaker)
    matcher = _matcher(options, reader, has_every_field(patterns) if options.lenient is None else options.lenient)
    queries = []
    for field, boost in resolve_fields(patterns, mapping):
        query = matcher.phrase(field, options.query, options.slop) if as_phrase else matcher.words(field, options.query)
        queries.append(boosted(with_minimum(_or_zero_terms(query, options), options.minimum_should_match), boost))
    return boosted(best_of(queries, tie_breaker), options.boost)


def _matcher(options: MatchOptions, reader: QueryReader, lenient: bool) -> TextMatcher:
    return TextMatcher(reader, named_analyzer(options.analyzer, reader), requires_all(options.operator), lenient)


def _or_zero_terms(query: Query | None, options: TextOptions) -> Query:
    matches_all = read_choice("zero_terms_query", options.zero_terms_query, ("none", "all")) == "all"
    if query is None:
        return MatchAll() if matches_all else MatchNone()
    return query
