"""Segments that are large enough for a graph: its recall, and its life through deletes, merges and restarts."""

import numpy as np
import pytest

from tamis.segment import vectors
from tamis.segment.graphs import Graphs
from tests.api.harness import api
from tests.cluster.nodes import eventually
from tests.cores.splitting import always_split
from tests.vectors.support import create, ids, load, search, vector_field

__all__ = ["api"]
COUNT = 3000
RNG = np.random.default_rng(11)
VECTORS, QUERIES = (RNG.normal(size=(count, 8)).round(3) for count in (COUNT, 10))
DOCUMENTS = {key: {"v": vector, "x": vector[0], "n": -key} for key, vector in enumerate(VECTORS.tolist())}
PROPERTIES = {"v": vector_field(similarity="l2_norm"), "n": {"type": "long"}}
EVERY = np.ones(COUNT, bool)


@pytest.fixture
def graph_searches(monkeypatch):
    calls, nearest = [], Graphs.nearest
    monkeypatch.setattr(Graphs, "nearest", lambda *arguments: calls.append(1) or nearest(*arguments))
    return calls


def graph_files(client):
    return {path.name for path in client.path.rglob("*.hnsw")}


def recall(client, index, allowed=EVERY, closeness=lambda query: -((VECTORS - query) ** 2).sum(axis=1), **options):
    found = 0
    for query in QUERIES:
        truth = np.argsort(-np.where(allowed, closeness(query), -np.inf))[:10]
        hits = ids(search(client, index, knn={"field": "v", "query_vector": query.tolist(), **options}))
        assert len(hits) == 10 and allowed[hits].all()
        found += np.isin(hits, truth).sum()
    return found / len(QUERIES) / 10


@pytest.mark.parametrize(
    ("similarity", "kind"), [("cosine", "int8_hnsw"), ("max_inner_product", "hnsw"), ("cosine", "int4_hnsw")]
)
def test_each_kind_of_graph_finds_the_nearest(node, graph_searches, similarity, kind):
    index = create(node, {"v": vector_field(similarity=similarity, index_options={"type": kind, "m": 12})})
    load(node, index, DOCUMENTS)
    node.ok("POST", f"/{index}/_forcemerge")
    lengths = np.linalg.norm(VECTORS, axis=1) if similarity == "cosine" else 1
    assert recall(node, index, closeness=lambda query: VECTORS @ query / lengths) >= 0.95
    assert len(graph_searches) == len(QUERIES)


@pytest.mark.parametrize("similarity", ["cosine", "dot_product", "l2_norm"])
def test_a_graph_of_bytes(node, graph_searches, similarity):
    vectors = (VECTORS * 25).astype(int).tolist()
    index = create(node, {"v": vector_field(element_type="byte", similarity=similarity)})
    load(node, index, {key: {"v": vector} for key, vector in enumerate(vectors)})
    node.ok("POST", f"/{index}/_forcemerge")
    knn = {"field": "v", "query_vector": vectors[7], "k": 3}
    assert ids(search(node, index, knn=knn)) == ids(search(node, index, knn=knn | {"num_candidates": COUNT}))
    assert len(graph_searches) == 1


def test_a_graph_through_the_life_of_a_sorted_index(api, graph_searches):
    index = create(api, PROPERTIES, **{"sort.field": "n", "knn.graph_threshold": COUNT + 1})
    load(api, index, DOCUMENTS)
    assert recall(api, index) == 1 and not graph_searches
    api.ok("PUT", f"/{index}/_settings", {"knn.graph_threshold": COUNT})
    eventually(lambda: recall(api, index) and graph_searches)
    first = graph_files(api)
    assert recall(api, index) >= 0.95
    # The second filter leaves a hole around most queries.
    for bounds, allowed in (({"gte": -1}, VECTORS[:, 0] >= -1), ({"gte": 0.2}, VECTORS[:, 0] >= 0.2)):
        assert recall(api, index, allowed, filter={"range": {"x": bounds}}) >= 0.95

    is_live = np.arange(COUNT) % 10 > 0
    load(api, index, dict.fromkeys(range(0, COUNT, 10)))
    api.restart()
    graph_searches.clear()
    assert recall(api, index, is_live) >= 0.95
    assert graph_searches and graph_files(api) == first

    load(api, index, {key: DOCUMENTS[key] for key in range(0, COUNT, 10)})
    api.ok("POST", f"/{index}/_forcemerge?max_num_segments=1")
    assert len(graph_files(api)) == 1 and graph_files(api) != first
    assert recall(api, index) >= 0.95


def test_a_damaged_graph_is_an_error_and_no_crash(api):
    index = create(api, PROPERTIES)
    load(api, index, DOCUMENTS)
    api.ok("POST", f"/{index}/_forcemerge")
    api.stop()
    [path] = api.path.rglob("*.hnsw")
    with path.open("r+b") as file:
        file.seek(40_000)
        file.write(b"\x7f" * 64)
    api.start()
    status, reply = api.call("POST", f"/{index}/_search", {"knn": {"field": "v", "query_vector": [1] * 8}})
    assert status >= 500 and "checksum of its graph" in str(reply)


def test_replicas_get_the_graph_and_any_node_answers(nodes, graph_searches):
    first, second, outsider = *nodes.start(2), nodes.add({"node.roles": ""})
    index = create(outsider, PROPERTIES, number_of_replicas=1)
    small = create(outsider, PROPERTIES, shards=3)
    outsider.ok("GET", f"/_cluster/health/{index}?wait_for_status=green&timeout=200s")
    load(outsider, index, DOCUMENTS)
    load(outsider, small, {key: DOCUMENTS[key] for key in range(200)})
    assert recall(outsider, small, np.arange(COUNT) < 200) == 1

    outsider.ok("POST", f"/{index}/_forcemerge")
    assert len(graph_files(first)) == 1 and graph_files(first) == graph_files(second)
    for member in (first, second):
        graph_searches.clear()
        body = {"knn": {"field": "v", "query_vector": DOCUMENTS[5]["v"], "k": 1}}
        assert ids(member.ok("POST", f"/{index}/_search?preference=_only_local", body)) == [5]
        assert graph_searches


def test_a_scan_that_is_shared_gives_the_same_scores(monkeypatch):
    stored, query = vectors.Vectors(VECTORS.astype(np.float32), np.arange(COUNT)), QUERIES[0].astype(np.float32)
    ordinals = np.arange(0, COUNT, 3)
    whole = stored.cosines(query, ordinals)
    always_split(monkeypatch)
    monkeypatch.setattr(vectors, "ELEMENTS_PER_PART", 512)
    assert stored.cosines(query, ordinals).tobytes() == whole.tobytes()
