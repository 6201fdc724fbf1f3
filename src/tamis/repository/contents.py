"""What one snapshot holds, and the chunks in which each of its files is stored."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Raw, Struct

from tamis.repository.catalog import IndexSummary
from tamis.view.manifest import Manifest

FileName = Annotated[str, Meta(pattern=r"^[\w-][\w.-]*$")]  # whoever wrote the repository, no name leaves its folder


class Chunk(Struct, frozen=True, array_like=True, gc=False):
    name: FileName  # starts with the uuid of the snapshot that copied it
    size: int
    crc: int


Files = dict[FileName, tuple[Chunk, ...]]  # a shard never gives two files one name, so equal names are equal bytes


class Amount(Struct, frozen=True, array_like=True):
    files: int = 0
    size: int = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.files + other.files, self.size + other.size)


class Progress(Struct):
    """Of copying one shard."""

    started_at: int = 0  # milliseconds since 1970
    ended_at: int = 0
    total: Amount = Amount()
    incremental: Amount = Amount()  # what the repository did not have yet
    processed: Amount = Amount()  # how much of that is copied


class ShardContents(Struct):
    manifest: Manifest
    files: Files
    progress: Progress

    def __post_init__(self) -> None:
        if self.manifest.files() != self.files.keys():
            raise ValueError("a shard's files are not those of its manifest")


class IndexContents(Struct):
    metadata: Raw  # its record in the cluster state
    shards: list[ShardContents | None]  # None: it failed

    def summary(self) -> IndexSummary:
        shards = list(filter(None, self.shards))
        most_segments = max((len(shard.manifest.segments) for shard in shards), default=0)
        return IndexSummary(len(self.shards), sum(shard.progress.total.size for shard in shards), most_segments)


class Contents(Struct):
    indices: dict[str, IndexContents]
    global_state: dict[str, Raw] = {}  # records of the cluster state, by key

    def chunks(self) -> Iterator[Chunk]:
        shards = (shard for index in self.indices.values() for shard in index.shards if shard is not None)
        return (chunk for shard in shards for chunks in shard.files.values() for chunk in chunks)


def size_of(chunks: tuple[Chunk, ...]) -> int:
    return sum(chunk.size for chunk in chunks)
