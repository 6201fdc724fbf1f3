"""The CPU time that a replica adds to a bulk load."""

from contextlib import closing
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.cluster.local import call, local_cluster, primaries_on, wait_until_steady
from benchmarks.corpus import Corpus
from benchmarks.figures import Measure
from benchmarks.processes import cpu_seconds
from benchmarks.report import publish_measures
from benchmarks.server import Server, bulk_bodies

INDEX = "replica-cost"
WARM_UP_BULKS = 4


def replica_cost(
    corpus_folder: Path, /, *, documents: int | None = None, trials: int = 3, json: Path | None = None
) -> int:
    return publish_measures("The cost of a replica", _measure(Corpus(corpus_folder, documents), trials), json)


def _measure(corpus: Corpus, trials: int) -> list[Measure]:
    bodies = bulk_bodies(corpus.lines)
    with local_cluster(2) as nodes:
        for replicas in (0, 1):
            _cpu_of_load(nodes, corpus, bodies[:WARM_UP_BULKS], replicas)
        pairs = [[_cpu_of_load(nodes, corpus, bodies, replicas) for replicas in (0, 1)] for _ in range(trials)]
    alone, replicated = map(median, zip(*pairs, strict=True))
    return [
        Measure(f"CPU to load {len(corpus.lines):,} {corpus.name} with no replica (s)", alone),
        Measure("with one replica (s)", replicated),
        Measure("their ratio", replicated / alone, 1.3),
    ]


def _cpu_of_load(nodes: Any, corpus: Corpus, bodies: list[bytes], replicas: int) -> float:
    """Of both nodes and etcd, until merges have ended and all is flushed. Requests go to the primary's node."""
    settings = corpus.definition.get("settings", {}) | {"number_of_shards": 1, "number_of_replicas": replicas}
    call(nodes.servers[0], "PUT", f"/{INDEX}", corpus.definition | {"settings": settings})
    wait_until_steady(nodes.servers)
    [primary] = [server for server in nodes.servers if primaries_on(server, INDEX)]
    pids = [each.process.pid for each in (*nodes.servers, *nodes.etcd.members)]
    with closing(Server(primary.url)) as server:
        before = sum(map(cpu_seconds, pids))
        server.load(INDEX, bodies)
        server.settle(INDEX)
        spent = sum(map(cpu_seconds, pids)) - before
        server.delete_index(INDEX)
    return spent
