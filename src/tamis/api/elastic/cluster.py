"""`_cluster/health` and `_cluster/settings`."""

import operator
import re
import time
from collections.abc import Callable, Sequence
from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import check_timeouts, object_members, render_settings
from tamis.node.cluster_settings import put_cluster_settings
from tamis.node.health import ClusterHealth, ShardHealth, Status, cluster_health, worst
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.settings import NodeSettings, values

routes = Routes()

_HEALTH_TIMEOUT_SECONDS = 30.0
_EVERY_INDEX = IndexOptions(expand_wildcards=IndexOptions.read_states("all"))
_WAITS = ("status", "nodes", "active_shards", "events", "no_relocating_shards", "no_initializing_shards")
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
async def health(node: Node, request: Request) -> Response:
    level = request.value("level", values.choice("cluster", "indices", "shards"), "cluster")
    request.context.deadline = time.monotonic() + request.value("timeout", values.duration, _HEALTH_TIMEOUT_SECONDS)
    options = request.index_options(_EVERY_INDEX)
    found, reached = await cluster_health(node, request.context, request.names("index"), options, _awaited(request))
    counts = _shard_counts(found.shards)
    copies = counts["active_shards"] + counts["unassigned_shards"]
    reply = {
        "cluster_name": node.settings.cluster_name,
        "status": found.status.name.lower(),
        "timed_out": not reached,
        "number_of_nodes": found.nodes,
        "number_of_data_nodes": found.nodes,
        **counts,
        "delayed_unassigned_shards": 0,
        "number_of_pending_tasks": 0,
        "number_of_in_flight_fetch": 0,
        "task_max_waiting_in_queue_millis": 0,
        "active_shards_percent_as_number": 100 * counts["active_shards"] / copies if copies else 100.0,
    }
    if level != "cluster":
        reply["indices"] = {name: _index_health(shards, level == "shards") for name, shards in found.indices.items()}
    return Response(reply, 200 if reached else 408)


@routes.add("GET", "/_cluster/settings", params=(*TIMEOUTS, "flat_settings", "include_defaults"))
async def get_settings(node: Node, request: Request) -> dict[str, Any]:
    state = node.cluster.state
    sections = {"persistent": state.identity.persistent, "transient": state.transient_settings}
    if request.flag("include_defaults"):
        at_start = node.startup_settings.defaults() | node.startup_settings.raw
        overridden = sections["persistent"] | sections["transient"]
        sections["defaults"] = {name: value for name, value in at_start.items() if name not in overridden}
    return {name: render_settings(settings, request) for name, settings in sections.items()}


@routes.add("PUT", "/_cluster/settings", params=(*TIMEOUTS, "flat_settings"), body=Body.REQUIRED)
async def put_settings(node: Node, request: Request) -> dict[str, Any]:
    check_timeouts(request)
    persistent, transient = object_members(request.json(), ("persistent", "transient"), "cluster settings")
    await put_cluster_settings(node, request.context, persistent, transient)

    def echo(changes: dict[str, Any]) -> Any:
        return render_settings(
            {n: value for n, value in NodeSettings.flatten(changes).items() if value is not None}, request
        )

    return {"acknowledged": True, "persistent": echo(persistent), "transient": echo(transient)}


def _awaited(request: Request) -> Callable[[ClusterHealth], bool]:
    """No shard ever relocates or is seen initialising, and no event queues, so those waits are over at once."""
    status = Status[request.value("wait_for_status", values.choice(*Status.__members__), Status.RED.name)]
    node_count_holds = request.value("wait_for_nodes", _read_comparison, lambda _: True)
    wants_all = request.params.get("wait_for_active_shards") == "all"
    active = 0 if wants_all else request.integer("wait_for_active_shards", 0, minimum=0)

    def awaited(health: ClusterHealth) -> bool:
        counts = _shard_counts(health.shards)
        enough_shards = not counts["unassigned_shards"] if wants_all else counts["active_shards"] >= active
        return health.status <= status and node_count_holds(health.nodes) and enough_shards

    return awaited


def _read_comparison(text: str) -> Callable[[int], bool]:
    match = re.fullmatch(r"(\D*)(\d{1,9})\)?", text)
    if match is None or match[1] not in _COMPARISONS:
        raise ValueError("it must be a number, perhaps after one of [>=, <=, >, <]")
    return lambda count: _COMPARISONS[match[1]](count, int(match[2]))


def _shard_counts(shards: Sequence[ShardHealth]) -> dict[str, int]:
    primaries = sum(shard.active > 0 for shard in shards)
    return {
        "active_primary_shards": primaries,
        "active_shards": sum(shard.active for shard in shards),
        "relocating_shards": 0,
        "initializing_shards": 0,
        "unassigned_shards": sum(shard.unassigned for shard in shards),
        "unassigned_primary_shards": len(shards) - primaries,
    }


def _index_health(shards: Sequence[ShardHealth], each_shard: bool) -> dict[str, Any]:
    described = {
        "status": worst(shards).name.lower(),
        "number_of_shards": len(shards),
        "number_of_replicas": shards[0].active + shards[0].unassigned - 1,
        **_shard_counts(shards),
    }
    if each_shard:
        described["shards"] = {str(number): _shard_health(shard) for number, shard in enumerate(shards)}
    return described


def _shard_health(shard: ShardHealth) -> dict[str, Any]:
    counts = _shard_counts([shard])
    primary_active = bool(counts.pop("active_primary_shards"))
    failure = {"failure": shard.failure.describe()} if shard.failure else {}
    return {"status": shard.status.name.lower(), "primary_active": primary_active, **counts, **failure}
