"""Whether clients notice a rolling restart, or a node being added."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.cluster.local import call, local_cluster, wait_until_steady
from benchmarks.cluster.traffic import Traffic
from benchmarks.figures import Measure
from benchmarks.report import publish_measures, say

INDEX = "restarts"
LOAD_SECONDS = 3  # before and after each step


def restarts(*, json: Path | None = None) -> int:
    return publish_measures("Restarts", _measure(), json)


def _measure() -> list[Measure]:
    with local_cluster(3) as nodes:
        call(nodes.servers[0], "PUT", f"/{INDEX}", {"settings": {"number_of_shards": 6}})
        wait_until_steady(nodes.servers)
        return _under_load("rolling restart", nodes, _restart_each) + _under_load("adding a node", nodes, _add_node)


def _under_load(name: str, nodes: Any, change: Callable[[Any, Traffic], None]) -> list[Measure]:
    traffic = Traffic(nodes.servers, INDEX)
    with traffic.running():
        time.sleep(LOAD_SECONDS)
        change(nodes, traffic)
    for failure in traffic.failures:
        say(failure)
    return [
        Measure(f"{name}: requests", len(traffic.seconds)),
        Measure(f"{name}: failed requests", len(traffic.failures), 0),
        Measure(f"{name}: slowest request (s)", max(traffic.seconds)),
    ]


def _restart_each(nodes: Any, traffic: Traffic) -> None:
    for server in nodes.servers:
        traffic.live.remove(server)
        server.stop()
        server.start()
        traffic.live.append(server)
        wait_until_steady(nodes.servers)
        time.sleep(LOAD_SECONDS)


def _add_node(nodes: Any, traffic: Traffic) -> None:
    traffic.live += nodes.serve(1)
    time.sleep(LOAD_SECONDS)  # shards begin to move
    wait_until_steady(nodes.servers)
    time.sleep(LOAD_SECONDS)
