"""A new primary's part in a restore: it copies its files from the repository."""

from collections.abc import Iterator
from contextlib import closing
from itertools import accumulate
from typing import TYPE_CHECKING

from tamis.cluster.index_parts import SnapshotSource
from tamis.cluster.replication.messages import FilePlan
from tamis.cluster.state import ClusterState
from tamis.repository.contents import Chunk, Files, size_of
from tamis.shard.seed import Seed

if TYPE_CHECKING:
    from tamis.node.seeding import Seedbed

Place = tuple[str, int, Chunk]  # a file's name, an offset in it, and what belongs there


def running_restores(state: ClusterState) -> Iterator[SnapshotSource]:
    """One for each shard that a node is copying. A shard that has failed holds nothing up."""
    copying = (shard for shard in state.shards.values() if shard.primary and shard.index_uuid not in state.tombstones)
    return (shard.source for shard in copying if isinstance(shard.source, SnapshotSource))


async def download_shard(bed: "Seedbed", source: SnapshotSource) -> Seed:
    recovery = bed.recovery
    recovery.snapshot = source
    connection = await bed.node.snapshots.connect(source.repository)
    shard = (await connection.shared_contents(source.snapshot_uuid)).indices[source.index].shards[bed.number]
    assert shard is not None, "a shard that the snapshot lacks has no source"
    recovery.plan = FilePlan({name: size_of(chunks) for name, chunks in shard.files.items()})

    def create_files() -> None:
        for name in shard.files:
            with bed.folder.creating(name):
                pass

    def write(name: str, offset: int, chunk: Chunk) -> None:
        with closing(bed.folder.open(name, offset)) as file:
            file.write(connection.repository.read_chunk(chunk))
            file.sync()  # now, while the other threads read, rather than all at the end

    async def copy(place: Place) -> None:
        name, _, chunk = place
        waited = await connection.reading.pace(chunk.size)
        await connection.run(write, *place)
        recovery.target_throttled_seconds += waited
        recovery.received[name] = recovery.received.get(name, 0) + chunk.size

    async with connection.shard_turns:
        await connection.run(create_files)
        await connection.for_each(_places(shard.files), copy)
    return Seed(shard.manifest.checkpoint, shard.manifest.segments)


def _places(files: Files) -> Iterator[Place]:
    for name, chunks in files.items():
        offsets = accumulate((chunk.size for chunk in chunks), initial=0)
        yield from ((name, offset, chunk) for chunk, offset in zip(chunks, offsets, strict=False))
