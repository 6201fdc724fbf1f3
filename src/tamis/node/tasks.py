"""The work under way on this node, which can be listed, waited for and cancelled.

A task that begins within another is its child. Both that and the client's label follow a request in context variables.
"""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import msgspec

from tamis.errors import CancelledError

T = TypeVar("T")

BY_USER = "by user request"
CLOSING_SECONDS = 5.0  # for background tasks to note how far they got, when their node stops
_IDS_PER_PROCESS = 10**14  # few enough that JavaScript reads every id exactly

OPAQUE_ID: ContextVar[str | None] = ContextVar("opaque_id", default=None)  # the request's `X-Opaque-Id`
_current: ContextVar[int | None] = ContextVar("task", default=None)


class Job(Protocol):
    """Work that tells how far it has got, and that ends in good order when it is cancelled."""

    def status(self) -> dict[str, Any]: ...

    def cancel(self, reason: str) -> None: ...


class TaskInfo(msgspec.Struct, gc=False):
    node_id: str
    id: int
    action: str
    description: str
    started_at: float  # seconds since the epoch
    parent: int | None  # on the same node
    opaque_id: str | None
    cancellable: bool
    cancelled: bool = False
    # As of the last `Task.report`.
    running_seconds: float = 0.0
    status: dict[str, Any] | None = None

    @property
    def name(self) -> str:
        return f"{self.node_id}:{self.id}"

    @property
    def parent_name(self) -> str | None:
        return None if self.parent is None else f"{self.node_id}:{self.parent}"

    def describe(self, detailed: bool) -> dict[str, Any]:
        described = {
            "node": self.node_id,
            "id": self.id,
            "type": "transport",
            "action": self.action,
            "status": self.status if detailed else None,
            "description": self.description if detailed else None,
            "start_time_in_millis": int(self.started_at * 1000),
            "running_time_in_nanos": int(self.running_seconds * 1e9),
            "cancellable": self.cancellable,
            "cancelled": self.cancelled if self.cancellable else None,
            "parent_task_id": self.parent_name,
            "headers": {} if self.opaque_id is None else {"X-Opaque-Id": self.opaque_id},
        }
        return {key: value for key, value in described.items() if value is not None}


class Task(msgspec.Struct):
    info: TaskInfo
    job: Job | None
    runner: asyncio.Task[Any] | None = None
    has_ended: bool = False
    ending: asyncio.Event | None = None  # made by the first to wait

    def report(self) -> TaskInfo:
        self.info.running_seconds = max(time.time() - self.info.started_at, 0.0)
        self.info.status = None if self.job is None else self.job.status()
        return self.info

    async def wait(self) -> None:
        if not self.has_ended:
            self.ending = self.ending or asyncio.Event()
            await self.ending.wait()


class Tasks:
    """Lives on the event loop."""

    def __init__(self, node_id: str, process_number: int = 0) -> None:
        self._node_id = node_id
        self._running: dict[int, Task] = {}
        self._background: set[asyncio.Task[None]] = set()
        # Stored results go by id, so no run may repeat one.
        self._ids = itertools.count(time.time_ns() // 1000 + process_number * _IDS_PER_PROCESS)

    def run(
        self, action: str, description: str, work: Awaitable[T], job: Job | None = None, cancellable: bool = True
    ) -> Awaitable[T]:
        """Await it at once."""
        return self._perform(self._add(action, description, job, cancellable), work)

    def start(self, action: str, description: str, work: Callable[[Task], Awaitable[None]], job: Job | None) -> Task:
        """Runs the work in the background. Only a job can be cancelled there."""
        task = self._add(action, description, job, cancellable=job is not None)
        runner = asyncio.create_task(self._perform(task, work(task)))
        self._background.add(runner)
        runner.add_done_callback(self._background.discard)
        return task

    def running(self) -> list[Task]:
        return list(self._running.values())

    def cancel(self, task: Task, reason: str = BY_USER) -> None:
        """With its children. Without a job, this cancels the coroutine, which stops its kernels on every node."""
        if task.info.cancelled or not task.info.cancellable:
            return
        task.info.cancelled = True
        if task.job is not None:
            task.job.cancel(reason)
        elif task.runner is not None:
            task.runner.cancel()
        for child in self.running():
            if child.info.parent == task.info.id:
                self.cancel(child, reason)

    def cancel_within(self, abandoned: asyncio.Task[object]) -> None:
        """Cancels the searches of an asyncio task whose client has gone. A job changes data, and so goes on."""
        for task in self.running():
            if task.runner is abandoned and task.job is None:
                self.cancel(task)

    async def close(self) -> None:
        for task in self.running():
            if task.job is not None:
                self.cancel(task, "the node is stopping")
        if self._background:
            _, late = await asyncio.wait(self._background, timeout=CLOSING_SECONDS)
            for runner in late:
                runner.cancel()
            await asyncio.gather(*late, return_exceptions=True)

    def _add(self, action: str, description: str, job: Job | None, cancellable: bool) -> Task:
        parent, opaque_id = _current.get(), OPAQUE_ID.get()
        info = TaskInfo(
            self._node_id, next(self._ids), action, description, time.time(), parent, opaque_id, cancellable
        )
        task = self._running[info.id] = Task(info, job)
        return task

    async def _perform(self, task: Task, work: Awaitable[T]) -> T:
        task.runner = runner = asyncio.current_task()
        assert runner is not None
        stale_cancels = runner.cancelling()  # before Python 3.13, a task group that fails leaves one behind
        outer = _current.set(task.info.id)
        try:
            return await work
        except asyncio.CancelledError:
            if not task.info.cancelled or task.job is not None or runner.uncancel() > stale_cancels:
                raise
            raise CancelledError(f"task cancelled [{BY_USER}]") from None
        finally:
            _current.reset(outer)
            del self._running[task.info.id]
            task.has_ended = True
            if task.ending is not None:
                task.ending.set()
