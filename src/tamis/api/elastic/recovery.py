"""`_recovery` and `_cat/recovery`."""

import time
from datetime import UTC, datetime
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.table import TABLE_PARAMS, Column, Table
from tamis.cluster.replication.messages import FilePlan
from tamis.cluster.replication.recovery import Recovery
from tamis.node.names import OPEN_AND_CLOSED
from tamis.node.node import Node
from tamis.node.recoveries import CopyRecovery, recoveries
from tamis.node.security.access import needs

routes = Routes()
Json = dict[str, Any]

_COLUMNS = (
    Column("index", "i,idx", "index name"),
    Column("shard", "s,sh", "shard name"),
    Column("start_time", "start", "recovery start time", shown=False),
    Column("start_time_millis", "start_millis", "recovery start time in epoch milliseconds", shown=False),
    Column("stop_time", "stop", "recovery stop time", shown=False),
    Column("stop_time_millis", "stop_millis", "recovery stop time in epoch milliseconds", shown=False),
    Column("time", "t,ti", "recovery time"),
    Column("type", "ty", "recovery type"),
    Column("stage", "st", "recovery stage"),
    Column("source_host", "shost", "source host"),
    Column("source_node", "snode", "source node name"),
    Column("target_host", "thost", "target host"),
    Column("target_node", "tnode", "target node name"),
    Column("repository", "rep", "repository"),
    Column("snapshot", "snap", "snapshot"),
    Column("files", "f", "number of files to recover", numeric=True),
    Column("files_recovered", "fr", "files recovered", numeric=True),
    Column("files_percent", "fp", "percent of files recovered"),
    Column("files_total", "tf", "total number of files", numeric=True),
    Column("bytes", "b", "number of bytes to recover", numeric=True, in_bytes=True),
    Column("bytes_recovered", "br", "bytes recovered", numeric=True, in_bytes=True),
    Column("bytes_percent", "bp", "percent of bytes recovered"),
    Column("bytes_total", "tb", "total number of bytes", numeric=True, in_bytes=True),
    Column("translog_ops", "to", "number of translog ops to recover", numeric=True),
    Column("translog_ops_recovered", "tor", "translog ops recovered", numeric=True),
    Column("translog_ops_percent", "top", "percent of translog ops recovered"),
)


@routes.add("GET", "/_recovery", "/{index}/_recovery", params=(*INDEX_OPTIONS, "active_only", "detailed"))
@needs(index="monitor")
async def recovery(node: Node, request: Request) -> Json:
    reply: Json = {}
    for copy in await _find(node, request):
        reply.setdefault(copy.shard.index, {"shards": []})["shards"].append(
            _describe(node, copy, request.flag("detailed"))
        )
    return reply


@routes.add("GET", "/_cat/recovery", "/_cat/recovery/{index}", params=(*TABLE_PARAMS, "active_only", "detailed"))
@needs(cluster="monitor", index="monitor")
async def cat_recovery(node: Node, request: Request) -> Table:
    return Table(_COLUMNS, [_row(copy.shard.index, _describe(node, copy)) for copy in await _find(node, request)])


async def _find(node: Node, request: Request) -> list[CopyRecovery]:
    indices = node.resolve(request.names("index"), request.index_options(OPEN_AND_CLOSED))
    return await recoveries(node, indices, request.flag("active_only"))


def _describe(node: Node, copy: CopyRecovery, detailed: bool = False) -> Json:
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
        "start_time_in_millis": _millis(progress.started_at),
        **({"stop_time_in_millis": _millis(stopped_at)} if stopped_at else {}),
        "total_time_in_millis": _millis((stopped_at or time.time()) - progress.started_at),
        "source": _describe_source(node, progress),
        "target": _describe_node(node, copy.node),
        "index": {
            "size": _amounts(sum(sizes.values()), reused_bytes, sum(received.values()), unit="_in_bytes"),
            "files": files,
            "source_throttle_time_in_millis": _millis(progress.source_throttled_seconds),
            "target_throttle_time_in_millis": _millis(progress.target_throttled_seconds),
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


def _row(index: str, described: Json) -> Json:
    files, size, log = described["index"]["files"], described["index"]["size"], described["translog"]
    started, stopped = described["start_time_in_millis"], described.get("stop_time_in_millis", 0)
    return {
        "index": index,
        "shard": described["id"],
        "start_time": _timestamp(started),
        "start_time_millis": started,
        "stop_time": _timestamp(stopped),
        "stop_time_millis": stopped,
        "time": f"{described['total_time_in_millis']}ms",
        "type": described["type"].lower(),
        "stage": described["stage"].lower(),
        **{f"{end}_host": described[end].get("host", "n/a") for end in ("source", "target")},
        **{f"{end}_node": described[end].get("name", "n/a") for end in ("source", "target")},
        **{name: described["source"].get(name, "n/a") for name in ("repository", "snapshot")},
        "files": files["total"] - files["reused"],
        "files_recovered": files["recovered"],
        "files_percent": files["percent"],
        "files_total": files["total"],
        "bytes": size["total_in_bytes"] - size["reused_in_bytes"],
        "bytes_recovered": size["recovered_in_bytes"],
        "bytes_percent": size["percent"],
        "bytes_total": size["total_in_bytes"],
        "translog_ops": log["total"],
        "translog_ops_recovered": log["recovered"],
        "translog_ops_percent": log["percent"],
    }


def _millis(seconds: float) -> int:
    return int(seconds * 1000)


def _timestamp(millis: int) -> str:
    return datetime.fromtimestamp(millis / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
