"""The threads that take work off the event loop. A pool starts threads as it needs them, and its queue is bounded."""

import asyncio
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from tamis.errors import RejectedError
from tamis.settings import NodeSettings

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Pool:
    def __init__(self, name: str, threads: int, queue_size: int | None = None) -> None:
        """Only a pool whose callers are bounded themselves, such as one task a shard, goes without a `queue_size`."""
        self.name = name
        self.threads = threads
        self.queue_size = queue_size
        self.unfinished = 0
        self._executor = ThreadPoolExecutor(threads, thread_name_prefix=f"tamis-{name}")

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        if self.queue_size is not None and self.unfinished >= self.threads + self.queue_size:
            raise RejectedError(f"rejected execution: the [{self.name}] pool's queue of [{self.queue_size}] is full")
        self.unfinished += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, function, *arguments)
        finally:
            self.unfinished -= 1

    def close(self) -> None:
        """Waits for the work that has started."""
        self._executor.shutdown(cancel_futures=True)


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
