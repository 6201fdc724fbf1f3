"""The background work of all of a node's shards, and the one bound on their indexing buffers."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Literal

from tamis.errors import RejectedError
from tamis.node.pools import Pool, Pools
from tamis.node.upkeep import Upkeep
from tamis.settings import NodeSettings
from tamis.shard.shard import Shard

RefreshPolicy = Literal["false", "true", "wait_for"]
MAX_ADMISSION_WAIT = 5.0  # seconds; under the time-outs of the official clients


class Maintenance:
    """Lives on the node's event loop.

    Once the buffers fill half of `indices.memory.index_buffer_size`, the largest are written out while writes go on.
    Once they fill all of it, writers wait, and are refused if that takes long.
    """

    def __init__(self, settings: NodeSettings, pools: Pools) -> None:
        self._pools = pools
        self._buffer_limit = settings.index_buffer_size
        self._inactive_seconds = settings.shard_inactive_time
        self._upkeeps: dict[Shard, Upkeep] = {}
        self._buffer_sizes: dict[Shard, int] = {}
        self._buffered = 0  # their sum
        self._has_room = asyncio.Event()
        self._has_room.set()

    def add(self, shard: Shard) -> None:
        self._upkeeps[shard] = Upkeep(shard, self._pools, self._inactive_seconds, partial(self.review, shard))
        self.review(shard)

    async def remove(self, shard: Shard, commit: bool = True) -> None:
        """Stops the shard's work and closes it."""
        self._upkeeps.pop(shard).stop()
        self._account(shard, 0)
        del self._buffer_sizes[shard]
        await self._pools.management.run(shard.close, commit)

    async def close(self) -> None:
        await asyncio.gather(*map(self.remove, list(self._upkeeps)))

    def review(self, shard: Shard) -> None:
        """Starts whatever a change to the shard, or to its settings, has made due."""
        if (upkeep := self._upkeeps.get(shard)) is not None:
            upkeep.review()
            # A failed shard can never free its buffer, which must not stop writes to the others.
            self._account(shard, shard.buffer.size.memory if shard.failure is None else 0)

    async def admit(self) -> None:
        """Call before a write request adds to the buffers."""
        if self._has_room.is_set():
            return
        try:
            async with asyncio.timeout(MAX_ADMISSION_WAIT):
                await self._has_room.wait()
        except TimeoutError:
            raise RejectedError(
                f"rejected execution: the indexing buffers hold [{self._buffered}] bytes, and "
                f"[{NodeSettings.index_buffer_size.name}] allows [{self._buffer_limit}]"
            ) from None

    async def after_write(self, shard: Shard, refresh: RefreshPolicy) -> bool:
        """Call after every write. Returns whether it forced a refresh."""
        if (upkeep := self._upkeeps.get(shard)) is None:
            return False
        upkeep.note_write()
        if refresh == "true":
            return await upkeep.try_refresh()
        self.review(shard)
        return refresh == "wait_for" and await upkeep.wait_until_visible()

    async def before_search(self, shard: Shard) -> None:
        """Call before taking the shard's view."""
        upkeep = self._upkeeps.get(shard)
        if upkeep is not None and upkeep.note_search():
            await upkeep.catch_up()

    async def refresh(self, shard: Shard) -> None:
        await self._run(shard, self._pools.refresh, shard.refresh)

    async def flush(self, shard: Shard, force: bool = False) -> None:
        await self._run(shard, self._pools.flush, partial(shard.flush, force=force))

    async def force_merge(
        self, shard: Shard, max_segments: int | None, only_expunge_deletes: bool, flush: bool
    ) -> None:
        await self._run(shard, self._pools.force_merge, partial(shard.force_merge, max_segments, only_expunge_deletes))
        if flush:
            await self.flush(shard)

    async def _run(self, shard: Shard, pool: Pool, work: Callable[[], None]) -> None:
        try:
            await pool.run(work)
        finally:
            self.review(shard)

    def _account(self, shard: Shard, buffer_size: int) -> None:
        self._buffered += buffer_size - self._buffer_sizes.get(shard, 0)
        self._buffer_sizes[shard] = buffer_size
        if self._buffered > self._buffer_limit:
            self._has_room.clear()
        else:
            self._has_room.set()
        if self._buffered > self._buffer_limit // 2:
            self._write_out_largest()

    def _write_out_largest(self) -> None:
        working = (self._upkeeps[shard] for shard, size in self._buffer_sizes.items() if size)
        lingering = {upkeep: upkeep.lingering().memory for upkeep in working}
        excess = sum(lingering.values()) - self._buffer_limit // 2
        for upkeep in sorted(lingering, key=lingering.__getitem__, reverse=True):
            if excess <= 0:
                break
            upkeep.write_out()
            excess -= lingering[upkeep]
