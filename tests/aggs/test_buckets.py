"""The bucket aggregations that are not built on plain terms or intervals."""

import random
from collections import Counter
from itertools import product

import pytest

from tamis.aggs.buckets import multi_terms
from tamis.mapping.fields.geo_point import geohash_of

PRICE = {"total": {"sum": {"field": "price"}}}
HATS, RED = {"term": {"kind": "hat"}}, {"match": {"note": "red"}}


def test_ranges(shop):
    ranges = [{"from": 20}, {"to": 20}, {"from": 10, "to": 30, "key": "middle"}]
    assert shop.counts("range", {"field": "price", "ranges": ranges}) == [("*-20.0", 2), ("middle", 2), ("20.0-*", 3)]
    keyed = shop.one("range", {"field": "weight", "ranges": [{"from": 1.1, "to": 2.2}], "keyed": True}, PRICE)
    assert keyed["buckets"] == {"1.1-2.2": {"from": 1.1, "to": 2.2, "doc_count": 1, "total": {"value": 10}}}
    dates = {"field": "sold", "format": "yyyy-MM", "ranges": [{"from": "2024-01||+1M", "to": "2024-05"}]}
    assert shop.counts("date_range", dates) == [("2024-02-2024-05", 3)]
    networks = {"field": "host", "ranges": [{"mask": "10.0.0.0/25"}, {"from": "10.0.0.128"}]}
    assert shop.counts("ip_range", networks) == [("10.0.0.0/25", 1), ("10.0.0.128-*", 2)]
    rings = {"field": "place", "origin": "1,180", "unit": "km", "ranges": [{"to": 200}, {"from": 200}]}
    assert shop.counts("geo_distance", rings) == [("*-200.0", 2), ("200.0-*", 2)]


def test_ranges_tell_neighbouring_longs_apart(shop):
    top = 2**63 - 1
    shop.fill("longs", {"n": {"type": "long"}}, [{"n": top - step} for step in range(4)])
    ranges = [{"to": top - 2}, {"from": top - 2, "to": top}, {"from": top, "to": 1e30}]
    assert [count for _, count in shop.counts("range", {"field": "n", "ranges": ranges}, index="longs")] == [1, 2, 1]


def test_filters(shop):
    named = {"filters": {"red": RED, "hats": HATS}, "other_bucket_key": "rest"}
    assert shop.counts("filters", named | {"keyed": False}) == [("hats", 3), ("red", 3), ("rest", 1)]
    assert shop.one("filters", named)["buckets"]["rest"] == {"doc_count": 1}
    assert shop.one("filters", {"filters": [RED]}, PRICE)["buckets"] == [{"doc_count": 3, "total": {"value": 85}}]
    looked_up = {"terms": {"tags": {"index": "shop", "id": "2", "path": "tags"}}}
    matrix = {"filters": {"red": RED, "b": looked_up, "none": {"match_none": {}}}}
    assert shop.counts("adjacency_matrix", matrix) == [("b", 2), ("b&red", 1), ("red", 3)]


def test_single_buckets(shop):
    assert shop.one("missing", {"field": "host"}, PRICE) == {"doc_count": 2, "total": {"value": 65}}
    assert shop.one("global", {}, query=HATS) == {"doc_count": 6}
    shop.client.ok("PUT", "/shop/_alias/red", {"filter": RED})
    assert shop.one("global", {}, index="red", query=HATS) == {"doc_count": 3}


def test_nested_and_back(shop):
    sizes = {"terms": {"field": "parts.size"}, "aggs": {"sales": {"reverse_nested": {}, "aggs": PRICE}}}
    parts = shop.one("nested", {"path": "parts"}, {"sizes": sizes})
    assert parts["doc_count"] == 5
    assert parts["sizes"]["buckets"][0] == {"key": 2, "doc_count": 3, "sales": {"doc_count": 2, "total": {"value": 40}}}
    assert shop.one("nested", {"path": "kind"}) == {"doc_count": 0}


