"""Clients of live nodes notice neither a rolling restart nor a node that joins."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

WRITERS = 3


class Traffic:
    """Each writer counts up in documents of its own, and checks at once that other nodes show what it wrote."""

    def __init__(self, members):
        self.live = list(members)
        self.is_over = False
        self._rounds = [threading.Lock() for _ in range(WRITERS)]

    def withdraw(self, member):
        """As a load balancer would, before the node is stopped."""
        self.live = [other for other in self.live if other is not member]
        for in_progress in self._rounds:
            with in_progress:
                pass

    def run(self, writer):
        for number in itertools.count():
            with self._rounds[writer]:
                if self.is_over:
                    return number
                self._round(writer, number, itertools.islice(itertools.cycle(self.live), number % 6, None))
            time.sleep(0.01)

    def _round(self, writer, number, members):
        path = f"/books/_create/{writer}-{number}?refresh=true"
        next(members).ok("PUT", path, {"writer": writer, "number": number})
        assert next(members).ok("GET", f"/books/_doc/{writer}-{number}")["_version"] == 1
        found = next(members).ok("GET", f"/books/_search?q=writer:{writer}&sort=number:desc&size=3")
        assert found["_shards"] == {"total": 4, "successful": 4, "skipped": 0, "failed": 0}
        assert (found["hits"]["total"]["value"], found["hits"]["hits"][0]["sort"]) == (number + 1, [number])
        next(members).ok("POST", "/books/_refresh")


def test_no_request_to_a_live_node_fails(nodes):
    members = nodes.start(3)
    mappings = {"properties": {"writer": {"type": "integer"}, "number": {"type": "integer"}}}
    members[0].ok(
        "PUT", "/books?wait_for_active_shards=all", {"settings": {"number_of_shards": 4}, "mappings": mappings}
    )
    traffic = Traffic(members)

    def admit(member):
        nodes.wait_until_formed()
        traffic.live = [*traffic.live, member]
        settled = "wait_for_status=green&wait_for_no_relocating_shards=true&wait_for_no_initializing_shards=true"
        member.ok("GET", f"/_cluster/health?{settled}&wait_for_events=languid")

    with ThreadPoolExecutor(WRITERS) as writers:
        counts = [writers.submit(traffic.run, writer) for writer in range(WRITERS)]
        try:
            for member in members:
                traffic.withdraw(member)
                member.restart()
                admit(member)
            newcomer = nodes.add()
            admit(newcomer)
        finally:
            traffic.is_over = True
    assert newcomer.node.index("books").shards
    assert newcomer.ok("GET", "/books/_count")["count"] == sum(count.result() for count in counts) > 0
