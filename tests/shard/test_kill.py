"""`kill -9` of a real server, in the midst of writes, refreshes, flushes and merges."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import pytest
from elastic_transport import TransportError
from elasticsearch import Elasticsearch

from tests.servers import Server

BUSY = {"refresh_interval": "20ms", "translog.flush_threshold_size": "20kb", "merge.policy.segments_per_tier": 3}
ACKNOWLEDGED_BEFORE_KILL = 15
DELETED = None


class Writer:
    """Owns some ids, and knows what each may hold: its last acknowledged value, or one in flight at the kill."""

    def __init__(self, name):
        self.possible = {f"{name}-{number}": {DELETED} for number in range(200)}
        self.requests = 0
        self._random = random.Random(name)
        self._values = count()

    def write_until_killed(self, url):
        with Elasticsearch(url, max_retries=0) as client, suppress(TransportError):
            while True:
                ids = self._random.sample(list(self.possible), self._random.choice([1, 30]))
                changes = {id_: DELETED if self._random.random() < 0.2 else next(self._values) for id_ in ids}
                lines = []
                for id_, value in changes.items():
                    self.possible[id_].add(value)
                    lines += [{"delete": {"_id": id_}}] if value is DELETED else [{"index": {"_id": id_}}, {"n": value}]
                assert not client.bulk(index="notes", operations=lines)["errors"]
                self.possible |= {id_: {value} for id_, value in changes.items()}
                self.requests += 1

    def check(self, found):
        for id_, possible in self.possible.items():
            assert found.get(id_) in possible, id_
        self.possible = {id_: {found.get(id_)} for id_ in self.possible}
        self.requests = 0


@pytest.mark.parametrize("durability", ["request", "async"])
def test_no_acknowledged_write_is_lost(tmp_path, kernels, durability):
    writers = [Writer(name) for name in "abc"]
    with Server(tmp_path / "data") as server, ThreadPoolExecutor(len(writers)) as pool:
        settings = BUSY | {"number_of_shards": 2, "translog.durability": durability}
        Elasticsearch(server.url).indices.create(index="notes", settings=settings)
        for _ in range(2):
            running = [pool.submit(writer.write_until_killed, server.url) for writer in writers]
            while min(writer.requests for writer in writers) < ACKNOWLEDGED_BEFORE_KILL:
                if any(future.done() for future in running):
                    break
                time.sleep(0.01)
            server.kill()
            for writer, future in zip(writers, running, strict=True):
                future.result()
                assert writer.requests >= ACKNOWLEDGED_BEFORE_KILL

            server.start()
            hits = Elasticsearch(server.url).search(index="notes", size=1000)["hits"]["hits"]
            found = {hit["_id"]: hit["_source"]["n"] for hit in hits}
            assert len(found) == len(hits)
            for writer in writers:
                writer.check(found)
