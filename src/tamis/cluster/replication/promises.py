"""Until when this node has promised not to serve as each shard's primary. A promise outlives the open copy."""

import time
from typing import NamedTuple

from tamis.cluster.patience import patience
from tamis.cluster.replication.messages import LEASE_SECONDS, Farewell, Link
from tamis.cluster.store import Pulse
from tamis.shard.operations import ShardId


class _Promise(NamedTuple):
    until: float  # on the clock of time.monotonic
    link: Link | None  # on which it was made


class Promises:
    def __init__(self, node_started_at: float) -> None:
        self._forgotten = _Promise(node_started_at + LEASE_SECONDS, None)  # what an earlier run may have promised
        self._by_shard: dict[ShardId, _Promise] = {}
        self._released = Pulse()

    def make(self, link: Link) -> None:
        self._by_shard[link.shard] = _Promise(time.monotonic() + LEASE_SECONDS, link)

    def replace(self, shard: ShardId, until: float) -> None:
        """For a copy that has served as the primary since, and so is bound only by the leases that it gave out."""
        self._by_shard[shard] = _Promise(until, None)

    def release(self, farewell: Farewell) -> None:
        shard = farewell.link.shard
        if shard in self._by_shard and self._by_shard[shard].link == farewell.link:
            self.replace(shard, time.monotonic() + farewell.lease_seconds)
            self._released.notify()

    def forget(self, shard: ShardId) -> None:
        self._by_shard.pop(shard, None)

    async def wait_out(self, shard: ShardId) -> None:
        while (left := (promise := self._promise(shard)).until - time.monotonic()) > 0:
            async with patience(left):
                await self._released.wait_for(lambda: self._promise(shard) is not promise)

    def _promise(self, shard: ShardId) -> _Promise:
        return self._by_shard.get(shard, self._forgotten)