def test_children_and_parent(shop):
    answers = [{"is": {"name": "answer", "parent": parent}, "price": 2} for parent in ("0", "0", "1", "gone")]
    questions = [{"is": "question", "price": price} for price in (100, 200)]
    shop.fill("family", {"is": {"type": "join", "relations": {"question": "answer"}}}, questions + answers, "same")
    first = {"ids": {"values": ["0"]}}
    assert shop.one("children", {"type": "answer"}, PRICE, index="family", query=first)["total"] == {"value": 4}
    assert shop.one("parent", {"type": "answer"}, PRICE, index="family") == {"doc_count": 2, "total": {"value": 300}}


def test_samplers(shop):
    shop.fill("sampled", {}, [{"price": price, "odd": price % 2} for price in (1, 2, 3, 5, 7)], "same")
    by_price = {"index": "sampled", "query": {"function_score": {"field_value_factor": {"field": "price"}}}}
    assert shop.one("sampler", {"shard_size": 2}, PRICE, **by_price)["total"] == {"value": 12}
    diverse = {"shard_size": 3, "field": "odd", "max_docs_per_value": 2}
    assert shop.one("diversified_sampler", diverse, PRICE, **by_price)["total"] == {"value": 14}


def test_rare_terms_are_rare_on_all_shards_together(shop):
    assert shop.counts("rare_terms", {"field": "tags"}) == [("c", 1)]
    assert shop.counts("rare_terms", {"field": "kind", "max_doc_count": 2}) == [("tie", 1), ("bag", 2)]


@pytest.mark.parametrize("greatest_code", [2**63 - 1, 50])
def test_multi_terms_count_each_combination(shop, monkeypatch, greatest_code):
    monkeypatch.setattr(multi_terms, "MAX_INT64", greatest_code)
    chance, index = random.Random(1), f"tuples{greatest_code}"
    choices = {"a": ["x", "y", "z"], "b": [-(2**62), 0, 2**62, 2**62 + 1], "c": [0.5, 1.5, 7.25, 9.5, 11.5]}
    documents = [
        {name: chance.choices(each, k=chance.randrange(4)) for name, each in choices.items()} for _ in range(80)
    ]
    shop.fill(index, {"a": {"type": "keyword"}, "b": {"type": "long"}, "c": {"type": "double"}}, documents)
    expected = Counter(key for document in documents for key in product(*map(set, document.values())))
    options = {"terms": [{"field": name} for name in choices], "size": 7}
    buckets = shop.one("multi_terms", options, {"all": {"filter": {"match_all": {}}}}, index=index)["buckets"]
    best = sorted(expected.items(), key=lambda entry: (-entry[1], entry[0]))[:7]
    assert [(tuple(bucket["key"]), bucket["all"]["doc_count"]) for bucket in buckets] == best
    assert [bucket["doc_count"] for bucket in buckets] == [count for _, count in best]


@pytest.mark.parametrize(
    ("heuristic", "score"),
    [
        ({}, 1),
        ({"percentage": {}}, 1),
        ({"chi_square": {}}, 6),
        ({"mutual_information": {}}, 1),
        ({"gnd": {}}, 1),
        ({"p_value": {}}, 5.5399),
        ({"script_heuristic": {"script": "params._subset_freq * params._superset_size"}}, 18),
    ],
)
def test_significance(shop, heuristic, score):
    for kind, field, key in (("significant_terms", "kind", "hat"), ("significant_text", "note", "warm")):
        found = shop.one(kind, {"field": field} | heuristic, query=HATS)
        bucket = {"key": key, "doc_count": 3, "bg_count": 3, "score": pytest.approx(score, 1e-4)}
        assert found == {"doc_count": 3, "bg_count": 6, "buckets": [bucket]}


def test_a_background_filter(shop):
    options = {"field": "note", "min_doc_count": 1, "background_filter": RED, "include": ["warm"], "percentage": {}}
    found = shop.one("significant_text", options | {"shard_size": 20}, query=HATS)
    assert (found["bg_count"], found["buckets"][0]["bg_count"]) == (3, 1)


def test_copied_text_counts_once(shop):
    texts = [f"own{number} one two three four five six" for number in range(3)]
    shop.fill("copies", {}, [{"text": text} for text in [*texts, "other"]], "same")
    options, query = (
        {"field": "text", "include": ["six"], "min_doc_count": 1, "percentage": {}},
        {"match": {"text": "six"}},
    )
    for drops_copies, count in ((False, 3), (True, 1)):
        options["filter_duplicate_text"] = drops_copies
        assert shop.counts("significant_text", options, index="copies", query=query) == [("six", count)]


