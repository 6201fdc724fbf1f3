"""The tables of indices, shards, segments and documents."""

import time
from dataclasses import replace

from tamis.api.elastic.cat.columns import (
    CLOCK,
    SHARD_FIGURES,
    STATE_PARAMS,
    Row,
    clock_cells,
    figure_cells,
    figure_column,
    needed_sections,
    node_cells,
    under,
)
from tamis.api.elastic.cat.table import PRIMARIES, TABLE_PARAMS, Column, Table
from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.monitoring.segments import describe_segments
from tamis.api.elastic.router import Routes
from tamis.cluster.copies import CopyStatus, copies_of
from tamis.cluster.state import ClusterState
from tamis.node.health import index_health, worst
from tamis.node.index import Index
from tamis.node.monitoring.figures import millis
from tamis.node.monitoring.shards import CopyReport, by_index, list_segments, measure_copies, total_of
from tamis.node.names import EVERY_INDEX, OPEN_AND_CLOSED
from tamis.node.node import Node
from tamis.node.search import search
from tamis.node.security.access import needs
from tamis.search.request import parse_count
from tamis.settings import values

routes = Routes()

_INDICES = (
    Column("health", "h", "current health status"),
    Column("status", "s", "open/close status"),
    Column("index", "i,idx", "index name"),
    Column("uuid", "id", "index uuid"),
    Column("pri", "p,shards.primary,shardsPrimary", "number of primary shards", numeric=True),
    Column("rep", "r,shards.replica,shardsReplica", "number of replica shards", numeric=True),
    figure_column("docs.count", "dc,docsCount", "available docs", "primaries.docs.count", shown=True),
    figure_column("docs.deleted", "dd,docsDeleted", "deleted docs", "primaries.docs.deleted", shown=True),
    Column("creation.date", "cd", "index creation date (millisecond value)", shown=False),
    Column("creation.date.string", "cds", "index creation date (as string)", shown=False),
    figure_column("store.size", "ss,storeSize", "store size of all copies", "total.store.size_in_bytes", shown=True),
    figure_column("pri.store.size", "", "store size of primaries", "primaries.store.size_in_bytes", shown=True),
    figure_column("dataset.size", "", "total size of dataset", "primaries.store.size_in_bytes"),
    *under("total", SHARD_FIGURES),
    *(replace(column, name=PRIMARIES + column.name, aliases="") for column in under("primaries", SHARD_FIGURES)),
)
_SHARDS = (
    Column("index", "i,idx", "index name"),
    Column("shard", "s,sh", "shard name"),
    Column("prirep", "p,pr,primaryOrReplica", "primary or replica"),
    Column("state", "st", "shard state"),
    figure_column("docs", "d,dc", "number of docs in shard", "docs.count", shown=True),
    figure_column("store", "sto", "store size of shard", "store.size_in_bytes", shown=True),
    figure_column("dataset", "", "total size of dataset", "store.size_in_bytes"),
    Column("ip", "", "ip of node where it lives"),
    Column("id", "", "unique id of node where it lives", shown=False),
    Column("node", "n", "name of node where it lives"),
    Column("unassigned.reason", "ur", "reason shard became unassigned", shown=False),
    Column("unassigned.at", "ua", "time shard became unassigned (UTC)", shown=False),
    Column("unassigned.for", "uf", "time shard has been unassigned", shown=False, numeric=True, in_millis=True),
    Column("unassigned.details", "ud", "additional details as to why the shard became unassigned", shown=False),
    *SHARD_FIGURES,
    figure_column("seq_no.max", "sqm,maxSeqNo", "max sequence number", "seq_no.max_seq_no"),
    figure_column("seq_no.local_checkpoint", "sql,localCheckpoint", "local checkpoint"),
    figure_column("seq_no.global_checkpoint", "sqg,globalCheckpoint", "global checkpoint"),
    figure_column("path.data", "pd,dataPath", "shard data path", "shard_path.data_path"),
)
_SEGMENTS = (
    Column("index", "i,idx", "index name"),
    Column("shard", "s,sh", "shard name"),
    Column("prirep", "p,pr,primaryOrReplica", "primary or replica"),
    Column("ip", "", "ip of node where it lives"),
    Column("id", "", "unique id of node where it lives", shown=False),
    Column("segment", "seg", "segment name"),
    figure_column("generation", "g,gen", "place of the segment in its shard", shown=True),
    figure_column("docs.count", "dc,docsCount", "number of docs in segment", "num_docs", shown=True),
    figure_column("docs.deleted", "dd,docsDeleted", "number of deleted docs in segment", "deleted_docs", shown=True),
    figure_column("size", "si", "segment size in bytes", "size_in_bytes", shown=True),
    Column("size.memory", "sm,sizeMemory", "segment memory in bytes", numeric=True),
    Column("committed", "ic,isCommitted", "is segment committed", figure="committed"),
    Column("searchable", "is,isSearchable", "is segment searched", figure="search"),
    Column("version", "v,ver", "format version", figure="version"),
    Column("compound", "ico,isCompound", "is segment one file", figure="compound"),
)
_COUNT = (*CLOCK, Column("count", "dc,docs.count,docsCount", "the document count"))


