"""A run of operations with its scanned documents, on the way from the log to a segment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import TypeVar, cast

import msgspec
import numpy as np

from tamis.mapping.mapping import Mapping
from tamis.mapping.scan import Scan
from tamis.native import I64
from tamis.segment.batch import Additions, DocumentBatch
from tamis.shard.errors import ShardFailedError
from tamis.shard.operations import Operations

T = TypeVar("T")
NO_DOCUMENT = -1


@dataclass(frozen=True, slots=True)
class Batch:
    operations: Operations  # with the sources as they will be stored
    scanned: DocumentBatch | None  # None if all are deletes
    documents: Sequence[int]  # for each operation, its document in `scanned`, or NO_DOCUMENT
    all_new: bool  # it only adds documents, whose ids were free

    @staticmethod
    def of(logged: Operations, scan: Scan | None, documents: Sequence[int], all_new: bool) -> "Batch":
        if scan is None:
            return Batch(logged, None, documents, all_new)
        stored = scan.sources if all_new else [None if at == NO_DOCUMENT else scan.sources[at] for at in documents]
        return Batch(msgspec.structs.replace(logged, sources=stored), scan.batch, documents, all_new)

    @staticmethod
    def replayed(logged: Operations, mapping: Mapping | None) -> "Batch":
        numbers = count()
        documents = [NO_DOCUMENT if source is None else next(numbers) for source in logged.sources]
        ids = [id_ for id_, source in zip(logged.ids, logged.sources, strict=True) if source is not None]
        scan = None
        if ids:
            assert mapping is not None
            scan = mapping.scan([source for source in logged.sources if source is not None], ids)
            if scan.errors:
                error = next(iter(scan.errors.values()))
                raise ShardFailedError(f"a logged document can no longer be indexed: {error.reason}") from error
        return Batch.of(logged, scan, documents, all_new=False)

    def __getitem__(self, part: slice) -> "Batch":
        return replace(self, operations=self.operations[part], documents=self.documents[part])

    def additions(self, last_changes: dict[str, int]) -> Additions | None:
        """The documents to put in a segment: all but those whose id has a later number in `last_changes`."""
        operations = self.operations
        ids, routings, sources, versions = operations.ids, operations.routings, operations.sources, operations.versions
        documents = self.documents
        seq_nos: Sequence[int] = operations.seq_nos
        if last_changes and not last_changes.keys().isdisjoint(ids):
            kept = [
                position
                for position, (id_, source, seq_no) in enumerate(zip(ids, sources, seq_nos, strict=True))
                if source is not None and last_changes.get(id_, seq_no) <= seq_no
            ]
            ids, routings, sources = _pick(ids, kept), _pick(routings, kept), _pick(sources, kept)
            versions, documents, seq_nos = _pick(versions, kept), _pick(documents, kept), _pick(seq_nos, kept)
        if self.scanned is None or not ids:
            return None
        return Additions(
            batch=self.scanned,
            chosen=_array(documents).astype(np.int32),
            ids=ids,
            routings=None if routings.count(None) == len(routings) else routings,
            sources=cast(list[bytes], sources),
            seq_nos=_array(seq_nos),
            primary_terms=np.full(len(ids), operations.primary_term, np.int64),
            versions=_array(versions),
        )


def _pick(values: Sequence[T], positions: list[int]) -> list[T]:
    return [values[position] for position in positions]


def _array(values: Sequence[int]) -> I64:
    if isinstance(values, range):
        return np.arange(values.start, values.stop, dtype=np.int64)
    return np.array(values, np.int64)


def last_changes(batches: Iterable[Batch]) -> dict[str, int]:
    """The last sequence number of each id that the batches may have replaced or deleted."""
    changes: dict[str, int] = {}
    for batch in batches:
        if not batch.all_new:
            changes.update(zip(batch.operations.ids, batch.operations.seq_nos, strict=True))
    return changes
