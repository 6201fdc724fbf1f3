"""What clients of live nodes notice when other nodes restart, join or leave."""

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
        number = 0
        while not self.is_over:
            with self._rounds[writer]:
                self._round(writer, number, itertools.islice(itertools.cycle(self.live), number % 6, None))
            number += 1
            time.sleep(0.01)
        return number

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


def test_a_shard_without_a_copy_fails_reads_and_holds_writes(nodes):
    staying, leaving = nodes.start(2)
    staying.ok("PUT", "/books", {"settings": {"number_of_shards": 2, "number_of_replicas": 0}})
    lines = [line for n in range(20) for line in ({"index": {"_id": str(n)}}, {})]
    staying.ok("POST", "/books/_bulk?refresh=true", lines)
    leaving.stop()

    assert staying.refusal("GET", "/books/_search")[:2] == (503, "search_phase_execution_exception")
    partial = staying.ok("GET", "/books/_search?size=20&allow_partial_search_results=true")
    (failure,) = partial["_shards"].pop("failures")
    assert partial["_shards"] == {"total": 2, "successful": 1, "skipped": 0, "failed": 1}
    assert failure["reason"]["type"] == "no_shard_available_action_exception"
    assert staying.call("POST", "/books/_refresh")[1]["_shards"]["failed"] == 1

    lost = min({str(n) for n in range(20)} - {hit["_id"] for hit in partial["hits"]["hits"]})
    assert staying.refusal("GET", f"/books/_doc/{lost}")[:2] == (503, "no_shard_available_action_exception")
    assert staying.refusal("PUT", f"/books/_doc/{lost}?timeout=50ms", {})[:2] == (503, "unavailable_shards_exception")
    with ThreadPoolExecutor() as writer:
        waiting = writer.submit(staying.ok, "PUT", f"/books/_doc/{lost}", {})
        leaving.start()
        assert waiting.result()["_version"] == 2
