"""A real MariaDB or MySQL on loopback, with its own data folder. TAMIS_TEST_MYSQLD names the program to run."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pymysql

from tamis.cli.local_etcd import free_port

START_SECONDS = 120
USER, PASSWORD = "sync", "correct hörse"
OPTIONS = [
    "--bind-address=127.0.0.1",
    "--server-id=1",
    "--log-bin=binlog",
    "--binlog-format=ROW",
    "--binlog-row-metadata=FULL",
    "--character-set-server=utf8mb4",
    "--default-time-zone=+05:30",  # so that a TIMESTAMP in the wrong zone shows
    "--innodb-flush-log-at-trx-commit=2",  # enough to survive a kill
    "--socket=socket",
]


def find_program():
    path = f"{os.environ['PATH']}:/usr/sbin"
    found = (shutil.which(name, path=path) for name in (os.environ.get("TAMIS_TEST_MYSQLD", "mariadbd"), "mysqld"))
    return next(filter(None, found), None)


class MySQL:
    def __init__(self, folder, *options):
        program = find_program()
        self.is_mariadb = b"MariaDB" in subprocess.run([program, "--version"], capture_output=True).stdout
        self.port = free_port()
        self.log = folder.with_name(f"{folder.name}.log")
        own = ["--no-defaults", f"--datadir={folder}", *(["--user=root"] if os.geteuid() == 0 else [])]
        if self.is_mariadb:
            own.append("--innodb-log-file-size=32M")
            script = Path(program).parent.with_name("bin") / "mariadb-install-db"
            self._install = [script, *own, "--auth-root-authentication-method=normal", "--skip-test-db"]
        else:
            own.append("--mysqlx=OFF")
            self._install = [program, *own, "--initialize-insecure"]
        self._command = [program, *own, f"--port={self.port}", *OPTIONS, *options]

    def __enter__(self):
        subprocess.run(self._install, check=True, capture_output=True)
        self.start()
        with self.connect() as root:
            root.run(
                f"CREATE USER {USER}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'",
                f"GRANT SELECT, LOCK TABLES, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {USER}@'127.0.0.1'",
            )
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return self.connect().close()
            except pymysql.OperationalError:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    self.kill()
                    raise RuntimeError(f"the database did not start:\n{self.log.read_text()}") from None
                time.sleep(0.05)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def url(self, database, user=USER):
        return f"mysql://{user}@127.0.0.1:{self.port}/{database}"

    def connect(self, database=None):
        return Session(
            host="127.0.0.1",
            port=self.port,
            user="root",
            database=database,
            autocommit=True,
            ssl_disabled=True,
            init_command="SET time_zone = '+00:00'",
        )


class Session(pymysql.Connection):
    def run(self, *statements):
        """Returns the rows of the last."""
        with self.cursor() as cursor:
            for statement in statements:
                cursor.execute(statement)
            return cursor.fetchall()

    def purge_binlog(self):
        """MariaDB keeps a file until its transactions are flushed and its readers have left."""
        newest = self.run("FLUSH LOGS", "SHOW BINARY LOGS")[-1][0]
        while self.run(f"PURGE BINARY LOGS TO '{newest}'", "SHOW BINARY LOGS")[0][0] != newest:
            time.sleep(0.05)
