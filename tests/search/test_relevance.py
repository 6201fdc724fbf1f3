import math
import random

import pytest
from elasticsearch import BadRequestError, NotFoundError

from tamis.query.relevance import contenders
from tests.search.support import fill

PRODUCTS = {
    "kettle": {"name": "red kettle", "sold": 99, "price": [20, 40], "added": "2024-01-10", "shop": "50,8"},
    "cup": {"name": "red red cup", "sold": 9, "price": 5, "added": "2024-01-08", "shop": "50,9"},
    "pan": {"name": "black pan", "price": 30},
}
TYPES = {"name": "text", "sold": "integer", "price": "double", "added": "date", "shop": "geo_point"}
RED = {"match": {"name": "red"}}
SOLD = {"field_value_factor": {"field": "sold", "missing": 0}}


@pytest.fixture
def search(db, es):
    products = db.create_index("products", TYPES)
    for id_, product in PRODUCTS.items():
        products.add(product, id=id_)
    assert len(products) == len(PRODUCTS)
    return lambda **body: es.search(index="products", **body)["hits"]["hits"]


@pytest.fixture
def scores(search):
    return lambda query=None, **body: {hit["_id"]: hit["_score"] for hit in search(query=query, **body)}


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ({"weight": 3}, [3, 3, 3]),
        ({"field_value_factor": {"field": "sold", "modifier": "log1p", "missing": 0}}, [2, 1, 0]),
        ({"field_value_factor": {"field": "price", "factor": 2}, "weight": 0.5}, [20, 5, 30]),
        ({"linear": {"price": {"origin": 30, "scale": 10, "offset": 5}}}, [0.75, 0, 1]),
        ({"exp": {"price": {"origin": 0, "scale": 30}, "multi_value_mode": "avg"}}, [0.5, 0.5 ** (1 / 6), 0.5]),
        ({"gauss": {"added": {"origin": "2024-01-10", "scale": "1d"}}}, [1, 0.5**4, 1]),
        ({"exp": {"shop": {"origin": "50,8", "scale": "71.4742km", "decay": 0.1}}}, [1, 0.1, 1]),
    ],
)
def test_functions(scores, function, expected):
    assert scores({"function_score": function}) == pytest.approx(dict(zip(PRODUCTS, expected, strict=True)), rel=1e-4)


@pytest.mark.parametrize(
    ("mode", "kettle"), [("multiply", 990), ("sum", 109), ("avg", 109 / 11), ("first", 10), ("max", 99), ("min", 10)]
)
def test_score_modes_use_only_the_functions_whose_filters_match(scores, mode, kettle):
    functions = [{"filter": {"match": {"name": "kettle"}}, "weight": 10}, {"filter": RED, **SOLD}]
    found = scores({"function_score": {"functions": functions, "score_mode": mode}})
    assert found == pytest.approx({"kettle": kettle, "cup": 9, "pan": 1})


def test_boost_modes_caps_and_minimums(scores):
    plain = scores(RED)
    assert scores({"function_score": {"query": RED, "boost_mode": "sum", "max_boost": 50, **SOLD}}) == pytest.approx(
        {"kettle": plain["kettle"] + 50, "cup": plain["cup"] + 9}
    )
    popular = {"function_score": {"min_score": 10, **SOLD}}
    assert scores({"bool": {"must": RED, "filter": popular}}) == {"kettle": plain["kettle"]}
    assert scores({"function_score": SOLD}, min_score=9) == {"kettle": 99, "cup": 9}


def test_a_function_is_not_run_on_documents_that_the_rest_of_the_query_rules_out(scores):
    needs_sold = {"function_score": {"field_value_factor": {"field": "sold"}}}
    assert scores({"bool": {"must": needs_sold, "filter": RED}}) == {"kettle": 99, "cup": 9}
    with pytest.raises(BadRequestError, match="Missing value for field"):
        scores(needs_sold)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        ({"field_value_factor": {"field": "price", "factor": -1}}, "negative scores"),
        (
            {"field_value_factor": {"field": "sold", "missing": 0, "modifier": "reciprocal"}, "weight": 0},
            "invalid score",
        ),
        ({"gauss": {"name": {"origin": 1, "scale": 1}}}, "only numeric types"),
        ({"gauss": {"price": {"origin": 1, "scale": 0}}}, "greater than zero"),
        ({"functions": [{"filter": RED}]}, "missing a function"),
        ({"functions": [], "weight": 2}, "not both"),
    ],
)
def test_bad_functions_name_their_cause(scores, function, cause):
    with pytest.raises(BadRequestError) as refusal:
        scores({"function_score": function})
    assert cause in str(refusal.value.body)


