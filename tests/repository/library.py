"""What the tests of snapshots do to a node, through its REST API."""

import random
import threading
from contextlib import contextmanager

from tests.cluster.nodes import eventually

WORDS = [f"w{number}" for number in range(30)]
SLOW = {"max_snapshot_bytes_per_sec": "1b"}  # a snapshot with anything to copy runs until it is stopped


def register(api, name="backups", kind="fs", **settings):
    given = {"location": "backups"} | settings if kind == "fs" else settings
    api.ok("PUT", f"/_snapshot/{name}", {"type": kind, "settings": given})


def fill(api, index, numbers, seed=0):
    chance, lines = random.Random(seed), []
    for number in numbers:
        text = " ".join(chance.choices(WORDS, k=chance.randint(2, 20)))
        lines += [{"index": {"_id": str(number)}}, {"text": text, "number": number}]
    assert not api.ok("POST", f"/{index}/_bulk", lines)["errors"]


def create(api, index, documents=50, **settings):
    api.ok("PUT", f"/{index}", {"settings": {"number_of_replicas": 0, **settings}})
    if documents:
        fill(api, index, range(documents))


def take(api, name, repository="backups", **body):
    return api.ok("PUT", f"/_snapshot/{repository}/{name}?wait_for_completion=true", body)["snapshot"]


def restore(api, name, suffix="", repository="backups", **body):
    renaming = {"rename_pattern": "(.+)", "rename_replacement": f"$1{suffix}"} if suffix else {}
    target = f"/_snapshot/{repository}/{name}/_restore?wait_for_completion=true"
    return api.ok("POST", target, renaming | body)["snapshot"]


def states(api, repository="backups"):
    return {each["snapshot"]: each["state"] for each in api.ok("GET", f"/_snapshot/{repository}/*")["snapshots"]}


def status(api, name, repository="backups"):
    return api.ok("GET", f"/_snapshot/{repository}/{name}/_status")["snapshots"][0]


def start_slowly(api, name, repository, **body):
    """Returns once some shard is waiting for its throttle."""
    assert api.ok("PUT", f"/_snapshot/{repository}/{name}", body) == {"accepted": True}
    eventually(lambda: status(api, name, repository)["stats"]["incremental"]["file_count"])


def answers(api, index, preference="_local"):
    """Every document with its version, and its score for one query."""
    api.ok("POST", f"/{index}/_refresh")
    query = {"bool": {"must": {"match_all": {}}, "should": {"match": {"text": "w1 w2 w3"}}}}
    body = {"query": query, "size": 10_000, "version": True, "seq_no_primary_term": True}
    hits = api.ok("POST", f"/{index}/_search?preference={preference}", body)["hits"]["hits"]
    return {hit["_id"]: (hit["_source"], hit["_score"], hit["_version"], hit["_seq_no"]) for hit in hits}


@contextmanager
def write_load(api, index, first):
    """Adds documents from `first` on, rewrites old ones, flushes and merges. Yields the numbers acknowledged so far."""
    acknowledged, stop, errors = [], threading.Event(), []

    def write():
        try:
            for turn, start in enumerate(range(first, first + 5000, 10)):
                fill(api, index, [*range(start, start + 10), turn % first], seed=start)
                acknowledged.extend(range(start, start + 10))
                api.ok("POST", f"/{index}/{('_refresh', '_flush', '_forcemerge?max_num_segments=1')[turn % 3]}")
                if stop.is_set():
                    return
        except BaseException as error:
            errors.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        eventually(lambda: acknowledged or errors)
        yield acknowledged
    finally:
        stop.set()
        writer.join()
    assert not errors
