"""`_reindex`, `_update_by_query`, `_delete_by_query`, and their `_rethrottle`."""

import math
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, Response
from tamis.api.elastic.reindex_bodies import (
    members,
    read_destination,
    read_remote_source,
    read_scroll,
    read_source_names,
)
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search import QUERY_STRING_PARAMS, body_from_url, search_options, searched_indices
from tamis.api.elastic.source_parameters import SOURCE_PARAMS
from tamis.api.elastic.tasks import read_grouping, tasks_reply
from tamis.api.elastic.writes import write_options
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.hits.fetch import FetchOptions
from tamis.mapping.parameters import show
from tamis.node.names import Selection
from tamis.node.node import Node
from tamis.node.reindexing import job
from tamis.node.reindexing.changes import Change, Copying, Deletion, Rewriting
from tamis.node.reindexing.sources import LocalSource, Source
from tamis.node.reindexing.worker import Plan
from tamis.node.search import DEFAULT_SEARCH_OPTIONS
from tamis.node.security.access import needs
from tamis.node.task_control import TaskId
from tamis.node.update_scripts import DocumentScript
from tamis.script import parse_script
from tamis.search.request import SearchRequest
from tamis.settings import values

routes = Routes()

DEFAULT_KEEP_ALIVE_SECONDS = 300.0
_JOB_PARAMS = (
    *("refresh", "timeout", "wait_for_active_shards", "wait_for_completion"),
    *("requests_per_second", "scroll", "slices", "max_docs"),
)
_BY_QUERY_PARAMS = (
    *(*_JOB_PARAMS, *INDEX_OPTIONS, *QUERY_STRING_PARAMS, *SOURCE_PARAMS, "conflicts", "scroll_size", "search_timeout"),
    *("routing", "preference", "search_type", "request_cache", "sort", "from", "terminate_after", "stats", "version"),
)
_RETHROTTLE_PATHS = [f"/{name}/{{task}}/_rethrottle" for name in ("_reindex", "_update_by_query", "_delete_by_query")]


@routes.add(
    "POST", "/{index}/_delete_by_query", "/{index}/{type}/_delete_by_query", params=_BY_QUERY_PARAMS, body=Body.OPTIONAL
)
@needs(index="read")
async def delete_by_query(node: Node, request: Request) -> Response:
    body = request.json()
    controls = _Controls(request, body)
    search = _search_by_query(request, body, controls)
    if body.get("query") is None and "q" not in request.params:
        raise ValidationError("query is missing")
    search.fetch = FetchOptions(source=None, seq_no_primary_term=True)
    source = LocalSource(searched_indices(node, request), search, search_options(request))
    return await controls.perform(node, source, Deletion())


@routes.add(
    "POST",
    "/{index}/_update_by_query",
    "/{index}/{type}/_update_by_query",
    params=(*_BY_QUERY_PARAMS, "pipeline"),
    body=Body.OPTIONAL,
)
@needs(index="read")
async def update_by_query(node: Node, request: Request) -> Response:
    body = request.json()
    controls, script = _Controls(request, body), _script(node, body)
    search = _search_by_query(request, body, controls)
    search.fetch = _with_source(search, version=script is not None, seq_no_primary_term=True)
    source = LocalSource(searched_indices(node, request), search, search_options(request))
    return await controls.perform(node, source, Rewriting(request.params.get("pipeline"), script))


@routes.add("POST", "/_reindex", params=(*_JOB_PARAMS, "require_alias"), body=Body.REQUIRED)
@needs(index="read create_doc")
async def reindex(node: Node, request: Request) -> Response:
    body = request.json()
    if "size" in body:
        raise IllegalArgumentError("invalid parameter [size], use [max_docs] instead")
    body = members("reindex", body, ("source", "dest", "script", "conflicts", "max_docs"))
    controls, script = _Controls(request, body), _script(node, body)
    destination = read_destination(body.get("dest", {}), request.flag("require_alias"))
    search_body = members("source", body.get("source", {}))
    names, remote = read_source_names(search_body.pop("index", [])), search_body.pop("remote", None)
    search = read_scroll(search_body, controls.max_docs)
    search.fetch = _with_source(search, version=script is not None or destination.version_type != "internal")
    if not destination.target.index:
        raise ValidationError("index must be specified")
    if not names:
        raise ValidationError("use _all if you really want to copy from all existing indexes")
    source: Source
    if remote is None:
        source = LocalSource(await _readable(node, names), search, DEFAULT_SEARCH_OPTIONS)
    else:
        source = read_remote_source(remote, node.settings.reindex_tls, names, search_body, search.size)
        source.check_allowed(node.settings)
    await job.check_destination(node, destination.target, source)
    return await controls.perform(node, source, Copying(destination, script))


