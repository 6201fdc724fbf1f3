"""The queries that combine others, and the two that need no field."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec

from tamis.errors import ParsingError
from tamis.query.dsl.minimum_should_match import Minimum, with_minimum
from tamis.query.dsl.options import Boost, Options, Parameters, TieBreaker, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.filter_cache import CachedFilter
from tamis.query.tree import Bool, Boosting, ConstantScore, DisMax, MatchAll, MatchNone, Query

# A `rewrite` that keeps the best terms would make a segment's matches depend on the other segments.
_COSTLY_FILTERS = frozenset(("wildcard", "regexp", "match_phrase", "geo_distance", "geo_bounding_box", "geo_polygon"))


class BoolOptions(Options):
    must: Any = None
    filter: Any = None
    should: Any = None
    must_not: Any = None
    minimum_should_match: Minimum = None
    adjust_pure_negative: bool = True


class DisMaxOptions(Options):
    queries: Any
    tie_breaker: TieBreaker = 0.0


class ConstantScoreOptions(Options):
    filter: Any


class BoostingOptions(Options):
    positive: Any
    negative: Any
    negative_boost: Boost


class WrapperOptions(Parameters):
    query: str


def build_match_all(body: dict[str, Any], _: QueryReader) -> Query:
    return MatchAll(boost=read_options("match_all", body, Options).boost)


def build_match_none(body: dict[str, Any], _: QueryReader) -> Query:
    return MatchNone(boost=read_options("match_none", body, Options).boost)


def build_bool(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("bool", body, BoolOptions)
    query = Bool(
        must=_read_clauses(options.must, reader),
        filter=_read_clauses(options.filter, reader, _read_filter),
        should=_read_clauses(options.should, reader),
        must_not=_read_clauses(options.must_not, reader, _read_filter),
        boost=options.boost,
    )
    if not (query.must or query.filter or query.should):
        if not query.must_not:
            return MatchAll(boost=options.boost)
        if options.adjust_pure_negative:
            query.filter = [MatchAll()]
            return query
    return with_minimum(query, options.minimum_should_match)


def build_dis_max(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("dis_max", body, DisMaxOptions)
    queries = _read_clauses(options.queries, reader)
    return DisMax(queries, options.tie_breaker, boost=options.boost) if queries else MatchNone()


def build_constant_score(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("constant_score", body, ConstantScoreOptions)
    return ConstantScore(_read_filter(reader, options.filter), boost=options.boost)


def _read_filter(reader: QueryReader, body: Any) -> Query:
    query = reader.read(body)
    is_costly = not _COSTLY_FILTERS.isdisjoint(body) and "rewrite" not in str(body)
    mapping = reader.scope.mapping
    return CachedFilter(query) if is_costly and mapping.settings.query_cache_enabled and not mapping.runtime else query


def build_boosting(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("boosting", body, BoostingOptions)
    positive, negative = reader.read(options.positive), reader.read(options.negative)
    return Boosting(positive, negative, options.negative_boost, boost=options.boost)


def build_wrapper(body: dict[str, Any], reader: QueryReader) -> Query:
    return reader.read(unwrap(body))


def unwrap(body: dict[str, Any]) -> Any:
    """The query that a `wrapper` holds."""
    options = read_options("wrapper", body, WrapperOptions)
    try:
        return msgspec.json.decode(base64.b64decode(options.query))
    except (ValueError, RecursionError, msgspec.DecodeError) as problem:
        raise ParsingError(f"[wrapper] query must be JSON in base64: {problem}") from None


def _read_clauses(
    clauses: Any, reader: QueryReader, read: Callable[[QueryReader, Any], Query] = QueryReader.read
) -> list[Query]:
    """Clients send a list, one query, or null."""
    if isinstance(clauses, list):
        return [read(reader, clause) for clause in clauses]
    return [] if clauses is None else [read(reader, clauses)]
