"""A primary's segment files at one moment, and cutting those that a replica lacks into parcels."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from tamis.cluster.replication.messages import FilePlan
from tamis.shard.mirror import Chunk
from tamis.shard.store import Contents

PARCEL_BYTES = 1 << 20


@dataclass(frozen=True)
class Shipment:
    """It reads its files through their mappings, so it stays whole while the shard merges them away."""

    number: int  # a later one shows all that an earlier one does
    built: Contents
    published: Contents

    @property
    def checkpoint(self) -> int:
        return max(self.built.manifest.checkpoint, self.published.manifest.checkpoint)

    def names(self) -> set[str]:
        return self.built.manifest.files() | self.published.manifest.files()

    def files(self, known: Collection[str]) -> dict[str, memoryview]:
        return dict(self.published.files(known)) | dict(self.built.files(known))

    def plan(self, known: Collection[str]) -> FilePlan:
        sizes = {name: len(content) for name, content in self.files(known=()).items()}
        return FilePlan(sizes, sizes.keys() & known)

    def verify(self, known: Collection[str]) -> None:
        """So that damage does not spread to another copy."""
        for file in (self.built.mapped(known) | self.published.mapped(known)).values():
            file.verify()


def parcels(files: dict[str, memoryview]) -> Iterator[tuple[list[Chunk], bool]]:
    """Each parcel's chunks, and whether it is the last. There is at least one."""
    chunks: list[Chunk] = []
    size = 0
    for name, content in files.items():
        for offset in range(0, len(content), PARCEL_BYTES):
            if size >= PARCEL_BYTES:
                yield chunks, False
                chunks, size = [], 0
            chunks.append(Chunk(name, offset, content[offset : offset + PARCEL_BYTES]))
            size += len(chunks[-1].data)
    yield chunks, True
