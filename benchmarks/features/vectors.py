"""kNN over HTTP beside bare faiss, on real embeddings."""

import statistics
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import faiss
import msgspec
import numpy as np
from numpy.typing import NDArray

from benchmarks.connection import BenchmarkError, Connection, StatusError, encode_request
from benchmarks.features.embeddings import Vectors, embeddings
from benchmarks.timing import in_turns

INDEX = "/benchmark-vectors"
K = 10
BULK_SIZE = 1000
PERCENTAGES = (100, 10, 1)  # of the documents, that pass the filter
BREADTHS = [round(16 * 1.15**step) for step in range(28)]

Search = Callable[[int], Any]  # by a query's number


def load(server: Connection, vectors: Vectors, lots: NDArray[np.int64]) -> None:
    with suppress(StatusError):
        server.call("DELETE", INDEX)
    properties = {"vector": {"type": "dense_vector", "dims": vectors.shape[1]}, "lot": {"type": "integer"}}
    server.call("PUT", INDEX, {"settings": {"number_of_replicas": 0}, "mappings": {"properties": properties}})
    for first in range(0, len(vectors), BULK_SIZE):
        lines: list[object] = []
        for key in range(first, min(first + BULK_SIZE, len(vectors))):
            lines += {"index": {"_id": str(key)}}, {"vector": vectors[key].tolist(), "lot": int(lots[key])}
        if server.call("POST", f"{INDEX}/_bulk", msgspec.json.Encoder().encode_lines(lines))["errors"]:
            raise BenchmarkError("the server refused some vectors")
    server.call("POST", f"{INDEX}/_forcemerge?max_num_segments=1")


def knn_request(query: Vectors, percentage: int) -> bytes:
    condition = {"filter": {"range": {"lot": {"lt": percentage}}}} if percentage < 100 else {}
    knn = {"field": "vector", "query_vector": query.tolist(), "k": K, **condition}
    return encode_request("POST", f"{INDEX}/_search", {"knn": knn, "_source": False})


def recall(found: list[Any], truth: NDArray[np.int64]) -> float:
    return float(np.mean([np.isin(hits, best).sum() for hits, best in zip(found, truth, strict=True)])) / K


def bare_searches(
    graph: Any, queries: Vectors, allowed: NDArray[np.bool_], truth: NDArray[np.int64], wanted_recall: float
) -> dict[str, Search]:
    """A scan, and the narrowest search of the graph that has the recall, if any has."""
    selector = None if allowed.all() else faiss.IDSelectorBitmap(np.packbits(allowed, bitorder="little"))

    def search(index: Any, parameters: Any, number: int) -> Any:
        return index.search(queries[number : number + 1], K, params=parameters)[1][0]

    searches: dict[str, Search] = {"scan": partial(search, graph.storage, faiss.SearchParameters(sel=selector))}
    for breadth in BREADTHS:
        parameters = faiss.SearchParametersHNSW(efSearch=breadth, sel=selector)
        if recall(list(graph.search(queries, K, params=parameters)[1]), truth) >= wanted_recall:
            return searches | {f"efSearch {breadth}": partial(search, graph, parameters)}
    return searches


def median_millis(searches: dict[str, Search], count: int) -> dict[str, float]:
    seconds = in_turns(list(searches.values()), range(count)).seconds
    return {name: statistics.median(taken) * 1000 for name, taken in zip(searches, seconds, strict=True)}


def race(server: Connection, graph: Any, queries: Vectors, allowed: NDArray[np.bool_], percentage: int) -> str:
    products = queries @ graph.reconstruct_n().T
    truth = np.argpartition(np.where(allowed, products, -np.inf), -K)[:, -K:]
    requests = [knn_request(query, percentage) for query in queries]
    replies = [msgspec.json.decode(server.exchange(request)) for request in requests]
    own_recall = recall([[int(hit["_id"]) for hit in reply["hits"]["hits"]] for reply in replies], truth)
    searches = bare_searches(graph, queries, allowed, truth, own_recall)
    millis = median_millis(searches | {"tamis": lambda number: server.exchange(requests[number])}, len(queries))
    own, quickest = millis.pop("tamis"), min(millis, key=millis.__getitem__)
    bare = millis[quickest]
    return f"| {percentage}% | {own_recall:.3f} | {own:.2f} | {bare:.2f} ({quickest}) | {own - bare:+.2f} |"


def vectors(url: str, corpus_folder: Path, folder: Path, /, *, loaded: bool = False) -> None:
    """`folder` keeps the embeddings. With `loaded`, the index of an earlier run is used."""
    points, queries = embeddings(corpus_folder, folder)
    lots = np.random.default_rng(0).integers(100, size=len(points))

    faiss.omp_set_num_threads(1)
    graph = faiss.IndexHNSWFlat(points.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    graph.hnsw.efConstruction = 100
    graph.add(points)
    with closing(Connection(url)) as server:
        if not loaded:
            load(server, points, lots)
        print("| Filter | Recall@10 | Tamis, ms | faiss, ms | Difference |\n| --: | --: | --: | --: | --: |")
        for percentage in PERCENTAGES:
            print(race(server, graph, queries, lots < percentage, percentage), flush=True)
