"""The indexing buffer: operations that are in the log, but not yet in a segment."""

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tamis.shard.batch import Batch
from tamis.shard.operations import Operations

_BYTES_PER_OPERATION = 250  # its id, the header of its source, and its slots in lists and in the map of ids
_BYTES_PER_BATCH = 1500


class BufferSize(NamedTuple):
    """In bytes."""

    source: int
    memory: int

    def __sub__(self, other: "BufferSize") -> "BufferSize":
        return BufferSize(self.source - other.source, self.memory - other.memory)


class Buffer:
    """One thread adds while any number read. A buffer never shrinks: `above` makes its successor."""

    def __init__(self) -> None:
        self._batches: list[Batch] = []
        self._sizes = [BufferSize(0, 0)]  # of the first n batches together
        self._last_seq_nos: list[int] = []
        self._latest: dict[str, int] = {}  # the version map: the sequence number of each id's last operation

    @property
    def size(self) -> BufferSize:
        return self._sizes[-1]

    def size_above(self, seq_no: int) -> BufferSize:
        """Counts whole batches."""
        size_below = self._sizes[bisect_right(self._last_seq_nos, seq_no)]
        return self.size - size_below

    def add(self, batch: Batch) -> None:
        operations = batch.operations
        source = sum(map(len, filter(None, operations.sources)))
        scanned = 0 if batch.scanned is None else batch.scanned.nbytes
        memory = source + scanned + _BYTES_PER_BATCH + _BYTES_PER_OPERATION * len(operations.ids)
        # In this order, a reader without a lock finds in each list what a later one points to.
        self._batches.append(batch)
        self._sizes.append(BufferSize(self.size.source + source, self.size.memory + memory))
        self._last_seq_nos.append(operations.last_seq_no)
        self._latest.update(zip(operations.ids, operations.seq_nos, strict=True))

    def latest(self, ids: Iterable[str]) -> Iterator[tuple[Operations, int]]:
        """For each of the ids that is buffered, where its last operation is."""
        for id_ in self._latest.keys() & ids:
            seq_no = self._latest[id_]
            operations = self._batches[bisect_left(self._last_seq_nos, seq_no)].operations
            yield operations, seq_no - operations.first_seq_no

    def between(self, floor: int, ceiling: int, source_limit: float = math.inf) -> list[Batch]:
        """The operations above `floor` and up to `ceiling`, stopping once their sources reach `source_limit` bytes."""
        first = bisect_right(self._last_seq_nos, floor)
        taken = []
        for index, batch in enumerate(self._batches[first:], start=first):
            operations = batch.operations
            start = max(floor + 1 - operations.first_seq_no, 0)
            stop = min(ceiling + 1 - operations.first_seq_no, len(operations.ids))
            if stop <= start or self._sizes[index].source - self._sizes[first].source >= source_limit:
                break
            taken.append(batch if stop - start == len(operations.ids) else batch[start:stop])
        return taken

    def above(self, checkpoint: int) -> "Buffer":
        rest = Buffer()
        for batch in self.between(checkpoint, sys.maxsize):
            rest.add(batch)
        return rest
