"""The table of tasks."""

from datetime import UTC, datetime

from tamis.api.elastic.cat.columns import Row, node_cells
from tamis.api.elastic.cat.table import TABLE_PARAMS, Column, Table
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.tasks import DEFAULT_WAIT_SECONDS, FILTER_PARAMS, WAIT_PARAMS, read_filter
from tamis.node import task_control
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.tasks import TaskInfo

routes = Routes()


@routes.add("GET", "/_cat/tasks", params=(*TABLE_PARAMS, *FILTER_PARAMS, *WAIT_PARAMS, "detailed"))
@needs(cluster="monitor")
async def cat_tasks(node: Node, request: Request) -> Table:
    columns = (
        Column("id", "", "id of the task with the node", shown=False),
        Column("action", "ac", "task action"),
        Column("task_id", "ti", "unique task id"),
        Column("parent_task_id", "pti", "parent task id"),
        Column("type", "ty", "task type"),
        Column("start_time", "start", "start time in ms"),
        Column("timestamp", "ts,hms,hhmmss", "start time in HH:MM:SS"),
        Column("running_time_ns", "", "running time ns", shown=False),
        Column("running_time", "time", "running time", in_millis=True),
        Column("node_id", "ni", "unique node id", shown=False),
        Column("ip", "i", "ip address"),
        Column("port", "po", "bound transport port", shown=False),
        Column("node", "n", "node name"),
        Column("version", "v", "reported version", shown=False),
        Column("x_opaque_id", "x", "X-Opaque-ID header", shown=False),
        Column("description", "desc", "task action", shown=request.flag("detailed")),
    )
    found = await task_control.list_tasks(node, read_filter(request, DEFAULT_WAIT_SECONDS))
    return Table(columns, [_row(node, task) for task in found.tasks])


def _row(node: Node, task: TaskInfo) -> Row:
    record = node.cluster.state.nodes.get(task.node_id)
    return {
        **(node_cells(record) if record else {}),
        "id": task.id,
        "action": task.action,
        "task_id": task.name,
        "parent_task_id": task.parent_name or "-",
        "type": "transport",
        "start_time": int(task.started_at * 1000),
        "timestamp": datetime.fromtimestamp(task.started_at, UTC).strftime("%H:%M:%S"),
        "running_time_ns": int(task.running_seconds * 1e9),
        "running_time": task.running_seconds * 1000,
        "node_id": task.node_id,
        "version": node.settings.reported_version,
        "x_opaque_id": task.opaque_id or "-",
        "description": task.description,
    }
