"""The queries that combine others, and the two that need no field."""

from typing import Any

from tamis.query.dsl.minimum_should_match import Minimum, with_minimum
from tamis.query.dsl.options import Options, TieBreaker, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.tree import Bool, ConstantScore, DisMax, MatchAll, MatchNone, Query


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


def build_match_all(body: dict[str, Any], _: QueryReader) -> Query:
    return MatchAll(boost=read_options("match_all", body, Options).boost)


def build_match_none(body: dict[str, Any], _: QueryReader) -> Query:
    return MatchNone(boost=read_options("match_none", body, Options).boost)


def build_bool(body: dict[str, Any], reader: QueryReader) -> Query:
    options = read_options("bool", body, BoolOptions)
    query = Bool(
        must=_read_clauses(options.must, reader),
        filter=_read_clauses(options.filter, reader),
        should=_read_clauses(options.should, reader),
        must_not=_read_clauses(options.must_not, reader),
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
    return ConstantScore(reader.read(options.filter), boost=options.boost)


def _read_clauses(clauses: Any, reader: QueryReader) -> list[Query]:
    """Clients send a list, one query, or null."""
    if isinstance(clauses, list):
        return [reader.read(clause) for clause in clauses]
    return [] if clauses is None else [reader.read(clauses)]
