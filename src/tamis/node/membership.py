"""Takes a node into its cluster, and runs the master's loop for as long as the node is elected."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import compress
from typing import TYPE_CHECKING

import msgspec

from tamis.cluster.failure_detector import FailureDetector
from tamis.cluster.founding import BOOKMARK_KEY, NOWHERE
from tamis.cluster.patience import patience
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.state import ClusterState, Election, NodeRecord, TransientSettings
from tamis.cluster.store import Store
from tamis.cluster.transport import action
from tamis.errors import TamisError
from tamis.node import holdings
from tamis.node.folder import FolderError
from tamis.settings import NodeSettings

if TYPE_CHECKING:
    from tamis.node.node import Node

logger = logging.getLogger(__name__)

ELECTION_SECONDS = 1.0  # for which a starting node waits to see a master


def open_store(settings: NodeSettings, file: SqliteStore) -> Store:
    if settings.etcd_endpoints:
        from tamis.cluster.etcd.store import EtcdStore

        return EtcdStore(settings, file)
    if BOOKMARK_KEY in file.mirror.entries:
        raise FolderError(
            f"the data folder [{settings.data_path}] belongs to a node of a cluster, so it may lack shards or writes. "
            "Start it with --etcd, or run `tamis detach` on it to serve what it holds alone"
        )
    if not {"master", "data"} <= set(settings.roles):
        raise FolderError("a node without etcd needs both [master] and [data] among its [node.roles]")
    return file


class Membership:
    def __init__(self, node: "Node", store: Store) -> None:
        self._node = node
        self._store = store
        self._detector = FailureDetector(node.cluster, node.transport, node.record)
        node.transport.serve(self)

    @asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """While the block runs, the other nodes count this one as present."""
        node = self._node
        async with self._store.joined(node.record, holdings.account(node)):
            await self._end_transient_settings()
            async with self._store.hold(node.record.key, msgspec.json.encode(node.record)):
                yield

    @asynccontextmanager
    async def governing(self) -> AsyncIterator[None]:
        """While the block runs, the node may be elected. Enter it once the first state is applied."""
        cluster = self._node.cluster
        tasks = [asyncio.create_task(self._stand())] if "master" in self._node.record.roles else []
        try:
            if tasks:
                async with patience(ELECTION_SECONDS):
                    await cluster.wait_for(lambda: cluster.state.master is not None)
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, self._detector.close(), return_exceptions=True)

    def follow(self, state: ClusterState) -> None:
        before = self._node.cluster.state
        if state.nodes is before.nodes and state.election is before.election:
            return
        self._node.transport.follow(state.nodes)
        self._detector.follow(state)
        if self._node.record.transport_address:
            _log_changes(before, state)

    async def _stand(self) -> None:
        node, cluster = self._node, self._node.cluster
        async with patience(node.settings.recover_after_time):
            await self._wait_until_assembled()
        candidacy = Election(node=node.id, incarnation=node.record.incarnation)
        async with self._store.hold(candidacy.key, msgspec.json.encode(candidacy)):
            while True:
                await cluster.wait_for(lambda: cluster.is_master_in(cluster.state))
                async with asyncio.TaskGroup() as term_of_office:
                    leading = term_of_office.create_task(node.master.lead())
                    await cluster.wait_for(lambda: not cluster.is_master_in(cluster.state))
                    leading.cancel()

    async def _wait_until_assembled(self) -> None:
        """After a full stop, no master is elected until the nodes with in-sync copies are back, or time is up.

        They then keep their copies, and can object if etcd was restored from a backup meanwhile. A key in etcd is no
        proof that a node is back, as a backup has those too.
        """
        cluster = self._node.cluster
        while True:
            state = cluster.state
            answers = await asyncio.gather(*map(self._answers, state.nodes))
            if _is_assembled(state, list(compress(state.nodes.values(), answers))):
                return
            async with patience(ELECTION_SECONDS):
                await cluster.wait_for_change(state)

    async def _answers(self, node_id: str) -> bool:
        try:
            await self._node.transport.call(node_id, _ping, None, time.monotonic() + ELECTION_SECONDS)
        except TamisError:
            return False
        return True

    async def _end_transient_settings(self) -> None:
        """They last until all nodes have stopped."""
        own, transient = self._node.record.key, TransientSettings().key
        entries = (await anext(self._store.watch())).entries
        if (entry := entries.get(transient)) and not any(key.startswith("nodes/") and key != own for key in entries):
            with suppress(TamisError):
                await self._store.compare_and_swap({transient: entry.revision}, {transient: None})


@action()
async def _ping(_membership: Membership, _question: None) -> None:
    """The answer is all that counts."""


def _is_assembled(state: ClusterState, present: Sequence[NodeRecord]) -> bool:
    ids, incarnations = {NOWHERE, *(node.id for node in present)}, {node.incarnation for node in present}
    shards = state.shards.values()
    return (
        state.master in ids
        or all(ids.issuperset(shard.in_sync) for shard in shards)
        or any(not incarnations.isdisjoint(shard.assigned.values()) for shard in shards)  # it was no full stop
    )


def _log_changes(before: ClusterState, state: ClusterState) -> None:
    for verb, these, others in (("left", before.nodes, state.nodes), ("joined", state.nodes, before.nodes)):
        for node in these.values():
            if others.get(node.id) != node:
                logger.info("Node [%s] has %s the cluster", node.name, verb)
    if state.master is not None and state.master != before.master:
        logger.info("The master is [%s]", state.nodes[state.master].name)
