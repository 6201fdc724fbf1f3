"""Reading tables whole, as they are at one position of the binlog."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import msgspec
import pymysql
from pymysql.constants import ER

from tamis.connectors.mysql.binlog import Position, log_end
from tamis.connectors.mysql.checks import DENIED, missing_grant
from tamis.connectors.mysql.database import Connection, Database, DatabaseError, is_mariadb, query, quoted
from tamis.connectors.mysql.events import Row
from tamis.connectors.mysql.kinds import AS_BYTES, CAST_TO_BYTES
from tamis.connectors.mysql.rules import Rules
from tamis.connectors.mysql.schema import Catalog, Group, Table

TABLE_DEFINITION_CHANGED = 1412
LOCK_WAIT_SECONDS = 1  # writers queue behind a lock that is waited for
# What a snapshot meets when a table is altered under it.
RACES = {TABLE_DEFINITION_CHANGED, ER.NO_SUCH_TABLE, ER.LOCK_WAIT_TIMEOUT, ER.LOCK_DEADLOCK}


@contextmanager
def snapshot(database: Database, group: Group, rules: Rules) -> Iterator[tuple[Connection, Position]]:
    """A connection that sees the tables as of the position.

    MariaDB tells the position of a transaction's view. On MySQL the tables are locked for the moment in which the view
    is made, and tables without transactions stay locked throughout.
    """
    with database.connect() as reader, ExitStack() as lock:
        transactional = all(table.transactional for table in group.tables)
        query(reader, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        query(reader, f"SET lock_wait_timeout = {LOCK_WAIT_SECONDS}, sql_select_limit = {2**64 - 1}")
        if locked := not (transactional and is_mariadb(reader)):
            _lock(lock.enter_context(database.connect()), group)
        query(reader, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        position = log_end(reader) if locked else _view_position(reader)
        catalog = Catalog(reader, database.name, rules)
        for table in group.tables:
            if catalog.describe(table.name, table.rule, table.transactional) != table:
                raise pymysql.OperationalError(TABLE_DEFINITION_CHANGED, f"Table [{table.name}] has changed")
        if transactional:
            lock.close()
        yield reader, position


def read_rows(connection: Connection, table: Table) -> Iterator[Row]:
    """The server packs all but bytes into one JSON array, which is much quicker to parse than separate columns.

    It leaves the connection giving all text as bytes.
    """
    kinds = {column: column.kind for column in table.columns}
    selected = {column: kind.select.format(quoted(column.name)) for column, kind in kinds.items()}
    apart = [column for column, kind in kinds.items() if kind.select in (AS_BYTES, CAST_TO_BYTES)]
    packed = ", ".join("NULL" if column in apart else selected[column] for column in table.columns)
    expressions = ", ".join([CAST_TO_BYTES.format(f"JSON_ARRAY({packed})"), *(selected[column] for column in apart)])
    fields = [column.field for column in table.columns]
    apart_fields = list(enumerate((column.field for column in apart), 1))
    finishers = [(column.field, kind.finish) for column, kind in kinds.items() if kind.finish]
    decode = msgspec.json.Decoder(list).decode
    query(connection, "SET character_set_results = binary")
    cursor = connection.cursor(_Unbuffered)
    cursor.execute(f"SELECT {expressions} FROM {quoted(*table.source)}")
    try:
        for cells in iter(cursor.read_next, None):
            row = dict(zip(fields, decode(cells[0].decode(errors="replace")), strict=False))
            for place, field in apart_fields:
                row[field] = cells[place]
            for field, finish in finishers:
                if (value := row[field]) is not None:
                    row[field] = finish(value)
            yield row
    finally:
        cursor.abandon()


class _Unbuffered(pymysql.cursors.SSCursor):
    def abandon(self) -> None:
        """Otherwise PyMySQL reads the rest of the table when it collects the cursor."""
        self._result.unbuffered_active = False  # type: ignore[attr-defined]


def _view_position(connection: Connection) -> Position:
    status = {name.lower(): value for name, value in query(connection, "SHOW STATUS LIKE 'binlog_snapshot_%'")}
    return Position(status["binlog_snapshot_file"], int(status["binlog_snapshot_position"]))


def _lock(connection: Connection, group: Group) -> None:
    query(connection, f"SET lock_wait_timeout = {LOCK_WAIT_SECONDS}, wait_timeout = {7 * 86400}")
    try:
        query(connection, "LOCK TABLES " + ", ".join(f"{quoted(*table.source)} READ" for table in group.tables))
    except pymysql.MySQLError as error:
        if error.args[0] in DENIED:
            scope = f"{quoted(group.tables[0].database)}.*"
            raise DatabaseError(missing_grant(connection, "LOCK TABLES", scope)) from None
        raise
