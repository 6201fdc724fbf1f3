"""A repository as one node uses it: off the event loop, a few chunks at a time, and no faster than it allows."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import lru_cache
from typing import Self, TypeVar, TypeVarTuple

from tamis.cluster.definitions import RepositoryRecord
from tamis.cluster.replication.throttle import Throttle
from tamis.node.pools import Pool
from tamis.repository.contents import Contents
from tamis.repository.errors import RepositoryError
from tamis.repository.repository import Repository

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Connection:
    def __init__(self, record: RepositoryRecord, repository: Repository, pool: Pool) -> None:
        self.record = record
        self.name = record.name
        self.repository = repository
        self.shard_turns = asyncio.Semaphore(pool.threads)  # so that few shards hold on to files that merges replace
        self.sweeping = asyncio.Lock()
        self.writing, self.reading = Throttle(), Throttle()
        self.writing.bytes_per_second = repository.settings.snapshot_bytes_per_second
        self.reading.bytes_per_second = repository.settings.restore_bytes_per_second
        self._pool = pool
        self._read_contents = lru_cache(maxsize=1)(repository.read_contents)

    @classmethod
    async def open(cls, record: RepositoryRecord, folders: Sequence[str], pool: Pool) -> Self:
        return cls(record, await pool.run(Repository.open, record.name, record.type, record.settings, folders), pool)

    def check_writable(self, purpose: str) -> None:
        if self.repository.settings.readonly:
            raise RepositoryError(self.name, f"cannot {purpose}: the repository is readonly")

    async def run(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Even if cancelled, it waits for the thread: a file must not appear after its writer is thought gone."""
        work = asyncio.ensure_future(self._pool.run(function, *arguments))
        try:
            return await asyncio.shield(work)
        except asyncio.CancelledError:
            await asyncio.gather(work, return_exceptions=True)
            raise

    async def shared_contents(self, snapshot: str) -> Contents:
        """Read once for all the shards that a restore brings to this node."""
        return await self.run(self._read_contents, snapshot)

    async def for_each(self, items: Iterable[T], handle: Callable[[T], Awaitable[None]]) -> None:
        """As many at once as there are threads. The first error ends them all."""
        left = iter(items)

        async def work() -> None:
            for item in left:
                await handle(item)

        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(self._pool.threads):
                    workers.create_task(work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
