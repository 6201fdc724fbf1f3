"""Finds out which nodes are really there. A key in etcd is no proof: a backup has those too.

A node that comes back alone after a full stop cannot tell whether the others stopped with it, or went on without it
before etcd was restored from a backup. Only they can. So those that miss the roll call are recorded as absent, and the
shards that they may have led stay without a primary until they have seen etcd and not objected.
"""

import asyncio
import logging
import time
from collections.abc import Collection
from contextlib import suppress
from itertools import compress

from tamis.cluster.founding import NOWHERE
from tamis.cluster.patience import patience
from tamis.cluster.records import Absence
from tamis.cluster.service import Cluster, Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.transport import Transport
from tamis.errors import TamisError

logger = logging.getLogger(__name__)

ANSWER_SECONDS = 1.0


class RollCall:
    """`excused` are the ids of this node, and of those that its operator has given up."""

    def __init__(self, cluster: Cluster, transport: Transport, excused: Collection[str]) -> None:
        self._cluster = cluster
        self._transport = transport
        self._excused = {NOWHERE, *excused}

    async def assemble(self, seconds: float) -> None:
        """Call before standing for election. Waits for the nodes with copies, which then keep them."""
        cluster, deadline = self._cluster, time.monotonic() + seconds
        while missing := await self._missing(state := cluster.state):
            if time.monotonic() >= deadline and await self._record_absences(state, missing):
                return
            async with patience(ANSWER_SECONDS):
                await cluster.wait_for_change(state)

    async def end_absences(self) -> None:
        """Runs until it is cancelled. The store takes no change from a node that knows a later state."""
        cluster = self._cluster

        def ending(state: ClusterState) -> Edit:
            return Edit(delete=[state.absences[node] for node in self._excused & state.absences.keys()])

        while True:
            await cluster.wait_for(lambda: not self._excused.isdisjoint(cluster.state.absences))
            try:
                await cluster.update_unqueued(ending)
            except TamisError:
                await asyncio.sleep(ANSWER_SECONDS)

    async def _missing(self, state: ClusterState) -> set[str]:
        """None are, unless there has been a full stop."""
        deadline = time.monotonic() + ANSWER_SECONDS
        answers = await asyncio.gather(*(self._transport.answers(node, deadline) for node in state.nodes))
        present = {node.id: node.incarnation for node in compress(state.nodes.values(), answers)}
        shards = state.shards.values()
        if state.master in present or any(not present.items().isdisjoint(shard.assigned.items()) for shard in shards):
            return set()
        return {node for shard in shards for node in (*shard.in_sync, *shard.assigned)} - present.keys() - self._excused

    async def _record_absences(self, state: ClusterState, missing: set[str]) -> bool:
        """An election that follows comes later in the store, so its master knows of them."""
        with suppress(TamisError):
            if await self._cluster.commit(state, Edit(put=[Absence(node=node) for node in missing])):
                logger.warning(
                    "The nodes %s have not come back, and shards of which they may hold newer copies stay red. "
                    "If they are gone for good, see [gateway.lost_nodes]",
                    sorted(missing),
                )
                return True
        return False
