"""`_search` and `_count`."""

import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from tamis.api.elastic.collapsed_hits import expand_groups
from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search_replies import clusters_header, search_reply, shards_header
from tamis.api.elastic.source_parameters import SOURCE_PARAMS, source_filter
from tamis.errors import IllegalArgumentError, TamisError, ValidationError
from tamis.node import paging
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.paging import Bookmark
from tamis.node.remotes.clusters import spread_names
from tamis.node.remotes.federation import search_clusters
from tamis.node.search import DEFAULT_SEARCH_OPTIONS, SearchOptions, SearchResult, search
from tamis.node.security.access import needs
from tamis.node.type_names import has_type
from tamis.search.request import COUNT_ALL, COUNT_NONE, SearchRequest, parse_count, parse_search
from tamis.settings import IndexSettings
from tamis.settings.values import duration

routes = Routes()
Searcher = Callable[[SearchRequest], Awaitable[SearchResult]]

SEARCH_TASK = "indices:data/read/search"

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
    *("explain", "terminate_after", "stats", "min_score"),
)
_SUGGEST_PARAMS = {"suggest_field": "field", "suggest_mode": "suggest_mode", "suggest_size": "size"}
# These tune what we do not have, so only their spelling is checked.
_IDLE_FLAGS = ("ccs_minimize_roundtrips", "ignore_throttled")
_OPTION_PARAMS = {
    *("routing", "preference", "search_type", "allow_partial_search_results", "max_concurrent_shard_requests"),
    *("batched_reduce_size", "pre_filter_shard_size", *_IDLE_FLAGS),
}
_BODY_IN_URL = {
    *(*QUERY_STRING_PARAMS, *_BODY_PARAMS, *SOURCE_PARAMS, *_SUGGEST_PARAMS),
    *("suggest_text", "sort", "stored_fields", "docvalue_fields"),
}
_SEARCH_PARAMS = (
    *(*INDEX_OPTIONS, *_BODY_IN_URL, *_OPTION_PARAMS, "scroll", "request_cache"),
    *("rest_total_hits_as_int", "typed_keys", "include_named_queries_score"),
)
_COUNT_PARAMS = (
    *(*INDEX_OPTIONS, *QUERY_STRING_PARAMS),
    *("routing", "preference", "ignore_throttled", "min_score", "terminate_after"),
)


@routes.add(
    "GET POST", "/_search", "/{index}/_search", "/{index}/{type}/_search", params=_SEARCH_PARAMS, body=Body.OPTIONAL
)
@needs(index="read")
async def search_indices(node: Node, request: Request) -> dict[str, Any]:
    return await node.tasks.run(SEARCH_TASK, request.path.get("index", "_all"), _answer(node, request))


async def _answer(node: Node, request: Request) -> dict[str, Any]:
    started, context = time.monotonic(), request.context
    wanted, options = read_search(request), search_options(request)
    if "scroll" in request.params:
        bookmark, result = await _start_scroll(node, request, wanted, options)
        return {"_scroll_id": bookmark.encode(), **search_reply(request, wanted, result, started)}
    run: Searcher
    if wanted.point_in_time is not None:
        if "index" in request.path or options.routings or options.preference:
            raise ValidationError("[indices], [routing] and [preference] cannot be used with point in time")
        bookmark, keep_alive = (
            Bookmark.decode(wanted.point_in_time.id),
            read_keep_alive(wanted.point_in_time.keep_alive),
        )
        indices = bookmark.indices(node)
        run = partial(paging.search_pinned, node, context, bookmark, options=options, keep_alive=keep_alive)
    elif wanted.slice is not None:
        raise ValidationError("[slice] can only be used with [scroll] or [point-in-time] requests")
    else:
        indices, run = _searcher(node, request, options)
    result = await run(wanted)
    if wanted.collapse and result.hits:
        every_settings = [index.settings for index in indices] or [IndexSettings()]  # all may be remote
        window_limit = min(settings.max_inner_result_window for settings in every_settings)
        await expand_groups(wanted, result.hits, run, window_limit, request.flag("rest_total_hits_as_int"))
    reply = search_reply(request, wanted, result, started)
    return {"pit_id": wanted.point_in_time.id, **reply} if wanted.point_in_time else reply


async def _start_scroll(
    node: Node, request: Request, wanted: SearchRequest, options: SearchOptions
) -> tuple[Bookmark, SearchResult]:
    conflicts = {
        "[size] cannot be [0]": wanted.size == 0,
        "using [from] is not allowed": wanted.offset,
        "disabling [track_total_hits] is not allowed": wanted.count_limit == COUNT_NONE,
        "using [rescore] is not allowed": wanted.rescore,
        "using [point in time] is not allowed": wanted.point_in_time,
        "[request_cache] cannot be used": wanted.use_cache,
        "[search_after] cannot be used": wanted.search_after,
        "cannot use `collapse`": wanted.collapse,
    }
    if problem := next((problem for problem, applies in conflicts.items() if applies), None):
        raise ValidationError(f"{problem} in a scroll context")
    wanted.count_limit = COUNT_ALL
    keep_alive = request.value("scroll", duration, 0.0)
    bookmark = await paging.pin_views(
        node, request.context, searched_indices(node, request), options, keep_alive, wanted
    )
    try:
        return bookmark, await paging.search_pinned(node, request.context, bookmark, wanted, options, keep_alive)
    except TamisError:
        await paging.free(node, [bookmark])
        raise


