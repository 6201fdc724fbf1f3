"""Times `tamis sync` on a database and a node of its own: the snapshot, the binlog, and the delay of a change."""

import os
import queue
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from statistics import median, quantiles
from subprocess import DEVNULL
from typing import Any

import pymysql
from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.row_event import UpdateRowsEvent

from benchmarks.connection import BenchmarkError, Connection
from tamis.connectors.mysql import Bookmark, Change, ChangeStream, Database, Progress
from tests.mysql.command import start_sync
from tests.mysql.server import PASSWORD, MySQL
from tests.servers import Server

CHANGES_PER_SECOND = 1000
SAMPLED_ONE_IN = 10
TABLE = """CREATE TABLE orders (id BIGINT PRIMARY KEY, customer INT, revision INT, price DECIMAL(10,2),
    tax DECIMAL(8,4), placed DATETIME, due DATE, status VARCHAR(12), email VARCHAR(60), note VARCHAR(255))"""
WORDS = ", ".join(f"RPAD(CONV(CRC32(id * {n}) % 20000, 10, 36), 7, 'aeiou')" for n in range(1, 27))
FILL = f"""INSERT INTO orders SELECT id, CRC32(id) % 100000, 0, CRC32(id) % 99999 / 100, id % 2000 / 100,
    '2024-01-01' + INTERVAL id * 17 SECOND, '2024-02-01' + INTERVAL id % 700 DAY,
    ELT(1 + id % 3, 'new', 'paid', 'shipped'), CONCAT('customer', CRC32(id) % 100000, '@example.org'),
    CONCAT_WS(' ', {WORDS})
    FROM (SELECT {{start}} + a.n * 100 + b.n AS id FROM hundred a, hundred b ORDER BY 1) AS ids"""
FILL_ROWS = 10_000


class Bench:
    def __init__(self, mysql: Any, url: str, state: Path, rows: int) -> None:
        self._mysql, self._url, self._rows = mysql, url, rows
        self._options = [mysql.url("shop"), "--table", "orders", "--url", url, "--state", state]
        self._database = Database(mysql.url("shop"), PASSWORD)
        self._bookmark: Bookmark | None = None
        self._revision = 0
        self._sql = mysql.connect()
        self._sql.run("SET sql_log_bin = 0", "CREATE DATABASE shop", "USE shop", TABLE, "CREATE TABLE hundred (n INT)")
        self._sql.run("INSERT INTO hundred VALUES " + ", ".join(f"({n})" for n in range(100)))
        self._sql.run(*(FILL.format(start=start) for start in range(0, rows, FILL_ROWS)), "SET sql_log_bin = 1")

    def snapshot(self) -> None:
        def select() -> int:
            with self._sql.cursor(pymysql.cursors.SSCursor) as cursor:
                cursor.execute("SELECT * FROM orders")
                return sum(1 for _ in cursor)

        self._compare("snapshot", self._rows, "PyMySQL", select)
        self._expect({"match_all": {}}, self._rows)

    def binlog(self, changes: int, per_transaction: int) -> None:
        file, offset = self._sql.run("SHOW BINARY LOGS")[-1][:2]
        self._revision += 1
        for start in range(0, changes, per_transaction):
            self._update(start, per_transaction)

        def decode() -> int:
            settings = {"host": "127.0.0.1", "port": self._mysql.port, "user": "root"}
            options = {"log_file": file, "log_pos": offset, "resume_stream": True, "only_events": [UpdateRowsEvent]}
            with closing(BinLogStreamReader(settings, 99, freeze_schema=True, **options)) as log:
                return sum(len(event.rows) for event in log)

        self._compare(f"binlog, {per_transaction} updates a transaction", changes, "mysql-replication", decode)
        self._expect({"term": {"revision": self._revision}}, changes)

    def delay(self, seconds: int) -> None:
        sync = start_sync(*self._options, stderr=DEVNULL)
        node, commits = Connection(self._url), queue.SimpleQueue[tuple[int, float] | None]()

        def await_change(key: int) -> None:
            while node.call("GET", f"/orders/_doc/{key}")["_source"]["revision"] != self._revision:
                if sync.poll() is not None:
                    raise BenchmarkError("the sync has stopped")
                time.sleep(0.002)

        def watch() -> Iterator[float]:
            for key, committed in iter(commits.get, None):
                await_change(key)
                yield 1000 * (time.perf_counter() - committed)

        try:
            self._revision += 1
            self._update(self._rows - 1, 1)
            await_change(self._rows - 1)
            with ThreadPoolExecutor() as pool:
                watched, started = pool.submit(lambda: list(watch())), time.perf_counter()
                for key in range(changes := min(seconds * CHANGES_PER_SECOND, self._rows - 1)):
                    time.sleep(max(0, started + key / CHANGES_PER_SECOND - time.perf_counter()))
                    self._update(key, 1)
                    if key % SAMPLED_ONE_IN == 0:
                        commits.put((key, time.perf_counter()))
                rate = changes / (time.perf_counter() - started)
                commits.put(None)
            delays = watched.result()
        finally:
            sync.kill()
        print(f"commit to GET at {rate:,.0f} changes/s: median {median(delays):.0f} ms,", end=" ")
        print(f"p99 {quantiles(delays, n=100)[-1]:.0f} ms")

    def _update(self, start: int, count: int) -> None:
        self._sql.run(f"UPDATE orders SET revision = {self._revision} WHERE id >= {start} AND id < {start + count}")

    def _compare(self, name: str, rows: int, library: str, discard: Callable[[], int]) -> None:
        started = time.perf_counter()
        _, status, usage = os.wait4(start_sync(*self._options, "--once", stderr=DEVNULL).pid, 0)
        rate = rows / (time.perf_counter() - started)
        if status:
            raise BenchmarkError(f"the sync ended with status {status}")
        own_rate = rows / (usage.ru_utime + usage.ru_stime)
        megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{name}: {rate:,.0f} rows/s; {own_rate:,.0f} per second of the sync's CPU; {megabytes:.0f} MB")
        for reader, read in (("the change stream", self._discard_changes), (library, discard)):
            started = time.perf_counter()
            if read() != rows:
                raise BenchmarkError(f"{reader} did not read {rows:,} rows")
            print(f"  read and discarded by {reader}: {rows / (time.perf_counter() - started):,.0f} rows/s", flush=True)

    def _discard_changes(self) -> int:
        rows = 0
        for event in ChangeStream(self._database, ["orders"], self._bookmark, once=True):
            rows += isinstance(event, Change)
            if isinstance(event, Progress):
                self._bookmark = event.bookmark
        return rows

    def _expect(self, query: dict[str, Any], documents: int) -> None:
        with closing(Connection(self._url)) as node:
            node.call("POST", "/orders/_refresh")
            if (found := node.call("POST", "/orders/_count", {"query": query})["count"]) != documents:
                raise BenchmarkError(f"{found:,} documents match {query}, not {documents:,}")


def mysql(*, rows: int = 1_000_000, seconds: int = 20) -> None:
    """`rows` is a multiple of 100,000. The delay of changes is measured for so many `seconds`."""
    with (
        tempfile.TemporaryDirectory(prefix="tamis-mysql-") as folder,
        MySQL(Path(folder, "mysql"), "--innodb-buffer-pool-size=1G") as database,
        Server(Path(folder, "node")) as node,
    ):
        bench = Bench(database, node.url, Path(folder, "state"), rows)
        bench.snapshot()
        bench.binlog(rows // 10, per_transaction=100)
        bench.binlog(rows // 10, per_transaction=1)
        bench.delay(seconds)