@routes.add("POST", *_RETHROTTLE_PATHS, params=("requests_per_second", "group_by"))
@needs(cluster="manage")
async def rethrottle(node: Node, request: Request) -> dict[str, Any]:
    if "requests_per_second" not in request.params:
        raise IllegalArgumentError("requests_per_second is a required parameter")
    grouping = read_grouping(request)
    found = await job.rethrottle(node, TaskId.parse(request.path["task"]), _rate(request))
    return tasks_reply(node, request, found, grouping, detailed=True)


class _Controls:
    """What the three endpoints share. Reading it takes its keys out of the body."""

    def __init__(self, request: Request, body: dict[str, Any]) -> None:
        self.max_docs = _max_docs(body.pop("max_docs", None), request.params.get("max_docs"))
        in_body = body.pop("conflicts", "abort")
        self._conflicts = request.params.get("conflicts", in_body)
        if self._conflicts not in ("proceed", "abort"):
            raise IllegalArgumentError(f'conflicts may only be "proceed" or "abort" but was [{show(self._conflicts)}]')
        self._rate, self._slices = _rate(request), _slices(request)
        self._keep_alive = request.value("scroll", values.duration, DEFAULT_KEEP_ALIVE_SECONDS)
        self._refreshes, self._waits = request.flag("refresh"), request.flag("wait_for_completion", default=True)
        self._write_options = replace(write_options(request), refresh="false")

    async def perform(self, node: Node, source: Source, change: Change) -> Response:
        proceeds = self._conflicts == "proceed"
        plan = Plan(source, change, self.max_docs, proceeds, self._rate, self._keep_alive, self._write_options)
        reindexing = job.Reindexing(node, plan, self._slices, self._refreshes)
        if not self._waits:
            return Response({"task": reindexing.start()})
        reply = await reindexing.run()
        return Response(reply, max((failure["status"] for failure in reply["failures"]), default=200))


def _search_by_query(request: Request, body: dict[str, Any], controls: _Controls) -> SearchRequest:
    """Here `timeout` is that of the writes, and `search_timeout` that of the search."""
    if request.flag("request_cache"):
        raise ValidationError("[request_cache] cannot be used in a scroll context")
    from_url = {key: value for key, value in body_from_url(request).items() if key != "timeout"}
    if "search_timeout" in request.params:
        from_url["timeout"] = request.params["search_timeout"]
    if "scroll_size" in request.params:
        from_url["size"] = request.integer("scroll_size", 0)
    return read_scroll(body | from_url, controls.max_docs)


def _with_source(search: SearchRequest, version: bool, seq_no_primary_term: bool = False) -> FetchOptions:
    if search.fetch.source is None:
        raise ValidationError("_source:false is not supported in this context")
    return FetchOptions(search.fetch.source, version=version, seq_no_primary_term=seq_no_primary_term)


@needs(index="read")
async def _readable(node: Node, names: list[str]) -> Selection:
    return node.resolve(names)


def _script(node: Node, body: dict[str, Any]) -> DocumentScript | None:
    given = body.pop("script", None)
    return None if given is None else DocumentScript(parse_script(given), node.cluster.state.scripts)


def _max_docs(*given: Any) -> int | None:
    """-1 is no limit."""
    try:
        limits = [values.integer(-values.MAX_INT)(show(each)) for each in given if each is not None]
    except ValueError as problem:
        raise IllegalArgumentError(f"Failed to parse [max_docs]: {problem}") from None
    if len(set(limits)) > 1:
        raise IllegalArgumentError(f"[max_docs] set to two different values [{limits[0]}] and [{limits[1]}]")
    if not limits or limits[0] == -1:
        return None
    if limits[0] < 0:
        raise IllegalArgumentError(f"[max_docs] parameter cannot be negative, found [{limits[0]}]")
    if limits[0] == 0:
        raise ValidationError("maxDocs should be greater than 0 if the request is limited to some number of documents")
    return limits[0]


def _rate(request: Request) -> float:
    with suppress(ValueError):
        rate = float(request.params.get("requests_per_second", -1))
        if rate == -1 or rate > 0:
            return math.inf if rate == -1 else max(rate, 1e-30)  # still above zero when slices share it
    raise IllegalArgumentError("[requests_per_second] must be a float greater than 0. Use -1 to disable throttling.")


def _slices(request: Request) -> int | None:
    text = request.params.get("slices", "1")
    try:
        return None if text == "auto" else values.integer(1)(text)
    except ValueError:
        raise IllegalArgumentError(
            f'[slices] must be a positive integer or the string "auto", but was [{text}]'
        ) from None
