"""Tasks that nobody waits for. As in Elasticsearch, each leaves its result in the index `.tasks`."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec

from tamis.context import RequestContext
from tamis.errors import IndexNotFoundError, NotFoundError, TamisError, as_tamis_error
from tamis.node import reading
from tamis.node.indices import create_index
from tamis.node.management.claims import IndexExistsError
from tamis.node.node import Node
from tamis.node.operations import Operation, Target, WriteOptions
from tamis.node.security.access import unchecked
from tamis.node.task_control import TaskId, find_task
from tamis.node.tasks import Job, Task
from tamis.node.writing import write

logger = logging.getLogger(__name__)

INDEX = ".tasks"
_SETTINGS = {"number_of_shards": 1, "auto_expand_replicas": "0-1", "hidden": True}
_SEARCHABLE = {"action": "keyword", "node": "keyword", "id": "long", "start_time_in_millis": "long"}
_MAPPING = {
    "_meta": {"format": 1},
    "dynamic": False,
    "properties": {
        "completed": {"type": "boolean"},
        "task": {"properties": {name: {"type": kind} for name, kind in _SEARCHABLE.items()}},
    },
}


def start_task(
    node: Node, action: str, description: str, work: Callable[[], Awaitable[Any]], job: Job | None = None
) -> str:
    """Returns the task's id. It is listed until what `work` returns or raises has been stored."""

    async def work_and_store(task: Task) -> None:
        try:
            outcome = {"response": await work()}
        except Exception as error:
            outcome = {"error": as_tamis_error(error).describe()}
        result = {"completed": True, "task": task.report().describe(detailed=True), **outcome}
        try:
            with unchecked():
                await _store(node, task.info.name, result)
        except TamisError as error:
            logger.warning("Could not store the result of task [%s]: %s", task.info.name, error)

    return node.tasks.start(action, description, work_and_store, job).info.name


async def get_task(node: Node, context: RequestContext, task_id: TaskId, wait_seconds: float | None) -> dict[str, Any]:
    """A running task, or the result that it has left."""
    running = await find_task(node, task_id, wait_seconds)
    if running is not None and wait_seconds is None:
        return {"completed": False, "task": running.describe(detailed=True)}
    with unchecked(), suppress(IndexNotFoundError):
        stored = await reading.get(node, context, reading.Lookup(INDEX, str(task_id)), reading.Freshness())
        if stored is not None and stored.source is not None:
            return msgspec.json.decode(stored.source, type=dict)
    if running is not None:
        return {"completed": True, "task": running.describe(detailed=True)}
    if task_id.node_id not in node.cluster.state.nodes:
        raise NotFoundError(
            f"task [{task_id}] belongs to the node [{task_id.node_id}] which isn't part of the cluster "
            "and there is no record of the task"
        )
    raise NotFoundError(f"task [{task_id}] isn't running and hasn't stored its results")


async def _store(node: Node, name: str, result: dict[str, Any]) -> None:
    context = RequestContext()
    if INDEX not in node.indices:
        with suppress(IndexExistsError):
            await create_index(node, context, INDEX, _SETTINGS, _MAPPING)
    operation = Operation(name, msgspec.json.encode(result), target=Target(INDEX))
    written = await write(node, context, [operation], WriteOptions(refresh="true"))
    if isinstance(error := written.results[0], TamisError):
        raise error
