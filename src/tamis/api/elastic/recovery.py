"""`_recovery`."""

import time
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Routes
from tamis.cluster.replication.messages import FilePlan
from tamis.cluster.replication.recovery import Recovery
from tamis.node.monitoring.figures import millis
from tamis.node.names import OPEN_AND_CLOSED
from tamis.node.node import Node
from tamis.node.recoveries import CopyRecovery, recoveries
from tamis.node.security.access import needs

routes = Routes()
Json = dict[str, Any]


@routes.add("GET", "/_recovery", "/{index}/_recovery", params=(*INDEX_OPTIONS, "active_only", "detailed"))
@needs(index="monitor")
async def recovery(node: Node, request: Request) -> Json:
    reply: Json = {}
    for copy in await find_recoveries(node, request):
        reply.setdefault(copy.shard.index, {"shards": []})["shards"].append(
            describe_recovery(node, copy, request.flag("detailed"))
        )
    return reply


async def find_recoveries(node: Node, request: Request) -> list[CopyRecovery]:
    indices = node.resolve(request.names("index"), request.index_options(OPEN_AND_CLOSED))
    return await recoveries(node, indices, request.flag("active_only"))


def describe_recovery(node: Node, copy: CopyRecovery, detailed: bool = False) -> Json:
    progress = copy.recovery
    plan, received, stopped_at = progress.plan or FilePlan(), progress.received, progress.stopped_at
    sizes = received | plan.sizes  # what is built during a recovery comes on top of its plan
    reused_bytes = sum(sizes[name] for name in plan.reused)
    files = _amounts(len(sizes), len(plan.reused), sum(size == sizes[name] for name, size in received.items()), unit="")
    if detailed:
        files["details"] = [
            {
                "name": name,
                "length_in_bytes": size,
                "reused": name in plan.reused,
                "recovered_in_bytes": received.get(name, 0),
            }
            for name, size in sizes.items()
        ]
    operations = progress.operations if stopped_at else -1  # writes go on, so the total is known only at the end
    return {
        "id": copy.shard.number,
        "type": progress.source,
        "stage": progress.stage,
        "primary": copy.is_primary,
        "start_time_in_millis": millis(progress.started_at),
        **({"stop_time_in_millis": millis(stopped_at)} if stopped_at else {}),
        "total_time_in_millis": millis((stopped_at or time.time()) - progress.started_at),
        "source": _describe_source(node, progress),
        "target": _describe_node(node, copy.node),
        "index": {
            "size": _amounts(sum(sizes.values()), reused_bytes, sum(received.values()), unit="_in_bytes"),
            "files": files,
            "source_throttle_time_in_millis": millis(progress.source_throttled_seconds),
            "target_throttle_time_in_millis": millis(progress.target_throttled_seconds),
        },
        "translog": {
            "recovered": progress.operations,
            "total": operations,
            "percent": "100.0%" if stopped_at else "-1.0%",
        },
    }


def _amounts(total: int, reused: int, recovered: int, unit: str) -> Json:
    percent = 100 * recovered / (total - reused) if total > reused else 100.0 if total else 0.0
    amounts = {"total": total, "reused": reused, "recovered": recovered}
    return {name + unit: amount for name, amount in amounts.items()} | {"percent": f"{percent:.1f}%"}


def _describe_source(node: Node, progress: Recovery) -> Json:
    if source := progress.snapshot:
        return {"repository": source.repository, "snapshot": source.snapshot, "index": source.index}
    return _describe_node(node, progress.source_node) if progress.source_node else {}


def _describe_node(node: Node, node_id: str) -> Json:
    if (record := node.cluster.state.nodes.get(node_id)) is None:
        return {"id": node_id}
    addresses = {"host": record.host, "transport_address": record.transport_address, "ip": record.host}
    return {"id": node_id, **addresses, "name": record.name}
