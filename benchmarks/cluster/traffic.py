"""Clients that load, get and search without pause, never retry, and count what fails."""

import random
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from benchmarks.cluster.local import call
from benchmarks.connection import BenchmarkError

CLIENTS = 3
PAUSE_SECONDS = 0.02
BULK_DOCUMENTS = 100  # enough to reach every shard


def insert(server: Any, index: str) -> list[str]:
    """The ids of the new documents."""
    lines = (b'{"index":{}}\n{"text":"word%d"}\n' % number for number in range(BULK_DOCUMENTS))
    reply = call(server, "POST", f"/{index}/_bulk", b"".join(lines))
    if errors := [item for item in reply["items"] if "error" in item["index"]]:
        raise BenchmarkError(f"a bulk item failed: {errors[0]}")
    return [item["index"]["_id"] for item in reply["items"]]


class Traffic:
    def __init__(self, servers: list[Any], index: str) -> None:
        self.live = list(servers)  # a node is taken off this list before it is stopped
        self.seconds: list[float] = []  # of each request to a live node
        self.failures: list[str] = []
        self._index = index
        self._ids = insert(servers[0], index)
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(self._work) for _ in range(CLIENTS)]
            try:
                yield
            finally:
                self._stopping.set()
            for client in clients:
                client.result()

    def _work(self) -> None:
        while not self._stopping.wait(PAUSE_SECONDS):
            server, started = random.choice(self.live), time.perf_counter()
            try:
                random.choice([self._insert, self._get, self._search])(server)
            except (BenchmarkError, OSError) as failure:
                if server not in self.live:
                    continue
                self.failures.append(str(failure))
            self.seconds.append(time.perf_counter() - started)

    def _insert(self, server: Any) -> None:
        self._ids += insert(server, self._index)

    def _get(self, server: Any) -> None:
        call(server, "GET", f"/{self._index}/_doc/{random.choice(self._ids)}")

    def _search(self, server: Any) -> None:
        shards = call(server, "POST", f"/{self._index}/_search", {"query": {"match": {"text": "word7"}}})["_shards"]
        if shards["successful"] < shards["total"]:
            raise BenchmarkError(f"a search was partial: {shards}")
