"""`_shard_stores`."""

from typing import Any

from tamis.api.elastic.cluster.shapes import describe_node
from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Routes
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import Cause, ShardRecord
from tamis.errors import IllegalArgumentError, TamisError
from tamis.node.health import index_health
from tamis.node.management.stores import survey_stores
from tamis.node.names import OPEN_AND_CLOSED
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()

_STATUSES = {"green", "yellow", "red", "all"}


@routes.add("GET", "/_shard_stores", "/{index}/_shard_stores", params=(*INDEX_OPTIONS, "status"))
@needs(index="monitor")
async def shard_stores(node: Node, request: Request) -> dict[str, Any]:
    statuses, nodes = set(request.names("status") or ("yellow", "red")), node.cluster.state.nodes
    if not statuses <= _STATUSES:
        raise IllegalArgumentError(f"unknown cluster health status [{min(statuses - _STATUSES)}]")
    shards = [
        (index.name, health.record)
        for index in node.resolve(request.names("index"), request.index_options(OPEN_AND_CLOSED))
        for health in index_health(node, index)
        if statuses & {"all", health.status.name.lower()}
    ]
    answers = await survey_stores(node, [record for _, record in shards])
    held = {holder: keys for holder, keys in answers.items() if isinstance(keys, set)}
    indices: dict[str, Any] = {}
    for name, record in shards:
        stores = [_describe(nodes[holder], record) for holder, keys in held.items() if record.key in keys]
        stores.sort(key=lambda store: store["allocation"])
        indices.setdefault(name, {"shards": {}})["shards"][str(record.number)] = {"stores": stores}
    failures = [
        {"node": holder, "reason": error.describe()}
        for holder, error in answers.items()
        if isinstance(error, TamisError)
    ]
    return {"indices": indices} | ({"failures": failures} if failures else {})


def _describe(holder: NodeRecord, record: ShardRecord) -> dict[str, Any]:
    role = "primary" if holder.id == record.primary else "replica" if holder.id in record.assigned else "unused"
    store = {holder.id: describe_node(holder), "allocation_id": holder.id, "allocation": role}
    if (loss := record.losses.get(holder.id)) and loss.cause is Cause.ALLOCATION_FAILED:
        store["store_exception"] = {"type": "exception", "reason": loss.details}
    return store
