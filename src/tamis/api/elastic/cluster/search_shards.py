"""`_search_shards`: the copies that a search would ask."""

from typing import Any

from tamis.api.elastic.cluster.shapes import describe_copy, describe_node
from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Routes
from tamis.cluster.copies import copies_of
from tamis.node.node import Node
from tamis.node.preference import Preference
from tamis.node.search_targets import alias_filters, choose_shards
from tamis.node.security.access import needs

routes = Routes()


@routes.add(
    "GET POST",
    "/_search_shards",
    "/{index}/_search_shards",
    params=(*INDEX_OPTIONS, "local", "master_timeout", "preference", "routing"),
)
@needs(index="view_index_metadata")
async def search_shards(node: Node, request: Request) -> dict[str, Any]:
    state, routings = node.cluster.state, request.names("routing")
    indices = node.resolve(request.names("index"), request.index_options())
    preference = Preference(node, request.params.get("preference", ""))
    shards = []
    for index, number in sorted(choose_shards(indices, routings, preference.shards), key=lambda target: target[0].name):
        record = state.shard(index.uuid, number)
        copies = {copy.node: copy for copy in copies_of(record, index.settings)}
        shards.append([describe_copy(index, copies[n]) for n in preference.order(record) if n in copies])
    filters = alias_filters(indices)

    def describe_index(name: str) -> dict[str, Any]:
        described = {
            "aliases": [route for route in indices.routes.get(name, ()) if route != name],
            "filter": filters.get(name),
        }
        return {key: part for key, part in described.items() if part}

    holders = {copy["node"] for copies in shards for copy in copies}
    return {
        "nodes": {record.id: describe_node(record) for record in state.nodes.values() if record.id in holders},
        "indices": {index.name: describe_index(index.name) for index in indices},
        "shards": shards,
    }
