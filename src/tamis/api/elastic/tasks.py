"""`_tasks`: lists and cancels the searches under way, on all nodes."""

import time
from typing import Any

import msgspec

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.cluster.transport import NodeUnreachableError, action
from tamis.errors import IllegalArgumentError, NotFoundError
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.tasks import TaskInfo
from tamis.wildcards import matches

routes = Routes()


class _Selection(msgspec.Struct):
    actions: list[str]
    task_id: int | None
    cancels: bool


@routes.add("GET", "/_tasks", params=("actions", "nodes", "detailed"))
@needs(cluster="monitor")
async def list_tasks(node: Node, request: Request) -> dict[str, Any]:
    return await _visit(node, request, cancels=False)


@routes.add("GET", "/_tasks/{task}")
@needs(cluster="monitor")
async def get_task(node: Node, request: Request) -> dict[str, Any]:
    [found] = (await _visit(node, request, cancels=False))["nodes"].values()
    return {"completed": False, "task": found["tasks"][request.path["task"]]}


@routes.add("POST", "/_tasks/_cancel", "/_tasks/{task}/_cancel", params=("actions", "nodes"))
@needs(cluster="cancel_task")
async def cancel_tasks(node: Node, request: Request) -> dict[str, Any]:
    return await _visit(node, request, cancels=True)


async def _visit(node: Node, request: Request, cancels: bool) -> dict[str, Any]:
    chosen, selection = request.names("nodes"), _Selection(request.names("actions") or ["*"], None, cancels)
    if name := request.path.get("task"):
        holder, _, number = name.rpartition(":")
        if not (holder and number.isascii() and number.isdigit() and len(number) < 19):
            raise IllegalArgumentError(f"malformed task id {name}")
        chosen, selection.task_id = [holder], int(number)
    detailed = request.flag("detailed") or bool(name)
    nodes, failures = {}, []
    for record in list(node.cluster.state.nodes.values()):
        if not chosen or {record.id, record.name} & {*chosen}:
            try:
                found = await node.transport.call(record.id, _select_tasks, selection)
            except NodeUnreachableError as error:
                failures.append(error.describe())
                continue
            if found:
                tasks = {f"{record.id}:{task.id}": _describe(record.id, task, detailed) for task in found}
                nodes[record.id] = {"name": record.name, "tasks": tasks}
    if name and not nodes:
        raise NotFoundError(f"task [{name}] isn't running and hasn't stored its results")
    return {"nodes": nodes} | ({"node_failures": failures} if failures else {})


def _describe(holder: str, task: TaskInfo, detailed: bool) -> dict[str, Any]:
    return {
        "node": holder,
        "id": task.id,
        "type": "transport",
        "action": task.action,
        **({"description": task.description} if detailed else {}),
        "start_time_in_millis": int(task.started_at * 1000),
        "running_time_in_nanos": int((time.time() - task.started_at) * 1e9),
        "cancellable": True,
        "cancelled": task.cancelled,
        "headers": {},
    }


@action()
async def _select_tasks(node: Node, selection: _Selection) -> list[TaskInfo]:
    found = [
        task
        for task in node.tasks.running()
        if selection.task_id in (None, task.id) and any(matches(pattern, task.action) for pattern in selection.actions)
    ]
    for task in found if selection.cancels else ():
        node.tasks.cancel(task.id)
    return found
