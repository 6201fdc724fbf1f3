"""Times the planning of 15,000 shards of 2,700 indices over 15 nodes."""

import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.cluster.simulation import Simulation, index_metadata

NODES, INDICES, SHARDS, ZONES = 15, 2700, 15_000, 3


def allocation(*, replicas: int = 1, recoveries: int = SHARDS, zones: bool = False) -> None:
    """`recoveries` is `node_concurrent_recoveries`, by default no limit. `zones` turns on awareness of three."""

    settings = {
        "node_concurrent_recoveries": recoveries,
        "cluster_concurrent_rebalance": recoveries,
        "awareness.attributes": "zone" if zones else "",
    }
    cluster = Simulation({"cluster.routing.allocation": settings})
    for number in range(NODES):
        cluster.start_node(f"node-{number}", zone=f"zone-{number % ZONES}")
    sizes = Counter([*range(INDICES), *random.Random(1).choices(range(INDICES), k=SHARDS - INDICES)])
    no_delay = {"unassigned.node_left.delayed_timeout": "0"}
    indices = [index_metadata(f"index-{n}", shards, replicas, no_delay) for n, shards in sizes.items()]

    print(f"{'':<18}{'planning':>10}{'plans':>8}{'recoveries':>12}  copies a node")
    with _reported(cluster, "allocate all"):
        cluster.commit(indices)
    with _reported(cluster, "lose a node"):
        cluster.stop_node("node-0")
    with _reported(cluster, "add a node"):
        cluster.start_node("node-new", zone="zone-0")
    with _reported(cluster, "create an index"):
        cluster.put_index("one-more", 5, replicas)


@contextmanager
def _reported(cluster: Simulation, title: str) -> Iterator[None]:
    """Counts the master's time, from the change until the cluster has settled."""
    cluster.planning_seconds, cluster.plans, cluster.recoveries = 0, 0, []
    yield
    cluster.settle()
    loads = cluster.layout.load.values()
    figures = f"{cluster.planning_seconds:>9.3f}s{cluster.plans:>8}{len(cluster.recoveries):>12}"
    print(f"{title:<18}{figures}  {min(loads)} to {max(loads)}")
