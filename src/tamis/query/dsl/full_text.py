"""The queries that analyse their text and have no syntax."""

from typing import Any

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.mapping.fields import TextField
from tamis.query.dsl.expansion import DEFAULT_MAX_EXPANSIONS, Count, Expansions, Fuzziness, read_fuzzy_rule
from tamis.query.dsl.fields import has_every_field, resolve_fields
from tamis.query.dsl.minimum_should_match import Minimum, with_minimum
from tamis.query.dsl.multi_field import JoinedFields, read_field_mode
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
from tamis.query.dsl.text import TextMatcher, best_of, named_analyzer, requires_all
from tamis.query.dsl.token_graph import analyse
from tamis.query.tree import MatchAll, MatchNone, Query


class TextOptions(Options):
    query: Scalar
    zero_terms_query: str = "none"


class PhraseOptions(TextOptions):
    analyzer: str | None = None
    slop: Slop = 0


class PhrasePrefixOptions(PhraseOptions):
    max_expansions: Count = DEFAULT_MAX_EXPANSIONS


class WordsOptions(TextOptions):
    operator: str = "or"
    minimum_should_match: Minimum = None
    auto_generate_synonyms_phrase_query: bool = True


class MatchOptions(WordsOptions):
    analyzer: str | None = None
    lenient: bool | None = None
    fuzziness: Fuzziness | None = None
    prefix_length: Count = 0
    max_expansions: Expansions = DEFAULT_MAX_EXPANSIONS
    fuzzy_transpositions: bool = True
    fuzzy_rewrite: str | None = None


class MultiMatchOptions(MatchOptions):
    fields: list[str] | str = ""
    type: str = "best_fields"
    tie_breaker: TieBreaker | None = None
    slop: Slop = 0


class CombinedFieldsOptions(WordsOptions):
    fields: list[str] | str = ""


def build_match(body: dict[str, Any], reader: QueryReader, as_prefix: bool = False) -> Query:
    name, options = read_field_options("match_bool_prefix" if as_prefix else "match", body, MatchOptions, "query")
    matcher = _matcher(options, reader, lenient=bool(options.lenient))
    field = reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    return boosted(_finished(matcher.words(field, options.query, as_prefix), options), options.boost)


def build_match_bool_prefix(body: dict[str, Any], reader: QueryReader) -> Query:
    return build_match(body, reader, as_prefix=True)


def build_match_phrase(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("match_phrase", body, PhraseOptions, shorthand="query")
    return _phrase(name, options, TextMatcher(reader, named_analyzer(options.analyzer, reader)), as_prefix=False)


def build_match_phrase_prefix(body: dict[str, Any], reader: QueryReader) -> Query:
    name, options = read_field_options("match_phrase_prefix", body, PhrasePrefixOptions, shorthand="query")
    matcher = TextMatcher(reader, named_analyzer(options.analyzer, reader), max_expansions=options.max_expansions)
    return _phrase(name, options, matcher, as_prefix=True)


def build_multi_match(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("multi_match", body, MultiMatchOptions)
    mode = read_field_mode(options.type, options.tie_breaker, options.slop)
    if options.fuzziness is not None and mode.type in ("cross_fields", "phrase", "phrase_prefix"):
        raise ParsingError(f"Fuzziness not allowed for type [{mode.type}]")
    if options.slop and mode.type == "bool_prefix":
        raise ParsingError("[slop] not allowed for type [bool_prefix]")
    mapping = reader.scope.mapping
    patterns = options.fields or mapping.settings.default_field
    matcher = _matcher(options, reader, has_every_field(patterns) if options.lenient is None else options.lenient)
    parts = mode.queries(matcher, resolve_fields(patterns, mapping), options.query)
    queries = [boosted(_finished(query, options), boost) for query, boost in parts]
    return boosted(best_of(queries, mode.tie_breaker), options.boost)


def build_combined_fields(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("combined_fields", body, CombinedFieldsOptions)
    if not options.fields:
        raise ParsingError("[combined_fields] query requires [fields]")
    fields, analyzers = resolve_fields(options.fields, reader.scope.mapping), set()
    for field, weight in fields:
        if not (isinstance(field, TextField) and field.index):
            raise IllegalArgumentError(
                f"Field [{field.name}] of type [{field.type}] does not support [combined_fields] queries"
            )
        if weight < 1:
            raise IllegalArgumentError("[combined_fields] requires field boosts to be >= 1.0")
        if field.similarity != fields[0][0].similarity:
            raise IllegalArgumentError("[combined_fields] queries cannot be used with per-field similarities")
        analyzers.add(field.search_analyzer)
    if len(analyzers) > 1:
        raise IllegalArgumentError("All fields in [combined_fields] query must have the same search analyzer")
    if not fields:
        return MatchNone()
    matcher = TextMatcher(reader, synonyms_are_phrases=options.auto_generate_synonyms_phrase_query)
    stretches = analyse(options.query, analyzers.pop())
    query = matcher.words_in(JoinedFields(fields, matcher), stretches, requires_all(options.operator), False)
    return boosted(_finished(query, options), options.boost)


def _phrase(name: str, options: PhraseOptions, matcher: TextMatcher, as_prefix: bool) -> Query:
    field = matcher.reader.scope.mapping.field(name)
    if field is None:
        return MatchNone()
    query = matcher.phrase(field, options.query, options.slop, as_prefix)
    return boosted(_or_zero_terms(query, options), options.boost)


def _matcher(options: MatchOptions, reader: QueryReader, lenient: bool) -> TextMatcher:
    tuning = options.prefix_length, options.max_expansions, options.fuzzy_transpositions, options.fuzzy_rewrite
    return TextMatcher(
        reader,
        named_analyzer(options.analyzer, reader),
        requires_all(options.operator),
        lenient,
        None if options.fuzziness is None else read_fuzzy_rule(options.fuzziness, *tuning),
        options.auto_generate_synonyms_phrase_query,
        options.max_expansions,
    )


def _finished(query: Query | None, options: WordsOptions) -> Query:
    return with_minimum(_or_zero_terms(query, options), options.minimum_should_match)


def _or_zero_terms(query: Query | None, options: TextOptions) -> Query:
    matches_all = read_choice("zero_terms_query", options.zero_terms_query, ("none", "all")) == "all"
    if query is None:
        return MatchAll() if matches_all else MatchNone()
    return query
