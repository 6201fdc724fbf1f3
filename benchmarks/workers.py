"""What a second process adds to a node's throughput of cheap searches, and what it costs."""

import random
import signal
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.connection import encode_request
from benchmarks.corpus import Corpus
from benchmarks.figures import Measure
from benchmarks.launching import Launch, tamis_node
from benchmarks.processes import cpu_seconds, private_megabytes
from benchmarks.queries.common import Queries
from benchmarks.report import publish_measures, say
from benchmarks.server import Server, bulk_bodies
from benchmarks.wrk import saturate

INDEX = "workers"
SEARCHES = 2000
WARM_UP_SECONDS = 4
ROUND_SECONDS = 4


class _Node(NamedTuple):
    url: str
    pid: int


class _Round(NamedTuple):
    rate: float
    cpu_microseconds: float  # of all the node's processes, for each request


def workers(corpus: Path, *, documents: int = 100_000, rounds: int = 5, json: Path | None = None) -> int:
    """Start a node with one search process and a node with two, and saturate each in turn with term queries."""
    loaded = Corpus(corpus, documents)
    draw = Queries(loaded, random.Random()).classes()["term"]
    requests = [encode_request("POST", f"/{INDEX}/_search", draw()) for _ in range(SEARCHES)]
    with _node(loaded, 1) as alone, _node(loaded, 2) as paired:
        for node in (alone, paired):
            saturate(node.url, requests, WARM_UP_SECONDS)
        ones, twos = zip(*((_round(alone, requests), _round(paired, requests)) for _ in range(rounds)), strict=True)
        megabytes = private_megabytes(paired.pid) - private_megabytes(alone.pid)
    one, two = (_Round(*map(median, zip(*each, strict=True))) for each in (ones, twos))
    measures = [
        Measure("one process (searches/s)", one.rate),
        Measure("two processes (searches/s)", two.rate),
        Measure("throughput, two to one", two.rate / one.rate, least=1.4),
        Measure("one process (µs of CPU a search)", one.cpu_microseconds),
        Measure("two processes (µs of CPU a search)", two.cpu_microseconds),
        Measure("CPU a search, two to one", two.cpu_microseconds / one.cpu_microseconds, limit=1.15),
        Measure("private memory that the second adds (MB)", megabytes),
    ]
    return publish_measures(f"Search workers: {loaded.title}", measures, json)


@contextmanager
def _node(corpus: Corpus, processes: int) -> Iterator[_Node]:
    with tempfile.TemporaryDirectory() as folder:
        command, url = tamis_node(Path(folder))
        with Launch([*command, "-E", f"node.search_workers={processes}"], url).running(signal.SIGTERM) as pid:
            say(f"Loading {corpus.title}")
            with closing(Server(url)) as server:
                server.create_index(INDEX, corpus.definition)
                server.load(INDEX, bulk_bodies(corpus.lines))
                server.call("POST", f"/{INDEX}/_forcemerge?max_num_segments=1")  # so that both search the same
            yield _Node(url, pid)


def _round(node: _Node, requests: list[bytes]) -> _Round:
    before = cpu_seconds(node.pid)
    load = saturate(node.url, requests, ROUND_SECONDS)
    return _Round(load.rate, (cpu_seconds(node.pid) - before) / load.requests * 1e6)