def read_keep_alive(given: Any) -> float | None:
    try:
        return None if given is None else duration(str(given))
    except ValueError as problem:
        raise IllegalArgumentError(f"Failed to parse the keep-alive time [{given}]: {problem}") from None


@routes.add(
    "GET POST", "/_count", "/{index}/_count", "/{index}/{type}/_count", params=_COUNT_PARAMS, body=Body.OPTIONAL
)
@needs(index="read")
async def count(node: Node, request: Request) -> dict[str, Any]:
    wanted = parse_count(request.json() | body_from_url(request), len(request.body))
    _, run = _searcher(node, request, search_options(request))
    result = await node.tasks.run(SEARCH_TASK, request.path.get("index", "_all"), run(wanted))
    early = {"terminated_early": result.page.terminated_early} if wanted.terminate_after else {}
    return {"count": result.page.total, **early, "_shards": shards_header(result), **clusters_header(result)}


def _searcher(node: Node, request: Request, options: SearchOptions) -> tuple[Selection, Searcher]:
    """The local indices, and a function that searches them with any remote ones."""
    spread = spread_names(node, request.names("index")) if ":" in request.path.get("index", "") else None
    if spread is None or "type" in request.path:
        indices = searched_indices(node, request)
        return indices, partial(search, node, request.context, indices, options=options)
    lenience = request.index_options()
    indices = node.resolve(spread.local, lenience) if spread.local else Selection()
    return indices, partial(search_clusters, node, request.context, indices, spread, lenience, options=options)


def searched_indices(node: Node, request: Request) -> Selection:
    indices = node.resolve(request.names("index"), request.index_options())
    if "type" not in request.path:
        return indices
    type_names = request.names("type")
    return indices.only(index for index in indices if any(has_type(index.metadata, name) for name in type_names))


def read_search(request: Request) -> SearchRequest:
    body = request.json()
    if not request.params:
        return parse_search(body, len(request.body))
    if not _BODY_IN_URL.isdisjoint(request.params):
        body |= body_from_url(request)
    total_as_int = request.flag("rest_total_hits_as_int")
    if total_as_int:
        body.setdefault("track_total_hits", True)
    wanted = parse_search(body, len(request.body))
    wanted.use_cache = request.flag("request_cache") if "request_cache" in request.params else None
    if wanted.aggregations is not None:
        wanted.aggregations.typed_keys = request.flag("typed_keys")
        wanted.aggregations.total_as_int = total_as_int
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
    if suggester := {key: params[name] for name, key in _SUGGEST_PARAMS.items() if name in params}:
        text = params.get("suggest_text", params.get("q"))
        body["suggest"] = {suggester.get("field", ""): {"text": text, "term": suggester}}
    elif "suggest_text" in params:
        raise IllegalArgumentError("[suggest_text] needs the parameter [suggest_field]")
    if "sort" in params:
        body["sort"] = [_sort_clause(text) for text in request.names("sort")]
    body |= {name: request.names(name) for name in ("stored_fields", "docvalue_fields") if name in params}
    if not params.keys().isdisjoint(SOURCE_PARAMS):
        source = source_filter(request, None)
        body["_source"] = False if source is None else {"includes": [*source.includes], "excludes": [*source.excludes]}
    return body


def _sort_clause(text: str) -> str | dict[str, str]:
    field, colon, order = text.rpartition(":")
    return {field: order} if colon else text


def search_options(request: Request) -> SearchOptions:
    params = request.params
    if _OPTION_PARAMS.isdisjoint(params):
        return DEFAULT_SEARCH_OPTIONS
    _check_idle_params(request)
    search_type = params.get("search_type", "query_then_fetch")
    if search_type not in ("query_then_fetch", "dfs_query_then_fetch"):
        raise IllegalArgumentError(f"No search type for [{search_type}]")
    if (skip_above := request.integer("pre_filter_shard_size", None)) is not None and skip_above < 1:
        raise IllegalArgumentError("preFilterShardSize must be >= 1")
    return SearchOptions(
        skip_above=skip_above,
        routings=request.names("routing"),
        preference=params.get("preference", ""),
        dfs=search_type == "dfs_query_then_fetch",
        concurrency=request.integer("max_concurrent_shard_requests", DEFAULT_SEARCH_OPTIONS.concurrency, minimum=1),
        allow_partial=request.flag("allow_partial_search_results")
        if "allow_partial_search_results" in params
        else None,
    )


def _check_idle_params(request: Request) -> None:
    for name in _IDLE_FLAGS:
        request.flag(name)
    if request.integer("batched_reduce_size", 2) < 2:
        raise IllegalArgumentError("batchedReduceSize must be >= 2")
