"""The recovery storm: a node with a great many small shards dies, and hundreds of them recover at once."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.cluster.local import call, local_cluster, wait_until_steady
from benchmarks.cluster.traffic import BULK_DOCUMENTS, insert
from benchmarks.connection import BenchmarkError
from benchmarks.figures import Measure
from benchmarks.processes import resident_megabytes
from benchmarks.report import publish_measures, say

SHARDS = 5
CONCURRENT_RECOVERIES = {"cluster.routing.allocation.node_concurrent_recoveries": 200}
NO_DELAY = {"index.unassigned.node_left.delayed_timeout": "0s"}
CREATION_PAUSE_SECONDS = 0.5


def storm(*, indices: int = 300, json: Path | None = None) -> int:
    return publish_measures("A storm of recoveries", _measure(indices), json)


def _measure(indices: int) -> list[Measure]:
    with local_cluster(3) as nodes:
        [master] = call(nodes.servers[0], "GET", "/_cat/master?format=json")
        victim, *survivors = sorted(nodes.servers, key=lambda server: server.data.name != master["node"])
        _fill(nodes.servers, indices)
        megabytes_before = _most_memory(nodes.servers)

        say("Killing the master")
        started = time.perf_counter()
        victim.kill()
        creations = _create_indices_until_green(survivors)
        seconds_to_green = time.perf_counter() - started
        megabytes_after = _most_memory(survivors)
        for server in survivors:
            _check_count(server, indices)

    copies = indices * SHARDS * 2
    return [
        Measure(f"memory of a node with {copies // 3:,} shards (MB)", round(megabytes_before), 1000),
        Measure("from the kill to green (s)", seconds_to_green),
        Measure("indices created meanwhile", len(creations)),
        Measure("median creation (s)", median(creations)),
        Measure("slowest creation (s)", max(creations), 2),
        Measure(f"memory of a node with {copies // 2:,} shards, just after (MB)", round(megabytes_after)),
    ]


def _fill(servers: list[Any], indices: int) -> None:
    say(f"Creating {indices} indices")
    call(servers[0], "PUT", "/_cluster/settings", {"persistent": CONCURRENT_RECOVERIES})
    for number, server in zip(range(indices), itertools.cycle(servers)):
        call(server, "PUT", f"/storm-{number}", {"settings": {"number_of_shards": SHARDS} | NO_DELAY})
        insert(server, f"storm-{number}")
    wait_until_steady(servers)
    call(servers[0], "POST", "/storm-*/_refresh")
    for server in servers:
        _check_count(server, indices)


def _create_indices_until_green(servers: list[Any]) -> list[float]:
    """How long each took. The reply waits for the primary to start, as it does by default."""
    seconds: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        recovery = pool.submit(wait_until_steady, servers)
        while not seconds or not recovery.done():
            started = time.perf_counter()
            reply = call(servers[len(seconds) % len(servers)], "PUT", f"/during-{len(seconds)}")
            if not reply["shards_acknowledged"]:
                raise BenchmarkError(f"a new index did not start: {reply}")
            seconds.append(time.perf_counter() - started)
            time.sleep(CREATION_PAUSE_SECONDS)
        recovery.result()
    return seconds


def _check_count(server: Any, indices: int) -> None:
    """This also makes the node search each of its copies, so that its memory is that of shards in use."""
    reply = call(server, "GET", "/storm-*/_count?preference=_local&q=text:word*")
    if reply["count"] != indices * BULK_DOCUMENTS:
        raise BenchmarkError(f"{server.data.name} counts {reply}")


def _most_memory(servers: list[Any]) -> float:
    return max(resident_megabytes(server.process.pid) for server in servers)
