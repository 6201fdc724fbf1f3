"""The Collections API. A collection is an index, and a replica is one of a shard's copies."""

from typing import Any

from tamis.api.solr.params import UnservedError
from tamis.api.solr.routes import Request, Routes, Sections
from tamis.api.solr.schema.description import Description
from tamis.cluster.index_parts import Alias
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import ShardRecord
from tamis.errors import IllegalArgumentError
from tamis.node.health import index_health, worst
from tamis.node.index import Index
from tamis.node.indices import create_index, delete_indices
from tamis.node.management import aliases
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

PATH = "admin/collections"

_CREATE_PARAMS = ("name", "numShards", "replicationFactor", "nrtReplicas", "router.name", "collection.configName")
_IDLE_PARAMS = ("maxShardsPerNode", "waitForFinalState")
_SETTINGS = {
    "routing_separator": "!",
    # Solr has none of these limits. A request's memory budget still holds.
    **dict.fromkeys(("max_result_window", "max_ngram_diff", "max_shingle_diff"), values.MAX_INT),
}


@routes.add("GET POST", f"{PATH}/CREATE", params=("action", *_CREATE_PARAMS, *_IDLE_PARAMS), changes=True)
@needs(index="create_index")
async def create_collection(node: Node, request: Request) -> Sections:
    params = request.params
    params.choice("router.name", "compositeId")
    params.choice("collection.configName", "_default")
    copies = params.value("nrtReplicas" if "nrtReplicas" in params else "replicationFactor", values.integer(1), 1)
    counts = {"number_of_shards": params.value("numShards", values.integer(1), 1), "number_of_replicas": copies - 1}
    mapping = Description.default().mapping()
    index = await create_index(node, request.context, params.required("name"), _SETTINGS | counts, mapping)
    return {"success": {_node_name(node.record): {"responseHeader": {"status": 0}, "core": index.name}}}


@routes.add("GET POST", f"{PATH}/DELETE", params=("action", "name"), changes=True)
@needs(index="delete_index")
async def delete_collection(node: Node, request: Request) -> Sections:
    options = IndexOptions(allow_aliases=False, allow_streams=False, forbid_closed=False)
    await delete_indices(node, request.context, [_one_name(request)], options)
    return {"success": {_node_name(node.record): {"responseHeader": {"status": 0}}}}


@routes.add("GET POST", f"{PATH}/LIST", params=("action",))
@needs(index="view_index_metadata")
async def list_collections(node: Node, request: Request) -> Sections:
    return {"collections": [index.name for index in node.resolve([])]}


@routes.add("GET POST", f"{PATH}/CREATEALIAS", params=("action", "name", "collections"), changes=True)
@needs(index="manage")
async def create_alias(node: Node, request: Request) -> Sections:
    """It replaces an alias of that name in one step. Updates go to the first collection."""
    name, members = _one_name(request), request.params.names("collections")
    if not members:
        raise IllegalArgumentError("Missing required parameter: collections")
    actions: list[aliases.AliasAction] = []
    if name in node.names.aliases:
        actions.append(aliases.Remove(list(node.names.aliases[name]), [name]))
    actions += [aliases.Add([each], {name: Alias(is_write_index=each == members[0])}) for each in members]
    await aliases.update_aliases(node, actions)
    return {}


@routes.add("GET POST", f"{PATH}/DELETEALIAS", params=("action", "name"), changes=True)
@needs(index="manage")
async def delete_alias(node: Node, request: Request) -> Sections:
    await aliases.update_aliases(node, [aliases.Remove(["*"], [_one_name(request)], must_exist=True)])
    return {}


@routes.add("GET POST", f"{PATH}/LISTALIASES", params=("action",))
@needs(index="view_index_metadata")
async def list_aliases(node: Node, request: Request) -> Sections:
    return {"aliases": _aliases(node), "properties": {}}


@routes.add("GET POST", f"{PATH}/CLUSTERSTATUS", params=("action", "collection", "shard", "_route_"))
@needs(cluster="monitor")
async def cluster_status(node: Node, request: Request) -> Sections:
    indices = node.resolve(request.params.names("collection"))
    cluster = {
        "collections": {index.name: _collection_status(node, index, request) for index in indices},
        "aliases": _aliases(node),
        "live_nodes": sorted(map(_node_name, node.cluster.state.nodes.values())),
    }
    return {"cluster": cluster}


def _one_name(request: Request) -> str:
    name = request.params.required("name")
    if "*" in name or name == "_all":
        raise UnservedError("pattern as a [name]", name)
    return name


def _aliases(node: Node) -> dict[str, str]:
    members: dict[str, list[str]] = {}
    for index in node.resolve([]):
        for name, alias in aliases.select_aliases(index, ["*"]).items():
            known = members.setdefault(name, [])
            known.insert(0 if alias.is_write_index else len(known), index.name)
    return {name: ",".join(indices) for name, indices in members.items()}


def _collection_status(node: Node, index: Index, request: Request) -> dict[str, Any]:
    healths = index_health(node, index)
    shards = {
        _shard_name(each.record.number): {
            "state": "active",
            "health": each.status.name,
            "replicas": _replicas(node, index, each.record, request.scheme),
        }
        for each in healths
    }
    wanted = request.params.names("shard") or [*map(_shard_name, index.route(request.params.names("_route_")))]
    if unknown := set(wanted) - shards.keys():
        raise IllegalArgumentError(f"Collection: {index.name} shard: {min(unknown)} not found")
    return {
        "shards": {name: shards[name] for name in wanted or shards},
        "replicationFactor": node.copy_count(index),
        "router": {"name": "compositeId"},
        "configName": "_default",
        "health": worst(healths).name,
        "aliases": sorted(index.metadata.aliases),
    }


def _replicas(node: Node, index: Index, shard: ShardRecord, scheme: str) -> dict[str, Any]:
    nodes, replicas = node.cluster.state.nodes, {}
    for holder in (nodes[node_id] for node_id in sorted(shard.assigned) if node_id in nodes):
        replicas[f"core_{shard.number + 1}_{holder.name}"] = {
            "core": index.name,  # a client puts it after the base URL, and any node serves the whole collection
            "node_name": _node_name(holder),
            "base_url": f"{scheme}://{holder.http_address}/solr",
            "state": "active" if holder.id in shard.active else "recovering",
            "type": "NRT",
        } | ({"leader": "true"} if holder.id == shard.primary else {})
    return replicas


def _shard_name(number: int) -> str:
    return f"shard{number + 1}"


def _node_name(record: NodeRecord) -> str:
    return f"{record.http_address or record.name}_solr"
