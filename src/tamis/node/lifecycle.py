"""Opens, creates and removes this node's indices so that they match the cluster state."""

import asyncio
import logging
import shutil
from typing import TYPE_CHECKING

from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState, IndexMetadata, ShardRecord, Tombstone
from tamis.errors import CorruptFileError, TamisError
from tamis.node.index import Index
from tamis.shard.operations import ShardId
from tamis.shard.shard import Shard

if TYPE_CHECKING:
    from tamis.node.node import Node

logger = logging.getLogger(__name__)


async def reconcile(node: "Node", state: ClusterState) -> None:
    for index in list(node.indices.values()):
        metadata = state.indices.get(index.name)
        if metadata is None or metadata.uuid != index.uuid:
            await _close(node, index)
        elif metadata is not index.metadata:
            await _update(node, index, metadata)
    new = [metadata for name, metadata in state.indices.items() if name not in node.indices]
    await asyncio.gather(*(_open(node, state, metadata) for metadata in new))
    for tombstone in state.tombstones.values():
        await _bury(node, state, tombstone)


async def _open(node: "Node", state: ClusterState, metadata: IndexMetadata) -> None:
    index = Index(metadata)
    await _save_metadata(node, metadata)
    records = [state.shard(index.uuid, number) for number in range(index.shard_count)]
    outcomes = await asyncio.gather(
        *(node.pools.management.run(_open_shard, node, index, record) for record in records), return_exceptions=True
    )
    opened = {number: shard for number, shard in enumerate(outcomes) if isinstance(shard, Shard)}
    for shard in opened.values():
        node.maintenance.add(shard)
    # A new shard takes no write until the state says that it exists, or a restart would create it again, empty.
    created = [records[number].with_primary_started(1) for number in opened if not records[number].in_sync]
    try:
        if created and await node.cluster.commit(state, Edit(put=created)) is None:
            raise TamisError("the index changed while its shards were being created")
    except TamisError as refusal:
        for record in created:
            await node.maintenance.remove(opened.pop(record.number), commit=False)
            outcomes[record.number] = refusal
    index.shards = opened
    for number, problem in enumerate(outcomes):
        if isinstance(problem, BaseException):
            index.failures[number] = problem if isinstance(problem, TamisError) else TamisError(str(problem))
            logger.error("Shard [%s][%d] is unavailable: %s", index.name, number, problem)
    node.indices[index.name] = index


def _open_shard(node: "Node", index: Index, record: ShardRecord) -> Shard:
    path = node.folder.shard_path(index.uuid, record.number)
    shard_id = ShardId(index.name, index.uuid, record.number)
    if not record.in_sync:
        shutil.rmtree(path, ignore_errors=True)  # what a crash in mid-creation left
        return Shard.create(path, shard_id, index.mapping, record.term)
    if not path.is_dir():
        raise CorruptFileError(path, "the shard's folder is missing")
    return Shard.open(path, shard_id, index.mapping, record.term)


async def _update(node: "Node", index: Index, metadata: IndexMetadata) -> None:
    await _save_metadata(node, metadata)
    index.follow(metadata)
    for shard in index.shards.values():
        node.maintenance.review(shard)


async def _save_metadata(node: "Node", metadata: IndexMetadata) -> None:
    """The store has the truth, so a full disk must not keep the index from opening."""
    try:
        await node.pools.management.run(node.folder.save_metadata, metadata)
    except OSError as problem:
        logger.warning("Could not save the metadata of [%s] beside its shards: %s", metadata.name, problem)


async def _close(node: "Node", index: Index) -> None:
    del node.indices[index.name]
    shards, index.shards = index.shards, {}
    await asyncio.gather(*(node.maintenance.remove(shard, commit=False) for shard in shards.values()))


async def _bury(node: "Node", state: ClusterState, tombstone: Tombstone) -> None:
    """A tombstone that stays is tried again with the next state."""
    try:
        await node.pools.management.run(node.folder.remove_index, tombstone.index_uuid)
        await node.cluster.commit(state, Edit(delete=[tombstone]))
    except (OSError, TamisError) as problem:
        logger.warning("Could not finish removing the deleted index [%s]: %s", tombstone.index_uuid, problem)
