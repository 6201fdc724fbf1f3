"""Fills the folder of a new primary from its record's source. The shard exists only once it is committed after that."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from tamis.cluster.index_parts import RecoverySource, ResizeSource, SnapshotSource
from tamis.cluster.replication.messages import FilePlan
from tamis.cluster.replication.recovery import Recovery
from tamis.errors import IndexNotFoundError
from tamis.node.index import Index
from tamis.node.snapshots.downloads import download_shard
from tamis.shard.errors import ShardUnavailableError
from tamis.shard.folder import Folder
from tamis.shard.seed import Seed, adopt
from tamis.shard.store import Contents

if TYPE_CHECKING:
    from tamis.node.node import Node

SOURCE_POLL_SECONDS = 0.05


class Seedbed(NamedTuple):
    node: "Node"
    target: Index
    number: int
    folder: Folder  # empty
    recovery: Recovery


async def seed(bed: Seedbed, source: RecoverySource) -> Seed:
    """Cancelled if the copy is no longer wanted."""
    return await (download_shard(bed, source) if isinstance(source, SnapshotSource) else _link_shards(bed, source))


async def _link_shards(bed: Seedbed, source: ResizeSource) -> Seed:
    node = bed.node

    def belongs_here(ids: Sequence[str], routings: Sequence[str | None]) -> list[bool]:
        return [number == bed.number for number in bed.target.locate(ids, routings)]

    checkpoint, segments, sieve = -1, [], belongs_here if source.is_split else None
    for number, least_checkpoint in source.checkpoints.items():
        contents = await _local_contents(node, source, number, least_checkpoint)
        checkpoint = max(checkpoint, contents.manifest.checkpoint)
        origin = node.folder.shard_path(source.index_uuid, number)
        segments += [await node.pools.recovery.run(adopt, bed.folder, origin, part, sieve) for part in contents.parts]
    sizes = {path.name: path.stat().st_size for path in bed.folder.path.iterdir()}
    bed.recovery.plan = FilePlan(sizes, reused=set(sizes))
    return Seed(checkpoint, tuple(filter(None, segments)))


async def _local_contents(node: "Node", source: ResizeSource, number: int, least_checkpoint: int) -> Contents:
    """After a restart, this node's copy of the source has yet to open and catch up."""
    while True:
        index = node.indices.get(source.index)
        if index is None or index.uuid != source.index_uuid:
            raise IndexNotFoundError(source.index)
        if node.id not in node.cluster.state.shard(index.uuid, number).assigned:
            raise ShardUnavailableError(f"shard [{source.index}][{number}] has left this node")
        if (shard := index.shards.get(number)) and shard.built_seq_no >= least_checkpoint:
            return shard.built
        await asyncio.sleep(SOURCE_POLL_SECONDS)
