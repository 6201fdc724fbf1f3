"""The metrics of whole documents, of several fields, of points and of time."""

import numpy as np
import pytest
from pytest import approx

MONTHS = {"field": "sold", "calendar_interval": "month"}


def ids(top):
    return [hit["_id"] for hit in top["hits"]["hits"]]


@pytest.mark.parametrize(
    "sort",
    [
        [{"price": "desc"}],
        [{"price": {"missing": "_first"}}],
        [{"tags": "desc"}, "sold"],
        [{"host": {"missing": "10.0.0.9"}}, {"weight": "desc"}],
        [{"parts.size": {"nested": {"path": "parts"}, "mode": "sum", "order": "desc"}}, "sold"],
        [{"_geo_distance": {"place": [180, 0]}}, "sold"],
        [{"_script": {"type": "string", "script": "doc['kind'].value"}}, {"sold": "desc"}],
    ],
)
def test_top_hits_are_those_of_a_search_in_each_bucket(shop, sort):
    options = {"sort": sort, "from": 1, "size": 2, "_source": ["kind"], "docvalue_fields": ["price"], "version": True}
    for bucket in shop.one("terms", {"field": "tags", "missing": "a"}, {"top": {"top_hits": options}})["buckets"]:
        has_tag = [{"term": {"tags": bucket["key"]}}, *([{"term": {"kind": "tie"}}] if bucket["key"] == "a" else [])]
        alone = shop.client.ok("POST", "/shop/_search", options | {"query": {"bool": {"should": has_tag}}})
        assert bucket["top"]["hits"] == alone["hits"]


def test_top_hits_score_and_highlight_by_the_query(shop):
    query = {"function_score": {"query": {"match": {"note": "warm"}}, "field_value_factor": {"field": "price"}}}
    query["function_score"]["boost_mode"] = "replace"
    options = {"size": 2, "highlight": {"fields": {"note": {}}}}
    top = shop.one("top_hits", options, query=query, parameters="rest_total_hits_as_int=true")
    assert (top["hits"]["total"], top["hits"]["max_score"], ids(top)) == (3, 30, ["1", "2"])
    assert top["hits"]["hits"][0]["highlight"] == {"note": ["<em>warm</em> felt"]}


def test_top_hits_of_nested_objects(shop):
    top = {"top": {"top_hits": {"size": 1, "sort": {"parts.size": "desc"}}}}
    [hit] = shop.one("nested", {"path": "parts"}, top)["top"]["hits"]["hits"]
    assert (hit["_id"], hit["_nested"], hit["_source"]) == ("3", {"field": "parts", "offset": 0}, {"size": 9})


def test_top_metrics(shop):
    latest = {"metrics": [{"field": name} for name in ("price", "host", "sold")], "sort": {"sold": "desc"}}
    order = {"field": "kind", "order": {"latest.price": "asc"}}
    kinds = shop.one("terms", order, {"latest": {"top_metrics": latest}})["buckets"]
    assert [kind["key"] for kind in kinds] == ["tie", "hat", "bag"]
    sold = "2024-04-02T00:00:00.000Z"
    assert kinds[2]["latest"] == {
        "top": [{"sort": [sold], "metrics": {"price": None, "host": "10.1.0.1", "sold": sold}}]
    }


def test_weighted_avg(shop):
    options = {"value": {"field": "price"}, "weight": {"field": "weight", "missing": 2}, "format": "0.0"}
    expected = np.average([10, 30, 20, 60, 5], weights=[1.1, 2.2, 0.5, 2, 1])
    assert shop.one("weighted_avg", options) == {"value": approx(expected), "value_as_string": f"{expected:.1f}"}


def test_median_absolute_deviation(shop):
    spread = {"spread": {"median_absolute_deviation": {"field": "price"}}}
    assert [month["spread"]["value"] for month in shop.one("date_histogram", MONTHS, spread)["buckets"]] == [
        *(10, 0, None, 0, 0)
    ]
    assert shop.search(spread) == {"spread": {"value": 10}}


def test_matrix_stats(shop):
    prices, weights = np.array([10, 30, 20, 5]), np.array([1.1, 2.2, 0.5, 1])
    found = shop.one("matrix_stats", {"fields": ["price", "weight"]})
    price = next(field for field in found["fields"] if field["name"] == "price")
    scaled = (prices - prices.mean()) / prices.std()
    assert (found["doc_count"], price["mean"], price["variance"]) == (4, 16.25, approx(prices.var(ddof=1)))
    assert (price["skewness"], price["kurtosis"]) == approx(((scaled**3).mean(), (scaled**4).mean()))
    assert price["correlation"] == approx({"price": 1, "weight": np.corrcoef(prices, weights)[0, 1]})


def test_points(shop):
    def edges(**options):
        bounds = shop.one("geo_bounds", {"field": "place"} | options)["bounds"]
        return approx([bounds[corner][axis] for corner in bounds for axis in ("lat", "lon")])

    assert (edges(), edges(wrap_longitude=False)) == ([6, 177, 1, -179], [6, -179, 1, 179])
    assert shop.one("geo_centroid", {"field": "place"}) == {"location": approx({"lat": 3, "lon": 88.75}), "count": 4}
    assert shop.one("geo_bounds", {"field": "nowhere"}) == {}


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({}, [2, 1]),
        ({"unit": "year"}, [24, 12]),
        ({"field": "price", "unit": "day"}, [40 / 31, 20 / 29]),
        ({"field": "price", "unit": "quarter", "mode": "value_count"}, [6, 3]),
    ],
)
def test_rate(shop, options, rates):
    composite = {"sources": [{"month": {"date_histogram": MONTHS | {"format": "yyyy-MM"}}}]}
    for kind, above in (("date_histogram", MONTHS), ("composite", composite)):
        months = shop.one(kind, above, {"rate": {"rate": options}})["buckets"]
        assert [month["rate"]["value"] for month in months[:2]] == approx(rates)


def test_refusals(shop):
    monthly = {"date_histogram": {"field": "sold", "fixed_interval": "30d"}, "aggs": {"r": {"rate": {"unit": "month"}}}}
    two_weights = {"value": {"field": "price"}, "weight": {"script": "[1, 2]"}}
    for aggregation, reason in [
        ({"rate": {}}, "only be used inside a date histogram"),
        (monthly, "Cannot use month-based rate unit [month] with fixed interval"),
        ({"top_hits": {"size": 101}}, "Top hits result window is too large"),
        ({"top_hits": {"query": {}}}, "[top_hits] unknown field [query]"),
        ({"top_metrics": {"metrics": {"field": "price"}, "sort": "sold", "size": 11}}, "index.top_metrics_max_size"),
        ({"weighted_avg": two_weights}, "more than one weight"),
    ]:
        assert reason in shop.refusal({"it": aggregation})


def test_aggregations_see_the_scores_of_all_shards_statistics(shop):
    query, parameters = {"match": {"note": "warm red"}}, "search_type=dfs_query_then_fetch"
    hits = shop.client.ok("POST", f"/shop/_search?{parameters}", {"query": query})["hits"]["hits"]
    top = shop.one("top_hits", {"size": 10}, query=query, parameters=parameters)["hits"]["hits"]
    assert [hit["_score"] for hit in top] == [hit["_score"] for hit in hits]
    for least in (hit["_score"] - 1e-4 for hit in hits):
        count = shop.one("value_count", {"field": "kind"}, query=query, parameters=parameters, min_score=least)
        assert count["value"] == sum(hit["_score"] > least for hit in hits)
