"""`_refresh`, `_flush`, `_forcemerge` and `_cache/clear`."""

from functools import partial

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, Response
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import shards_header
from tamis.errors import ValidationError
from tamis.node import broadcast
from tamis.node.caches import Caches, clear_caches
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.task_results import start_task

routes = Routes()

_MERGE_TASK = "indices:admin/forcemerge"
_CACHES = ("query", "request", "fielddata")


@routes.add("GET POST", "/_refresh", "/{index}/_refresh", params=INDEX_OPTIONS)
@needs(index="maintenance")
async def refresh(node: Node, request: Request) -> Response:
    indices = node.resolve(request.names("index"), request.index_options())
    return _report(await broadcast.refresh(node, request.context, indices))


@routes.add("GET POST", "/_flush", "/{index}/_flush", params=(*INDEX_OPTIONS, "force", "wait_if_ongoing"))
@needs(index="maintenance")
async def flush(node: Node, request: Request) -> Response:
    force = request.flag("force")
    if not request.flag("wait_if_ongoing", default=True) and force:
        raise ValidationError("wait_if_ongoing must be true for a force flush")
    indices = node.resolve(request.names("index"), request.index_options())
    return _report(await broadcast.flush(node, request.context, indices, force))


@routes.add(
    "POST",
    "/_forcemerge",
    "/{index}/_forcemerge",
    params=(*INDEX_OPTIONS, "max_num_segments", "only_expunge_deletes", "flush", "wait_for_completion"),
)
@needs(index="maintenance")
async def force_merge(node: Node, request: Request) -> Response:
    unlimited = request.params.get("max_num_segments") == "-1"
    goal = broadcast.ForceMerge(
        max_segments=None if unlimited else request.integer("max_num_segments", None, minimum=1),
        only_expunge_deletes=request.flag("only_expunge_deletes"),
        flush=request.flag("flush", default=True),
    )
    indices = node.resolve(request.names("index"), request.index_options())
    merging = partial(broadcast.force_merge, node, request.context, indices, goal)
    description = f"Force-merge indices [{', '.join(index.name for index in indices)}]"
    if request.flag("wait_for_completion", default=True):
        return _report(await node.tasks.run(_MERGE_TASK, description, merging(), cancellable=False))

    async def merge_and_report() -> object:
        return _report(await merging()).content

    return Response({"task": start_task(node, _MERGE_TASK, description, merge_and_report)})


@routes.add("POST", "/_cache/clear", "/{index}/_cache/clear", params=(*INDEX_OPTIONS, *_CACHES, "fields", "index"))
@needs(index="manage")
async def clear_cache(node: Node, request: Request) -> Response:
    query, requests, fielddata = map(request.flag, _CACHES)
    fielddata = fielddata or bool(request.names("fields"))
    which = Caches(query, requests, fielddata) if query or requests or fielddata else Caches()
    indices = node.resolve(request.names("index"), request.index_options())
    return _report(await clear_caches(node, request.context, indices, which))


def _report(outcome: broadcast.Outcome[None]) -> Response:
    status = outcome.failures[0].error.status if outcome.failures else 200
    return Response({"_shards": shards_header(outcome)}, status)
