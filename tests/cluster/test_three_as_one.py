"""Three nodes give the same replies as one, to the letter, whichever of them is asked."""

import random

import pytest

from tests.api.harness import api
from tests.cluster.nodes import Nodes
from tests.differential.corpus import ANALYSIS, random_document, random_fields
from tests.differential.requests import RandomRequests

__all__ = ["api"]
DOCUMENTS = 200
REQUESTS = 150


@pytest.fixture(scope="module")
def three(tmp_path_factory, shared_etcd):
    with Nodes(tmp_path_factory.mktemp("nodes"), shared_etcd) as nodes:
        yield nodes.start(3)


def comparable(value):
    """Without what differs by right: times, ids of nodes and indices, terms, and the number of copies."""
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if not isinstance(value, dict):
        return value
    varying = {"took", "node", "index_uuid", "_primary_term"} | (set() if "hits" in value else {"_shards"})
    return {key: comparable(item) for key, item in value.items() if key not in varying}


def random_bulk(rng, fields):
    lines = []
    for _ in range(DOCUMENTS):
        target, document = {"_id": str(rng.randrange(DOCUMENTS))}, random_document(rng, fields)
        lines += rng.choice(
            [
                [{"index": target}, document],
                [{"create": target}, document],
                [{"update": target | {"_source": True}}, {"doc": document}],
                [{"delete": target}],
                [{"index": target}, {rng.choice(fields).name: {"not": "an object"}}],
            ]
        )
    return lines


def random_aggregations(rng, fields):
    """Some do not suit their fields, and must fail alike."""
    outer, inner, measured = ({"field": rng.choice(fields).name} for _ in range(3))
    metric = {rng.choice(["stats", "cardinality", "percentiles"]): measured}
    pages = {"composite": {"sources": [{"key": {"terms": outer}}]}}
    inside = {"inner": {"terms": inner | {"size": 2}, "aggs": {"metric": metric}}}
    return {"outer": rng.choice([{"terms": outer}, pages]) | {"aggs": inside}}


def random_read(rng, requests, fields):
    ids = [str(rng.randrange(DOCUMENTS)) for _ in range(5)]
    search = {"query": requests.query(), "from": rng.choice([0, 0, 7]), "size": rng.choice([0, 1, 10, DOCUMENTS])}
    search |= {"sort": requests.sort()} if rng.random() < 0.3 else {}
    search |= rng.choice([{}, {"version": True, "_source": False}, {"track_total_hits": 20}])
    return rng.choice(
        [
            ("POST", "_search", search),
            ("POST", "_search?typed_keys", search | {"aggs": random_aggregations(rng, fields)}),
            ("POST", "_search?search_type=dfs_query_then_fetch", search),
            ("POST", f"_search?routing={ids[0]}", search),
            ("POST", "_count", {"query": search["query"]}),
            ("POST", f"_mget?realtime={rng.choice(['true', 'false'])}", {"ids": ids}),
        ]
    )


@pytest.mark.parametrize(("seed", "shards"), [(0, 1), (1, 3), (2, 5)])
def test_same_replies(api, three, seed, shards):
    rng = random.Random(seed)
    fields = random_fields(rng)
    settings = {"number_of_shards": shards, "number_of_replicas": 1, "refresh_interval": -1, "analysis": ANALYSIS}
    definition = {"settings": settings, "mappings": {"properties": {field.name: field.definition for field in fields}}}
    api.ok("PUT", f"/random-{seed}", definition)
    three[0].ok("PUT", f"/random-{seed}?wait_for_active_shards=all", definition)

    def compare(method, endpoint, body=None):
        request = method, f"/random-{seed}/{endpoint}", body
        assert comparable(rng.choice(three).call(*request)) == comparable(api.call(*request)), request

    for _ in range(3):
        compare("POST", "_bulk", random_bulk(rng, fields))
    # Deleted documents count in scores until a merge drops them, so that must not be left to chance.
    for upkeep in ("_refresh", "_forcemerge?max_num_segments=1", "_refresh"):
        compare("POST", upkeep)
    requests = RandomRequests(rng, fields, DOCUMENTS)
    for _ in range(REQUESTS):
        compare(*random_read(rng, requests, fields))
