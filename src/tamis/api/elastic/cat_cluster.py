"""The `_cat` tables of the cluster: its nodes, master, shards, disks and health."""

import time
from collections import Counter
from typing import Any

from tamis.api.elastic.cluster import summarize_health
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.table import TABLE_PARAMS, Column, Table
from tamis.cluster.allocation.disks import DiskUsage
from tamis.cluster.copies import CopyStatus, copies_of
from tamis.cluster.master import MasterNotDiscoveredError
from tamis.cluster.node_filters import select_nodes
from tamis.cluster.state import ClusterState, NodeRecord
from tamis.node import broadcast
from tamis.node.health import cluster_health
from tamis.node.index import Index
from tamis.node.names import EVERY_INDEX
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values
from tamis.shard.stats import ShardStats

routes = Routes()
Row = dict[str, Any]

_PARAMS = (*TABLE_PARAMS, "local", "master_timeout")
_NODES = (
    Column("id", "nodeId", "unique node id", shown=False),
    Column("ip", "i", "ip address"),
    Column("port", "po", "bound transport port", shown=False),
    Column("http_address", "http", "bound http address", shown=False),
    Column("version", "v", "reported version", shown=False),
    Column("disk.total", "dt,diskTotal", "total disk space", shown=False, numeric=True, in_bytes=True),
    Column("disk.used", "du,diskUsed", "used disk space", shown=False, numeric=True, in_bytes=True),
    Column("disk.avail", "d,da,disk,diskAvail", "available disk space", shown=False, numeric=True, in_bytes=True),
    Column("disk.used_percent", "dup,diskUsedPercent", "used disk space percentage", shown=False, numeric=True),
    Column("node.role", "r,role,nodeRole", "m:master eligible, d:data, i:ingest, -:coordinating only"),
    Column("master", "m", "*:current master"),
    Column("name", "n", "node name"),
)
_MASTER = (
    Column("id", "", "node id"),
    Column("host", "h", "host name"),
    Column("ip", "", "ip address"),
    Column("node", "n", "node name"),
)
_SHARDS = (
    Column("index", "i,idx", "index name"),
    Column("shard", "s,sh", "shard name"),
    Column("prirep", "p,pr,primaryOrReplica", "primary or replica"),
    Column("state", "st", "shard state"),
    Column("docs", "d,dc", "number of docs in shard", numeric=True),
    Column("store", "sto", "store size of shard", numeric=True, in_bytes=True),
    Column("ip", "", "ip of node where it lives"),
    Column("id", "", "unique id of node where it lives", shown=False),
    Column("node", "n", "name of node where it lives"),
    Column("unassigned.reason", "ur", "reason shard became unassigned", shown=False),
    Column("unassigned.at", "ua", "time shard became unassigned (UTC)", shown=False),
    Column("unassigned.details", "ud", "additional details as to why the shard became unassigned", shown=False),
    Column("segments.count", "sc,segmentsCount", "number of segments", shown=False, numeric=True),
    Column("seq_no.max", "sqm,maxSeqNo", "max sequence number", shown=False, numeric=True),
    Column("seq_no.local_checkpoint", "sql,localCheckpoint", "local checkpoint", shown=False, numeric=True),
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
_CLOCK = (Column("epoch", "t,time", "seconds since 1970"), Column("timestamp", "ts,hms,hhmmss", "time in HH:MM:SS"))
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


@routes.add("GET", "/_cat/nodes", params=(*_PARAMS, "full_id"))
@needs(cluster="monitor")
async def cat_nodes(node: Node, request: Request) -> Table:
    state = node.cluster.state
    wants_disks = any(column.name.startswith("disk") for _, column in Table(_NODES, []).chosen(request))
    usage = await node.disks.measure(state.nodes.values()) if wants_disks else {}

    def row(record: NodeRecord) -> Row:
        return {
            **_identity(record),
            **_space(usage.get(record.id)),
            "id": record.id if request.flag("full_id") else record.id[:4],
            "port": record.transport_address and record.transport_address.rpartition(":")[2],
            "http_address": node.http_address if record.id == node.id else record.http_address,
            "version": node.settings.reported_version,
            "node.role": "".join(sorted(role[0] for role in record.roles)) or "-",
            "master": "*" if record.id == state.master else "-",
            "name": record.name,
        }

    return Table(_NODES, [row(record) for record in sorted(state.nodes.values(), key=lambda record: record.name)])


@routes.add("GET", "/_cat/master", params=_PARAMS)
@needs(cluster="monitor")
async def cat_master(node: Node, _request: Request) -> Table:
    state = node.cluster.state
    if state.master is None:
        raise MasterNotDiscoveredError
    return Table(_MASTER, [_identity(state.nodes[state.master])])


@routes.add("GET", "/_cat/shards", "/_cat/shards/{index}", params=_PARAMS)
@needs(cluster="monitor", index="monitor")
async def cat_shards(node: Node, request: Request) -> Table:
    indices = node.resolve(request.names("index"), EVERY_INDEX)
    wants_stats = any(column.numeric for _, column in Table(_SHARDS, []).chosen(request))
    stats = (await broadcast.stats(node, request.context, indices)).answers if wants_stats else {}
    state = node.cluster.state
    rows = [
        _shard_row(state, index, copy) | _shard_figures(stats.get((index.name, copy.number, copy.node or "")))
        for index in indices
        for copy in _copies(state, index)
    ]
    return Table(_SHARDS, rows)


@routes.add("GET", "/_cat/allocation", "/_cat/allocation/{node_id}", params=_PARAMS)
@needs(cluster="monitor")
async def cat_allocation(node: Node, request: Request) -> Table:
    state, filters = node.cluster.state, request.names("node_id")
    chosen = sorted((n for n in select_nodes(state, node.id, filters) if n.holds_data), key=lambda record: record.name)
    held = Counter(copy.node for index in node.indices.values() for copy in _copies(state, index))
    usage = await node.disks.measure(chosen)
    rows = [{"shards": held[record.id], **_space(usage.get(record.id)), **_identity(record)} for record in chosen]
    if held[None] and not filters:
        rows.append({"shards": held[None], "node": "UNASSIGNED"})
    return Table(_ALLOCATION, rows)


@routes.add("GET", "/_cat/health", params=(*TABLE_PARAMS, "ts"))
@needs(cluster="monitor")
async def cat_health(node: Node, request: Request) -> Table:
    found, _ = await cluster_health(node, [], EVERY_INDEX)
    summary = summarize_health(node, found, human=True)
    row = {column.name: summary[member] for member, column in _HEALTH.items()}
    clock = {"epoch": int(time.time()), "timestamp": time.strftime("%H:%M:%S", time.gmtime())}
    return Table([*(_CLOCK if request.flag("ts", True) else ()), *_HEALTH.values()], [clock | row])


def _copies(state: ClusterState, index: Index) -> list[CopyStatus]:
    records = (state.shard(index.uuid, number) for number in range(index.shard_count))
    return [copy for record in records for copy in copies_of(record, index.settings)]


def _identity(record: NodeRecord) -> Row:
    return {"id": record.id, "host": record.host, "ip": record.host, "node": record.name}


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
        "disk.used_percent": f"{percent:.2f}",
    }


def _shard_row(state: ClusterState, index: Index, copy: CopyStatus) -> Row:
    row: Row = {"index": index.name, "shard": copy.number, "prirep": "p" if copy.primary else "r", "state": copy.state}
    if holder := state.nodes.get(copy.node or ""):
        row |= _identity(holder)
        if target := state.nodes.get(copy.relocating_to or ""):
            row["node"] += f" -> {target.host} {target.id} {target.name}"
    if vacancy := copy.vacancy:
        at = values.format_time(int(vacancy.at * 1000))
        row |= {"unassigned.reason": vacancy.reason, "unassigned.at": at, "unassigned.details": vacancy.details}
    return row


def _shard_figures(stats: ShardStats | None) -> Row:
    if stats is None:
        return {}
    return {
        "docs": stats.documents,
        "store": stats.store_bytes,
        "segments.count": stats.segments,
        "seq_no.max": stats.max_seq_no,
        "seq_no.local_checkpoint": stats.durable_seq_no,
    }
