"""`_cluster/health`."""

import operator
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request, Response
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.node.health import ClusterHealth, ShardHealth, Status, cluster_health, worst
from tamis.node.index import Index
from tamis.node.names import EVERY_INDEX
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

_WAITS = ("status", "nodes", "active_shards", "events", "no_relocating_shards", "no_initializing_shards")
_PRIORITIES = ("immediate", "urgent", "high", "normal", "low", "languid")
_COMPARISONS = {
    "": operator.eq,
    **dict.fromkeys((">=", "ge("), operator.ge),
    **dict.fromkeys(("<=", "le("), operator.le),
    **dict.fromkeys((">", "gt("), operator.gt),
    **dict.fromkeys(("<", "lt("), operator.lt),
}


@routes.add(
    "GET",
    "/_cluster/health",
    "/_cluster/health/{index}",
    params=(*TIMEOUTS, "expand_wildcards", "level", "local", *(f"wait_for_{name}" for name in _WAITS)),
)
@needs(cluster="monitor")
async def health(node: Node, request: Request) -> Response:
    level = request.value("level", values.choice("cluster", "indices", "shards"), "cluster")
    patterns, options = request.names("index"), request.index_options(EVERY_INDEX)
    timeout, local = Timeouts(request).for_nodes, request.flag("local")
    found, reached = await cluster_health(node, patterns, options, _awaited(request), timeout, local)
    reply = summarize_health(node, found, request.flag("human"), timed_out=not reached)
    if level != "cluster":
        reply["indices"] = {
            name: _index_health(node.index(name), shards, level == "shards") for name, shards in found.indices.items()
        }
    return Response(reply, 200 if reached else 408)


def summarize_health(node: Node, found: ClusterHealth, human: bool, timed_out: bool = False) -> dict[str, Any]:
    counts, pending = _shard_counts(found.shards), found.pending or []
    copies = counts["active_shards"] + counts["initializing_shards"] + counts["unassigned_shards"]
    percent = 100 * counts["active_shards"] / copies if copies else 100.0
    waited = max((time.time() - task.since for task in pending), default=0)
    readable = {
        "task_max_waiting_in_queue": values.format_duration(waited) if pending else "-",
        "active_shards_percent": f"{percent:.1f}%",
    }
    return {
        "cluster_name": node.settings.cluster_name,
        "status": found.status.name.lower(),
        "timed_out": timed_out,
        "number_of_nodes": len(found.state.nodes),
        "number_of_data_nodes": sum(record.holds_data for record in found.state.nodes.values()),
        **counts,
        "delayed_unassigned_shards": sum(shard.delayed for shard in found.shards),
        "number_of_pending_tasks": len(pending),
        "number_of_in_flight_fetch": 0,  # the state says who holds what, so the master never has to ask
        "task_max_waiting_in_queue_millis": int(waited * 1000),
        "active_shards_percent_as_number": percent,
        **(readable if human else {}),
    }


def _awaited(request: Request) -> Callable[[ClusterHealth], bool]:
    status = Status[request.value("wait_for_status", values.choice(*Status.__members__), Status.RED.name)]
    node_count_holds = request.value("wait_for_nodes", _read_comparison, lambda _: True)
    wants_all = request.params.get("wait_for_active_shards") == "all"
    active = 0 if wants_all else request.integer("wait_for_active_shards", 0, minimum=0)
    wants_quiet_master = request.value("wait_for_events", values.choice(*_PRIORITIES), None) is not None
    unwanted = [kind for kind in ("relocating_shards", "initializing_shards") if request.flag(f"wait_for_no_{kind}")]
    if wants_all:
        unwanted += ["initializing_shards", "unassigned_shards"]

    def awaited(health: ClusterHealth) -> bool:
        counts = _shard_counts(health.shards)
        return (
            health.status <= status
            and node_count_holds(len(health.state.nodes))
            and counts["active_shards"] >= active
            and not any(counts[kind] for kind in unwanted)
            and (health.pending == [] or not wants_quiet_master)
        )

    return awaited


def _read_comparison(text: str) -> Callable[[int], bool]:
    match = re.fullmatch(r"(\D*)(\d{1,9})\)?", text)
    if match is None or match[1] not in _COMPARISONS:
        raise ValueError("it must be a number, perhaps after one of [>=, <=, >, <]")
    return lambda count: _COMPARISONS[match[1]](count, int(match[2]))


def _shard_counts(shards: Sequence[ShardHealth]) -> dict[str, int]:
    return {
        "active_primary_shards": sum(shard.active > 0 for shard in shards),
        "active_shards": sum(shard.active for shard in shards),
        "relocating_shards": sum(shard.relocating for shard in shards),
        "initializing_shards": sum(shard.initializing for shard in shards),
        "unassigned_shards": sum(shard.unassigned for shard in shards),
        "unassigned_primary_shards": sum(shard.record.primary is None for shard in shards),
    }


def _index_health(index: Index, shards: Sequence[ShardHealth], each_shard: bool) -> dict[str, Any]:
    described = {
        "status": worst(shards).name.lower(),
        "number_of_shards": len(shards),
        "number_of_replicas": index.settings.number_of_replicas,
        **_shard_counts(shards),
    }
    if each_shard:
        described["shards"] = {str(number): _shard_health(shard) for number, shard in enumerate(shards)}
    return described


def _shard_health(shard: ShardHealth) -> dict[str, Any]:
    counts = _shard_counts([shard])
    primary_active = bool(counts.pop("active_primary_shards"))
    failure = {"failure": {"reason": shard.failure}} if shard.failure else {}
    return {"status": shard.status.name.lower(), "primary_active": primary_active, **counts, **failure}
