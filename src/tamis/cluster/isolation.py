"""Notices that this node reaches none of the others, and hands its primaries over to them if it still reaches etcd.

Of two nodes, neither can tell which is cut off. So this takes a cluster of three.
"""

import asyncio
import logging
import time
from contextlib import suppress

from tamis.cluster.records import NodeRecord
from tamis.cluster.service import Cluster, Edit
from tamis.cluster.shard_record import Cause, ShardRecord
from tamis.cluster.state import ClusterState
from tamis.cluster.store import Pulse
from tamis.cluster.transport import Transport
from tamis.errors import TamisError

logger = logging.getLogger(__name__)

ROUND_SECONDS = 1.0
SILENT_ROUNDS = 10  # longer than a lease, so that frozen nodes are out by then; a pause of this node counts as one


class Isolation:
    def __init__(self, cluster: Cluster, transport: Transport, own: NodeRecord) -> None:
        self._cluster = cluster
        self._transport = transport
        self._own = own
        self._silent_rounds = 0
        self._heard = Pulse()

    async def watch(self) -> None:
        """Runs until it is cancelled."""
        async with asyncio.TaskGroup() as tasks:
            resigning: asyncio.Task[None] | None = None
            while True:
                if not self._can_tell():
                    self._hear()
                    await self._cluster.wait_for(self._can_tell)
                self._silent_rounds += 1
                for node_id in self._cluster.state.nodes.keys() - {self._own.id}:
                    tasks.create_task(self._ping(node_id))
                await asyncio.sleep(ROUND_SECONDS)
                if self._silent_rounds == SILENT_ROUNDS:
                    logger.warning("This node reaches none of the others, and leaves its primaries to their replicas")
                if self._silent_rounds >= SILENT_ROUNDS and (resigning is None or resigning.done()):
                    resigning = tasks.create_task(self._resign())

    async def rule_out(self) -> None:
        """Call before dropping a replica that is out of reach, which may be the copy to carry on with."""
        if self._can_tell():
            await self._heard.next()

    def _can_tell(self) -> bool:
        return len(self._cluster.state.nodes) > 2

    def _hear(self) -> None:
        self._silent_rounds = 0
        self._heard.notify()

    async def _ping(self, node_id: str) -> None:
        if await self._transport.answers(node_id, time.monotonic() + SILENT_ROUNDS * ROUND_SECONDS):
            self._hear()

    async def _resign(self) -> None:
        with suppress(TamisError):  # it is cut off from etcd too, and its lease will see to it
            await self._cluster.update_unqueued(self._resignation)

    def _has_heir(self, shard: ShardRecord) -> bool:
        return any(node != self._own.id and node in shard.assigned for node in shard.in_sync)

    def _resignation(self, state: ClusterState) -> Edit:
        if self._silent_rounds < SILENT_ROUNDS:
            return Edit()
        led = (shard for shard in state.shards.values() if shard.is_led_by(self._own) and self._has_heir(shard))
        return Edit(
            put=[shard.losing(self._own.id, Cause.NODE_UNREACHABLE, "it reaches no other node") for shard in led]
        )
