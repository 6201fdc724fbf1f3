"""The binlog as a series of whole transactions."""

import logging
import secrets
from collections.abc import Collection, Generator, Iterator
from contextlib import ExitStack, closing
from tempfile import SpooledTemporaryFile
from typing import Any, Literal

import msgspec
import pymysql
from pymysql.constants import CR, ER
from pymysqlreplication import BinLogStreamReader, event, row_event
from pymysqlreplication.constants import BINLOG

from tamis.connectors.mysql.database import Connection, Database, query
from tamis.connectors.mysql.images import Layout

HEARTBEAT_SECONDS = 0.02  # also the pace at which an idle reader gets to do its chores
MEMORY_BYTES = 16 << 20  # of one transaction; the rest waits on disk
STANDALONE = 1  # MariaDB's flag for a statement outside any transaction
HEARTBEAT_V2, TAGGED_GTID = 41, 42
INERT = {  # among the types that the library does not read
    BINLOG.ANONYMOUS_GTID_LOG_EVENT,
    BINLOG.APPEND_BLOCK_EVENT,
    BINLOG.IGNORABLE_LOG_EVENT,
    HEARTBEAT_V2,
    TAGGED_GTID,
}

Action = Literal["insert", "update", "delete"]
Source = tuple[str, str]  # a database and one of its tables

ACTIONS: dict[type, Action] = {
    row_event.WriteRowsEvent: "insert",
    row_event.UpdateRowsEvent: "update",
    row_event.PartialUpdateRowsEvent: "update",
    row_event.DeleteRowsEvent: "delete",
}
OPAQUE = (event.NotImplementedEvent, event.ExecuteLoadQueryEvent)
WANTED = [
    *ACTIONS,
    *OPAQUE,
    event.FormatDescriptionEvent,
    event.HeartbeatLogEvent,
    event.MariadbBinLogCheckPointEvent,
    event.MariadbGtidEvent,
    event.QueryEvent,
    event.RotateEvent,
    event.XAPrepareEvent,
    event.XidEvent,
]

logging.getLogger("pymysqlreplication").setLevel(logging.ERROR)  # it warns of what is reported here as an error


class LostPositionError(Exception):
    """The binlog cannot be read on from a position."""


class Position(msgspec.Struct, frozen=True, gc=False):
    file: str
    offset: int
    origin: str = ""  # tells the file from one of the same name after a reset or a failover

    @property
    def number(self) -> int:
        """It grows along the log."""
        return (int(self.file.rpartition(".")[2]) << 32) + self.offset


class Rows(msgspec.Struct):
    layout: Layout
    action: Action
    whole: bool  # every column is there, and can be read
    size: int


class Transaction:
    """Also stands for a lone statement, and for a stretch of the log in which nothing happens."""

    def __init__(self, start: Position) -> None:
        self.start = self.end = start
        self.time: int | None = None  # of the commit
        self.idle = False  # the server has nothing more to send
        self.outcome: Literal["committed", "prepared", "undone"] = "committed"
        self.xid = ""
        self.statements: list[tuple[str, str]] = []  # each with its default database
        self.opaque = False  # it holds an event that may have changed anything
        self.rows: list[Rows] = []
        self.spool = SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115 (the reader closes it)

    @property
    def number(self) -> int:
        """That of its last byte, unless it ends past 4 GB, where the log's offsets wrap around."""
        return max(self.start.number, self.end.number - 1)

    def images(self) -> Iterator[tuple[Rows, bytes]]:
        self.spool.seek(0)
        return ((rows, self.spool.read(rows.size)) for rows in self.rows)


def log_status(connection: Connection) -> tuple[Any, ...]:
    try:
        return query(connection, "SHOW MASTER STATUS")[0]
    except pymysql.ProgrammingError:  # MySQL 8.4 has another name for it
        return query(connection, "SHOW BINARY LOG STATUS")[0]


def log_end(connection: Connection) -> Position:
    return Position(*log_status(connection)[:2])


def confirmed(database: Database, position: Position) -> Position:
    """The position with its origin, provided that the server still has it."""
    with closing(transactions(database, position, ())) as log:
        return next(log).end


def transactions(
    database: Database, start: Position, sources: Collection[Source]
) -> Generator[Transaction, None, None]:
    """Only the rows of `sources` are kept. A transaction can be read until the next is asked for."""
    with ExitStack() as connections:
        reader = _Reader(_dump(database, start, sources, connections), start, sources)
        while True:
            transaction = Transaction(reader.position)
            with transaction.spool:
                reader.fill(transaction)
                yield transaction


