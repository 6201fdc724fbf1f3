"""The indexing buffer: operations that are in the log, but not yet in a segment."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from tamis.shard.batch import Batch
from tamis.shard.operations import Operations

_BYTES_PER_OPERATION = 250  # its id, the header of its source, and its slots in lists and in the map of ids
_BYTES_PER_BATCH = 1500


class Buffer:
    """One thread adds while any number read. A buffer never shrinks: `above` makes its successor."""

    def __init__(self) -> None:
        self.memory = 0
        self.source_bytes = 0
        self._batches: list[Batch] = []
        self._source_sizes: list[int] = []
        self._first_seq_nos: list[int] = []
        self._latest: dict[str, int] = {}  # the version map: the sequence number of each id's last operation

    def add(self, batch: Batch) -> None:
        operations = batch.operations
        source_bytes = sum(map(len, filter(None, operations.sources)))
        self.source_bytes += source_bytes
        self.memory += source_bytes + _BYTES_PER_BATCH + _BYTES_PER_OPERATION * len(operations.ids)
        self.memory += 0 if batch.scanned is None else batch.scanned.nbytes
        self._source_sizes.append(source_bytes)
        self._batches.append(batch)
        self._first_seq_nos.append(operations.first_seq_no)
        self._latest.update(zip(operations.ids, operations.seq_nos, strict=True))  # last, for readers without a lock

    def latest(self, ids: Iterable[str]) -> Iterator[tuple[Operations, int]]:
        """For each of the ids that is buffered, where its last operation is."""
        for id_ in self._latest.keys() & ids:
            seq_no = self._latest[id_]
            operations = self._batches[bisect_right(self._first_seq_nos, seq_no) - 1].operations
            yield operations, seq_no - operations.first_seq_no

    def oldest(self, ceiling: int, source_limit: int) -> list[Batch]:
        """The operations up to `ceiling`, stopping early once their sources reach `source_limit` bytes."""
        taken = []
        for batch, source_bytes in zip(self._batches, self._source_sizes, strict=False):
            allowed = ceiling + 1 - batch.operations.first_seq_no
            if allowed <= 0 or source_limit <= 0:
                break
            taken.append(batch if batch.operations.last_seq_no <= ceiling else batch[:allowed])
            source_limit -= source_bytes
        return taken

    def above(self, checkpoint: int) -> "Buffer":
        rest = Buffer()
        for batch in self._batches:
            if batch.operations.first_seq_no > checkpoint:
                rest.add(batch)
            elif batch.operations.last_seq_no > checkpoint:
                rest.add(batch[checkpoint + 1 - batch.operations.first_seq_no :])
        return rest
