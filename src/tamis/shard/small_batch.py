"""A few operations in the buffer, kept as they were logged. A build joins them with the next, and scans again."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, starmap
from typing import cast

from tamis.mapping.mapping import Mapping
from tamis.mapping.scan import Scan
from tamis.shard.batch import NO_DOCUMENT, Batch
from tamis.shard.operations import Document, Operations
from tamis.shard.runs import Logged, runs_of
from tamis.shard.version_map import VersionMap, record_id
from tamis.view.by_id import padded_id

SMALL_OPERATIONS, SMALL_BYTES = 16, 16 << 10


class SmallBatch:
    """It answers the buffer as a `Batch` does."""

    __slots__ = ("_logged", "_stored", "all_new", "mapping", "primary_term", "seq_nos", "time", "versions")

    def __init__(
        self, logged: Operations, stored: Sequence[bytes | None], mapping: Mapping | None, all_new: bool
    ) -> None:
        self._logged, self._stored = logged, stored
        self.mapping, self.all_new = mapping, all_new
        self.primary_term, self.time = logged.primary_term, logged.time
        self.seq_nos, self.versions = logged.seq_nos, logged.versions

    @property
    def source_bytes(self) -> int:
        return _size(self._logged.sources)

    @property
    def other_bytes(self) -> int:
        """The sources as they will be stored stand in for the scan that its build will make."""
        return _size((*self._stored, *self._logged.routings, *self._logged.ids, *self._logged.ids))

    def record_in(self, versions: VersionMap) -> None:
        for seq_no, id_ in enumerate(self._logged.ids, self.seq_nos.start):
            record_id(versions, padded_id(id_), seq_no)  # type: ignore[arg-type]

    def as_logged(self) -> Logged:
        return Logged(self._logged, self.mapping, self.all_new)

    def between(self, start: int, stop: int) -> "SmallBatch":
        return SmallBatch(self._logged[start:stop], self._stored[start:stop], self.mapping, self.all_new)

    def is_delete(self, position: int) -> bool:
        return self._stored[position] is None

    def deletes(self) -> Iterator[tuple[int, str]]:
        return ((position, id_) for position, id_ in enumerate(self._logged.ids) if self.is_delete(position))

    def document(self, position: int) -> Document | None:
        if (source := self._stored[position]) is None:
            return None
        id_, routing = self._logged.ids[position], self._logged.routings[position] or None
        return Document(id_, routing, source, self.versions[position], self.seq_nos[position], self.primary_term)


AnyBatch = Batch | SmallBatch


def batch_of(logged: Operations, scan: Scan | None, documents: Sequence[int], all_new: bool) -> AnyBatch:
    """A scan that runs a user's pattern is kept: another may be slow, and under a time limit may end otherwise."""
    mapping, sources = (None, ()) if scan is None else (scan.mapping, scan.sources)
    is_large = len(documents) > SMALL_OPERATIONS or _size(logged.sources) > SMALL_BYTES
    if is_large or (mapping is not None and mapping.analysis.may_refuse):
        return Batch.of(logged, scan, documents, all_new)
    return SmallBatch(logged, [None if at == NO_DOCUMENT else sources[at] for at in documents], mapping, all_new)


def buildable(batches: Iterable[AnyBatch]) -> Iterator[Batch]:
    """The same operations, with each row of small batches joined."""
    for kind, row in groupby(batches, key=type):
        if kind is SmallBatch:
            yield from starmap(Batch.replayed, runs_of(cast(SmallBatch, batch).as_logged() for batch in row))
        else:
            yield from cast(Iterator[Batch], row)


def _size(parts: Iterable[bytes | str | None]) -> int:
    return sum(map(len, filter(None, parts)))
