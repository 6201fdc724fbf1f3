"""Gives two servers the same work, in turns, and checks that they answer alike."""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from heapq import heappop, heappush
from itertools import cycle, takewhile
from typing import Any

import msgspec

from benchmarks.corpus import Corpus
from benchmarks.figures import Results
from benchmarks.queries.common import Body
from benchmarks.race.answers import Reply, audit_of, query_of
from benchmarks.race.workloads import Workload, search_path
from benchmarks.report import say
from benchmarks.server import Server, batched_bodies, bulk_bodies
from benchmarks.timing import TURN_REQUESTS, Timings, in_turns
from benchmarks.wrk import saturate

WARM_UP_DOCUMENTS = 100_000
AUDITED_SEARCHES = 25
DRAIN_SECONDS = 0.2  # for the requests that wrk leaves unanswered
PACE_SECONDS = 0.01  # of searches beside a load: back to back, a quick server would drown its own stalls in samples


class Contest:
    """A pair of values is always Tamis's and then the peer's."""

    def __init__(self, url: str, peer_url: str, title: str, seed: int) -> None:
        self.servers = Server(url), Server(peer_url)
        self.results = Results(title, self.servers[1].name, seed)

    def close(self) -> None:
        for server in self.servers:
            server.close()

    def create_index(self, index: str, definition: dict[str, Any]) -> None:
        for server in self.servers:
            server.create_index(index, definition)

    def delete_index(self, index: str) -> None:
        for server in self.servers:
            server.delete_index(index)

    def call(self, method: str, path: str, body: object = b"") -> list[Any]:
        return [server.call(method, path, body) for server in self.servers]

    def warm_up_loading(self, index: str, corpus: Corpus) -> None:
        bodies = bulk_bodies(corpus.lines[:WARM_UP_DOCUMENTS])
        for server in self.servers:
            server.create_index(index, corpus.definition)
            server.load(index, bodies)
            server.delete_index(index)

    def load(self, index: str, definition: dict[str, Any], lines: list[bytes]) -> list[float]:
        """Documents a second."""
        say(f"Loading {len(lines):,} documents")
        self.create_index(index, definition)
        rates = self.bulk_rates(index, bulk_bodies(lines), len(lines))
        self.expect_documents(index, len(lines))
        return rates

    def bulk_rates(self, index: str, bodies: list[bytes], actions: int) -> list[float]:
        """One server at a time, each left to finish its merges before the other starts."""
        rates = []
        for server in self.servers:
            rates.append(actions / server.load(index, bodies))
            server.settle(index)
        return rates

    def expect_documents(self, index: str, expected: int) -> None:
        for server in self.servers:
            server.expect_documents(index, expected)

    def warm_up(self, workloads: list[Workload], seconds: float) -> int:
        """Each class gets a like share of the time. Returns how many requests each server has answered."""
        deadline = time.monotonic() + seconds
        queue = [(0.0, place, 0) for place in range(len(workloads))]  # a heap of the time spent and requests sent
        total = 0
        while queue and time.monotonic() < deadline:
            spent, place, sent = heappop(queue)
            if turn := workloads[place].warm_up[sent : sent + TURN_REQUESTS]:
                timings = in_turns(self._rivals(workloads[place]), turn)
                heappush(queue, (spent + sum(map(sum, timings.seconds)), place, sent + len(turn)))
                total += len(turn)
        return total

    def latencies(self, workload: Workload, patience: float = math.inf) -> list[list[float]]:
        say(f"Timing {workload.name}")
        timings = in_turns(self._rivals(workload), workload.timed, patience)
        self._check(workload, timings.replies)
        return timings.seconds

    def throughputs(self, workload: Workload, seconds: int) -> list[float]:
        """On the requests that warm up, so that the timed ones stay unseen."""
        requests = workload.warm_up or workload.timed
        rates = [saturate(server.url, requests, seconds).rate for server in self.servers]
        time.sleep(DRAIN_SECONDS)
        return rates

    def latencies_while_loading(self, requests: list[bytes], index: str, corpus: Corpus, seconds: float) -> Timings:
        """Each server in turn answers searches, while it takes documents into `index` as fast as it can."""
        bodies = batched_bodies(b'{"index":{}}\n%b\n' % line for line in corpus.lines[:WARM_UP_DOCUMENTS])
        timings = Timings([], [])
        for server in self.servers:
            say(f"Searching {server.name} during a load")
            times, replies = _search_while_loading(server, requests, index, bodies, time.monotonic() + seconds)
            timings.seconds.append(times)
            timings.replies.append(replies)
            server.settle(index)
        return timings

    def _rivals(self, workload: Workload) -> list[Callable[[bytes], bytes]]:
        return [partial(workload.exchange, server) for server in self.servers]

    def _check(self, workload: Workload, replies: list[list[bytes]]) -> None:
        audited = workload.audited[:AUDITED_SEARCHES]
        for place, (request, *pair) in enumerate(zip(workload.timed, *replies, strict=False)):
            ours, theirs = map(msgspec.json.decode, pair)
            difference = workload.difference(ours, theirs)
            if not difference and place < len(audited):
                difference = self._audit(workload, audited[place], ours, theirs)
            self.results.record(workload.name, difference, request)

    def _audit(self, workload: Workload, search: Body, ours: Reply, theirs: Reply) -> str | None:
        """Checks, off the clock, what a page of hits leaves open: the exact count, and the ties at its end."""
        index = workload.index
        counts = [reply["count"] for reply in self.call("POST", f"/{index}/_count", {"query": query_of(search)})]
        if counts[0] != counts[1]:
            return f"the exact counts are {counts[0]} and {counts[1]}"
        audit, expected = audit_of(search, ours, theirs)
        replies = self.call("POST", search_path(index), audit)
        if any(len(reply["hits"]["hits"]) != expected for reply in replies):
            return "one server's hit does not match on the other"
        return workload.difference(*replies)


def _search_while_loading(
    server: Server, requests: list[bytes], index: str, bodies: list[bytes], deadline: float
) -> tuple[list[float], list[bytes]]:
    times, replies = [], []
    with closing(Server(server.url)) as loader, ThreadPoolExecutor(1) as pool:
        loading = pool.submit(loader.load, index, takewhile(lambda _: time.monotonic() < deadline, cycle(bodies)))
        for request in cycle(requests):
            started = time.perf_counter()
            replies.append(server.exchange(request))
            times.append(time.perf_counter() - started)
            time.sleep(max(0, PACE_SECONDS - times[-1]))
            if time.monotonic() >= deadline:
                break
        loading.result()
    return times, replies