def _dump(database: Database, start: Position, sources: Collection[Source], connections: ExitStack) -> Any:
    unused = [connections.enter_context(database.connect()) for _ in ("events", "control")]

    def connect(cursorclass: Any = pymysql.cursors.Cursor, **_: object) -> Connection:
        if not unused:  # the library would reconnect in the middle of a transaction
            raise pymysql.OperationalError(CR.CR_SERVER_LOST, "Lost connection to the server")
        unused[-1].cursorclass = cursorclass
        return unused.pop()

    return BinLogStreamReader(
        {},
        server_id=(1 << 31) + secrets.randbits(31),  # the server hangs up on an earlier reader with the same id
        pymysql_wrapper=connect,
        log_file=start.file,
        log_pos=start.offset,
        resume_stream=True,
        blocking=True,
        slave_heartbeat=HEARTBEAT_SECONDS,
        only_events=WANTED,
        filter_non_implemented_events=False,
        only_schemas={database for database, _ in sources},
        only_tables={table for _, table in sources},
        freeze_schema=True,  # within one file, a table gets a new id when it is altered
        enable_logging=False,
    )


class _Reader:
    def __init__(self, dump: Any, start: Position, sources: Collection[Source]) -> None:
        self.position = start
        self._dump = dump
        self._sources = sources
        self._layouts: dict[int, Layout] = {}

    def fill(self, transaction: Transaction) -> None:
        begun = False
        while True:
            logged = self._next_event()
            kind = type(logged)
            if kind in ACTIONS:
                self._keep_rows(logged, transaction)
            elif kind is event.XidEvent:
                break
            elif kind is event.MariadbGtidEvent:
                begun = begun or not logged.flags & STANDALONE
            elif kind is event.QueryEvent:
                if not (begun := _take_statement(logged, transaction, begun)):
                    break
            elif kind is event.XAPrepareEvent:
                if not logged.one_phase:
                    transaction.outcome = "prepared"
                break
            elif kind is event.FormatDescriptionEvent:
                self._enter_file(logged)
                if begun:  # the server crashed while it wrote the transaction
                    transaction.outcome = "undone"
                break
            elif kind is not event.RotateEvent:
                transaction.opaque |= kind in OPAQUE and logged.event_type not in INERT
                if not begun:
                    break
        if begun:
            transaction.time = logged.timestamp
        transaction.idle = logged.event_type in (BINLOG.HEARTBEAT_LOG_EVENT, HEARTBEAT_V2)
        if not transaction.idle:
            self.position = Position(self.position.file, self._dump.log_pos, self.position.origin)
        transaction.end = self.position

    def _next_event(self) -> Any:
        try:
            logged = self._dump.fetchone()
        except pymysql.MySQLError as error:
            if error.args[0] == ER.MASTER_FATAL_ERROR_READING_BINLOG:
                raise LostPositionError(error.args[1]) from None
            raise
        except Exception as error:  # the library has no type of its own for an event that it cannot parse
            raise LostPositionError(f"an event is unreadable: {error!r}") from None
        if logged is None:
            raise pymysql.OperationalError(CR.CR_SERVER_LOST, "The server is shutting down")
        return logged

    def _enter_file(self, description: Any) -> None:
        file, origin = self._dump.log_file, f"{description.packet.server_id}@{description.timestamp}"
        if file == self.position.file and self.position.origin not in ("", origin):
            raise LostPositionError(f"{file} is another file than it was")
        self.position = Position(file, self._dump.log_pos, origin)
        self._dump.table_map.clear()
        self._layouts.clear()

    def _keep_rows(self, logged: Any, transaction: Transaction) -> None:
        if (layout := self._layouts.get(logged.table_id)) is None:
            layout = self._layouts[logged.table_id] = Layout(logged.schema, logged.table, logged.columns)
        if layout.source not in self._sources:
            return
        action = ACTIONS[type(logged)]
        present = int.from_bytes(logged.columns_present_bitmap, "little")
        if action == "update":
            present &= int.from_bytes(logged.columns_present_bitmap2, "little")
        absent = ~present & (1 << len(layout.columns)) - 1
        whole = layout.readable and not absent and logged.event_type != BINLOG.PARTIAL_UPDATE_ROWS_EVENT
        size = transaction.spool.write(logged.packet.read(logged.event_size - logged.packet.read_bytes))
        transaction.rows.append(Rows(layout, action, whole, size))


def _take_statement(logged: Any, transaction: Transaction, begun: bool) -> bool:
    """Whether the transaction goes on after it."""
    text: str = logged.query
    if text == "BEGIN" or text.startswith(("XA START", "SAVEPOINT")):
        return True
    if text.startswith("ROLLBACK"):  # to a savepoint too: the log then holds rows of which only some were undone
        transaction.outcome = "undone"
        return text != "ROLLBACK"
    if text.startswith("XA END"):
        transaction.xid = text.removeprefix("XA END ")
    elif text != "COMMIT":
        transaction.statements.append((logged.schema.decode(), text))
    return begun and text != "COMMIT"
