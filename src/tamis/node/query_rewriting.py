"""Fetches the documents that a query refers to before any shard reads it, since they may lie on any node."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.mapping.source import SourceFilter, values_at
from tamis.node import reading
from tamis.node.node import Node
from tamis.query.dsl.compound import unwrap
from tamis.query.dsl.options import Parameters, read_options
from tamis.query.limits import MAX_CLAUSES, TooManyClausesError
from tamis.search.request import SearchRequest

USER_DATA = ("params", "doc")  # keys under which nothing is a query

Clause = dict[str, Any]


class Rewriter(NamedTuple):
    """Both are given the parameters of a query of one kind."""

    is_needed: Callable[[Clause], bool]
    rewrite: Callable[[Node, RequestContext, Clause], Awaitable[Clause]]  # gives the query to put in its place


class TermsLookup(Parameters):
    index: str
    id: str | int
    path: str
    routing: str | None = None


async def rewrite_search(node: Node, context: RequestContext, request: SearchRequest) -> SearchRequest:
    queries = [request.query, request.post_filter, *[stage.query.rescore_query for stage in request.rescore]]
    if not _clauses_to_rewrite(queries):
        return request
    query, post_filter, *rescore_queries = queries = await rewrite_queries(node, context, queries)
    rescore = tuple(
        replace(stage, query=replace(stage.query, rescore_query=rescore_query))
        for stage, rescore_query in zip(request.rescore, rescore_queries, strict=True)
    )
    body_size = request.body_size + len(msgspec.json.encode(queries))
    return replace(request, query=query, post_filter=post_filter, rescore=rescore, body_size=body_size)


async def rewrite_queries(node: Node, context: RequestContext, queries: list[Any]) -> list[Any]:
    """Copies of the queries that refer to no document."""
    queries, count = msgspec.json.decode(msgspec.json.encode(queries)), 0
    while clauses := _clauses_to_rewrite(queries):
        count += len(clauses)
        if count > MAX_CLAUSES:
            raise TooManyClausesError
        for clause in clauses:
            kind, parameters = clause.popitem()
            clause.update(await REWRITERS[kind].rewrite(node, context, parameters))
    return queries


def _clauses_to_rewrite(queries: list[Any]) -> list[Clause]:
    found, pending = [], queries[:]
    while pending:
        value = pending.pop()
        if type(value) is not dict:
            continue
        for key, inner in value.items():
            if type(inner) is dict:
                if key in REWRITERS and len(value) == 1 and REWRITERS[key].is_needed(inner):
                    found.append(value)
                elif key not in USER_DATA:
                    pending.append(inner)
            elif type(inner) is list and inner and type(inner[0]) is dict:
                pending += inner
    return found


def _has_lookup(parameters: Clause) -> bool:
    return any(type(value) is dict and "path" in value for value in parameters.values())


async def _look_terms_up(node: Node, context: RequestContext, parameters: Clause) -> Clause:
    """A document that does not exist holds no terms."""
    name, given = next(entry for entry in parameters.items() if type(entry[1]) is dict)
    wanted = read_options("terms", given, TermsLookup)
    lookup = reading.Lookup(wanted.index, str(wanted.id), wanted.routing, source=SourceFilter.parse([wanted.path]))
    document = await reading.get(node, context, lookup, reading.Freshness())
    source = msgspec.json.decode(document.source) if document and document.source else {}
    terms = [value for value in values_at(source, wanted.path, False) if value is not None]
    return {"terms": parameters | {name: terms}}


async def _unwrap(_node: Node, _context: RequestContext, parameters: Clause) -> Clause:
    query = unwrap(parameters)
    return query if isinstance(query, dict) else {}


REWRITERS: dict[str, Rewriter] = {
    "terms": Rewriter(_has_lookup, _look_terms_up),
    "wrapper": Rewriter(lambda parameters: isinstance(parameters.get("query"), str), _unwrap),
}
