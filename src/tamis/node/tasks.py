"""The requests under way on this node that can be listed and cancelled."""

import asyncio
import itertools
import time
from collections.abc import Awaitable
from typing import TypeVar

import msgspec

from tamis.errors import CancelledError

T = TypeVar("T")


class TaskInfo(msgspec.Struct, gc=False):
    id: int
    action: str
    description: str
    started_at: float  # seconds since the epoch
    cancelled: bool = False


class Tasks:
    """Lives on the event loop. Cancelling a task cancels its coroutine, which stops its kernels on every node."""

    def __init__(self) -> None:
        self._running: dict[int, tuple[TaskInfo, asyncio.Task[object]]] = {}
        self._ids = itertools.count(1)

    async def run(self, action: str, description: str, work: Awaitable[T]) -> T:
        info, task = TaskInfo(next(self._ids), action, description, time.time()), asyncio.current_task()
        assert task is not None
        self._running[info.id] = info, task
        try:
            return await work
        except asyncio.CancelledError:
            if not info.cancelled or task.uncancel():
                raise
            raise CancelledError("task cancelled [by user request]") from None
        finally:
            del self._running[info.id]

    def running(self) -> list[TaskInfo]:
        return [info for info, _ in self._running.values()]

    def cancel(self, task_id: int) -> None:
        info, task = self._running[task_id]
        if not info.cancelled:
            info.cancelled = True
            task.cancel()

    def cancel_within(self, abandoned: asyncio.Task[object]) -> None:
        """Cancels what an asyncio task is running, such as one whose client has gone."""
        for info, task in list(self._running.values()):
            if task is abandoned:
                self.cancel(info.id)