def test_auto_date_histogram_fits_each_bucket_above(shop):
    dates = {"dates": {"auto_date_histogram": {"field": "sold", "buckets": 3}}}
    kinds = shop.one("terms", {"field": "kind"}, dates)["buckets"]
    found = [(kind["dates"]["interval"], [each["doc_count"] for each in kind["dates"]["buckets"]]) for kind in kinds]
    assert found == [("1M", [2, 1]), ("12h", [1, 0, 1]), ("1s", [1])]


def test_variable_width_histogram_finds_clusters(shop):
    chance = random.Random(2)
    clusters = [[centre + chance.random() for _ in range(size)] for centre, size in ((-50, 300), (0, 2), (1e6, 90))]
    shop.fill("clustered", {"n": {"type": "double"}}, [{"n": number} for each in clusters for number in each])
    buckets = shop.one("variable_width_histogram", {"field": "n", "buckets": 3}, index="clustered")["buckets"]
    assert buckets == [
        {"min": min(each), "key": pytest.approx(sum(each) / len(each)), "max": max(each), "doc_count": len(each)}
        for each in clusters
    ]


@pytest.mark.parametrize("kind", ["variable_width_histogram", "auto_date_histogram"])
def test_fitted_histograms_leave_out_what_is_no_number(shop, kind):
    fitted = {"fitted": {kind: {"field": "price", "script": "_value > 50 ? Double.NaN : _value", "buckets": 1}}}
    kinds = shop.one("terms", {"field": "kind"}, fitted)["buckets"]
    assert [[bucket["doc_count"] for bucket in each["fitted"]["buckets"]] for each in kinds] == [[3], [], [1]]


def test_fitted_histograms_count_a_document_once(shop):
    assert shop.counts("variable_width_histogram", {"script": "[1, 2, 90]", "buckets": 2}) == [(1.5, 6), (90, 6)]


@pytest.mark.parametrize("precision", [1, 4, 7])
def test_grids(shop, precision):
    places = [(1, 179), (2, -179), (3, 178), (6, 177)]
    cells = Counter(geohash_of(*place, precision) for place in places)
    options = {"field": "place", "precision": precision}
    assert dict(shop.counts("geohash_grid", options)) == cells
    bounds = {"bounds": {"top_left": "2.1,-179.1", "bottom_right": "1.9,-178.9"}}
    assert shop.counts("geohash_grid", options | bounds) == [(geohash_of(2, -179, precision), 1)]
    assert shop.counts("geotile_grid", options | {"precision": 1}) == [("1/1/0", 3), ("1/0/0", 1)]


@pytest.mark.parametrize(
    ("aggregation", "reason"),
    [
        ({"filters": {"filters": []}}, "[filters] cannot be empty"),
        ({"range": {"field": "price"}}, "No [ranges] specified"),
        ({"range": {"field": "kind", "ranges": [{}]}}, "is not supported for aggregation [range]"),
        ({"reverse_nested": {}}, "can only be used inside a [nested]"),
        ({"filter": HATS, "aggs": {"all": {"global": {}}}}, "only be defined as top level"),
        ({"multi_terms": {"terms": [{"field": "kind"}]}}, "at least 2 fields"),
        ({"rare_terms": {"field": "kind", "max_doc_count": 101}}, "must be smaller than 100"),
        ({"significant_terms": {"field": "kind", "jhl": {}}}, "did you mean [jlh]?"),
        ({"diversified_sampler": {"field": "tags"}}, "single valued"),
        ({"geohash_grid": {"field": "place", "precision": 13}}, "between 1 and 12"),
        ({"auto_date_histogram": {"field": "sold", "buckets": 9999}}, "buckets must be less than 2184"),
        ({"variable_width_histogram": {"field": "price", "shard_size": 5}}, "must be at least buckets"),
    ],
)
def test_refusals(shop, aggregation, reason):
    assert reason in shop.refusal({"it": aggregation})
