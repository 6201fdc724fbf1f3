"""`_tasks`: what is under way on all nodes."""

import math
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.nodes import node_failures, node_identity
from tamis.api.elastic.router import Routes
from tamis.errors import IllegalArgumentError
from tamis.node import task_control, task_results
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.task_control import FoundTasks, TaskFilter, TaskId
from tamis.settings import values

routes = Routes()

DEFAULT_WAIT_SECONDS = 30.0
FILTER_PARAMS = ("actions", "nodes", "parent_task_id")
WAIT_PARAMS = ("wait_for_completion", "timeout")
_GROUPINGS = ("nodes", "parents", "none")


@routes.add("GET", "/_tasks", params=(*FILTER_PARAMS, *WAIT_PARAMS, "detailed", "group_by", "master_timeout"))
@needs(cluster="monitor")
async def list_tasks(node: Node, request: Request) -> dict[str, Any]:
    grouping, detailed = read_grouping(request), request.flag("detailed")
    found = await task_control.list_tasks(node, read_filter(request, DEFAULT_WAIT_SECONDS))
    return tasks_reply(node, request, found, grouping, detailed)


@routes.add("GET", "/_tasks/{task}", params=WAIT_PARAMS)
@needs(cluster="monitor")
async def get_task(node: Node, request: Request) -> dict[str, Any]:
    task_id, wait_seconds = TaskId.parse(request.path["task"]), _wait_seconds(request, DEFAULT_WAIT_SECONDS)
    result = await task_results.get_task(node, request.context, task_id, wait_seconds)
    _add_readable_times(request, result.get("task", {}))
    return result


@routes.add("POST", "/_tasks/_cancel", "/_tasks/{task}/_cancel", params=(*FILTER_PARAMS, *WAIT_PARAMS, "group_by"))
@needs(cluster="cancel_task")
async def cancel_tasks(node: Node, request: Request) -> dict[str, Any]:
    grouping = read_grouping(request)
    found = await task_control.cancel_tasks(node, read_filter(request, math.inf))
    return tasks_reply(node, request, found, grouping, detailed=False)


def read_grouping(request: Request) -> str:
    grouping = request.params.get("group_by", "nodes")
    if grouping not in _GROUPINGS:
        raise IllegalArgumentError(f"[group_by] must be one of [nodes], [parents] or [none] but was [{grouping}]")
    return grouping


def tasks_reply(node: Node, request: Request, found: FoundTasks, grouping: str, detailed: bool) -> dict[str, Any]:
    described = {task.name: task.describe(detailed) for task in found.tasks}
    for each in described.values():
        _add_readable_times(request, each)
    reply: dict[str, Any] = {"node_failures": node_failures(found.failures)} if found.failures else {}
    if grouping == "none":
        return reply | {"tasks": list(described.values())}
    if grouping == "parents":
        return reply | {"tasks": _under_parents(described)}
    nodes: dict[str, dict[str, Any]] = {}
    for task in found.tasks:
        if task.node_id not in nodes:
            record = node.cluster.state.nodes.get(task.node_id)
            nodes[task.node_id] = (node_identity(record) if record else {}) | {"tasks": {}}
        nodes[task.node_id]["tasks"][task.name] = described[task.name]
    return reply | {"nodes": nodes}


def _under_parents(described: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    tops = {}
    for name, task in described.items():
        if parent := described.get(task.get("parent_task_id", "")):
            parent.setdefault("children", []).append(task)
        else:
            tops[name] = task
    return tops


def _add_readable_times(request: Request, task: dict[str, Any]) -> None:
    if request.flag("human") and task:
        task["start_time"] = values.format_time(task["start_time_in_millis"])
        task["running_time"] = values.format_duration(task["running_time_in_nanos"] / 1e9)


def read_filter(request: Request, default_wait: float) -> TaskFilter:
    task, parent = request.path.get("task"), request.params.get("parent_task_id")
    return TaskFilter(
        nodes=request.names("nodes"),
        actions=request.names("actions"),
        task=TaskId.parse(task) if task else None,
        parent=TaskId.parse(parent) if parent else None,
        wait_seconds=_wait_seconds(request, default_wait),
    )


def _wait_seconds(request: Request, default: float) -> float | None:
    seconds = request.value("timeout", values.duration, default)
    return seconds if request.flag("wait_for_completion") else None
