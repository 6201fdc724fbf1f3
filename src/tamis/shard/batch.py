"""A run of operations with its scanned documents, on the way from the log to a segment.

It holds no Python object for each operation, so those of a request die with it, while they are still in the cache.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

import numpy as np

from tamis.analysis.deadline import without_time_limit
from tamis.mapping.mapping import Mapping
from tamis.mapping.scan import Scan
from tamis.native import I64
from tamis.segment.batch import Additions, DocumentBatch
from tamis.segment.packing import Packed
from tamis.shard.errors import ShardFailedError
from tamis.shard.operations import Document, Operations
from tamis.shard.version_map import VersionMap, record_ids

NO_DOCUMENT = -1


@dataclass(frozen=True, slots=True)
class Batch:
    primary_term: int
    seq_nos: range
    time: float
    packed: Packed  # with the sources as they will be stored
    versions: list[int]
    scanned: DocumentBatch | None  # None if all are deletes
    documents: Sequence[int]  # for each operation, its document in `scanned`, or NO_DOCUMENT for a delete
    all_new: bool  # it only adds documents, whose ids were free
    mapping: ClassVar[None] = None  # having been scanned, it needs none

    @staticmethod
    def of(logged: Operations, scan: Scan | None, documents: Sequence[int], all_new: bool) -> "Batch":
        scanned, sources = (None, []) if scan is None else (scan.batch, scan.sources)
        stored = sources if all_new else [b"" if at == NO_DOCUMENT else sources[at] for at in documents]
        stamp = logged.primary_term, logged.seq_nos, logged.time
        packed = Packed.of(logged.ids, logged.routings, stored)
        return Batch(*stamp, packed, logged.versions, scanned, documents, all_new)

    @staticmethod
    def replayed(logged: Operations, mapping: Mapping | None, all_new: bool) -> "Batch":
        numbers = count()
        documents = [NO_DOCUMENT if source is None else next(numbers) for source in logged.sources]
        ids = [id_ for id_, source in zip(logged.ids, logged.sources, strict=True) if source is not None]
        scan = None
        if ids:
            assert mapping is not None
            scan = _scan_again(mapping, [source for source in logged.sources if source is not None], ids)
        return Batch.of(logged, scan, documents, all_new)

    @property
    def source_bytes(self) -> int:
        return self.packed.sources.size

    @property
    def other_bytes(self) -> int:
        scanned = 0 if self.scanned is None else self.scanned.nbytes
        return scanned + self.packed.routings.size + 2 * self.packed.ids.size  # the version map has the ids too

    def record_in(self, versions: VersionMap) -> None:
        record_ids(versions, self.packed.ids, self.seq_nos.start)

    def between(self, start: int, stop: int) -> "Batch":
        return replace(
            self,
            seq_nos=self.seq_nos[start:stop],
            packed=self.packed.between(start, stop),
            versions=self.versions[start:stop],
            documents=self.documents[start:stop],
        )

    def ids(self) -> list[str]:
        return [id_.decode() for id_ in self.packed.ids.to_list()]

    def is_delete(self, position: int) -> bool:
        return self.documents[position] == NO_DOCUMENT

    def deletes(self) -> Iterator[tuple[int, str]]:
        """The position and the id of each."""
        if NO_DOCUMENT in self.documents:
            yield from ((position, id_) for position, id_ in enumerate(self.ids()) if self.is_delete(position))

    def document(self, position: int) -> Document | None:
        if self.is_delete(position):
            return None
        id_, routing, source = (strings.at(position) for strings in self.packed)
        numbers = self.versions[position], self.seq_nos[position], self.primary_term
        return Document(id_.decode(), routing.decode() or None, source, *numbers)

    def additions(self, last_changes: dict[str, int]) -> Additions | None:
        """The documents to put in a segment: all but those whose id has a later number in `last_changes`."""
        if self.scanned is None:
            return None
        packed, documents, seq_nos, versions = self.packed, *map(_array, (self.documents, self.seq_nos, self.versions))
        if last_changes:
            changed_at = _array(list(map(last_changes.get, self.ids(), self.seq_nos)))
            kept = np.flatnonzero((documents != NO_DOCUMENT) & (changed_at <= seq_nos))
            if not len(kept):
                return None
            if len(kept) < len(documents):
                packed = packed.picked(kept)
                documents, seq_nos, versions = documents[kept], seq_nos[kept], versions[kept]
        primary_terms = np.full(len(documents), self.primary_term, np.int64)
        return Additions(self.scanned, documents.astype(np.int32), packed, seq_nos, primary_terms, versions)


def _scan_again(mapping: Mapping, sources: list[bytes], ids: list[str]) -> Scan:
    """Time limits stay at first: a value that was ignored for taking too long might never end without one."""
    scan = mapping.scan(sources, ids)
    if scan.errors:
        with without_time_limit():
            scan = mapping.scan(sources, ids)
    if scan.errors:
        error = next(iter(scan.errors.values()))
        raise ShardFailedError(f"a logged document can no longer be indexed: {error.reason}") from error
    return scan


def _array(values: Sequence[int]) -> I64:
    if isinstance(values, range):
        return np.arange(values.start, values.stop, dtype=np.int64)
    return np.fromiter(values, np.int64, len(values))


def last_changes(batches: Iterable[Batch]) -> dict[str, int]:
    """The last sequence number of each id that the batches may have replaced or deleted."""
    changes: dict[str, int] = {}
    for batch in batches:
        if not batch.all_new:
            changes.update(zip(batch.ids(), batch.seq_nos, strict=True))
    return changes
