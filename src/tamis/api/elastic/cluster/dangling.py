"""`_dangling`."""

from collections.abc import Awaitable, Callable
from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request, Response
from tamis.api.elastic.nodes import nodes_header
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.errors import IllegalArgumentError
from tamis.node import dangling
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import IndexSettings

routes = Routes()


@routes.add("GET", "/_dangling")
@needs(cluster="manage")
async def list_indices(node: Node, _request: Request) -> dict[str, Any]:
    found = await dangling.survey(node)
    indices = [
        {
            "index_name": metadata.name,
            "index_uuid": metadata.uuid,
            "creation_date_millis": int(IndexSettings(metadata.settings).creation_date),
            "node_ids": sorted(copies),
        }
        for metadata, copies in found.indices.values()
    ]
    indices.sort(key=lambda index: str(index["index_name"]))
    return nodes_header(node, found.asked, found.failures) | {"dangling_indices": indices}


@routes.add("POST", "/_dangling/{index_uuid}", params=(*TIMEOUTS, "accept_data_loss"))
@needs(cluster="manage")
async def import_index(node: Node, request: Request) -> Response:
    return await _settle(node, request, dangling.import_index)


@routes.add("DELETE", "/_dangling/{index_uuid}", params=(*TIMEOUTS, "accept_data_loss"))
@needs(cluster="manage")
async def delete_index(node: Node, request: Request) -> Response:
    return await _settle(node, request, dangling.delete_index)


async def _settle(node: Node, request: Request, decision: Callable[[Node, str], Awaitable[None]]) -> Response:
    if not request.flag("accept_data_loss"):
        raise IllegalArgumentError("accept_data_loss must be set to true")
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await decision(node, request.path["index_uuid"])
    return Response(await timeouts.acknowledgement(node), 202)