@routes.add("GET", "/_cat/indices", "/_cat/indices/{index}", params=(*STATE_PARAMS, *INDEX_OPTIONS, "health", "pri"))
@needs(cluster="monitor", index="monitor")
async def cat_indices(node: Node, request: Request) -> Table:
    wanted = request.value("health", values.choice("green", "yellow", "red"), None)
    indices = node.resolve(request.names("index"), request.index_options(OPEN_AND_CLOSED))
    rows = {index: row for index in indices if (row := _index_row(node, index))["health"] == (wanted or row["health"])}
    measured = [index for index in rows if not index.metadata.is_closed] if needed_sections(_INDICES, request) else []
    copies = by_index((await measure_copies(node, request.context, measured)).answers.values())
    columns = Table(_INDICES, []).used(request)

    def figures(of_index: list[CopyReport]) -> Row:
        primaries = total_of(copy for copy in of_index if copy.is_primary)
        return figure_cells(columns, {"total": total_of(of_index), "primaries": primaries}) if of_index else {}

    filled = (row | figures(copies.get(index.name, [])) for index, row in rows.items())
    return Table(_INDICES, await node.pools.management.run(list, filled))


@routes.add("GET", "/_cat/shards", "/_cat/shards/{index}", params=STATE_PARAMS)
@needs(cluster="monitor", index="monitor")
async def cat_shards(node: Node, request: Request) -> Table:
    indices = node.resolve(request.names("index"), EVERY_INDEX)
    state, columns = node.cluster.state, Table(_SHARDS, []).used(request)
    copies = [(index, copy) for index in indices for copy in all_copies(state, index)]
    reports = (
        await measure_copies(node, request.context, indices if needed_sections(_SHARDS, request) else [])
    ).answers

    def row(index: Index, copy: CopyStatus) -> Row:
        report = reports.get((index.name, copy.number, copy.node or ""))
        return _shard_row(state, index, copy) | figure_cells(
            columns, report.figures | report.standing if report else {}
        )

    return Table(_SHARDS, [row(index, copy) for index, copy in copies])


@routes.add("GET", "/_cat/segments", "/_cat/segments/{index}", params=(*STATE_PARAMS, *INDEX_OPTIONS))
@needs(cluster="monitor", index="monitor")
async def cat_segments(node: Node, request: Request) -> Table:
    outcome = await list_segments(node, request.context, node.resolve(request.names("index"), request.index_options()))
    rows = []
    for (index, number, holder), copy in sorted(outcome.answers.items()):
        record = node.cluster.state.nodes.get(holder)
        place = {"index": index, "shard": number, "prirep": "p" if copy.is_primary else "r"}
        place |= node_cells(record) if record else {}
        for name, segment in describe_segments(copy.segments).items():
            rows.append(place | {"segment": name, "size.memory": 0} | figure_cells(_SEGMENTS, segment))
    return Table(_SEGMENTS, rows)


@routes.add("GET", "/_cat/count", "/_cat/count/{index}", params=TABLE_PARAMS)
@needs(index="read")
async def cat_count(node: Node, request: Request) -> Table:
    result = await search(node, request.context, node.resolve(request.names("index")), parse_count({}))
    return Table(_COUNT, [clock_cells() | {"count": result.page.total}])


def all_copies(state: ClusterState, index: Index) -> list[CopyStatus]:
    records = (state.shard(index.uuid, number) for number in range(index.shard_count))
    return [copy for record in records for copy in copies_of(record, index.settings)]


def _index_row(node: Node, index: Index) -> Row:
    return {
        "health": worst(index_health(node, index)).name.lower(),
        "status": "close" if index.metadata.is_closed else "open",
        "index": index.name,
        "uuid": index.uuid,
        "pri": index.shard_count,
        "rep": node.copy_count(index) - 1,
        "creation.date": index.settings.creation_date,
        "creation.date.string": values.format_time(index.settings.creation_date),
    }


def _shard_row(state: ClusterState, index: Index, copy: CopyStatus) -> Row:
    row: Row = {"index": index.name, "shard": copy.number, "prirep": "p" if copy.primary else "r", "state": copy.state}
    if holder := state.nodes.get(copy.node or ""):
        row |= node_cells(holder)
        if target := state.nodes.get(copy.relocating_to or ""):
            row["node"] += f" -> {target.host} {target.id} {target.name}"
    if vacancy := copy.vacancy:
        row |= {
            "unassigned.reason": vacancy.reason,
            "unassigned.at": values.format_time(millis(vacancy.at)),
            "unassigned.for": max(millis(time.time() - vacancy.at), 0),
            "unassigned.details": vacancy.details,
        }
    return row
