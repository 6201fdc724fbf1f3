"""`_refresh`, `_flush` and `_forcemerge`."""

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, Response
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import shards_header
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node import broadcast
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()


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
    if not request.flag("wait_for_completion", default=True):
        raise IllegalArgumentError("[wait_for_completion=false] is not supported, as there is no task API")
    unlimited = request.params.get("max_num_segments") == "-1"
    goal = broadcast.ForceMerge(
        max_segments=None if unlimited else request.integer("max_num_segments", None, minimum=1),
        only_expunge_deletes=request.flag("only_expunge_deletes"),
        flush=request.flag("flush", default=True),
    )
    indices = node.resolve(request.names("index"), request.index_options())
    return _report(await broadcast.force_merge(node, request.context, indices, goal))


def _report(outcome: broadcast.Outcome[None]) -> Response:
    status = outcome.failures[0].error.status if outcome.failures else 200
    return Response({"_shards": shards_header(outcome)}, status)
