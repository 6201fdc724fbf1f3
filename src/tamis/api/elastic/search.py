"""`_search` and `_count`."""

import time
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.source_parameters import SOURCE_PARAMS, source_filter
from tamis.errors import IllegalArgumentError
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.search import DEFAULT_SEARCH_OPTIONS, SearchOptions, SearchResult, search
from tamis.node.search_failures import distinct_failures
from tamis.node.type_names import has_type
from tamis.search.request import COUNT_ALL, COUNT_NONE, SearchRequest, parse_count, parse_search
from tamis.search.results import Page

routes = Routes()

# The parameters that go with `q`, and their names in a query_string query.
QUERY_STRING_PARAMS = {
    "q": "query",
    "df": "default_field",
    "analyzer": "analyzer",
    "analyze_wildcard": "analyze_wildcard",
    "default_operator": "default_operator",
    "lenient": "lenient",
}
# These stand for the body's key of the same name, and win over it.
_BODY_PARAMS = (
    *("from", "size", "timeout", "track_scores", "track_total_hits", "version", "seq_no_primary_term"),
    *("explain", "terminate_after", "docvalue_fields", "stats", "min_score"),
)
_UNSUPPORTED_PARAMS = ("scroll", "suggest_field", "suggest_mode", "suggest_size", "suggest_text")
# These tune what we do not have, or shape parts of a reply that we do not give, so only their spelling is checked.
_IDLE_FLAGS = ("request_cache", "ccs_minimize_roundtrips", "ignore_throttled", "typed_keys")
_OPTION_PARAMS = (
    *("routing", "preference", "search_type", "allow_partial_search_results", "max_concurrent_shard_requests"),
    *("batched_reduce_size", "pre_filter_shard_size", *_IDLE_FLAGS, *_UNSUPPORTED_PARAMS),
)
_SHARED_PARAMS = (*INDEX_OPTIONS, *QUERY_STRING_PARAMS)
_SEARCH_PARAMS = (
    *(*_SHARED_PARAMS, *_BODY_PARAMS, *_OPTION_PARAMS, *SOURCE_PARAMS),
    *("sort", "stored_fields", "rest_total_hits_as_int", "include_named_queries_score"),
)
_COUNT_PARAMS = (*_SHARED_PARAMS, "routing", "preference", "ignore_throttled", "min_score", "terminate_after")


@routes.add(
    "GET POST", "/_search", "/{index}/_search", "/{index}/{type}/_search", params=_SEARCH_PARAMS, body=Body.OPTIONAL
)
async def search_indices(node: Node, request: Request) -> dict[str, Any]:
    started = time.monotonic()
    total_as_int = request.flag("rest_total_hits_as_int")
    wanted = _search_request(request, total_as_int)
    options = search_options(request)
    result = await search(node, request.context, _indices(node, request), wanted, options)
    page = result.page
    return {
        "took": int((time.monotonic() - started) * 1000),
        "timed_out": page.timed_out,
        "_shards": _shards(result),
        "hits": {**_total(page, wanted, total_as_int), "max_score": page.max_score, "hits": result.hits},
    }


@routes.add(
    "GET POST", "/_count", "/{index}/_count", "/{index}/{type}/_count", params=_COUNT_PARAMS, body=Body.OPTIONAL
)
async def count(node: Node, request: Request) -> dict[str, Any]:
    wanted = parse_count(request.json() | body_from_url(request), len(request.body))
    result = await search(node, request.context, _indices(node, request), wanted, search_options(request))
    return {"count": result.page.total, "_shards": _shards(result)}


def _indices(node: Node, request: Request) -> list[Index]:
    indices = node.resolve(request.names("index"), request.index_options())
    if "type" not in request.path:
        return indices
    type_names = request.names("type")
    return [index for index in indices if any(has_type(index.metadata, name) for name in type_names)]


def _search_request(request: Request, total_as_int: bool) -> SearchRequest:
    body = request.json()
    if not request.params:
        return parse_search(body, len(request.body))
    body |= body_from_url(request)
    if total_as_int:
        body.setdefault("track_total_hits", True)
    wanted = parse_search(body, len(request.body))
    wanted.named_scores = request.flag("include_named_queries_score")
    if total_as_int and wanted.count_limit not in (COUNT_ALL, COUNT_NONE):
        raise IllegalArgumentError(
            "[rest_total_hits_as_int] cannot be used if the tracking of total hits is not accurate, "
            f"got {wanted.count_limit}"
        )
    return wanted


def body_from_url(request: Request) -> dict[str, Any]:
    params = request.params
    body: dict[str, Any] = {name: params[name] or "true" for name in _BODY_PARAMS if name in params}
    if query_string := {key: params[name] for name, key in QUERY_STRING_PARAMS.items() if name in params}:
        if "q" not in params:
            raise IllegalArgumentError(f"[{min(params.keys() & QUERY_STRING_PARAMS)}] needs the parameter [q]")
        body["query"] = {"query_string": query_string}
    if "sort" in params:
        body["sort"] = [_sort_clause(text) for text in request.names("sort")]
    if "stored_fields" in params:
        body["stored_fields"] = request.names("stored_fields")
    if not params.keys().isdisjoint(SOURCE_PARAMS):
        source = source_filter(request, None)
        body["_source"] = False if source is None else {"includes": [*source.includes], "excludes": [*source.excludes]}
    return body


def _sort_clause(text: str) -> str | dict[str, str]:
    field, colon, order = text.rpartition(":")
    return {field: order} if colon else text


def search_options(request: Request) -> SearchOptions:
    params = request.params
    if params.keys().isdisjoint(_OPTION_PARAMS):
        return DEFAULT_SEARCH_OPTIONS
    _check_idle_params(request)
    search_type = params.get("search_type", "query_then_fetch")
    if search_type not in ("query_then_fetch", "dfs_query_then_fetch"):
        raise IllegalArgumentError(f"No search type for [{search_type}]")
    return SearchOptions(
        routings=request.names("routing"),
        preference=params.get("preference", ""),
        dfs=search_type == "dfs_query_then_fetch",
        concurrency=request.integer("max_concurrent_shard_requests", DEFAULT_SEARCH_OPTIONS.concurrency, minimum=1),
        allow_partial=request.flag("allow_partial_search_results")
        if "allow_partial_search_results" in params
        else None,
    )


def _check_idle_params(request: Request) -> None:
    for name in _UNSUPPORTED_PARAMS:
        if name in request.params:
            raise IllegalArgumentError(f"[{name}] is not supported in a search")
    for name in _IDLE_FLAGS:
        request.flag(name)
    if request.integer("pre_filter_shard_size", 1) < 1:
        raise IllegalArgumentError("preFilterShardSize must be >= 1")
    if request.integer("batched_reduce_size", 2) < 2:
        raise IllegalArgumentError("batchedReduceSize must be >= 2")


def _total(page: Page, wanted: SearchRequest, as_int: bool) -> dict[str, Any]:
    if wanted.count_limit == COUNT_NONE:
        return {"total": -1} if as_int else {}
    return {
        "total": page.total if as_int else {"value": page.total, "relation": "eq" if page.total_is_exact else "gte"}
    }


def _shards(result: SearchResult) -> dict[str, Any]:
    total, failed = result.shard_count, len(result.failures)
    header: dict[str, Any] = {"total": total, "successful": total - failed, "skipped": 0, "failed": failed}
    if failed:
        header["failures"] = [failure.describe() for failure in distinct_failures(result.failures)]
    return header
