"""The way to a database, and its errors."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import pymysql
from pymysql.constants import CLIENT, CR, ER

from tamis.connectors.client import trusting
from tamis.errors import IllegalArgumentError, TamisError

if TYPE_CHECKING:
    Connection = pymysql.Connection[pymysql.cursors.Cursor]
else:
    Connection = pymysql.Connection

DEFAULT_PORT = 3306
SILENCE_SECONDS = 120
# A snapshot waits for its reader, and must not depend on how the server prints names and values by default.
SESSION = """SET time_zone = '+00:00', sql_mode = '', sql_quote_show_create = 1, net_write_timeout = 86400
    /*M! , max_statement_time = 0 */ /*!80000 , max_execution_time = 0 */"""
CONNECTION_KILLED = 1927
OUTAGES = {
    CR.CR_CONN_HOST_ERROR,
    CR.CR_SERVER_GONE_ERROR,
    CR.CR_SERVER_LOST,
    ER.CON_COUNT_ERROR,
    ER.SERVER_SHUTDOWN,
    ER.QUERY_INTERRUPTED,
    CONNECTION_KILLED,
}


class DatabaseError(TamisError):
    """The database cannot be read as it is."""


class Database:
    def __init__(self, url: str, password: str = "", ca_certs: Path | None = None) -> None:
        """With `ca_certs`, the server must speak TLS and show a certificate that one of them signed."""
        shape = IllegalArgumentError("the database's address must look like mysql://USER@HOST:PORT/DATABASE")
        try:
            address = urlsplit(url)
            self.port = address.port or DEFAULT_PORT
        except ValueError:
            raise shape from None
        if address.password is not None:
            raise IllegalArgumentError(
                "the address must not hold the password: put it in TAMIS_MYSQL_PASSWORD or --mysql-password-file"
            )
        self.name = unquote(address.path.strip("/"))
        if address.scheme not in ("mysql", "mariadb") or address.query or address.fragment:
            raise shape
        if not (address.hostname and address.username and self.name):
            raise shape
        self.host = address.hostname
        self.user = unquote(address.username)
        self._password = password.encode(errors="surrogateescape")
        self._tls: ssl.SSLContext | None = trusting(ca_certs) if ca_certs else None
        self._lacks_tls = False

    def __str__(self) -> str:
        return f"{self.host}:{self.port}/{self.name}"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        connection = pymysql.connect(
            host=self.host,
            port=self.port,
            user=self.user,
            password=self._password,
            ssl=self._tls,
            ssl_disabled=self._lacks_tls,
            charset="utf8mb4",
            autocommit=True,
            init_command=SESSION,
            read_timeout=SILENCE_SECONDS,
        )
        self._remember_tls(connection)
        try:
            yield connection
        finally:
            if connection.open:
                connection.close()

    def _remember_tls(self, connection: Any) -> None:
        """Left to itself, PyMySQL spends 50 ms of every connection on a new TLS context."""
        if connection.server_capabilities & CLIENT.SSL and not self._lacks_tls:
            self._tls = connection.ctx
        else:
            self._lacks_tls = True

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except pymysql.MySQLError as error:
            raise DatabaseError(f"cannot read {self}: {error.args[-1]}") from None


def query(connection: Connection, statement: str, *arguments: object) -> tuple[tuple[Any, ...], ...]:
    with connection.cursor() as cursor:
        cursor.execute(statement, arguments or None)
        return cursor.fetchall()


def quoted(*names: str) -> str:
    return ".".join("`" + name.replace("`", "``") + "`" for name in names)


def is_mariadb(connection: Connection) -> bool:
    return "MariaDB" in query(connection, "SELECT VERSION()")[0][0]


def is_outage(error: pymysql.MySQLError) -> bool:
    return isinstance(error, pymysql.InterfaceError) or error.args[0] in OUTAGES


def refuse(problems: list[str]) -> None:
    if problems:
        raise DatabaseError("\n".join(problems))
