"""Keeps this node's indices, and its copies of their shards, in line with the cluster state."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from tamis.analysis.registry import Analysis
from tamis.cluster.records import IndexMetadata
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.state import ClusterState
from tamis.errors import TamisError
from tamis.node.copy import Copy
from tamis.node.index import Index
from tamis.node.index_folder import IndexFolder
from tamis.settings import IndexSettings
from tamis.view.analysis import analysis_of

if TYPE_CHECKING:
    from tamis.node.node import Node

logger = logging.getLogger(__name__)


class _Held:
    """An index, and what this node has of it."""

    def __init__(self, node: "Node", index: Index) -> None:
        self.index = index
        self.copies: dict[int, Copy] = {}
        self.folder = IndexFolder(node.folder, node.pools.management, index.uuid, self._is_in_use)

    def _is_in_use(self) -> bool:
        return any(copy.is_assigned for copy in self.copies.values())


class Lifecycle:
    """Applying a state takes as long as what changed in it, and waits for no copy to open or recover."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._by_uuid: dict[str, _Held] = {}
        self._removals: asyncio.Task[None] | None = None

    def copies(self) -> Iterator[Copy]:
        return (copy for held in self._by_uuid.values() for copy in held.copies.values())

    async def reconcile(self, state: ClusterState) -> None:
        node = self._node
        names, shards = state.changed_under("indices/"), state.changed_under("shards/")
        await self.await_removals()
        known = [self._by_uuid[node.indices[name].uuid] for name in names & node.indices.keys()]
        retired = [held for held in known if not held.index.is_in(state)]
        kept = (held for held in known if held.index.is_in(state) and held.folder.exists())
        await asyncio.gather(*(held.folder.save(state.indices[held.index.name]) for held in kept))
        _analyses = await prepare_analyses(node, state)

        # Nothing waits from here on, so no request sees a name or a mapping without the state that it came with.
        for held in retired:
            node.names.remove(held.index)
            del self._by_uuid[held.index.uuid]
        deleted = state.changed_under("tombstones/") & state.tombstones.keys()
        if retired or deleted:
            self._removals = asyncio.create_task(self._remove(retired, deleted))
        for metadata in (state.indices[name] for name in names & state.indices.keys()):
            try:
                index = self._take_metadata(metadata)
            except TamisError as problem:  # the other indices must not wait for it
                logger.error("Cannot read the settings or mapping of the index [%s]: %s", metadata.name, problem)
                continue
            shards.update(f"{index.uuid}/{number}" for number in range(index.shard_count))
        node.replication.follow(state, node.settings.recovery_bytes_per_second)
        for uuid, _, number in (name.partition("/") for name in shards):
            if uuid in self._by_uuid:
                self._take_record(self._by_uuid[uuid], state.shard(uuid, int(number)))

    async def await_removals(self) -> None:
        """Returns once the indices that have gone are closed here, and the deleted ones' files are gone too."""
        if self._removals is not None and not self._removals.done():
            await asyncio.wait([self._removals])

    async def settle(self) -> None:
        """Returns once the copies that are assigned here have opened, or failed to."""
        await self.await_removals()
        await asyncio.gather(*(copy.settle() for copy in self.copies()))

    async def close(self) -> None:
        await self.await_removals()
        await asyncio.gather(*(copy.stop(commit=True) for copy in self.copies()))
        await self._node.replication.close()

    async def _remove(self, retired: list[_Held], deleted: set[str]) -> None:
        """An index that is merely missing from the state keeps its files."""
        copies = (copy for held in retired for copy in held.copies.values())
        await asyncio.gather(*(copy.stop(commit=copy.id.index_uuid not in deleted) for copy in copies))
        for uuid in deleted:
            await self._bury(uuid)

    async def _bury(self, index_uuid: str) -> None:
        try:
            await self._node.pools.management.run(self._node.folder.remove_index, index_uuid)
        except OSError as problem:
            logger.warning("Could not remove the deleted index [%s] until the next start: %s", index_uuid, problem)

    def _take_metadata(self, metadata: IndexMetadata) -> Index:
        node = self._node
        index = node.names.follow(metadata)
        if index.uuid not in self._by_uuid:
            self._by_uuid[index.uuid] = _Held(node, index)
        for shard in index.shards.values():
            node.maintenance.review(shard)
        return index

    def _take_record(self, held: _Held, record: ShardRecord) -> None:
        node, number = self._node, record.number
        if number not in held.copies:
            if node.id not in record.assigned and not node.folder.shard_path(record.index_uuid, number).exists():
                return
            held.copies[number] = Copy(node, held.index, held.folder, record)
        held.copies[number].follow(record)


async def prepare_analyses(node: "Node", state: ClusterState) -> list[Analysis]:
    """Builds the new ones off the loop, as they may be slow. The indices find them ready while the list is held."""
    analyses = []
    for name in state.changed_under("indices/") & state.indices.keys():
        known, given = node.indices.get(name), state.indices[name].settings
        with suppress(TamisError):  # taking the metadata reports it
            if (known is None or known.metadata.settings != given) and (settings := IndexSettings(given)).analysis:
                analyses.append(await node.pools.management.run(analysis_of, settings))
    return analyses
