"""`_close`, `_open` and `_block`."""

from dataclasses import replace
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, TIMEOUTS, Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import Timeouts, awaited_copies
from tamis.errors import IllegalArgumentError
from tamis.node.indices import check_destructive
from tamis.node.management import closing
from tamis.node.names import OPEN_OR_CLOSED, IndexOptions, Selection
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()

_PARAMS = (*TIMEOUTS, *INDEX_OPTIONS)
_CLOSED_ONES = replace(OPEN_OR_CLOSED, expand_wildcards=frozenset({"closed"}))


@routes.add("POST", "/{index}/_close", params=(*_PARAMS, "wait_for_active_shards"))
@needs(index="manage")
async def close_indices(node: Node, request: Request) -> dict[str, Any]:
    timeouts, wanted, indices = Timeouts(request), awaited_copies(request, 0), _named(node, request, OPEN_OR_CLOSED)
    results: dict[str, Any] = {index.name: {"closed": True} for index in indices if not index.metadata.is_closed}
    async with timeouts.for_commit():
        failures = await closing.close_indices(node, request.context, indices)
    for name, number, error in failures:
        shards = results.setdefault(name, {"closed": True}).setdefault("failedShards", {})
        shards[str(number)] = {"failures": [{"shard": number, "index": name, "reason": error.describe()}]}
    return await timeouts.readiness(node, indices, wanted) | {"indices": results}


@routes.add("POST", "/{index}/_open", params=(*_PARAMS, "wait_for_active_shards"))
@needs(index="manage")
async def open_indices(node: Node, request: Request) -> dict[str, Any]:
    timeouts, wanted, indices = Timeouts(request), awaited_copies(request), _named(node, request, _CLOSED_ONES)
    async with timeouts.for_commit():
        await closing.open_indices(node, indices)
    return await timeouts.readiness(node, indices, wanted)


@routes.add("PUT DELETE", "/{index}/_block/{block}", params=_PARAMS)
@needs(index="manage")
async def set_block(node: Node, request: Request) -> dict[str, Any]:
    timeouts, name, is_on = Timeouts(request), request.path["block"], request.method == "PUT"
    if name not in closing.BLOCK_NAMES:
        raise IllegalArgumentError(f"No block found with name {name}; there are [{', '.join(closing.BLOCK_NAMES)}]")
    indices = _named(node, request, OPEN_OR_CLOSED)
    async with timeouts.for_commit():
        await closing.set_block(node, request.context, indices, name, is_on)
    results = [{"name": index.name, "blocked" if is_on else "unblocked": True} for index in indices]
    acknowledgement = await timeouts.readiness(node, indices, 0) if is_on else await timeouts.acknowledgement(node)
    return acknowledgement | {"indices": results}


def _named(node: Node, request: Request, options: IndexOptions) -> Selection:
    check_destructive(node, request.names("index"))
    return node.resolve(request.names("index"), request.index_options(options))
