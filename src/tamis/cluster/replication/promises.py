"""Until when this node has promised not to serve as each shard's primary. A promise outlives the open copy."""

import math
import time
from typing import NamedTuple

from tamis.cluster.patience import patience
from tamis.cluster.replication.messages import LEASE_SECONDS, Farewell, Link
from tamis.cluster.store import Pulse
from tamis.shard.operations import ShardId


class _Promise(NamedTuple):
    """Times are on the clock of time.monotonic."""

    term: int  # of the primary to which it was made
    until: float
    lent_until: float = -math.inf  # replicas may search for so long under a primary that has gone


class Promises:
    def __init__(self, node_started_at: float) -> None:
        self._forgotten = _Promise(0, node_started_at + LEASE_SECONDS)  # what an earlier run may have promised
        self._by_shard: dict[ShardId, _Promise] = {}
        self._released = Pulse()

    def make(self, link: Link) -> None:
        self._by_shard[link.shard] = _Promise(link.term, time.monotonic() + LEASE_SECONDS)

    def release(self, farewell: Farewell) -> None:
        """A promise to a later primary stands, as does a forgotten one."""
        promise = self._promise(farewell.shard)
        if promise.term <= farewell.term:
            until = promise.until if promise is self._forgotten else -math.inf
            self._by_shard[farewell.shard] = _Promise(farewell.term, until, time.monotonic() + farewell.lent_seconds)
            self._released.notify()

    def forget(self, shard: ShardId) -> None:
        self._by_shard.pop(shard, None)

    async def wait_out(self, shard: ShardId) -> float:
        """Returns until when replicas may still search under the old primary's lease."""
        while (left := (promise := self._promise(shard)).until - time.monotonic()) > 0:
            async with patience(left):
                await self._released.wait_for(lambda: self._promise(shard) is not promise)
        return promise.lent_until

    def _promise(self, shard: ShardId) -> _Promise:
        return self._by_shard.get(shard, self._forgotten)
