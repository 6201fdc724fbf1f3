"""Gives two servers the same work, in turns, and checks that they answer alike."""

import random
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import msgspec

from benchmarks.aggregations import aggregation_difference
from benchmarks.answers import (
    PAGE_SIZE,
    Reply,
    audit_of,
    completion_difference,
    get_difference,
    query_of,
    scroll_difference,
    search_difference,
    write_difference,
)
from benchmarks.connection import BenchmarkError, encode_request
from benchmarks.corpus import Corpus
from benchmarks.queries import Body, Queries
from benchmarks.report import Figure
from benchmarks.server import Server, bulk_bodies

WARM_UP_BULKS = 20
WARM_UP_REQUESTS = 3000  # of each class: the JVM compiles a method fully after some thousands of calls
TURN_REQUESTS = 10
AUDITED_SEARCHES = 25
DRAWS_PER_REQUEST = 5


@dataclass
class Workload:
    name: str
    timed: list[bytes]
    warm_up: list[bytes]
    difference: Callable[[Any, Any], str | None]
    searches: list[Body] = field(default_factory=list)
    exchange: Callable[[Server, bytes], bytes] = Server.exchange


class Race:
    def __init__(self, servers: tuple[Server, Server], corpus: Corpus, index: str, seed: int) -> None:
        self.differences: list[str] = []
        self._servers = servers
        self._corpus = corpus
        self._index = index
        self._scratch_index = f"{index}-scratch"
        self._search_path = f"/{index}/_search?request_cache=false"
        self._seed = seed

    def load(self) -> Figure:
        """One server at a time, each left to finish its merges before the other starts."""
        bodies = bulk_bodies(self._corpus.lines)
        rates = []
        for server in self._servers:
            say(f"Loading {len(self._corpus.lines):,} documents into {server.name}")
            server.create_index(self._scratch_index, self._corpus.definition)
            server.load(self._scratch_index, bodies[:WARM_UP_BULKS])
            server.delete_index(self._scratch_index)
            server.create_index(self._index, self._corpus.definition)
            rates.append(len(self._corpus.lines) / server.load(self._index, bodies))
            server.settle(self._index)
        return Figure("load", "documents/s", *rates)

    def size(self) -> Figure:
        for server in self._servers:
            if (count := server.call("GET", f"/{self._index}/_count")["count"]) != len(self._corpus.lines):
                raise BenchmarkError(f"{server.name} holds {count:,} of the {len(self._corpus.lines):,} documents")
        return Figure("size", "MB", *(server.settle(self._index) / 1e6 for server in self._servers))

    def workloads(self, count: int, queries_file: Path | None) -> list[Workload]:
        """The first group: the commonest searches, gets and writes."""
        chance = random.Random(self._seed)
        queries = Queries(self._corpus, chance)
        workloads = self.search_workloads(
            queries.classes(), count, queries.listed(queries_file) if queries_file else {}
        )
        lines = self._corpus.lines
        numbers = chance.sample(range(len(lines)), min(len(lines), count + WARM_UP_REQUESTS))
        gets = [encode_request("GET", f"/{self._index}/_doc/{number}") for number in numbers]
        writes = [encode_request("PUT", f"/{self._scratch_index}/_doc/{number}", lines[number]) for number in numbers]
        return [
            *workloads,
            Workload("get", gets[:count], gets[count:], get_difference),
            Workload("write", writes[:count], writes[count:], write_difference),
        ]

    def search_workloads(
        self, classes: dict[str, Callable[[], Body]], count: int, listed: dict[str, list[Body]] | None = None
    ) -> list[Workload]:
        """No timed query is among those that warm up, so none is answered from a cache."""
        timed = {name: list(islice(_distinct(draw, count), count)) for name, draw in classes.items()} | (listed or {})
        timed_keys = {_cache_key(body) for bodies in timed.values() for body in bodies}
        workloads = []
        for name, bodies in timed.items():
            others = [classes[name]() for _ in range(WARM_UP_REQUESTS)] if name in classes else []
            workloads.append(self._workload(name, bodies, [b for b in others if _cache_key(b) not in timed_keys]))
        return workloads

    def latencies(self, workloads: list[Workload], warm_up_seconds: float) -> list[Figure]:
        reads = [workload for workload in workloads if workload.name != "write"]
        writes = [workload for workload in workloads if workload.name == "write"]
        figures = self._warm_and_time(reads, warm_up_seconds)
        if writes:  # last and apart, so that their refreshes do not slow the searches
            for server in self._servers:
                server.create_index(self._scratch_index, self._corpus.definition)
            figures += self._warm_and_time(writes, warm_up_seconds)
            for server in self._servers:
                server.delete_index(self._scratch_index)
        return figures

    def _workload(self, name: str, timed: list[Body], warm_up: list[Body]) -> Workload:
        path = self._search_path + ("&scroll=1m" if name == "scroll" else "")
        requests, warming = ([encode_request("POST", path, body) for body in bodies] for bodies in (timed, warm_up))
        if name == "scroll":
            return Workload(name, requests, warming, scroll_difference, exchange=Server.scroll)
        if name == "completion":
            return Workload(name, requests, warming, completion_difference)
        if "aggs" in timed[0]:
            return Workload(name, requests, warming, aggregation_difference)
        difference = partial(search_difference, page_size=timed[0].get("size", PAGE_SIZE))
        return Workload(name, requests, warming, difference, timed)

    def _warm_and_time(self, workloads: list[Workload], warm_up_seconds: float) -> list[Figure]:
        deadline = time.monotonic() + warm_up_seconds
        sent = 0
        while sent < WARM_UP_REQUESTS and time.monotonic() < deadline:
            for workload in workloads:
                for server in self._servers:
                    for request in workload.warm_up[sent : sent + TURN_REQUESTS]:
                        workload.exchange(server, request)
            sent += TURN_REQUESTS
        say(f"Warmed up with {sum(len(workload.warm_up[:sent]) for workload in workloads):,} requests each")
        return [self._time(workload) for workload in workloads]

    def _time(self, workload: Workload) -> Figure:
        say(f"Timing {workload.name}")
        seconds: dict[Server, list[float]] = {server: [] for server in self._servers}
        replies: dict[Server, list[bytes]] = {server: [] for server in self._servers}
        for turn, start in enumerate(range(0, len(workload.timed), TURN_REQUESTS)):
            for server in reversed(self._servers) if turn % 2 else self._servers:
                for request in workload.timed[start : start + TURN_REQUESTS]:
                    started = time.perf_counter()
                    reply = workload.exchange(server, request)
                    seconds[server].append(time.perf_counter() - started)
                    replies[server].append(reply)
        for place, pair in enumerate(zip(*replies.values(), strict=True)):
            ours, theirs = map(msgspec.json.decode, pair)
            difference = workload.difference(ours, theirs)
            if not difference and place < min(len(workload.searches), AUDITED_SEARCHES):
                difference = self._audit(workload.searches[place], ours, theirs)
            if difference:
                head, _, body = workload.timed[place].decode().partition("\r\n\r\n")
                self.differences.append(f"{workload.name}: {difference}, for {body or head.split()[1]}")
        return Figure(workload.name, "µs", *(1e6 * median(times) for times in seconds.values()))

    def _audit(self, search: Body, ours: Reply, theirs: Reply) -> str | None:
        """Checks, off the clock, what a page of hits leaves open: the exact count, and the ties at its end."""
        counts = [s.call("POST", f"/{self._index}/_count", {"query": query_of(search)})["count"] for s in self._servers]
        if counts[0] != counts[1]:
            return f"the exact counts are {counts[0]} and {counts[1]}"
        audit, expected = audit_of(search, ours, theirs)
        replies = [server.call("POST", self._search_path, audit) for server in self._servers]
        if any(len(reply["hits"]["hits"]) != expected for reply in replies):
            return "one server's hit does not match on the other"
        return search_difference(replies[0], replies[1], audit["size"])


def say(message: str) -> None:
    print(message, file=sys.stderr)


def _cache_key(body: Body) -> bytes:
    return msgspec.json.encode(body.get("query", body))


def _distinct(draw: Callable[[], Body], count: int) -> Iterator[Body]:
    seen = set()
    for _ in range(DRAWS_PER_REQUEST * count):
        body = draw()
        if (key := msgspec.json.encode(body)) not in seen:
            seen.add(key)
            yield body
