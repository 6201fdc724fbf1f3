"""How soon writes resume after a node with primaries dies or freezes."""

import itertools
import signal
import time
from pathlib import Path
from typing import Any

from benchmarks.cluster.local import call, local_cluster, primaries_on, wait_until_steady
from benchmarks.cluster.traffic import Traffic, insert
from benchmarks.connection import BenchmarkError
from benchmarks.figures import Measure
from benchmarks.report import publish_measures

INDEX = "failover"
LIMITS = {signal.SIGKILL: 5, signal.SIGSTOP: 15}
LOAD_SECONDS = 2


def failover(*, trials: int = 3, json: Path | None = None) -> int:
    return publish_measures("Failover", _measure(trials), json)


def _measure(trials: int) -> list[Measure]:
    measures = []
    with local_cluster(3) as nodes:
        for (fault, limit), is_master in itertools.product(LIMITS.items(), (False, True)):
            worst = max(_seconds_to_resume(nodes.servers, fault, is_master) for _ in range(trials))
            victim = "a primary that is the master" if is_master else "a primary"
            measures.append(Measure(f"writes resume after {fault.name} of {victim} (s)", worst, limit))
    return measures


def _seconds_to_resume(servers: list[Any], fault: signal.Signals, is_master: bool) -> float:
    """From the signal until a bulk that is sent just after it, to every shard, has been acknowledged."""
    call(servers[0], "PUT", f"/{INDEX}", {"settings": {"number_of_shards": 6}})
    wait_until_steady(servers)
    [master] = call(servers[0], "GET", "/_cat/master?format=json")
    victim = next(server for server in servers if (server.data.name == master["node"]) == is_master)
    if not primaries_on(victim, INDEX):
        raise BenchmarkError(f"{victim.data.name} was given no primary")
    survivors = [server for server in servers if server is not victim]

    traffic = Traffic(survivors, INDEX)
    with traffic.running():
        time.sleep(LOAD_SECONDS)
        started = time.perf_counter()
        victim.process.send_signal(fault)
        insert(survivors[0], INDEX)
        seconds = time.perf_counter() - started
    if traffic.failures:
        raise BenchmarkError(f"a request to a live node failed: {traffic.failures[0]}")

    call(survivors[0], "DELETE", f"/{INDEX}")
    victim.kill()
    victim.start()
    wait_until_steady(servers)
    return seconds
