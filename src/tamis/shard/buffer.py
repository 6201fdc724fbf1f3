"""The indexing buffer: operations that are in the log, but not yet in a segment."""

import math
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tamis.analysis.vocabulary import ABSENT
from tamis.mapping.mapping import Mapping
from tamis.native import Strings
from tamis.shard.small_batch import AnyBatch
from tamis.shard.version_map import VersionMap, find_recorded, recorded_seq_no

_BYTES_PER_OPERATION = 120  # its offsets, its version, and its place in the version map
_BYTES_PER_BATCH = 4000
_BYTES_PER_FIELD = 500  # of each mapping that small batches keep alive


class BufferSize(NamedTuple):
    """In bytes."""

    source: int
    memory: int

    def __sub__(self, other: "BufferSize") -> "BufferSize":
        return BufferSize(self.source - other.source, self.memory - other.memory)


class Buffer:
    """One thread adds while any number read. A buffer never shrinks: `above` makes its successor."""

    def __init__(self) -> None:
        self._batches: list[AnyBatch] = []
        self._sizes = [BufferSize(0, 0)]  # of the first n batches together
        self._last_seq_nos: list[int] = []
        self._versions = VersionMap()
        self._last_mapping: Mapping | None = None

    @property
    def size(self) -> BufferSize:
        return self._sizes[-1]

    def size_above(self, seq_no: int) -> BufferSize:
        """Counts whole batches."""
        size_below = self._sizes[bisect_right(self._last_seq_nos, seq_no)]
        return self.size - size_below

    def add(self, batch: AnyBatch) -> None:
        source = batch.source_bytes
        memory = source + batch.other_bytes + _BYTES_PER_BATCH + _BYTES_PER_OPERATION * len(batch.seq_nos)
        if batch.mapping is not None and batch.mapping is not self._last_mapping:
            self._last_mapping = batch.mapping
            memory += _BYTES_PER_FIELD * batch.mapping.tree.field_count
        # In this order, a reader without a lock finds in each list what a later one points to.
        self._batches.append(batch)
        self._sizes.append(BufferSize(self.size.source + source, self.size.memory + memory))
        self._last_seq_nos.append(batch.seq_nos[-1])
        batch.record_in(self._versions)

    def latest(self, ids: Strings) -> Iterator[tuple[int, AnyBatch, int]]:
        """For each of the ids that is buffered: its index, and the batch and position of its last operation."""
        found = np.empty(2 * len(ids), np.int64)
        numbers = iter(found[: find_recorded(self._versions, ids, found)].tolist())
        for index, seq_no in zip(numbers, numbers, strict=True):
            batch = self._batches[bisect_left(self._last_seq_nos, seq_no)]
            yield index, batch, seq_no - batch.seq_nos.start

    def latest_of(self, padded: bytes) -> tuple[AnyBatch, int] | None:
        """The same for one id."""
        if (seq_no := recorded_seq_no(self._versions, padded)) == ABSENT:  # type: ignore[arg-type]
            return None
        batch = self._batches[bisect_left(self._last_seq_nos, seq_no)]
        return batch, seq_no - batch.seq_nos.start

    def between(self, floor: int, ceiling: int, source_limit: float = math.inf) -> list[AnyBatch]:
        """The operations above `floor` and up to `ceiling`, stopping once their sources reach `source_limit` bytes."""
        first = bisect_right(self._last_seq_nos, floor)
        taken = []
        for index, batch in enumerate(self._batches[first:], start=first):
            seq_nos = batch.seq_nos
            start, stop = max(floor + 1 - seq_nos.start, 0), min(ceiling + 1 - seq_nos.start, len(seq_nos))
            if stop <= start or self._sizes[index].source - self._sizes[first].source >= source_limit:
                break
            taken.append(batch if stop - start == len(seq_nos) else batch.between(start, stop))
        return taken

    def above(self, checkpoint: int) -> "Buffer":
        rest = Buffer()
        for batch in self.between(checkpoint, sys.maxsize):
            rest.add(batch)
        return rest