def test_random_scores_depend_on_the_seed_alone(scores, es):
    def random(seed):
        return scores({"function_score": {"random_score": {"seed": seed, "field": "price"}}})

    before = random(1)
    es.indices.forcemerge(index="products", max_num_segments=1)
    assert random(1) == before != random("other")
    assert len(set(before.values())) == 3
    assert all(0 <= score < 1 for score in before.values())


def test_distance_feature(scores):
    recent = {"distance_feature": {"field": "added", "origin": "2024-01-10T00:00:00.000Z", "pivot": "2d", "boost": 4}}
    assert scores(recent) == {"kettle": 4, "cup": 2}


def test_rescoring_reorders_only_its_window(scores):
    cheap = {"function_score": {"field_value_factor": {"field": "price", "modifier": "reciprocal"}}}
    rescore = {"window_size": 2, "query": {"rescore_query": cheap, "query_weight": 0, "rescore_query_weight": 20}}
    assert list(scores({"function_score": SOLD}, rescore=rescore).items()) == [("cup", 4), ("kettle", 1), ("pan", 0)]


def test_index_boosts_and_post_filter(scores):
    boosted = scores(RED, indices_boost=[{"prod*": 2}, {"products": 3}], post_filter={"range": {"sold": {"lt": 10}}})
    assert boosted == pytest.approx({"cup": 2 * scores(RED)["cup"]})
    with pytest.raises(NotFoundError):
        scores(RED, indices_boost=[{"missing": 2}])


def test_named_queries(search):
    should = [{"match": {"name": {"query": "red", "_name": "red"}}}, {"terms": {"sold": [9], "_name": "nine"}}]
    hits = search(query={"bool": {"must": {"match_all": {}}, "should": should}})
    assert {hit["_id"]: hit.get("matched_queries") for hit in hits} == {
        "cup": ["red", "nine"],
        "kettle": ["red"],
        "pan": None,
    }


def test_explanations_add_up_to_the_score(search, es):
    query = {"function_score": {"query": {"match": {"name": "red cup"}}, **SOLD}}
    for hit in search(query=query, explain=True, rescore={"query": {"rescore_query": RED, "query_weight": 2}}):
        assert hit["_explanation"]["value"] == pytest.approx(hit["_score"])

    explanation = es.explain(index="products", id="cup", query=RED)["explanation"]
    boost, idf, tf = explanation["details"][0]["details"]
    assert [part["value"] for part in idf["details"] + tf["details"]] == pytest.approx([2, 3, 2, 1.2, 0.75, 3, 7 / 3])
    assert idf["value"] == pytest.approx(math.log(1.6))
    assert boost["value"] * idf["value"] * tf["value"] == pytest.approx(explanation["value"])
    assert es.explain(index="products", id="pan", query=RED)["matched"] is False
    with pytest.raises(NotFoundError):
        es.explain(index="products", id="missing", query=RED)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ({"precision": {"k": 2}}, 0.5),
        ({"precision": {"ignore_unlabeled": True}}, 1),
        ({"recall": {"k": 2}}, 0.5),
        ({"mean_reciprocal_rank": {}}, 0.5),
        ({"dcg": {}}, 3 / math.log2(3) + 0.5),
        ({"dcg": {"normalize": True}}, (3 / math.log2(3) + 0.5) / (3 + 1 / math.log2(3))),
        ({"expected_reciprocal_rank": {"maximum_relevance": 2}}, 0.75 / 2 + 0.25 * 0.25 / 3),
    ],
)
def test_rank_evaluation(search, es, metric, expected):
    ratings = [{"_index": "products", "_id": id_, "rating": rating} for id_, rating in (("cup", 2), ("pan", 1))]
    request = {"id": "popular", "request": {"query": {"function_score": SOLD}}, "ratings": ratings}
    reply = es.rank_eval(index="products", requests=[request], metric=metric)
    assert reply["metric_score"] == pytest.approx(expected)
    assert reply["details"]["popular"]["unrated_docs"] == [{"_index": "products", "_id": "kettle"}]


