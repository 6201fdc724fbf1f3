"""The threads that take work off the event loop. A pool starts threads as it needs them, and its queue is bounded."""

import asyncio
import os
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar, TypeVarTuple

from msgspec import Struct

from tamis.errors import RejectedError
from tamis.settings import NodeSettings

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class _Job(Struct):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    outcome: asyncio.Future[Any]


class Pool:
    """The trip to a thread and back is much of a single write, and takes three times as long through an executor."""

    def __init__(self, name: str, threads: int, queue_size: int | None = None) -> None:
        """Only a pool whose callers are bounded themselves, such as one task a shard, goes without a `queue_size`."""
        self.name = name
        self.threads = threads
        self.queue_size = queue_size
        self.unfinished = 0  # jobs that are waited for
        self._undone = 0  # those, and jobs whose callers have left
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._workers: list[Thread] = []
        self._is_closed = False

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Cancelling this withdraws the job, unless it has begun."""
        if self._is_closed:
            raise RejectedError(f"rejected execution: the [{self.name}] pool has been closed")
        if self.queue_size is not None and self.unfinished >= self.threads + self.queue_size:
            raise RejectedError(f"rejected execution: the [{self.name}] pool's queue of [{self.queue_size}] is full")
        if len(self._workers) <= self._undone and len(self._workers) < self.threads:
            worker = Thread(target=self._work, name=f"tamis-{self.name}", daemon=True)
            worker.start()
            self._workers.append(worker)
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job(function, arguments, outcome))
        self._undone += 1
        self.unfinished += 1
        try:
            return await outcome
        finally:
            self.unfinished -= 1
            del outcome  # an error's traceback holds this frame

    def close(self) -> None:
        """Waits for the jobs that have begun, and cancels the others."""
        self._is_closed = True
        for _ in self._workers:
            self._jobs.put(None)
        for worker in self._workers:
            worker.join()

    def _work(self) -> None:
        while job := self._jobs.get():
            job.outcome.get_loop().call_soon_threadsafe(self._settle, job.outcome, *self._perform(job))
            del job  # it may keep a view, and so removed files on the disk

    def _perform(self, job: _Job) -> tuple[Any, BaseException | None]:
        if self._is_closed or job.outcome.cancelled():
            return None, asyncio.CancelledError()
        try:
            return job.function(*job.arguments), None
        except BaseException as error:
            del job
            return None, error

    def _settle(self, outcome: asyncio.Future[Any], result: Any, error: BaseException | None) -> None:
        self._undone -= 1
        if outcome.cancelled():
            return
        if error is None:
            outcome.set_result(result)
        else:
            outcome.set_exception(RuntimeError(error) if isinstance(error, StopIteration) else error)


class Pools:
    def __init__(self, settings: NodeSettings) -> None:
        self.processors = processors = settings.processors or _usable_processors()
        self.search = Pool("search", processors * 3 // 2 + 1, settings.search_queue_size)
        self.write = Pool("write", processors, settings.write_queue_size)
        self.sync = Pool("sync", 8)  # these threads wait for the disk
        self.refresh = Pool("refresh", max(processors, 4))
        self.build = Pool("build", processors)
        self.flush = Pool("flush", 2)
        self.merge = Pool("merge", max(processors // 2, 2))
        self.force_merge = Pool("force_merge", 1)
        self.recovery = Pool("recovery", 4)  # opens, closes and copies shards
        self.management = Pool("management", 4)

    def __iter__(self) -> Iterator[Pool]:
        return (pool for pool in vars(self).values() if isinstance(pool, Pool))

    def close(self) -> None:
        for pool in self:
            pool.close()


def _usable_processors() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
