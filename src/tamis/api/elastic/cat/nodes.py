"""The tables of nodes: their load, attributes, pools, fielddata and plugins."""

from tamis.api.elastic.cat.columns import (
    SHARD_FIGURES,
    STATE_PARAMS,
    Row,
    figure_cells,
    figure_column,
    needed_sections,
    node_cells,
    under,
)
from tamis.api.elastic.cat.table import TABLE_PARAMS, Column, Table
from tamis.api.elastic.messages import Request
from tamis.api.elastic.nodes import BUILD_TYPE
from tamis.api.elastic.router import Routes
from tamis.cluster.records import NodeRecord
from tamis.node.monitoring.description import describe_node
from tamis.node.monitoring.figures import Figures, figure_at
from tamis.node.monitoring.nodes import INDICES, Inquiry, measure_node
from tamis.node.monitoring.shards import Detail
from tamis.node.monitoring.survey import ask_nodes
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.wildcards import matches

routes = Routes()

_PATIENCE_SECONDS = 5.0  # these tables are what an operator turns to when a node hangs
_NODES = (
    Column("id", "nodeId", "unique node id", shown=False),
    Column("pid", "p", "process id", shown=False, figure="process.id"),
    Column("ip", "i", "ip address"),
    Column("port", "po", "bound transport port", shown=False),
    Column("http_address", "http", "bound http address", shown=False),
    Column("version", "v", "reported version", shown=False),
    Column("type", "t", "distribution type", shown=False),
    figure_column("disk.total", "dt,diskTotal", "total disk space", "fs.total.total_in_bytes"),
    figure_column("disk.used", "du,diskUsed", "used disk space", "fs.used_in_bytes"),
    figure_column("disk.avail", "d,da,disk,diskAvail", "available disk space", "fs.total.available_in_bytes"),
    figure_column("disk.used_percent", "dup,diskUsedPercent", "used disk space percentage", "fs.used_percent"),
    figure_column("heap.current", "hc,heapCurrent", "0: there is no heap", "jvm.mem.heap_used_in_bytes"),
    figure_column("heap.percent", "hp,heapPercent", "0: there is no heap", "jvm.mem.heap_used_percent", shown=True),
    figure_column("heap.max", "hm,heapMax", "0: there is no heap", "jvm.mem.heap_max_in_bytes"),
    figure_column("ram.current", "rc,ramCurrent", "used machine memory", "os.mem.used_in_bytes"),
    figure_column("ram.percent", "rp,ramPercent", "used machine memory ratio", "os.mem.used_percent", shown=True),
    figure_column("ram.max", "rm,ramMax", "total machine memory", "os.mem.total_in_bytes"),
    figure_column("ram.resident", "rss", "resident memory of the process", "process.mem.resident_in_bytes"),
    figure_column("file_desc.current", "fdc,fileDescriptorCurrent", "open files", "process.open_file_descriptors"),
    figure_column("file_desc.percent", "fdp,fileDescriptorPercent", "open files ratio", "process.open_percent"),
    figure_column("file_desc.max", "fdm,fileDescriptorMax", "limit of open files", "process.max_file_descriptors"),
    figure_column("cpu", "", "recent cpu usage", "os.cpu.percent", shown=True),
    *(
        figure_column(f"load_{span}", "l", f"{span} load average", f"os.cpu.load_average.{span}", shown=True)
        for span in ("1m", "5m", "15m")
    ),
    figure_column("uptime", "u", "node uptime", "jvm.uptime_in_millis"),
    Column("node.role", "r,role,nodeRole", "m:master eligible, d:data, i:ingest, -:coordinating only"),
    Column("master", "m", "*:current master"),
    Column("name", "n", "node name"),
    figure_column("shard_stats.total_count", "sstc,shards", "number of shards", "indices.shard_stats.total_count"),
    *under(INDICES, SHARD_FIGURES),
)
_ATTRIBUTES = (
    Column("node", "name", "node name"),
    Column("id", "nodeId", "unique node id", shown=False),
    Column("pid", "p", "process id", shown=False, figure="process.id"),
    Column("host", "h", "host name"),
    Column("ip", "i", "ip address"),
    Column("port", "po", "bound transport port", shown=False),
    Column("attr", "attr.name", "attribute name"),
    Column("value", "attr.value", "attribute value"),
)
_FIELDDATA = (
    Column("id", "", "node id"),
    Column("host", "h", "host name"),
    Column("ip", "", "ip address"),
    Column("node", "n", "node name"),
    Column("field", "f", "field name"),
    Column("size", "s", "field data usage", numeric=True, in_bytes=True),
)
_PLUGINS = (
    Column("id", "", "unique node id", shown=False),
    Column("name", "n", "node name"),
    Column("component", "c", "component"),
    Column("version", "v", "component version"),
    Column("description", "d", "plugin details", shown=False),
)
_POOLS = (
    Column("node_name", "nn", "node name"),
    Column("node_id", "id", "persistent node id", shown=False),
    Column("ephemeral_node_id", "eid", "ephemeral node id", shown=False),
    Column("pid", "p", "process id", shown=False),
    Column("host", "h", "host name", shown=False),
    Column("ip", "i", "ip address", shown=False),
    Column("port", "po", "bound transport port", shown=False),
    Column("name", "n", "thread pool name"),
    Column("type", "t", "thread pool type", shown=False),
    Column("active", "a", "number of active threads", numeric=True),
    Column("pool_size", "psz", "number of threads", shown=False, numeric=True),
    Column("queue", "q", "number of tasks currently in queue", numeric=True),
    Column("queue_size", "qs", "maximum number of tasks permitted in queue", shown=False, numeric=True),
    Column("rejected", "r", "number of rejected tasks", numeric=True),
    Column("largest", "l", "highest number of threads", shown=False, numeric=True),
    Column("completed", "c", "number of completed tasks", shown=False, numeric=True),
    Column("core", "cr", "core number of threads in a scaling thread pool", shown=False, numeric=True),
    Column("max", "mx", "maximum number of threads in a scaling thread pool", shown=False, numeric=True),
    Column("size", "sz", "number of threads in a fixed thread pool", shown=False, numeric=True),
    Column("keep_alive", "ka", "thread keep alive time", shown=False),
)