def test_pruning_under_functions_finds_what_scoring_every_match_does(api, monkeypatch):
    monkeypatch.setattr(contenders, "FEW_MATCHES", 300)
    rng, words = random.Random(0), [f"w{number}" for number in range(30)]

    def text(most):
        return " ".join(rng.choices(words, [1 / rank for rank in range(1, 31)], k=rng.randint(1, most)))

    def document(number):
        return {"text": text(12), "n": int(rng.expovariate(0.01))} | ({"rare": rng.random()} if number % 3 else {})

    fill(api, "things", {str(number): document(number) for number in range(3000)}, {"rare": "double", "n": "long"})
    functions = [
        {"field_value_factor": {"field": "n", "modifier": "log2p"}},
        {"field_value_factor": {"field": "rare", "modifier": "square", "missing": 3}},
        {"field_value_factor": {"field": "rare", "modifier": "reciprocal", "missing": 0.5}},
        {"gauss": {"n": {"origin": 50, "scale": 200}}},
        {"random_score": {"seed": 1, "field": "n"}},
        {"weight": 0.5},
    ]
    for _ in range(150):
        chosen = [
            function | rng.choice([{}, {"weight": rng.choice([0, 0.3, 4])}, {"filter": {"match": {"text": text(2)}}}])
            for function in rng.sample(functions, rng.randint(1, 3))
        ]
        query = {
            "query": rng.choice([{"match": {"text": text(4)}}] * 5 + [{"match_all": {}}, {"match_none": {}}]),
            "functions": chosen,
            "score_mode": rng.choice(["multiply", "sum", "avg", "first", "max", "min"]),
            "boost_mode": rng.choice(["multiply", "multiply", "sum", "replace", "avg", "max", "min"]),
        } | rng.choice([{}, {"boost": 2}, {"max_boost": 1.5}])
        pruned, whole = (
            api.ok("POST", "/things/_search", {"query": {"function_score": each}})["hits"]
            for each in (query, query | {"min_score": 0})
        )
        assert pruned == whole, query


@pytest.mark.parametrize(
    "source",
    [
        "_score * Math.log(2 + params.weight * doc['n'].value)",
        "return _score + Math.pow(doc['n'].value / 7, 0.5) / (1 + params['weight'])",
        "Math.max(_score, 1) * (doc['rare'].size() == 0 ? 3 : saturation(doc['rare'].value, 0.5))",
        "_score / (doc['rare'].empty ? 1 : 0.1 + doc['rare'].value)",
        "10 / (1 + _score)",
        "_score * (1000 - doc['n'].value % 1000)",
        "_score + doc['rare'].value",
        "_score * Math.log(doc['n'].value)",
        "_score + 5 / (doc['n'].value / 100)",
        "_score + 2147483647 * 2 * doc['n'].value",
    ],
)
def test_pruning_under_a_script_changes_no_hit_and_hides_no_error(api, monkeypatch, source):
    monkeypatch.setattr(contenders, "FEW_MATCHES", 0)
    rng = random.Random(1)
    documents = {
        str(number): {"text": "a " * rng.randint(1, 9) + "b " * rng.randint(0, 20), "n": number and 100 + number % 97}
        | ({"rare": rng.random()} if number else {})
        for number in range(200)
    }
    documents["0"]["text"] = "a" + " c" * 99  # the worst match, and the only one on which a script can fail
    fill(api, "things", documents, {"rare": "double", "n": "long"})
    query = {"query": {"match": {"text": "a b"}}, "script": {"source": source, "params": {"weight": 0.3}}, "boost": 2}
    (status, pruned), (whole_status, whole) = (
        api.call("POST", "/things/_search", {"query": {"script_score": each}})
        for each in (query, query | {"min_score": 0})
    )
    assert (status, pruned.get("hits"), pruned.get("error")) == (whole_status, whole.get("hits"), whole.get("error"))
