"""The table of recoveries."""

from typing import Any

from tamis.api.elastic.cat.columns import Row
from tamis.api.elastic.cat.table import TABLE_PARAMS, Column, Table
from tamis.api.elastic.messages import Request
from tamis.api.elastic.recovery import describe_recovery, find_recoveries
from tamis.api.elastic.router import Routes
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings.values import format_time

routes = Routes()

_COLUMNS = (
    Column("index", "i,idx", "index name"),
    Column("shard", "s,sh", "shard name"),
    Column("start_time", "start", "recovery start time", shown=False),
    Column("start_time_millis", "start_millis", "recovery start time in epoch milliseconds", shown=False),
    Column("stop_time", "stop", "recovery stop time", shown=False),
    Column("stop_time_millis", "stop_millis", "recovery stop time in epoch milliseconds", shown=False),
    Column("time", "t,ti", "recovery time", in_millis=True),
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


@routes.add("GET", "/_cat/recovery", "/_cat/recovery/{index}", params=(*TABLE_PARAMS, "active_only", "detailed"))
@needs(cluster="monitor", index="monitor")
async def cat_recovery(node: Node, request: Request) -> Table:
    copies = await find_recoveries(node, request)
    return Table(_COLUMNS, [_row(copy.shard.index, describe_recovery(node, copy)) for copy in copies])


def _row(index: str, described: dict[str, Any]) -> Row:
    files, size, log = described["index"]["files"], described["index"]["size"], described["translog"]
    started, stopped = described["start_time_in_millis"], described.get("stop_time_in_millis", 0)
    return {
        "index": index,
        "shard": described["id"],
        "start_time": format_time(started),
        "start_time_millis": started,
        "stop_time": format_time(stopped),
        "stop_time_millis": stopped,
        "time": described["total_time_in_millis"],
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
