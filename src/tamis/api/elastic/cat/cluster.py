"""The tables of the cluster: its health, master, disks and pending tasks."""

from collections import Counter

from tamis.api.elastic.cat.columns import CLOCK, STATE_PARAMS, Row, clock_cells, node_cells
from tamis.api.elastic.cat.indices import all_copies
from tamis.api.elastic.cat.table import TABLE_PARAMS, Column, Table
from tamis.api.elastic.cluster.health import summarize_health
from tamis.api.elastic.cluster.pending import pending_tasks
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.cluster.allocation.disks import DiskUsage
from tamis.cluster.master import MasterNotDiscoveredError
from tamis.cluster.node_filters import select_nodes
from tamis.node.health import cluster_health
from tamis.node.names import EVERY_INDEX
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()

_MASTER = (
    Column("id", "", "node id"),
    Column("host", "h", "host name"),
    Column("ip", "", "ip address"),
    Column("node", "n", "node name"),
)
_ALLOCATION = (
    Column("shards", "s", "number of shards on node", numeric=True),
    Column("disk.indices", "di,diskIndices", "disk used by indices", numeric=True, in_bytes=True),
    Column("disk.used", "du,diskUsed", "disk used (total, not just indices)", numeric=True, in_bytes=True),
    Column("disk.avail", "da,diskAvail", "disk available", numeric=True, in_bytes=True),
    Column("disk.total", "dt,diskTotal", "total capacity of the volume", numeric=True, in_bytes=True),
    Column("disk.percent", "dp,diskPercent", "percent disk used", numeric=True),
    Column("host", "h", "host of node"),
    Column("ip", "", "ip of node"),
    Column("node", "n", "name of node"),
)
_HEALTH = {  # by the member of `_cluster/health` that each shows
    "cluster_name": Column("cluster", "cl", "cluster name"),
    "status": Column("status", "st", "health status"),
    "number_of_nodes": Column("node.total", "nt,nodeTotal", "total number of nodes", numeric=True),
    "number_of_data_nodes": Column("node.data", "nd,nodeData", "number of nodes that can store data", numeric=True),
    "active_shards": Column("shards", "sh,shards.total,shardsTotal", "total number of shards", numeric=True),
    "active_primary_shards": Column("pri", "p,shards.primary,shardsPrimary", "number of primary shards", numeric=True),
    "relocating_shards": Column("relo", "r,shards.relocating", "number of relocating shards", numeric=True),
    "initializing_shards": Column("init", "i,shards.initializing", "number of initializing shards", numeric=True),
    "unassigned_shards": Column("unassign", "u,shards.unassigned", "number of unassigned shards", numeric=True),
    "number_of_pending_tasks": Column("pending_tasks", "pt,pendingTasks", "number of pending tasks", numeric=True),
    "task_max_waiting_in_queue": Column("max_task_wait_time", "mtwt", "wait time of longest task", numeric=True),
    "active_shards_percent": Column("active_shards_percent", "asp", "active shards in percent", numeric=True),
}
_PENDING = {  # by the member of `_cluster/pending_tasks` that each shows
    "insert_order": Column("insertOrder", "o", "task insertion order", numeric=True),
    "time_in_queue_millis": Column("timeInQueue", "t", "how long task has waited", numeric=True, in_millis=True),
    "priority": Column("priority", "p", "task priority"),
    "source": Column("source", "s", "task source"),
}


@routes.add("GET", "/_cat/pending_tasks", params=STATE_PARAMS)
@needs(cluster="monitor")
async def cat_pending_tasks(node: Node, request: Request) -> Table:
    tasks = (await pending_tasks(node, request))["tasks"]
    rows = [{column.name: task[member] for member, column in _PENDING.items()} for task in tasks]
    return Table([*_PENDING.values()], rows)


@routes.add("GET", "/_cat/master", params=STATE_PARAMS)
@needs(cluster="monitor")
async def cat_master(node: Node, _request: Request) -> Table:
    state = node.cluster.state
    if state.master is None:
        raise MasterNotDiscoveredError
    return Table(_MASTER, [node_cells(state.nodes[state.master])])


@routes.add("GET", "/_cat/allocation", "/_cat/allocation/{node_id}", params=STATE_PARAMS)
@needs(cluster="monitor")
async def cat_allocation(node: Node, request: Request) -> Table:
    state, filters = node.cluster.state, request.names("node_id")
    chosen = sorted((n for n in select_nodes(state, node.id, filters) if n.holds_data), key=lambda record: record.name)
    held = Counter(copy.node for index in node.indices.values() for copy in all_copies(state, index))
    usage = await node.disks.measure(chosen)
    rows = [{"shards": held[record.id], **_space(usage.get(record.id)), **node_cells(record)} for record in chosen]
    if held[None] and not filters:
        rows.append({"shards": held[None], "node": "UNASSIGNED"})
    return Table(_ALLOCATION, rows)


@routes.add("GET", "/_cat/health", params=(*TABLE_PARAMS, "ts"))
@needs(cluster="monitor")
async def cat_health(node: Node, request: Request) -> Table:
    found, _ = await cluster_health(node, [], EVERY_INDEX)
    summary = summarize_health(node, found, human=True)
    row = {column.name: summary[member] for member, column in _HEALTH.items()}
    return Table([*(CLOCK if request.flag("ts", True) else ()), *_HEALTH.values()], [clock_cells() | row])


def _space(disk: DiskUsage | None) -> Row:
    if disk is None:
        return {}
    percent = 100 * (disk.total - disk.free) / max(disk.total, 1)
    return {
        "disk.indices": sum(disk.shards.values()),
        "disk.total": disk.total,
        "disk.used": disk.total - disk.free,
        "disk.avail": disk.free,
        "disk.percent": int(percent),
    }