@routes.add("GET", "/_cat/nodes", params=(*STATE_PARAMS, "full_id"))
@needs(cluster="monitor")
async def cat_nodes(node: Node, request: Request) -> Table:
    """A node that does not answer is listed without its figures."""
    state, sections = node.cluster.state, needed_sections(_NODES, request)
    survey = await ask_nodes(node, [], measure_node, Inquiry(sorted(sections)), _PATIENCE_SECONDS) if sections else None

    def row(record: NodeRecord) -> Row:
        report = survey and survey.answers.get(record.id)
        return {
            **node_cells(record),
            **figure_cells(_NODES, _with_ratios(report.figures) if report else {}),
            "id": record.id if request.flag("full_id") else record.id[:4],
            "http_address": node.http_address if record.id == node.id else record.http_address,
            "version": node.settings.reported_version,
            "type": BUILD_TYPE,
            "node.role": "".join(sorted(role[0] for role in record.roles)) or "-",
            "master": "*" if record.id == state.master else "-",
            "name": record.name,
        }

    return Table(_NODES, [row(record) for record in sorted(state.nodes.values(), key=lambda record: record.name)])


@routes.add("GET", "/_cat/nodeattrs", params=STATE_PARAMS)
@needs(cluster="monitor")
async def cat_node_attributes(node: Node, _request: Request) -> Table:
    survey = await ask_nodes(node, [], describe_node, ["process"], _PATIENCE_SECONDS)
    rows = [
        node_cells(record)
        | figure_cells(_ATTRIBUTES, survey.answers.get(record.id, {}))
        | {"attr": name, "value": value}
        for record in survey.asked
        for name, value in record.attributes.items()
    ]
    return Table(_ATTRIBUTES, rows)


@routes.add("GET", "/_cat/fielddata", "/_cat/fielddata/{fields}", params=(*TABLE_PARAMS, "fields"))
@needs(cluster="monitor")
async def cat_fielddata(node: Node, request: Request) -> Table:
    inquiry = Inquiry([INDICES], Detail(fielddata_fields=request.names("fields") or ["*"]))
    rows = [
        node_cells(record) | {"field": name, "size": usage["memory_size_in_bytes"]}
        for record, report in (await ask_nodes(node, [], measure_node, inquiry, _PATIENCE_SECONDS)).answered
        for name, usage in (figure_at(report.figures, "indices.fielddata.fields") or {}).items()
    ]
    return Table(_FIELDDATA, rows)


@routes.add("GET", "/_cat/plugins", params=(*STATE_PARAMS, "include_bootstrap"))
@needs(cluster="monitor")
async def cat_plugins(_node: Node, _request: Request) -> Table:
    """Tamis takes none."""
    return Table(_PLUGINS, [])


@routes.add(
    "GET",
    "/_cat/thread_pool",
    "/_cat/thread_pool/{thread_pool_patterns}",
    params=(*STATE_PARAMS, "thread_pool_patterns"),
)
@needs(cluster="monitor")
async def cat_thread_pool(node: Node, request: Request) -> Table:
    patterns = request.names("thread_pool_patterns") or ["*"]
    descriptions = (await ask_nodes(node, [], describe_node, ["process", "thread_pool"], _PATIENCE_SECONDS)).answers
    survey = await ask_nodes(node, [node.id, *descriptions], measure_node, Inquiry(["thread_pool"]), _PATIENCE_SECONDS)
    rows = [
        {
            **node_cells(record),
            **descriptions[record.id]["thread_pool"][name],
            **pool,
            "name": name,
            "node_name": record.name,
            "node_id": record.id,
            "ephemeral_node_id": record.incarnation,
            "pid": descriptions[record.id]["process"]["id"],
            "pool_size": pool["threads"],
        }
        for record, report in survey.answered
        if record.id in descriptions
        for name, pool in report.figures["thread_pool"].items()
        if any(matches(pattern, name) for pattern in patterns)
    ]
    return Table(_POOLS, rows)


def _with_ratios(figures: Figures) -> Figures:
    if disk := figures.get("fs"):
        total, available = disk["total"]["total_in_bytes"], disk["total"]["available_in_bytes"]
        disk |= {"used_in_bytes": total - available, "used_percent": 100 * (total - available) / max(total, 1)}
    if process := figures.get("process"):
        process["open_percent"] = 100 * process["open_file_descriptors"] // max(process["max_file_descriptors"], 1)
    return figures
