"""A few operations in the buffer, kept as they were logged. A build joins them with the next, and scans again."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, starmap
from typing import cast

from tamis.mapping.scan import Scan
from tamis.shard.batch import NO_DOCUMENT, Batch
from tamis.shard.operations import Document, Operations
from tamis.shard.runs import Logged, runs_of

SMALL_OPERATIONS, SMALL_BYTES = 16, 16 << 10


class SmallBatch:
    """It answers the buffer as a `Batch` does."""

    __slots__ = ("all_new", "logged", "primary_term", "seq_nos", "source_size", "stored", "time", "versions")

    def __init__(self, logged: Logged, stored: Sequence[bytes | None]) -> None:
        operations, _, self.all_new = self.logged = logged
        self.stored = stored
        self.source_size = sum(map(len, filter(None, stored)))
        self.primary_term, self.time = operations.primary_term, operations.time
        self.seq_nos, self.versions = operations.seq_nos, operations.versions

    def between(self, start: int, stop: int) -> "SmallBatch":
        return SmallBatch(self.logged._replace(operations=self.logged.operations[start:stop]), self.stored[start:stop])

    def is_delete(self, position: int) -> bool:
        return self.stored[position] is None

    def document(self, position: int) -> Document | None:
        if (source := self.stored[position]) is None:
            return None
        id_, routing = self.logged.operations.ids[position], self.logged.operations.routings[position]
        return Document(
            id_, routing or None, source, self.versions[position], self.seq_nos[position], self.primary_term
        )


AnyBatch = Batch | SmallBatch


def batch_of(logged: Operations, scan: Scan | None, documents: Sequence[int], all_new: bool) -> AnyBatch:
    if len(documents) > SMALL_OPERATIONS or sum(map(len, filter(None, logged.sources))) > SMALL_BYTES:
        return Batch.of(logged, scan, documents, all_new)
    mapping, sources = (None, ()) if scan is None else (scan.mapping, scan.sources)
    stored = [None if at == NO_DOCUMENT else sources[at] for at in documents]
    return SmallBatch(Logged(logged, mapping, all_new), stored)


def buildable(batches: Iterable[AnyBatch]) -> Iterator[Batch]:
    """The same operations, with each row of small batches joined."""
    for kind, row in groupby(batches, key=type):
        if kind is SmallBatch:
            yield from starmap(Batch.replayed, runs_of(cast(SmallBatch, batch).logged for batch in row))
        else:
            yield from cast(Iterator[Batch], row)
