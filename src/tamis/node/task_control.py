"""Finds tasks on all nodes, and waits for them or cancels them there."""

import asyncio
from collections.abc import Sequence, Sized
from typing import NamedTuple

from msgspec import Struct

from tamis.cluster.node_filters import select_nodes
from tamis.cluster.patience import patience
from tamis.cluster.transport import Action, NodeUnreachableError, action
from tamis.cluster.transport.actions import Question
from tamis.errors import IllegalArgumentError, NotFoundError, TamisError
from tamis.node.node import Node
from tamis.node.tasks import Task, TaskInfo
from tamis.settings.values import format_duration
from tamis.wildcards import matches

LISTING = "cluster:monitor/tasks/lists"


class TaskTimeoutError(TamisError):
    type = "timeout_exception"
    status = 429


class TaskId(NamedTuple):
    node_id: str
    number: int

    @classmethod
    def parse(cls, name: str) -> "TaskId":
        node_id, _, number = name.rpartition(":")
        if not (node_id and number.isascii() and number.isdigit() and len(number) < 19):
            raise IllegalArgumentError(f"malformed task id {name}")
        return cls(node_id, int(number))

    def __str__(self) -> str:
        return f"{self.node_id}:{self.number}"


class TaskFilter(Struct):
    nodes: Sequence[str] = ()  # node filters; none stand for all
    actions: Sequence[str] = ()  # patterns
    task: TaskId | None = None
    parent: TaskId | None = None
    wait_seconds: float | None = None  # for the tasks to end

    def select(self, node: Node) -> list[Task]:
        """In this process."""
        return [task for task in node.tasks.running() if self._accepts(task.info)]

    def check_found(self, found: Sized) -> None:
        if self.task is not None and not found:
            raise NotFoundError(f"task [{self.task}] is missing")

    def _accepts(self, task: TaskInfo) -> bool:
        return (
            self.task in (None, (task.node_id, task.id))
            and self.parent in (None, (task.node_id, task.parent))
            and (not self.actions or any(matches(pattern, task.action) for pattern in self.actions))
        )


class FoundTasks(NamedTuple):
    tasks: list[TaskInfo]
    failures: dict[str, TamisError]  # by node


async def list_tasks(node: Node, wanted: TaskFilter) -> FoundTasks:
    return await node.tasks.run(LISTING, "", visit_tasks(node, wanted, _list, wanted), cancellable=False)


async def find_task(node: Node, task: TaskId, wait_seconds: float | None) -> TaskInfo | None:
    """None unless it is running."""
    try:
        [found] = await node.transport.call(task.node_id, _list, TaskFilter(task=task, wait_seconds=wait_seconds))
    except NotFoundError:
        return None
    except NodeUnreachableError:
        if task.node_id in node.cluster.state.nodes:
            raise
        return None
    return found


async def cancel_tasks(node: Node, wanted: TaskFilter) -> FoundTasks:
    """With their children."""
    return await visit_tasks(node, wanted, _cancel, wanted)


async def visit_tasks(
    node: Node, wanted: TaskFilter, visit: Action[Question, list[TaskInfo]], question: Question
) -> FoundTasks:
    """Asks each node that may have a task that is wanted."""
    found = FoundTasks([], {})

    async def ask(node_id: str) -> None:
        try:
            found.tasks.extend(await node.transport.call(node_id, visit, question))
        except TamisError as error:
            found.failures[node_id] = error

    if wanted.task is None:
        await asyncio.gather(*(ask(record.id) for record in select_nodes(node.cluster.state, node.id, wanted.nodes)))
    else:
        await ask(wanted.task.node_id)
    found.tasks.sort(key=lambda task: (task.started_at, task.id))
    return found


@action(cancellable=True)
async def _list(node: Node, wanted: TaskFilter) -> list[TaskInfo]:
    return await _in_every_process(node, wanted, _list_here)


@action()
async def _cancel(node: Node, wanted: TaskFilter) -> list[TaskInfo]:
    return await _in_every_process(node, wanted, _cancel_here)


async def _in_every_process(
    node: Node, wanted: TaskFilter, visit: Action[TaskFilter, list[TaskInfo]]
) -> list[TaskInfo]:
    own, of_workers = await asyncio.gather(visit.function(node, wanted), node.workers.ask(visit, wanted))
    found = own + [task for tasks in of_workers for task in tasks]
    wanted.check_found(found)
    return found


@action(cancellable=True)
async def _list_here(node: Node, wanted: TaskFilter) -> list[TaskInfo]:
    return await _reports(wanted.select(node), wanted.wait_seconds)


@action()
async def _cancel_here(node: Node, wanted: TaskFilter) -> list[TaskInfo]:
    found = wanted.select(node)
    chosen = [task for task in found if task.info.cancellable]
    if wanted.task is not None and found and not chosen:
        raise IllegalArgumentError(f"task [{wanted.task}] doesn't support cancellation")
    for task in chosen:
        node.tasks.cancel(task)
    return await _reports(chosen, wanted.wait_seconds)


async def _reports(tasks: list[Task], wait_seconds: float | None) -> list[TaskInfo]:
    if wait_seconds is not None:
        awaited = [task for task in tasks if task.info.action != LISTING]  # it would wait for itself
        async with patience(wait_seconds):
            for task in awaited:
                await task.wait()
        if late := [task.info.name for task in awaited if not task.has_ended]:
            waited = format_duration(wait_seconds)
            raise TaskTimeoutError(f"Timed out waiting for completion of [{', '.join(late)}] after [{waited}]")
    return [task.report() for task in tasks]
