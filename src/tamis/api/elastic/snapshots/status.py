"""How far each shard of a snapshot has come."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.snapshots.listing import CURRENT, Inquiry, ShardStatus, Status, snapshot_statuses
from tamis.repository.catalog import State, now_in_millis
from tamis.repository.contents import Amount
from tamis.settings import values

routes = Routes()
Json = dict[str, Any]

_STAGES = {"initializing": "INIT", "started": "STARTED", "finalizing": "FINALIZE", "done": "DONE", "failed": "FAILURE"}


@routes.add(
    "GET",
    "/_snapshot/_status",
    "/_snapshot/{repository}/_status",
    "/_snapshot/{repository}/{snapshot}/_status",
    params=("master_timeout", "ignore_unavailable"),
)
@needs(cluster="monitor_snapshot")
async def snapshot_status(node: Node, request: Request) -> Json:
    snapshots = request.names("snapshot") or [CURRENT]
    inquiry = Inquiry(request.names("repository"), snapshots, request.flag("ignore_unavailable"))
    statuses = await snapshot_statuses(node, Timeouts(request).for_master, inquiry)
    return {"snapshots": [_describe(status, request.flag("human")) for status in statuses]}


def _describe(status: Status, human: bool) -> Json:
    snapshot = status.snapshot
    shards = [shard for index in status.indices.values() for shard in index]
    return {
        "snapshot": snapshot.name,
        "repository": status.repository,
        "uuid": snapshot.uuid,
        "state": "STARTED" if snapshot.state is State.IN_PROGRESS else snapshot.state,
        "include_global_state": snapshot.include_global_state,
        "shards_stats": _stages(shards),
        "stats": _amounts(shards, human) | _times(snapshot.started_at, snapshot.ended_at, human),
        "indices": {
            name: {
                "shards_stats": _stages(index),
                "stats": _stats(index, human),
                "shards": {str(number): _describe_shard(shard, human) for number, shard in enumerate(index)},
            }
            for name, index in status.indices.items()
        },
    }


def _describe_shard(shard: ShardStatus, human: bool) -> Json:
    described = {"stage": shard.stage, "stats": _stats([shard], human), "node": shard.node, "reason": shard.reason}
    return {name: value for name, value in described.items() if value is not None}


def _stages(shards: Sequence[ShardStatus]) -> Json:
    counts = Counter[str](shard.stage for shard in shards)
    return {name: counts[stage] for name, stage in _STAGES.items()} | {"total": len(shards)}


def _stats(shards: Sequence[ShardStatus], human: bool) -> Json:
    begun = [shard.progress for shard in shards if shard.progress.started_at]
    started_at = min((progress.started_at for progress in begun), default=0)
    ends = [progress.ended_at for progress in begun]
    return _amounts(shards, human) | _times(started_at, max(ends) if ends and all(ends) else 0, human)


def _amounts(shards: Sequence[ShardStatus], human: bool) -> Json:
    names = ("incremental", "processed", "total")
    amounts = {name: sum((getattr(shard.progress, name) for shard in shards), Amount()) for name in names}
    if amounts["processed"] == amounts["incremental"]:
        del amounts["processed"]
    return {
        name: {
            "file_count": amount.files,
            **({"size": values.format_byte_size(amount.size)} if human else {}),
            "size_in_bytes": amount.size,
        }
        for name, amount in amounts.items()
    }


def _times(started_at: int, ended_at: int, human: bool) -> Json:
    spent = (ended_at or now_in_millis()) - started_at if started_at else 0
    readable = {"time": values.format_duration(spent / 1000)} if human else {}
    return {"start_time_in_millis": started_at, **readable, "time_in_millis": spent}
