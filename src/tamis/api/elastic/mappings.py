"""`_mapping`, `_analyze` and `_reload_search_analyzers`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, TIMEOUTS, Request, Response, warned
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.node import indices, inspection
from tamis.node.index import Index
from tamis.node.names import OPEN_AND_CLOSED, READING_METADATA, Selection
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()
_CHANGING = replace(OPEN_AND_CLOSED, allow_no_indices=False)
_READING = (*INDEX_OPTIONS, "local", "master_timeout")


@routes.add("GET", "/_mapping", "/_mappings", "/{index}/_mapping", "/{index}/_mappings", params=_READING)
@needs(index="view_index_metadata")
async def get_mapping(node: Node, request: Request) -> dict[str, Any]:
    found = node.resolve(request.names("index"), request.index_options(READING_METADATA))
    return {index.name: {"mappings": index.metadata.mapping} for index in found}


@routes.add(
    "PUT POST",
    "/{index}/_mapping",
    "/{index}/_mappings",
    params=(*TIMEOUTS, *INDEX_OPTIONS, "write_index_only"),
    body=Body.REQUIRED,
)
@needs(index="manage")
async def put_mapping(node: Node, request: Request) -> dict[str, bool]:
    timeouts = Timeouts(request)
    found = node.resolve(request.names("index"), request.index_options(_CHANGING))
    if request.flag("write_index_only"):
        found = found.only(index for index in found if _takes_writes(node, index, found))
    async with timeouts.for_commit():
        await indices.put_mapping(node, request.context, found, request.json())
    return await timeouts.acknowledgement(node)


@routes.add(
    "GET", "/_mapping/field/{fields}", "/{index}/_mapping/field/{fields}", params=(*_READING, "include_defaults")
)
@needs(index="view_index_metadata")
async def get_field_mapping(node: Node, request: Request) -> dict[str, Any]:
    reply = {}
    for index in node.resolve(request.names("index"), request.index_options(READING_METADATA)):
        definitions = inspection.field_definitions(index, request.names("fields"), request.flag("include_defaults"))
        reply[index.name] = {
            "mappings": {
                name: {"full_name": name, "mapping": {name.rpartition(".")[2]: definition} if definition else {}}
                for name, definition in definitions.items()
            }
        }
    return reply


@routes.add("GET POST", "/_analyze", "/{index}/_analyze", params=("index",), body=Body.REQUIRED)
@needs(index="manage")
async def analyze(node: Node, request: Request) -> Response:
    name = request.path.get("index") or request.params.get("index")
    index = node.names.for_reading(name)[0] if name else None
    return warned(*await inspection.analyze(node, request.context, index, request.json()))


@routes.add("GET POST", "/{index}/_reload_search_analyzers", params=INDEX_OPTIONS)
@needs(index="manage")
async def reload_search_analyzers(node: Node, request: Request) -> dict[str, Any]:
    found = node.resolve(request.names("index"), request.index_options())
    await indices.reload_search_analyzers(node, request.context, found)
    return reload_details(node, found)


def reload_details(node: Node, found: Sequence[Index]) -> dict[str, Any]:
    node_ids = sorted(node.cluster.state.nodes)
    details = [
        {
            "index": index.name,
            "reloaded_analyzers": index.mapping.analysis.updateable_analyzers(),
            "reloaded_node_ids": node_ids,
        }
        for index in found
    ]
    count = len(found) * len(node_ids)
    return {"_shards": {"total": count, "successful": count, "failed": 0}, "reload_details": details}


def _takes_writes(node: Node, index: Index, found: Selection) -> bool:
    return any(node.names.for_writing(name) is index for name in found.routes.get(index.name, [index.name]))
