"""A small data folder with every kind of file, and questions whose answers between them rest on all of it."""

import random
from unittest.mock import patch

from tamis.node.folder import DataFolder
from tamis.repair.plan import planned
from tamis.repair.survey import Survey, held_folder
from tamis.shard.shard import Shard
from tests.api.harness import Client

WORDS = [f"{first}{second}" for first in "bcdfghklmnprstvwz" for second in ("a", "el", "im", "on", "ur", "ash", "ett")]
IDS = [str(number) for number in range(460)]
PROPERTIES = {
    "text": {"type": "text"},
    "tag": {"type": "keyword"},
    "n": {"type": "long"},
    "v": {"type": "dense_vector", "similarity": "l2_norm"},
    "parts": {"type": "nested", "properties": {"weight": {"type": "integer"}}},
}
SETTINGS = {"number_of_replicas": 0, "refresh_interval": -1, "knn.graph_threshold": 200}
EVERYTHING = {"size": 1000, "sort": "n", "version": True, "seq_no_primary_term": True}
SEARCHES = [
    EVERYTHING,
    {"query": {"match": {"text": " ".join(WORDS[::9])}}, "sort": ["_score", "n"], "_source": False},
    {"query": {"match_phrase": {"text": "the note"}}, "sort": ["tag", "n"], "_source": False},
    {"query": {"range": {"n": {"gte": 90, "lt": 420}}}, "size": 0},
    {"query": {"nested": {"path": "parts", "query": {"range": {"parts.weight": {"gt": 6}}}}}, "size": 0},
    {"knn": {"field": "v", "query_vector": [0.5] * 4, "k": 5, "num_candidates": 10}, "_source": False},
]
QUESTIONS = [
    *(("POST", "/notes/_search", search) for search in SEARCHES),
    ("POST", "/notes/_mget", {"ids": IDS[::7] + IDS[-12:]}),
    ("GET", "/notes", None),
    ("GET", "/other/_search", None),
    ("GET", "/_scripts/kept", None),
    ("GET", "/_cluster/settings", None),
]


def document(number, choose):
    return {
        "text": "the note " + " ".join(choose.choices(WORDS, k=choose.randint(1, 8))),
        "tag": choose.sample(WORDS[:9], choose.randint(0, 2)),
        "n": number,
        "v": [round(choose.random(), 3) for _ in range(4)],
        "parts": [{"weight": choose.randrange(10)} for _ in range(number % 3)],
    }


def build(path):
    """Three committed segments, one that only the view names, and a log that goes on beyond that."""
    choose, client = random.Random(0), Client(path)

    def write(indexed, deleted=(), then=None):
        lines = [line for n in indexed for line in ({"index": {"_id": str(n)}}, document(n, choose))]
        assert not client.ok("POST", "/notes/_bulk", lines + [{"delete": {"_id": str(n)}} for n in deleted])["errors"]
        if then:
            client.ok("POST", f"/notes/{then}")

    client.ok("PUT", "/notes", {"settings": SETTINGS, "mappings": {"properties": PROPERTIES}})
    client.ok("PUT", "/other/_doc/1?refresh", {"title": "apart"})
    client.ok("PUT", "/_scripts/kept", {"script": {"lang": "painless", "source": "1"}})
    client.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.max_shards_per_node": 99}})
    write(range(300), then="_forcemerge")
    write([*range(300, 380), 5, 6], deleted=[7, 8], then="_refresh")
    write(range(380, 420), deleted=[9, 301], then="_flush")
    write(range(420, 440), deleted=[10], then="_refresh")
    for number in range(440, 460, 4):
        write(range(number, number + 4), deleted=[number - 400])
    close_without_commit(client)


def close_without_commit(client):
    close = Shard.close
    with patch.object(Shard, "close", lambda shard, commit: close(shard, commit=False)):
        client.close()


def answers(path):
    """To each question, or None where the node says that it cannot answer."""
    client = Client(path)
    try:
        replies = [client.call(*question) for question in QUESTIONS]
    finally:
        close_without_commit(client)
    for status, reply in replies:
        failures = [reply] if status >= 500 else [doc for doc in reply.get("docs", ()) if "error" in doc]
        assert all("is damaged" in str(failure) for failure in failures), f"an error names no file: {reply}"
        reply.pop("took", None)
        yield None if failures else (status, reply)


def documents(reply):
    return {hit["_id"]: (hit["_source"], hit["_version"], hit["_seq_no"]) for hit in reply["hits"]["hits"]}


def problems(path):
    with held_folder(path) as folder:
        return Survey(folder).problems


def repair(path):
    with held_folder(path) as folder, planned(Survey(folder), folder.new_shelf()) as repairs:
        for each in repairs:
            each.carry_out()
    return repairs


def shard_folder(path):
    folder = DataFolder(path)
    return next(folder.shard_path(saved.uuid, 0) for saved in folder.saved_metadata() if saved.name == "notes")
