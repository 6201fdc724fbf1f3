"""The columns that show shards' figures, which the tables of indices, shards and nodes share."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tamis.api.elastic.cat.table import TABLE_PARAMS, Column, Table
from tamis.api.elastic.messages import Request
from tamis.cluster.records import NodeRecord
from tamis.node.monitoring.figures import Figures, figure_at

Row = dict[str, Any]

STATE_PARAMS = (*TABLE_PARAMS, "local", "master_timeout")  # every node has the whole state, so none asks the master
CLOCK = (Column("epoch", "t,time", "seconds since 1970"), Column("timestamp", "ts,hms,hhmmss", "time in HH:MM:SS"))


def figure_column(name: str, aliases: str, description: str, path: str = "", shown: bool = False) -> Column:
    """`path` leads to its figure, and by default is its name."""
    in_bytes, in_millis = path.endswith("_in_bytes"), path.endswith("_in_millis")
    return Column(name, aliases, description, shown, True, in_bytes, in_millis, path or name)


def _phase_columns(phase: str, letters: str) -> tuple[Column, ...]:
    name, camel = f"search.{phase}", f"search{phase.title()}"
    return (
        figure_column(f"{name}_current", f"{letters}c,{camel}Current", f"current {phase} phases"),
        figure_column(f"{name}_time", f"{letters}ti,{camel}Time", f"time of {phase} phases", f"{name}_time_in_millis"),
        figure_column(f"{name}_total", f"{letters}to,{camel}Total", f"completed {phase} phases"),
    )


_SHARD_FIGURES = (
    ("completion.size", "cs,completionSize", "size of completion fields", "completion.size_in_bytes"),
    ("fielddata.memory_size", "fm,fielddataMemory", "used fielddata memory", "fielddata.memory_size_in_bytes"),
    ("fielddata.evictions", "fe,fielddataEvictions", "fielddata evictions"),
    ("query_cache.memory_size", "qcm,queryCacheMemory", "used query cache", "query_cache.memory_size_in_bytes"),
    ("query_cache.evictions", "qce,queryCacheEvictions", "query cache evictions"),
    ("request_cache.memory_size", "rcm,requestCacheMemory", "used request cache", "request_cache.memory_size_in_bytes"),
    ("request_cache.evictions", "rce,requestCacheEvictions", "request cache evictions"),
    ("request_cache.hit_count", "rchc,requestCacheHitCount", "request cache hits"),
    ("request_cache.miss_count", "rcmc,requestCacheMissCount", "request cache misses"),
    ("flush.total", "ft,flushTotal", "number of flushes"),
    ("flush.total_time", "ftt,flushTotalTime", "time spent in flushes", "flush.total_time_in_millis"),
    ("get.current", "gc,getCurrent", "number of current gets"),
    ("get.time", "gti,getTime", "time spent in gets", "get.time_in_millis"),
    ("get.total", "gto,getTotal", "number of gets"),
    ("get.exists_total", "geto,getExistsTotal", "number of gets that found their document"),
    ("get.missing_total", "gmto,getMissingTotal", "number of gets that found none"),
    ("indexing.delete_total", "idto,indexingDeleteTotal", "number of deletes"),
    ("indexing.index_current", "iic,indexingIndexCurrent", "number of current write requests"),
    ("indexing.index_time", "iiti,indexingIndexTime", "time spent in indexing", "indexing.index_time_in_millis"),
    ("indexing.index_total", "iito,indexingIndexTotal", "number of documents indexed"),
    ("indexing.index_failed", "iif,indexingIndexFailed", "number of failed writes"),
    ("merges.current", "mc,mergesCurrent", "number of current merges"),
    ("merges.current_docs", "mcd,mergesCurrentDocs", "number of docs in current merges"),
    ("merges.current_size", "mcs,mergesCurrentSize", "size of current merges", "merges.current_size_in_bytes"),
    ("merges.total", "mt,mergesTotal", "number of completed merges"),
    ("merges.total_docs", "mtd,mergesTotalDocs", "docs merged"),
    ("merges.total_size", "mts,mergesTotalSize", "size merged", "merges.total_size_in_bytes"),
    ("merges.total_time", "mtt,mergesTotalTime", "time spent in merges", "merges.total_time_in_millis"),
    ("refresh.total", "rto,refreshTotal", "number of refreshes"),
    ("refresh.time", "rti,refreshTime", "time spent in refreshes", "refresh.total_time_in_millis"),
    ("search.open_contexts", "so,searchOpenContexts", "open scrolls and points in time"),
    ("segments.count", "sc,segmentsCount", "number of segments"),
    ("segments.memory", "sm,segmentsMemory", "memory used by segments", "segments.memory_in_bytes"),
    ("segments.index_writer_memory", "siwm", "memory of the indexing buffer", "segments.index_writer_memory_in_bytes"),
    ("suggest.current", "suc,suggestCurrent", "number of current suggestions", "search.suggest_current"),
    ("suggest.time", "suti,suggestTime", "time spent in suggestions", "search.suggest_time_in_millis"),
    ("suggest.total", "suto,suggestTotal", "number of suggestions", "search.suggest_total"),
    ("bulk.total_operations", "bto,bulkTotalOperations", "number of write requests"),
    ("bulk.total_time", "btti,bulkTotalTime", "time spent in write requests", "bulk.total_time_in_millis"),
)
SHARD_FIGURES = (
    *(figure_column(*definition[:3], path="".join(definition[3:])) for definition in _SHARD_FIGURES),
    *_phase_columns("query", "sq"),
    *_phase_columns("fetch", "sf"),
    *_phase_columns("scroll", "sc"),
)


def under(section: str, columns: Sequence[Column]) -> list[Column]:
    return [replace(column, figure=f"{section}.{column.figure}") for column in columns]


def needed_sections(columns: Sequence[Column], request: Request) -> set[str]:
    """Those that have to be measured for the columns that the request shows or sorts by."""
    return {column.figure.partition(".")[0] for column in Table(columns, []).used(request) if column.figure}


def figure_cells(columns: Sequence[Column], figures: Figures) -> Row:
    return {column.name: figure_at(figures, column.figure) for column in columns if column.figure}


def node_cells(record: NodeRecord) -> Row:
    port = record.transport_address.rpartition(":")[2] if record.transport_address else "-"
    return {"id": record.id, "host": record.host, "ip": record.host, "port": port, "node": record.name}


def clock_cells() -> Row:
    now = int(time.time())
    return {"epoch": now, "timestamp": time.strftime("%H:%M:%S", time.gmtime(now))}
