"""The node: what operations need, held together and started and stopped in order. It lives on one event loop."""

import logging
import socket
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from tamis.cluster.service import Cluster, Edit
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.state import ClusterRecord, ClusterState, Record, ShardRecord, TransientSettings, new_id
from tamis.cluster.store import Store
from tamis.context import RequestContext
from tamis.errors import IndexNotFoundError
from tamis.node import lifecycle, names
from tamis.node.folder import DataFolder
from tamis.node.index import Index
from tamis.node.maintenance import Maintenance
from tamis.node.names import IndexOptions
from tamis.node.pools import Pools
from tamis.settings import IndexSettings, NodeSettings
from tamis.shard.shard import Shard

logger = logging.getLogger(__name__)
Question = TypeVar("Question")
Answer = TypeVar("Answer")
ShardAction = Callable[["Node", Shard, Question, RequestContext], Awaitable[Answer]]


class Node:
    """Made by `await Node.start(settings)`, on any thread's loop. It opens no socket and handles no signal."""

    def __init__(self, settings: NodeSettings, folder: DataFolder, store: Store) -> None:
        self.startup_settings = settings
        self.settings = settings  # with the cluster's settings on top
        self.folder = folder
        self.record = folder.identify(settings.node_name or socket.gethostname())
        self.id = self.record.id
        self.name = self.record.name
        self.started_at = time.time()
        self.http_address: str | None = None  # set by the server, if there is one
        self.indices: dict[str, Index] = {}
        self.cluster = Cluster(store, self._apply)
        self.pools = Pools(settings)
        self.maintenance = Maintenance(settings, self.pools)
        self._resources = AsyncExitStack()

    @classmethod
    async def start(cls, settings: NodeSettings) -> Self:
        async with AsyncExitStack() as resources:
            folder = DataFolder(Path(settings.data_path))
            folder.acquire()
            resources.callback(folder.release)
            store = SqliteStore.open(folder.store_path)
            resources.push_async_callback(store.close)
            node = cls(settings, folder, store)
            resources.callback(node.pools.close)
            resources.push_async_callback(node.maintenance.close)
            await node._found_or_rejoin(ClusterState().after(await store.read()))
            await resources.enter_async_context(store.lease(node.record.key, msgspec.json.encode(node.record)))
            resources.push_async_callback(node.cluster.stop)
            await node.cluster.start()
            node._resources = resources.pop_all()
        return node

    async def close(self) -> None:
        """Commits every shard and frees the folder."""
        await self._resources.aclose()

    def index(self, name: str) -> Index:
        """The one index of that name; wildcards are not expanded."""
        index = self.indices.get(name)
        if index is None:
            raise IndexNotFoundError(name)
        return index

    def resolve(self, patterns: Sequence[str], options: IndexOptions = names.DEFAULT_OPTIONS) -> list[Index]:
        return names.resolve(self.indices, patterns, options)

    def copy_count(self, index: Index) -> int:
        """How many copies each of the index's shards should have: the `total` of a write's `_shards`."""
        return 1 + index.replica_count(len(self.cluster.state.nodes))

    def ask(
        self,
        index: Index,
        number: int,
        action: ShardAction[Question, Answer],
        question: Question,
        context: RequestContext,
    ) -> Awaitable[Answer]:
        """Runs `action` on the node that holds the shard. All shard work passes here.

        So that it can cross a wire, `action` is a module's function, and its question and answer are serialisable.
        """
        return action(self, index.shard(number), question, context)

    async def _apply(self, state: ClusterState) -> None:
        self.settings = self.startup_settings.updated(state.identity.persistent | state.transient_settings)
        await lifecycle.reconcile(self, state)

    async def _found_or_rejoin(self, state: ClusterState) -> None:
        """An empty store starts a new cluster, with the indices that the folder holds."""
        if state.cluster:
            if state.transient:
                await self.cluster.commit(state, Edit(delete=[TransientSettings()]))
            return
        records: list[Record] = [ClusterRecord(uuid=new_id())]
        for metadata in self.folder.saved_metadata():
            logger.warning("The cluster state is new: taking index [%s] from the data folder", metadata.name)
            records.append(metadata)
            for number in range(IndexSettings(metadata.settings).number_of_shards):
                found = ShardRecord.found(metadata.uuid, number, [self.id])
                records.append(found.promoting(self.record).with_primary_started(1))
        await self.cluster.commit(state, Edit(put=records))
