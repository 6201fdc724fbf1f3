"""A cluster of real processes in a temporary folder."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.connection import BenchmarkError, Connection
from tests.cluster.etcd import Etcd
from tests.cluster.nodes import Nodes

PATIENCE_SECONDS = 900
POLL_SECONDS = 0.25


@contextmanager
def local_cluster(size: int) -> Iterator[Any]:
    with tempfile.TemporaryDirectory() as name, Etcd(Path(name, "etcd")) as etcd, Nodes(Path(name), etcd) as nodes:
        wait_until_steady(nodes.serve(size))
        yield nodes


def call(server: Any, method: str, path: str, body: object = b"") -> Any:
    with closing(Connection(server.url)) as connection:
        return connection.call(method, path, body)


def wait_until_steady(servers: list[Any]) -> None:
    """Until each of them sees just these nodes, and a green cluster in which nothing moves."""
    steady = {"status": "green", "number_of_nodes": len(servers), "relocating_shards": 0, "initializing_shards": 0}
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not all(steady.items() <= call(server, "GET", "/_cluster/health").items() for server in servers):
        if time.monotonic() > deadline:
            raise BenchmarkError(f"the cluster is stuck at {call(servers[0], 'GET', '/_cluster/health')}")
        time.sleep(POLL_SECONDS)


def primaries_on(server: Any, index: str) -> int:
    shards = call(server, "GET", f"/_cat/shards/{index}?format=json")
    return sum(shard["prirep"] == "p" and shard["node"] == server.data.name for shard in shards)
