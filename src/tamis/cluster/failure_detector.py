"""Takes a dead node out of the cluster as soon as its port refuses connections, well before its lease runs out.

The master watches every node, and the nodes that could succeed it watch the master. A mistake does no harm: a node that
is alive puts its record back.
"""

import asyncio
import logging
import time

from tamis.cluster.records import NodeRecord
from tamis.cluster.service import Cluster, Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.transport import Transport
from tamis.errors import TamisError

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
DOUBT_SECONDS = 30.0  # for which refusals are put down to a firewall, once a node has come back from an eviction


class FailureDetector:
    def __init__(self, cluster: Cluster, transport: Transport, own: NodeRecord) -> None:
        self._cluster = cluster
        self._transport = transport
        self._own = own
        self._watches: dict[str, asyncio.Task[None]] = {}  # by incarnation
        self._doubted_until: dict[str, float] = {}

    def follow(self, state: ClusterState) -> None:
        """Call it once the transport knows that state."""
        watched = {node.incarnation: node for node in state.nodes.values() if self._watches_over(node, state)}
        for incarnation in self._watches.keys() - watched.keys():
            self._watches.pop(incarnation).cancel()
        for incarnation in watched.keys() - self._watches.keys():
            self._watches[incarnation] = asyncio.create_task(self._watch(watched[incarnation]))

    async def close(self) -> None:
        for watch in self._watches.values():
            watch.cancel()
        await asyncio.gather(*self._watches.values(), return_exceptions=True)

    def _watches_over(self, node: NodeRecord, state: ClusterState) -> bool:
        is_successor = node.id == state.master and "master" in self._own.roles
        return node.id != self._own.id and (is_successor or self._cluster.is_master_in(state))

    async def _watch(self, node: NodeRecord) -> None:
        while True:
            await asyncio.sleep(self._doubted_until.get(node.incarnation, 0) - time.monotonic())
            await self._transport.wait_until_dead(node.id)
            try:
                await self._evict(node)
            except TamisError as problem:
                logger.debug("Could not evict [%s]: %s", node.name, problem)
            await asyncio.sleep(RETRY_SECONDS)

    async def _evict(self, node: NodeRecord) -> None:
        state, now = self._cluster.state, time.monotonic()
        if state.nodes.get(node.id) != node:
            return
        elected = [election for election in state.election.values() if election.node == node.id]
        # Set first, as the eviction cancels this task.
        self._doubted_until = {other: until for other, until in self._doubted_until.items() if until > now}
        self._doubted_until[node.incarnation] = now + DOUBT_SECONDS
        try:
            committed = await self._cluster.commit(state, Edit(delete=[node, *elected]))
        except TamisError:
            del self._doubted_until[node.incarnation]
            raise
        if committed is None:
            del self._doubted_until[node.incarnation]
