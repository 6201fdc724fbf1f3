"""Times the planning of 15,000 shards of 2,700 indices over 15 nodes. Run it as `python -m benchmarks.allocation`."""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.simulation import Simulation, index_metadata

NODES, INDICES, SHARDS, ZONES = 15, 2700, 15_000, 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--recoveries", type=int, default=SHARDS, help="node_concurrent_recoveries; default: no limit")
    parser.add_argument("--zones", action="store_true", help=f"with awareness of {ZONES} zones")
    options = parser.parse_args()

    allocation = {
        "node_concurrent_recoveries": options.recoveries,
        "cluster_concurrent_rebalance": options.recoveries,
        "awareness.attributes": "zone" if options.zones else "",
    }
    cluster = Simulation({"cluster.routing.allocation": allocation})
    for number in range(NODES):
        cluster.start_node(f"node-{number}", zone=f"zone-{number % ZONES}")
    sizes = Counter([*range(INDICES), *random.Random(1).choices(range(INDICES), k=SHARDS - INDICES)])
    no_delay = {"unassigned.node_left.delayed_timeout": "0"}
    indices = [index_metadata(f"index-{n}", shards, options.replicas, no_delay) for n, shards in sizes.items()]

    print(f"{'':<18}{'planning':>10}{'plans':>8}{'recoveries':>12}  copies a node")
    with _reported(cluster, "allocate all"):
        cluster.commit(indices)
    with _reported(cluster, "lose a node"):
        cluster.stop_node("node-0")
    with _reported(cluster, "add a node"):
        cluster.start_node("node-new", zone="zone-0")
    with _reported(cluster, "create an index"):
        cluster.put_index("one-more", 5, options.replicas)


@contextmanager
def _reported(cluster: Simulation, title: str) -> Iterator[None]:
    """Counts the master's time, from the change until the cluster has settled."""
    cluster.planning_seconds, cluster.plans, cluster.recoveries = 0, 0, []
    yield
    cluster.settle()
    loads = cluster.layout.load.values()
    figures = f"{cluster.planning_seconds:>9.3f}s{cluster.plans:>8}{len(cluster.recoveries):>12}"
    print(f"{title:<18}{figures}  {min(loads)} to {max(loads)}")


if __name__ == "__main__":
    main()
