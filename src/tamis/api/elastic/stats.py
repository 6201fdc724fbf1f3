"""`_stats` and `_cat/indices`. A figure that Tamis does not measure is left out."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import shards_header
from tamis.api.elastic.table import TABLE_PARAMS, Column, Table
from tamis.errors import IllegalArgumentError
from tamis.node import broadcast
from tamis.node.health import index_health, worst
from tamis.node.index import Index
from tamis.node.names import DEFAULT_OPTIONS, OPEN_AND_CLOSED
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values
from tamis.shard.stats import ShardStats

routes = Routes()
Figures = dict[str, dict[str, int]]

_MEASURED = ("docs", "store", "indexing", "search", "merge", "refresh", "flush", "segments", "translog")
_UNMEASURED = ("get", "warmer", "query_cache", "fielddata", "completion", "request_cache", "recovery", "bulk")
_COLUMNS = (
    Column("health", "h", "current health status"),
    Column("status", "s", "open/close status"),
    Column("index", "i,idx", "index name"),
    Column("uuid", "id", "index uuid"),
    Column("pri", "p,shards.primary,shardsPrimary", "number of primary shards", numeric=True),
    Column("rep", "r,shards.replica,shardsReplica", "number of replica shards", numeric=True),
    Column("docs.count", "dc,docsCount", "available docs", numeric=True),
    Column("docs.deleted", "dd,docsDeleted", "deleted docs", numeric=True),
    Column("creation.date", "cd", "index creation date (millisecond value)", shown=False),
    Column("creation.date.string", "cds", "index creation date (as string)", shown=False),
    Column("store.size", "ss,storeSize", "store size of primaries & replicas", numeric=True, in_bytes=True),
    Column("pri.store.size", "", "store size of primaries", numeric=True, in_bytes=True),
    Column("segments.count", "sc,segmentsCount", "number of segments", shown=False, numeric=True),
    Column("merges.current", "mc,mergesCurrent", "number of current merges", shown=False, numeric=True),
    Column("merges.total", "mt,mergesTotal", "number of completed merges", shown=False, numeric=True),
    Column("refresh.total", "rto,refreshTotal", "total refreshes", shown=False, numeric=True),
    Column("flush.total", "ft,flushTotal", "number of flushes", shown=False, numeric=True),
)


class Copy(NamedTuple):
    number: int
    holder: str
    is_primary: bool
    stats: ShardStats


@routes.add(
    "GET",
    "/_stats",
    "/_stats/{metric}",
    "/{index}/_stats",
    "/{index}/_stats/{metric}",
    params=(*INDEX_OPTIONS, "level", "forbid_closed_indices"),
)
@needs(index="monitor")
async def index_stats(node: Node, request: Request) -> dict[str, Any]:
    level = request.value("level", values.choice("cluster", "indices", "shards"), "indices")
    sections = _chosen_sections(request)
    options = DEFAULT_OPTIONS if request.flag("forbid_closed_indices", True) else OPEN_AND_CLOSED
    indices = node.resolve(request.names("index"), request.index_options(options))
    outcome = await broadcast.stats(node, request.context, indices)

    def render(shards: Iterable[ShardStats]) -> dict[str, Any]:
        figures = total_figures(list(shards))
        return {name: humanized(figures[name]) if request.flag("human") else figures[name] for name in sections}

    def summary(copies: Sequence[Copy]) -> dict[str, Any]:
        primaries = (copy.stats for copy in copies if copy.is_primary)
        return {"primaries": render(primaries), "total": render(copy.stats for copy in copies)}

    def describe(index: Index) -> dict[str, Any]:
        copies = by_index[index.name]
        described = {"uuid": index.uuid, "health": _health(node, index), "status": _status(index), **summary(copies)}
        if level == "shards":
            shards = described["shards"] = {}
            for number, holder, is_primary, stats in copies:
                routing = {"state": "STARTED", "primary": is_primary, "node": holder, "relocating_node": None}
                figures = {"routing": routing, **render([stats]), "seq_no": _seq_nos(stats)}
                shards.setdefault(str(number), []).append(figures)
        return described

    by_index = copies_by_index(node, indices, outcome)
    reply = {"_shards": shards_header(outcome), "_all": summary([*chain.from_iterable(by_index.values())])}
    if level != "cluster":
        reply["indices"] = {index.name: describe(index) for index in indices}
    return reply


@routes.add(
    "GET",
    "/_cat/indices",
    "/_cat/indices/{index}",
    params=(*TABLE_PARAMS, *INDEX_OPTIONS, "health", "pri", "local", "master_timeout"),
)
@needs(cluster="monitor", index="monitor")
async def cat_indices(node: Node, request: Request) -> Table:
    wanted = request.value("health", values.choice("green", "yellow", "red"), None)
    indices = node.resolve(request.names("index"), request.index_options(OPEN_AND_CLOSED))
    outcome = await broadcast.stats(node, request.context, [index for index in indices if not index.metadata.is_closed])
    by_index = copies_by_index(node, indices, outcome)
    rows = (_row(node, index, by_index[index.name]) for index in indices)
    return Table(_COLUMNS, [row for row in rows if wanted in (None, row["health"])])


def _chosen_sections(request: Request) -> list[str]:
    metrics = request.names("metric")
    if metrics in ([], ["_all"]):
        metrics = list(_MEASURED)
    elif unknown := set(metrics).difference(_MEASURED, _UNMEASURED):
        raise IllegalArgumentError(f"request contains unrecognized metric: [{', '.join(sorted(unknown))}]")
    return ["merges" if metric == "merge" else metric for metric in _MEASURED if metric in metrics]


def copies_by_index(
    node: Node, indices: Sequence[Index], outcome: broadcast.Outcome[ShardStats]
) -> dict[str, list[Copy]]:
    uuids = {index.name: index.uuid for index in indices}
    by_index: dict[str, list[Copy]] = {name: [] for name in uuids}
    for (name, number, holder), stats in sorted(outcome.answers.items()):
        by_index[name].append(
            Copy(number, holder, node.cluster.state.shard(uuids[name], number).primary == holder, stats)
        )
    return by_index


def _status(index: Index) -> str:
    return "close" if index.metadata.is_closed else "open"


def _health(node: Node, index: Index) -> str:
    return worst(index_health(node, index)).name.lower()


def total_figures(shards: Sequence[ShardStats]) -> Figures:
    activities = [shard.activity for shard in shards]
    merges = [shard.merges for shard in shards]
    return {
        "docs": {
            "count": sum(shard.documents for shard in shards),
            "deleted": sum(shard.deleted_documents for shard in shards),
        },
        "store": {"size_in_bytes": sum(shard.store_bytes for shard in shards)},
        "indexing": {
            "index_total": sum(activity.indexed for activity in activities),
            "index_time_in_millis": _millis(activity.write_seconds for activity in activities),
            "delete_total": sum(activity.deleted for activity in activities),
        },
        "search": {"open_contexts": sum(shard.pinned_views for shard in shards)},
        "merges": {
            "current": sum(merge.current for merge in merges),
            "current_docs": sum(merge.current_documents for merge in merges),
            "current_size_in_bytes": sum(merge.current_bytes for merge in merges),
            "total": sum(merge.total for merge in merges),
            "total_time_in_millis": _millis(merge.total_seconds for merge in merges),
            "total_docs": sum(merge.total_documents for merge in merges),
            "total_size_in_bytes": sum(merge.total_bytes for merge in merges),
        },
        "refresh": {
            "total": sum(activity.refreshes for activity in activities),
            "total_time_in_millis": _millis(activity.refresh_seconds for activity in activities),
        },
        "flush": {
            "total": sum(activity.flushes for activity in activities),
            "total_time_in_millis": _millis(activity.flush_seconds for activity in activities),
        },
        "segments": {
            "count": sum(shard.segments for shard in shards),
            "index_writer_memory_in_bytes": sum(shard.buffer_bytes for shard in shards),
        },
        "translog": {
            "operations": sum(shard.log_operations for shard in shards),
            "size_in_bytes": sum(shard.log_bytes for shard in shards),
        },
    }


def _millis(seconds: Iterable[float]) -> int:
    return int(sum(seconds) * 1000)


def _seq_nos(shard: ShardStats) -> dict[str, int]:
    return {"max_seq_no": shard.max_seq_no, "local_checkpoint": shard.durable_seq_no}


def humanized(section: dict[str, int]) -> dict[str, int | str]:
    readable: dict[str, int | str] = {}
    for name, value in section.items():
        if name.endswith("_in_bytes"):
            readable[name.removesuffix("_in_bytes")] = values.format_byte_size(value)
        elif name.endswith("_in_millis"):
            readable[name.removesuffix("_in_millis")] = values.format_duration(value / 1000)
        readable[name] = value
    return readable


def _row(node: Node, index: Index, copies: Sequence[Copy]) -> dict[str, Any]:
    row = {
        "health": _health(node, index),
        "status": _status(index),
        "index": index.name,
        "uuid": index.uuid,
        "pri": index.shard_count,
        "rep": node.copy_count(index) - 1,
        "creation.date": index.settings.creation_date,
        "creation.date.string": values.format_time(index.settings.creation_date),
    }
    if not copies:
        return row
    total = total_figures([copy.stats for copy in copies])
    primaries = total_figures([copy.stats for copy in copies if copy.is_primary])
    figures = total | {"docs": primaries["docs"]}
    flat = {f"{section}.{name}": value for section, members in figures.items() for name, value in members.items()}
    sizes = {"store.size": total["store"]["size_in_bytes"], "pri.store.size": primaries["store"]["size_in_bytes"]}
    return row | flat | sizes
