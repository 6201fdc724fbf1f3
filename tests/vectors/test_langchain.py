"""The requests that langchain-elasticsearch 1.0.0 sends for its dense, exact and hybrid strategies."""

import pytest

from tests.vectors.support import vector_field

CAT = [1.0, 0.0, 0.0]
TEXTS = {"cat": CAT, "kitten": [0.8, 0.6, 0.0], "dog": [0.0, 1.0, 0.0], "tax": [0.0, 0.0, 1.0]}
INDEXED = vector_field(dims=3, index=True, similarity="cosine")


def dense(k, filters):
    return {"knn": {"filter": filters, "field": "vector", "k": k, "num_candidates": 50, "query_vector": CAT}}


def exact(_k, filters):
    script = {"source": "cosineSimilarity(params.query_vector, 'vector') + 1.0", "params": {"query_vector": CAT}}
    query = {"bool": {"filter": filters}} if filters else {"match_all": {}}
    return {"query": {"script_score": {"query": query, "script": script}}}


def words(filters):
    return {"query": {"bool": {"must": [{"match": {"text": {"query": "cat"}}}], "filter": filters}}}


def hybrid(k, filters):
    return {"retriever": {"rrf": {"retrievers": [{"standard": words(filters)}, dense(k, filters)]}}}


def hybrid_without_rrf(k, filters):
    return dense(k, filters) | words(filters)


@pytest.mark.parametrize(
    ("strategy", "field", "second_score"),
    [
        (dense, INDEXED, 0.9),
        (exact, vector_field(dims=3, index=False), 1.8),
        (hybrid, INDEXED, 1 / 62),
        (hybrid_without_rrf, INDEXED, 0.9),
    ],
)
def test_a_vector_store(node, strategy, field, second_score):
    index = strategy.__name__

    def search(k, *filters):
        body = strategy(k, list(filters)) | {"size": k, "_source": True}
        return node.ok("POST", f"/{index}/_search?_source_includes=metadata,text", body)["hits"]["hits"]

    assert node.send("HEAD", f"/{index}").status == 404
    node.ok("PUT", f"/{index}", {"mappings": {"properties": {"vector": field}}, "settings": {}})
    lines = []
    for word, vector in TEXTS.items():
        document = {"text": f"{word} story", "metadata": {"kind": word}, "vector": vector}
        lines += {"index": {"_id": word, "_index": index}}, document
    node.ok("PUT", "/_bulk?refresh=true", lines)

    first, second = search(2)
    assert first["_source"] == {"text": "cat story", "metadata": {"kind": "cat"}}
    assert (second["_id"], second["_score"]) == ("kitten", pytest.approx(second_score))
    assert [hit["_id"] for hit in search(1, {"term": {"metadata.kind.keyword": "tax"}})] == ["tax"]
    node.ok("PUT", "/_bulk?refresh=true", [{"delete": {"_id": "cat", "_index": index}}])
    assert [hit["_id"] for hit in search(1)] == ["kitten"]
