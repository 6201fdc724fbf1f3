"""kNN, rank fusion and vector scripts against brute force, on one shard and on three."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.vectors.support import about, best, create, ids, load, ranking, score, search, vector_field

SIMILARITIES = ("cosine", "dot_product", "l2_norm", "max_inner_product")
FIELDS = [(similarity, kind) for similarity in SIMILARITIES for kind in ("float", "byte")]
QUERY = [0.5, -0.5, 0.1, 0.7]
KNN = {"field": "cosine_float", "query_vector": QUERY}
EVEN = {"term": {"even": True}}
BY_PRICE = {"script_score": {"query": {"range": {"price": {"gte": 20}}}, "script": "doc['price'].value"}}


def random_vector(rng, similarity, kind):
    if kind == "byte":
        return rng.integers(-128, 128, 4).tolist()
    vector = rng.normal(size=4)
    return (vector / np.linalg.norm(vector) if similarity == "dot_product" else vector).tolist()


def random_document(rng, key):
    vectors = {"_".join(field): random_vector(rng, *field) for field in FIELDS if rng.random() < 0.8}
    parts = [{"v": rng.normal(size=4).tolist()} if rng.random() < 0.8 else {} for _ in range(rng.integers(4))]
    return {"price": key, "even": key % 2 == 0, "text": "red fox", "parts": parts, **vectors}


@pytest.fixture(scope="module", params=[1, 3])
def shop(node, request):
    """Merged and unmerged segments, with deleted documents and some that lack a vector."""
    rng, documents = np.random.default_rng(5), {}
    properties = {f"{name}_{kind}": vector_field(similarity=name, element_type=kind) for name, kind in FIELDS}
    properties |= {"parts": {"type": "nested", "properties": {"v": vector_field()}}}
    index = create(node, properties, request.param)
    for round in range(5):
        keys = rng.integers(100, size=40).tolist()
        changes = {key: random_document(rng, key) if rng.random() < 0.85 else None for key in keys}
        load(node, index, changes)
        documents |= changes
        if round == 2:
            node.ok("POST", f"/{index}/_forcemerge?max_num_segments=1")
    documents = {key: document for key, document in documents.items() if document}

    def scores(field="cosine_float", query=QUERY, where=lambda key: True):
        similarity, kind = field.rsplit("_", 1)
        holders = {key: document[field] for key, document in documents.items() if field in document and where(key)}
        return {key: score(similarity, query, vector, kind == "byte") for key, vector in holders.items()}

    return SimpleNamespace(
        index=index, documents=documents, scores=scores, search=lambda **body: search(node, index, **body)
    )


def is_even(key):
    return key % 2 == 0


def fused(rankings, constant=60):
    sums = {}
    for ranked in rankings:
        for rank, (key, _) in enumerate(ranked, 1):
            sums[key] = sums.get(key, 0) + 1 / (constant + rank)
    return sums


@pytest.mark.parametrize(("similarity", "kind"), FIELDS)
def test_the_nearest_have_their_similarity_s_scores(shop, similarity, kind):
    field, query = f"{similarity}_{kind}", random_vector(np.random.default_rng(1), similarity, kind)
    reply = shop.search(knn={"field": field, "query_vector": query, "k": 7, "num_candidates": 20})
    assert ranking(reply) == about(best(shop.scores(field, query), 7))
    assert reply["hits"]["total"] == {"value": 7, "relation": "eq"}


def test_a_knn_filter_comes_before_the_choice_and_others_after_it(shop):
    nearest_even = about(best(shop.scores(where=is_even), 10))
    assert ranking(shop.search(knn=KNN | {"filter": [EVEN]})) == nearest_even
    assert ranking(shop.search(query={"knn": KNN | {"filter": EVEN}})) == nearest_even
    assert ids(shop.search(knn=KNN, post_filter=EVEN)) == [key for key, _ in best(shop.scores(), 10) if is_even(key)]


def test_an_alias_filter_comes_before_the_choice(node, shop):
    node.ok("PUT", f"/{shop.index}/_alias/even-{shop.index}", {"filter": EVEN})
    assert ranking(search(node, f"even-{shop.index}", knn=KNN)) == about(best(shop.scores(where=is_even), 10))
    reply = search(node, f"even-{shop.index}", retriever={"rrf": {"retrievers": [{"standard": {"query": BY_PRICE}}]}})
    dearest = best({key: key for key in shop.documents if is_even(key)}, 10)
    assert ranking(reply) == about(fused([dearest]).items())


def test_a_least_similarity_applies_before_the_boost(shop):
    close = {key: 3 * value for key, value in shop.scores().items() if value >= 0.8}
    assert ranking(shop.search(knn=KNN | {"similarity": 0.6, "boost": 3}, size=99)) == about(best(close, 99))
    near = [key for key, value in best(shop.scores("l2_norm_float"), 99) if value >= 1 / (1 + 1.5**2)]
    assert near and ids(shop.search(knn=KNN | {"field": "l2_norm_float", "similarity": 1.5}, size=99)) == near


def test_the_scores_of_a_query_and_of_each_knn_add_up(shop):
    sums = {key: 0.5 for key in shop.documents if is_even(key)}
    for field, k, boost in (("cosine_float", 5, 1), ("l2_norm_float", 8, 2)):
        for key, value in best(shop.scores(field), k):
            sums[key] = sums.get(key, 0) + boost * value
    sections = [KNN | {"k": 5, "_name": "close"}, KNN | {"field": "l2_norm_float", "k": 8, "boost": 2}]
    reply = shop.search(query={"constant_score": {"filter": EVEN, "boost": 0.5}}, knn=sections, size=99, explain=True)
    assert dict(ranking(reply)) == pytest.approx(sums, rel=1e-4)
    hits = reply["hits"]["hits"]
    assert [hit["_explanation"]["value"] for hit in hits] == [hit["_score"] for hit in hits]
    assert sum("matched_queries" in hit for hit in hits) == 5


def test_pages_and_scrolls_hold_the_same_k(node, shop):
    nearest = [key for key, _ in best(shop.scores(), 12)]
    assert ids(shop.search(knn=KNN, size=4, **{"from": 8})) == nearest[8:]
    assert ids(shop.search(knn=KNN | {"k": 12}, size=99, sort="price")) == sorted(nearest)
    reply, found = node.ok("POST", f"/{shop.index}/_search?scroll=1m", {"knn": KNN | {"k": 12}, "size": 5}), []
    while reply["hits"]["hits"]:
        found += ids(reply)
        reply = node.ok("POST", "/_search/scroll", {"scroll_id": reply["_scroll_id"], "scroll": "1m"})
    assert found == nearest


def test_the_rest_of_a_search_works_on_the_k(node, shop):
    knn, nearest = KNN | {"k": 6}, [key for key, _ in best(shop.scores(), 6)]
    groups = shop.search(knn=knn, collapse={"field": "price", "inner_hits": {"name": "same"}})["hits"]["hits"]
    assert [ids(hit["inner_hits"]["same"]) for hit in groups] == [[key] for key in nearest]
    rescore = {"query": {"rescore_query": {"script_score": BY_PRICE["script_score"] | {"query": {"match_all": {}}}}}}
    assert ids(shop.search(knn=knn, rescore=rescore, profile=True)) == sorted(nearest, reverse=True)
    odd = {"odd": {"type": "boolean", "script": "emit(!doc['even'].value)"}}
    reply = shop.search(knn=KNN | {"filter": {"term": {"odd": False}}}, runtime_mappings=odd)
    assert ranking(reply) == about(best(shop.scores(where=is_even), 10))
    lines = [{"search_type": "dfs_query_then_fetch"}, {"knn": knn}]
    assert ids(node.ok("POST", f"/{shop.index}/_msearch", lines)["responses"][0]) == nearest


def test_aggregations_see_the_global_k(shop):
    reply = shop.search(knn=KNN | {"k": 6}, size=0, aggs={"sum": {"sum": {"field": "price"}}})
    assert reply["aggregations"]["sum"]["value"] == sum(key for key, _ in best(shop.scores(), 6))


def test_nested_vectors_find_k_documents_by_their_nearest_object(shop):
    by_part = {
        key: {place: score("cosine", QUERY, part["v"]) for place, part in enumerate(document["parts"]) if part}
        for key, document in shop.documents.items()
        if is_even(key)
    }
    expected = about(best({key: max(scores.values()) for key, scores in by_part.items() if scores}, 10))
    knn = KNN | {"field": "parts.v", "filter": EVEN}
    assert ranking(shop.search(query={"nested": {"path": "parts", "query": {"knn": knn}}})) == expected
    reply = shop.search(knn=knn | {"inner_hits": {"size": 2}})
    assert ranking(reply) == expected
    for hit in reply["hits"]["hits"]:
        inner = [(each["_nested"]["offset"], each["_score"]) for each in hit["inner_hits"]["parts"]["hits"]["hits"]]
        assert inner == about(best(by_part[int(hit["_id"])], 2))


def test_rank_fusion(shop):
    dear = {key: key for key in shop.documents if key >= 20}
    nearest = best(shop.scores(), 15)
    retrievers = [{"standard": {"query": BY_PRICE}}, {"knn": KNN | {"k": 15}}]
    reply = shop.search(retriever={"rrf": {"retrievers": retrievers, "rank_window_size": 12, "rank_constant": 1}})
    sums = fused([best(dear, 12), nearest[:12]], 1)
    assert [value for _, value in ranking(reply)] == pytest.approx([value for _, value in best(sums, 10)])
    assert ranking(reply) == about((key, sums[key]) for key in ids(reply))
    assert reply["hits"]["total"]["value"] == len(dear | dict(nearest))
    legacy = shop.search(query=BY_PRICE, knn=KNN | {"k": 15}, rank={"rrf": {"window_size": 12, "rank_constant": 1}})
    assert legacy["hits"] == reply["hits"]
    assert len(ids(shop.search(retriever={"rrf": {"retrievers": retrievers}}, **{"from": 7}))) == 3


def test_retrievers_nest_and_pass_their_filters_down(shop):
    inner = {"rrf": {"retrievers": [{"knn": KNN}], "rank_window_size": 4}}
    text = {"standard": {"query": {"bool": {"must": BY_PRICE, "should": {"match": {"text": "fox"}}}}}}
    outer = {"rrf": {"retrievers": [inner, text], "filter": EVEN, "rank_window_size": 20}}
    reply = shop.search(retriever=outer, highlight={"fields": {"text": {}}}, explain=True)
    dearest = best({key: key for key in shop.documents if is_even(key) and key >= 20}, 20)
    sums = fused([best(shop.scores(where=is_even), 4), dearest])
    assert len(ids(reply)) == 10 and ranking(reply) == about((key, sums[key]) for key in ids(reply))
    assert reply["hits"]["hits"][0]["highlight"] == {"text": ["red <em>fox</em>"]}
    cheapest = shop.search(retriever={"standard": {"filter": EVEN, "sort": "price"}})
    assert ids(cheapest) == sorted(filter(is_even, shop.documents))[:10]


LOOP = "float[] v = doc[F].vectorValue; for (int i = 0; i < v.length; i++) { s += v[i] * params.q[i] }"


@pytest.mark.parametrize("size", [2, 99])
@pytest.mark.parametrize(
    ("source", "model"),
    [
        ("s = cosineSimilarity(params.q, F);", lambda q, v: q @ v / np.linalg.norm(q) / np.linalg.norm(v)),
        ("s = dotProduct(params.q, doc[F]);", lambda q, v: q @ v),
        ("s = l1norm(params.q, F);", lambda q, v: abs(q - v).sum()),
        ("s = l2norm(params.q, F);", lambda q, v: np.linalg.norm(q - v)),
        ("s = hamming(params.q, F);", lambda q, v: sum(((a ^ b) & 255).bit_count() for a, b in zip(q, v, strict=True))),
        ("s = doc[F].magnitude;", lambda q, v: np.linalg.norm(v)),
        (LOOP, lambda q, v: q @ v),
        ("for (float x : doc[F].vectorValue) { s += x }", lambda q, v: v.sum()),
        ("List l = [doc[F].vectorValue]; s = l[0][1];", lambda q, v: v[1]),
    ],
)
def test_script_functions(shop, source, model, size):
    field, query = "l2_norm_byte", [3, -7, 100, 1]
    source = f"if (doc[F].size() == 0) {{ return 0 }} double s = 0; {source} return Math.abs(s)"
    script = {"source": source.replace("F", repr(field)), "params": {"q": query}}
    some = dict(list(shop.documents.items())[:size])
    scored = {"script_score": {"query": {"ids": {"values": list(map(str, some))}}, "script": script}}
    expected = {
        key: abs(model(np.array(query), np.array(each[field]))) if field in each else 0 for key, each in some.items()
    }
    assert dict(ranking(shop.search(query=scored, size=99))) == pytest.approx(expected, rel=1e-4)


def scripted(source, query=QUERY):
    script = {"source": source, "params": {"q": query}}
    return {"query": {"script_score": {"query": {"exists": {"field": "cosine_float"}}, "script": script}}}


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"knn": KNN | {"query_vector": [1, 2]}}, "different number of dimensions [2]"),
        ({"knn": KNN | {"query_vector": [0, 0, 0, 0]}}, "zero magnitude"),
        ({"knn": KNN | {"query_vector": [1, 2, 3, 1e39]}}, "infinite"),
        ({"knn": KNN | {"query_vector": [1, 2, 3, "NaN"]}}, "array of numbers"),
        ({"knn": KNN | {"query_vector": None}}, "array of numbers"),
        ({"knn": KNN | {"field": "dot_product_float", "query_vector": [1, 1, 1, 1]}}, "unit-length"),
        ({"knn": KNN | {"field": "price"}}, "only supported on [dense_vector]"),
        ({"knn": KNN | {"k": 0}}, "[k]"),
        ({"knn": KNN | {"k": 5, "num_candidates": 4}}, "cannot be less than [k]"),
        ({"knn": KNN | {"num_candidates": 10_001}}, "[num_candidates]"),
        ({"knn": KNN | {"inner_hits": {}}}, "nested objects"),
        ({"knn": {"field": "cosine_float"}}, "requires [query_vector]"),
        ({"knn": {"field": "cosine_float", "query_vector_builder": {}}}, "runs no models"),
        ({"knn": [1]}, "takes an object"),
        ({"retriever": {"knn": KNN}, "query": EVEN}, "cannot specify [retriever] and [query]"),
        ({"retriever": {"linear": {}}}, "unknown retriever [linear]"),
        ({"retriever": []}, "takes one kind"),
        ({"retriever": {"rrf": {}}}, "at least one"),
        ({"retriever": {"rrf": {"retrievers": [{"knn": KNN}], "rank_window_size": 5}}}, "[size: 10]"),
        ({"retriever": {"rrf": {"retrievers": [{"knn": KNN}], "rank_constant": 0}}}, "[rank_constant]"),
        ({"retriever": {"rrf": {"retrievers": [{"standard": {"sort": "price"}}]}}}, "[sort] inside [rrf]"),
        (scripted("dotProduct(params.q, 'cosine_float')", [1]), "different number of dimensions [1]"),
        (scripted("cosineSimilarity(params.q, 'cosine_float')", [0, 0, 0, 0]), "zero magnitude"),
        (scripted("hamming(params.q, 'cosine_float')"), "only supported for byte"),
        (scripted("l2norm(params.q, 'l2_norm_float')"), "doesn't have a value for a vector field"),
        (scripted("l2norm(params.q, 'price')"), "holds no vectors"),
        (scripted("l2norm(params.q, 1)"), "name of a field"),
        (scripted("doc['cosine_float'].vectorValue[4]"), "out of bounds"),
    ],
)
def test_refusals(node, shop, body, complaint):
    status, reply = node.call("POST", f"/{shop.index}/_search", body)
    assert status == 400 and complaint in str(reply)
