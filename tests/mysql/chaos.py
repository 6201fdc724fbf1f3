"""Kills the sync, the database and the node under a random load, then compares the indices with the tables.

python -m tests.mysql.chaos --seeds 1 2 3 --faults 20
"""

import argparse
import random
import re
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tamis.cli.local_etcd import free_port
from tamis.connectors.client import Client
from tests.mysql import workload
from tests.mysql.command import documents, start_sync
from tests.mysql.server import MySQL
from tests.servers import Server

FAULTS = ["sync", "database", "node", "sync", "purge"]
UNREACHED = re.compile("tamis: (no answer from|cannot read .*: (Can't connect|Lost connection|MySQL server has gone))")
CATCH_UP_SECONDS = 300


class Run:
    """The node must have a fixed port."""

    def __init__(self, folder, mysql, node, seed):
        self.faults = Counter()
        self._mysql, self._node = mysql, node
        self._chance = random.Random(seed)
        self._database = f"chaos{seed}"
        self._log = folder / "sync.log"
        (folder / "sync.toml").write_text(workload.CONFIG)
        self._options = ["--url", node.url, "--config", folder / "sync.toml", "--state", folder / "state"]

    def differences(self, faults, rows, pause):
        with self._mysql.connect() as session:
            session.run(f"CREATE DATABASE {self._database}", f"USE {self._database}")
            workload.create(session, rows)
        self.writers = [
            workload.Writer(self._mysql, self._database, random.Random(self._chance.random())) for _ in "ab"
        ]
        stop = threading.Event()
        self._start_sync()
        try:
            with ThreadPoolExecutor() as pool:
                running = [pool.submit(writer.run, stop) for writer in self.writers]
                try:
                    for number, fault in enumerate(faults):
                        self._inflict(fault, pause, in_snapshot=number == 0 or self._chance.random() < 0.4)
                    self._revive_sync()
                    for writer in self.writers:  # a last snapshot would hide what the binlog got wrong
                        writer.rows_only = True
                    time.sleep(2 * pause)
                finally:
                    stop.set()
                for writer in running:
                    writer.result()
            return self._compare()
        finally:
            self._kill_sync()

    def _start_sync(self, *options):
        with self._log.open("ab") as log:
            self._sync = start_sync(self._mysql.url(self._database), *self._options, *options, stderr=log)

    def _kill_sync(self):
        self._sync.kill()
        self._sync.wait()

    def _inflict(self, fault, pause, in_snapshot):
        self._revive_sync()
        time.sleep(0 if in_snapshot else self._chance.uniform(0, pause))
        if in_snapshot and self._await_snapshot():
            self.faults["in a snapshot"] += 1
        self.faults[fault] += 1
        if fault in ("sync", "purge"):
            self._kill_sync()
            if fault == "purge":
                with self._mysql.connect() as session:
                    session.purge_binlog()
            self._start_sync()
            return
        victim = self._mysql if fault == "database" else self._node
        victim.kill()
        victim.start()
        with self._mysql.connect() as session:
            workload.settle_prepared(session, self._chance)

    def _revive_sync(self):
        """It may give up only on a server that it has yet to reach."""
        if self._sync.poll() is not None:
            assert UNREACHED.match(self._log.read_text().splitlines()[-1]), self._log.read_text()
            self._start_sync()

    def _await_snapshot(self):
        """Provokes one. An index without an alias is one that is being filled."""
        with Client(self._node.url) as client, self._mysql.connect(self._database) as session:
            earlier = client.call("GET", "/*-sync-*/_alias")
            session.run("ALTER TABLE big COMMENT 'read me again'")
            deadline = time.monotonic() + CATCH_UP_SECONDS
            while time.monotonic() < deadline:
                self._revive_sync()
                indices = client.call("GET", "/*-sync-*/_alias")
                if new := [name for name in indices if name not in earlier]:
                    return not all(indices[name]["aliases"] for name in new)
                time.sleep(0.01)
        raise TimeoutError(f"no snapshot began:\n{self._log.read_text()}")

    def _compare(self):
        with self._mysql.connect(self._database) as session:
            workload.settle_prepared(session, self._chance)
            expected = workload.expected_indices(session)
        self.rows = sum(map(len, expected.values()))
        self._revive_sync()
        self._kill_sync()
        self._start_sync("--once")
        assert self._sync.wait(CATCH_UP_SECONDS) == 0, self._log.read_text()
        with Client(self._node.url) as client:
            names = {alias for index in client.call("GET", "/_alias").values() for alias in index["aliases"]}
            found = {name: documents(client, name) for name in names}
        if found.keys() != expected.keys():
            return [f"the indices are {sorted(found)}, not {sorted(expected)}"]
        return [
            f"{name}/{id} is {found[name].get(id)}, not {rows.get(id)}"
            for name, rows in expected.items()
            for id in rows.keys() | found[name].keys()
            if found[name].get(id) != rows.get(id)
        ]


def fixed_node(folder):
    return Server(folder / "node", port=free_port())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--faults", type=int, default=20)
    parser.add_argument("--rows", type=int, default=10_000, help="in the largest table at the start")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        folder = Path(tempfile.mkdtemp(prefix=f"tamis-mysql-{seed}-"))
        with MySQL(folder / "mysql") as mysql, fixed_node(folder) as node:
            run = Run(folder, mysql, node, seed)
            differences = run.differences(random.Random(seed).choices(FAULTS, k=arguments.faults), arguments.rows, 4)
        transactions = sum(writer.done for writer in run.writers)
        print(
            f"seed {seed}: {transactions} transactions, {dict(run.faults)}, {run.rows} rows, {len(differences)} differ"
        )
        if differences:
            sys.exit("\n".join([*differences[:20], f"The data and logs are in {folder}."]))
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
