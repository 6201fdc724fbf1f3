"""Takes a node into its cluster, and runs the master's loop for as long as the node is elected."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

import msgspec

from tamis.cluster.failure_detector import FailureDetector
from tamis.cluster.founding import BOOKMARK_KEY
from tamis.cluster.patience import patience
from tamis.cluster.records import Election, TransientSettings
from tamis.cluster.roll_call import RollCall
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.state import ClusterState
from tamis.cluster.store import Store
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
        self._roll_call = RollCall(node.cluster, node.transport, excused=[node.id, *node.settings.lost_nodes])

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
        tasks = [asyncio.create_task(duty()) for duty in (self._roll_call.end_absences, self._node.isolation.watch)]
        try:
            if "master" in self._node.record.roles:
                tasks.append(asyncio.create_task(self._stand()))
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
        from tamis.node.policies.runner import apply_policies  # its operations import the node

        node, cluster = self._node, self._node.cluster
        await self._roll_call.assemble(node.settings.recover_after_time)
        candidacy = Election(node=node.id, incarnation=node.record.incarnation)
        async with self._store.hold(candidacy.key, msgspec.json.encode(candidacy)):
            while True:
                await cluster.wait_for(lambda: cluster.is_master_in(cluster.state))
                async with asyncio.TaskGroup() as term_of_office:
                    work = node.master.lead(), node.snapshots.lead(), apply_policies(node)
                    duties = [term_of_office.create_task(duty) for duty in work]
                    await cluster.wait_for(lambda: not cluster.is_master_in(cluster.state))
                    for duty in duties:
                        duty.cancel()

    async def _end_transient_settings(self) -> None:
        """They last until all nodes have stopped."""
        own, transient = self._node.record.key, TransientSettings().key
        entries = (await anext(self._store.watch())).entries
        if (entry := entries.get(transient)) and not any(key.startswith("nodes/") and key != own for key in entries):
            with suppress(TamisError):
                await self._store.compare_and_swap({transient: entry.revision}, {transient: None})


def _log_changes(before: ClusterState, state: ClusterState) -> None:
    for verb, these, others in (("left", before.nodes, state.nodes), ("joined", state.nodes, before.nodes)):
        for node in these.values():
            if others.get(node.id) != node:
                logger.info("Node [%s] has %s the cluster", node.name, verb)
    if state.master is not None and state.master != before.master:
        logger.info("The master is [%s]", state.nodes[state.master].name)
