"""Keeping indices equal to a change stream."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

from tamis.connectors.client import Client, ServerError
from tamis.connectors.mysql.database import DatabaseError
from tamis.connectors.mysql.documents import Addressing, encode, index_definition
from tamis.connectors.mysql.events import Change, Dropped, Notice, Progress, SnapshotEnd, SnapshotStart
from tamis.connectors.mysql.generations import Generations
from tamis.connectors.mysql.ledger import Ledger
from tamis.connectors.mysql.schema import Group
from tamis.connectors.mysql.stream import ChangeStream
from tamis.connectors.patience import Patience
from tamis.connectors.sink import Sink
from tamis.connectors.writes import Rejection, Write

INSPECT_SECONDS = 10.0


class _Filling(NamedTuple):
    index_name: str
    started: float
    rows_before: int


class Sync:
    def __init__(self, stream: ChangeStream, client: Client, ledger: Ledger, note: Callable[[str], None]) -> None:
        patience = Patience(endless=True, on_trouble=note)
        self._stream = stream
        self._ledger = ledger
        self._figures = ledger.figures
        self._indices = ledger.state.indices
        self._note = note
        self._sink = Sink(client, None, self._stop, patience=patience)
        self._generations = Generations(client, patience, str(stream.database))
        self._targets: dict[str, tuple[str, Addressing]] = {}  # by table
        self._filling: _Filling | None = None
        self._inspect_at = 0.0

    def run(self) -> None:
        with self._sink, closing(iter(self._stream)) as events:
            self._inspect()
            for event in events:
                self._figures.count(event)
                match event:
                    case Change():
                        self._write(event)
                    case Progress():
                        self._sink.mark(partial(self._ledger.reach, event))
                        self._sink.tick()
                        if time.monotonic() >= self._inspect_at:
                            self._inspect()
                    case SnapshotStart(group):
                        self._start_index(group)
                    case SnapshotEnd(name):
                        self._finish_index(name)
                    case Dropped(name):
                        self._remove_index(name)
                    case Notice(message):
                        self._note(message)
                        self._sink.flush()  # the stream may fall silent
            self._sink.flush()

    def _write(self, change: Change) -> None:
        """Versions keep a replayed write, or one that a killed sync left on its way, from undoing a later one."""
        table, before, after = change.table, change.before, change.after
        index, addressing = self._targets.get(table) or self._resume(table)
        version = None if change.action == "read" else change.version
        new = after and (addressing.id_of(after), addressing.routing_of(after))
        old = before and (addressing.id_of(before), addressing.routing_of(before))
        if old and (old != new or addressing.pipeline):  # a pipeline may drop what would replace it
            self._sink.add(Write(table, None, b"", old[0], "delete", index, old[1], version))
        if new:
            origin = f"{table}, id {new[0]}"
            self._sink.add(
                Write(origin, None, encode(after), new[0], "index", index, new[1], version, addressing.pipeline)
            )

    def _resume(self, table: str) -> tuple[str, Addressing]:
        (group,) = (group for group in self._stream.groups.values() if any(t.name == table for t in group.tables))
        self._aim(group, self._indices[group.name])
        return self._targets[table]

    def _aim(self, group: Group, index: str) -> None:
        self._targets |= {table.name: (index, Addressing(table, group)) for table in group.tables}

    def _start_index(self, group: Group) -> None:
        self._sink.flush()
        index = self._generations.create(group.name, index_definition(group), self._indices.get(group.name))
        self._aim(group, index)
        self._filling = _Filling(index, time.monotonic(), self._figures.rows_read)

    def _finish_index(self, name: str) -> None:
        assert self._filling
        index, started, rows_before = self._filling
        self._sink.flush()
        rows, documents = self._figures.rows_read - rows_before, self._generations.count(index)
        if documents != rows and not any(table.rule.pipeline for table in self._stream.groups[name].tables):
            raise DatabaseError(f"the {rows:,} rows of [{name}] made {documents:,} documents; do its tables share ids?")
        self._generations.promote(name, index)
        self._indices[name] = index
        self._note(f"Filled [{name}] in {time.monotonic() - started:.1f} s; rows: {rows:,}.")

    def _remove_index(self, name: str) -> None:
        self._sink.flush()
        self._generations.remove(name)
        self._indices.pop(name, None)
        self._note(f"Deleted [{name}], whose table is gone.")

    def _inspect(self) -> None:
        """An index may have been deleted, or swapped in just before a crash."""
        for name, index in self._indices.items():
            if self._generations.live(name) != [index]:
                self._stream.reread(name)
        self._inspect_at = time.monotonic() + INSPECT_SECONDS

    def _stop(self, rejection: Rejection) -> None:
        """The binlog keeps the row even once it is corrected, so the next run must start from the table."""
        for name, index in self._indices.items():
            if index == rejection.index:
                self._ledger.outdate(name)
        raise ServerError(
            f"the index refuses a row of {rejection}. Correct the row, or map or drop its column in a config file"
        )
