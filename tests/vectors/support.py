"""Loading vectors, and a naive model of their scores."""

import itertools

import numpy as np
import pytest

_numbers = itertools.count()


def create(api, properties, shards=1, **settings):
    name = f"vectors-{next(_numbers)}"
    settings = {"number_of_shards": shards, "number_of_replicas": 0, **settings}
    api.ok("PUT", f"/{name}", {"settings": settings, "mappings": {"properties": properties}})
    return name


def vector_field(**parameters):
    return {"type": "dense_vector", **parameters}


def load(api, index, documents):
    """By id; None deletes."""
    lines = []
    for key, document in documents.items():
        lines += [{"delete": {"_id": str(key)}}] if document is None else [{"index": {"_id": str(key)}}, document]
    reply = api.ok("POST", f"/{index}/_bulk?refresh=true", lines)
    assert not reply["errors"], reply


def search(api, index, **body):
    return api.ok("POST", f"/{index}/_search", body)


def ranking(reply):
    return [(int(hit["_id"]), hit["_score"]) for hit in reply["hits"]["hits"]]


def ids(reply):
    return [key for key, _ in ranking(reply)]


def score(similarity, query, vector, is_byte=False):
    query, vector = np.array(query, float), np.array(vector, float)
    product = query @ vector
    if similarity == "l2_norm":
        return 1 / (1 + ((query - vector) ** 2).sum())
    if similarity == "cosine":
        return (1 + product / np.linalg.norm(query) / np.linalg.norm(vector)) / 2
    if similarity == "dot_product":
        return 0.5 + product / (32768 * len(query)) if is_byte else (1 + product) / 2
    return product + 1 if product >= 0 else 1 / (1 - product)


def best(scores, count):
    return sorted(scores.items(), key=lambda entry: -entry[1])[:count]


def about(ranked):
    return [(key, pytest.approx(value, rel=1e-4)) for key, value in ranked]
