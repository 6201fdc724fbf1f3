"""Random transactions and schema changes, and the documents that they should leave, read by plain SQL."""

import base64
import json
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal

import pymysql

CONFIG = """
[[table]]
match = "shard_*"
index = "shards"
routing = "owner"
settings = {number_of_shards = 2}

[[table]]
match = "*"
"""
EXTRA_TYPES = ["INT DEFAULT 7", "BIGINT", "VARCHAR(30) DEFAULT 'é'", "DECIMAL(14,3) DEFAULT 1.5", "DOUBLE", "BLOB"]
COLUMNS = "owner INT, n INT, note VARCHAR(40), seen DATETIME(3), day DATE"
KEYS = 200


def create(session, rows):
    session.run(
        *(f"CREATE TABLE {name} (id INT PRIMARY KEY, {COLUMNS})" for name in ("big", "one", "shard_0", "shard_1")),
        f"CREATE TABLE pair (id INT, tag VARCHAR(5) DEFAULT 'a:b', {COLUMNS}, PRIMARY KEY (tag, id))",
        f"CREATE TABLE parent (id INT PRIMARY KEY, {COLUMNS})",
        f"CREATE TABLE child (id INT PRIMARY KEY, {COLUMNS},"
        " FOREIGN KEY (owner) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO big (id, n, note) VALUES " + ", ".join(f"({key}, 0, 'first')" for key in range(rows)),
    )


class Writer:
    """Many of its statements fail, on a duplicate key or a table that is gone. That is part of the load."""

    def __init__(self, mysql, database, chance):
        self.done = 0
        self.rows_only = False
        self._connect = lambda: mysql.connect(database)
        self._chance = chance

    def run(self, stop):
        while not stop.wait(0.01):
            with suppress(pymysql.MySQLError), self._connect() as session:
                session.run("SET lock_wait_timeout = 2, innodb_lock_wait_timeout = 1")
                while not stop.wait(0.003):
                    session.run(*self._statements())
                    self.done += 1

    def _statements(self):
        chance = self._chance
        writes = [self._write() for _ in range(chance.randint(1, 5))]
        xid = f"'{chance.getrandbits(40)}'"
        end = chance.choice(["COMMIT"] * 4 + ["ROLLBACK"])
        if self.rows_only:
            return "BEGIN", *writes, end
        options = {
            ("BEGIN", *writes, end): 500,
            ("BEGIN", self._write(), "SAVEPOINT s", *writes, "ROLLBACK TO s", "COMMIT"): 20,
            (f"XA START {xid}", *writes, f"XA END {xid}", f"XA PREPARE {xid}", f"XA {end} {xid}"): 1,
            ("SET binlog_format = STATEMENT", writes[0], "SET binlog_format = ROW"): 0.2,
            (self._schema_change(),): 6,
            ("FLUSH LOGS",): 1,
        }
        return chance.choices([*options], options.values())[0]

    def _write(self):
        chance = self._chance
        table = chance.choice(["big", "big", "one", "two", "pair", "shard_0", "shard_1", "shard_2", "parent", "child"])
        if table in ("two", "shard_2") and chance.random() < 0.9:  # they often do not exist
            table = "big"
        key, other = chance.randrange(KEYS), chance.randrange(KEYS)
        moment = f"'20{chance.randint(10, 30)}-0{chance.randint(1, 9)}-11'"
        note = chance.choice(["NULL", "''", f"'😀 {other}'"])
        values = f"{key}, {other}, 1, {note}, {moment} + INTERVAL {other * 1001000} MICROSECOND, {moment}"
        options = {
            f"INSERT IGNORE INTO {table} (id, owner, n, note, seen, day) VALUES ({values})": 6,
            f"UPDATE {table} SET n = n + 1, note = {note} WHERE id BETWEEN {key} AND {key + 5}": 3,
            f"UPDATE IGNORE {table} SET owner = {other} WHERE id = {key}": 1,
            f"UPDATE IGNORE {table} SET id = {other} WHERE id = {key}": 0.02 if table == "parent" else 1,
            f"DELETE FROM {table} WHERE id BETWEEN {key} AND {key + 1}": 0.02 if table == "parent" else 1,
        }
        return chance.choices([*options], options.values())[0]

    def _schema_change(self):
        chance = self._chance
        table = chance.choice(["big", "one", "two", "pair"])
        column, other = chance.sample("xyz", 2)
        return chance.choice(
            [
                f"ALTER TABLE {table} ADD {column} {chance.choice(EXTRA_TYPES)} {chance.choice(['', 'FIRST'])}",
                f"ALTER TABLE {table} ADD {column} {chance.choice(EXTRA_TYPES)}",
                f"ALTER TABLE {table} DROP {column}",
                f"ALTER TABLE {table} RENAME COLUMN {column} TO {other}",
                f"ALTER TABLE {table} MODIFY n {chance.choice(['INT', 'BIGINT', 'DECIMAL(12,2)', 'VARCHAR(20)'])}",
                f"ALTER TABLE shard_{chance.randrange(3)} MODIFY n {chance.choice(['INT', 'BIGINT'])}",
                f"TRUNCATE {chance.choice(['one', 'pair', 'shard_1'])}",
                chance.choice(["RENAME TABLE one TO two", "RENAME TABLE two TO one", "DROP TABLE shard_2"]),
                chance.choice(["CREATE TABLE shard_2 LIKE shard_0", "RENAME TABLE one TO t, two TO one, t TO two"]),
                chance.choice(["CREATE TABLE one LIKE big", "DROP TABLE two"]),
            ]
        )


def settle_prepared(session, chance):
    """Ends the XA transactions that a crash has left prepared."""
    for *_, xid in session.run("XA RECOVER"):
        with suppress(pymysql.MySQLError):  # its own session may still be at it
            session.run(f"XA {chance.choice(['COMMIT', 'ROLLBACK'])} '{xid.decode()}'")


def expected_indices(session):
    indices = {}
    for (table,) in session.run("SHOW TABLES"):
        documents = indices.setdefault("shards" if table.startswith("shard_") else table, {})
        with session.cursor(pymysql.cursors.DictCursor) as cursor:
            cursor.execute(f"SELECT * FROM {table}")
            for row in cursor:
                prefix = f"{table}:" if table.startswith("shard_") else "a%3Ab:" if table == "pair" else ""
                documents[f"{prefix}{row['id']}"] = json.loads(json.dumps(row, default=_as_json))
    return indices


def _as_json(value):
    if isinstance(value, date | datetime):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else base64.b64encode(value).decode()
