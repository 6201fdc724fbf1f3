"""Joins the small entries of a log. Scanning their documents again as one batch costs less than building from many."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from tamis.mapping.mapping import Mapping
from tamis.shard.log_file import Entry
from tamis.shard.operations import Operations
from tamis.shard.requests import Requests
from tamis.view.manifest import decode_mapping

RUN_BYTES = 1 << 20
DELETES_SECONDS = 1.0  # a run has one time, so its deletes may be remembered this much too long


class Logged(NamedTuple):
    operations: Operations
    mapping: Mapping | None  # that accepted the documents, if there are any
    all_new: bool  # it only adds documents, whose ids were free


class _Run:
    def __init__(self, first: Operations) -> None:
        self.operations = Operations(first.primary_term, first.first_seq_no, first.time, [], [], [], [])
        self.mapping: Mapping | None = None
        self.all_new = True
        self._size = 0
        self._first_delete_at: float | None = None

    def takes(self, operations: Operations, mapping: Mapping | None) -> bool:
        is_alike = operations.primary_term == self.operations.primary_term and (
            mapping is None or self.mapping in (None, mapping)
        )
        is_timely = self._first_delete_at is None or operations.time <= self._first_delete_at + DELETES_SECONDS
        return is_alike and self._size < RUN_BYTES and (is_timely or None not in operations.sources)

    def add(self, operations: Operations, mapping: Mapping | None, all_new: bool) -> None:
        joined = self.operations
        joined.ids += operations.ids
        joined.routings += operations.routings
        joined.sources += operations.sources
        joined.versions += operations.versions
        self.mapping = mapping or self.mapping
        self.all_new &= all_new
        self._size += sum(map(len, filter(None, operations.sources))) + sum(map(len, operations.ids))
        if None in operations.sources:
            self._first_delete_at = self._first_delete_at or operations.time
            joined.time = max(joined.time, operations.time)


def logged_above(checkpoint: int, entries: Iterable[Entry], requests: Requests) -> Iterator[Logged]:
    """Decodes the entries for a replay, and tells `requests` of each."""
    mapping_of = lru_cache(maxsize=1)(decode_mapping)
    for entry in entries:
        operations = entry.decode()
        requests.record(operations)
        all_new = operations.origin is not None and operations.origin.outcomes is None
        if operations.first_seq_no <= checkpoint:
            operations = operations.between(checkpoint, operations.last_seq_no)
        yield Logged(operations, mapping_of(entry.mapping) if entry.mapping else None, all_new)


def runs_of(entries: Iterable[Logged]) -> Iterator[Logged]:
    """The same operations, which must be consecutive, in fewer pieces."""
    run = None
    for operations, mapping, all_new in entries:
        if run is not None and not run.takes(operations, mapping):
            yield Logged(run.operations, run.mapping, run.all_new)
            run = None
        run = run or _Run(operations)
        run.add(operations, mapping, all_new)
    if run is not None:
        yield Logged(run.operations, run.mapping, run.all_new)
