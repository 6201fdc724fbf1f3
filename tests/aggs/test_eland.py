"""The requests that eland 8.18 sends for a data frame, and the parts of the replies that it reads."""

from pytest import approx


def test_opening_and_reading_a_frame(shop):
    api = shop.client
    assert api.ok("GET", "/shop/_mapping")["shop"]["mappings"]["properties"]["price"] == {"type": "long"}
    assert api.ok("POST", "/shop/_field_caps", {"fields": "*"})["fields"]["price"]["long"]["aggregatable"]
    assert api.ok("GET", "/shop/_stats/store")["_all"]["total"]["store"]["size_in_bytes"] > 0
    hats = {"bool": {"must": [{"terms": {"kind": ["hat"]}}, {"exists": {"field": "_id"}}]}}
    assert api.ok("POST", "/shop/_count", {"query": hats})["count"] == 3

    point = {"id": api.ok("POST", "/shop/_pit?keep_alive=3m")["id"], "keep_alive": "3m"}
    page = {"fields": ["kind"], "_source": ["kind"], "pit": point, "size": 4, "sort": [{"_doc": "asc"}]}
    page["track_total_hits"], ids = False, []
    while hits := api.ok("POST", "/_search", page)["hits"]["hits"]:
        ids += [hit["_id"] for hit in hits]
        page["search_after"] = hits[-1]["sort"]
    assert sorted(ids) == list("012345")
    assert api.ok("DELETE", "/_pit", {"id": point["id"]})["succeeded"]


def test_describing_a_column(shop):
    price, counts = {"field": "price"}, ("value_count", "cardinality", "median_absolute_deviation")
    found = shop.search({
        **{kind: {kind: price} for kind in ("extended_stats", *counts)},
        "median": {"percentiles": price | {"percents": [50.0]}},
        "mode": {"terms": {"field": "kind", "size": "10"}},
        "idxmax": {"top_hits": {"sort": [{"price": {"order": "desc"}}], "_source": {"includes": ["price"]}, "size": 1}},
        "hist": {"histogram": price | {"interval": 27.5, "offset": 5.0}},
    })  # fmt: skip
    assert found["extended_stats"]["variance"] == approx(380)
    assert [found[kind]["value"] for kind in counts] == [5, 5, 10]
    assert (found["median"]["values"], found["mode"]["buckets"][0]["key"]) == ({"50.0": 20}, "hat")
    assert found["idxmax"]["hits"]["hits"][0]["_id"] == "3"
    assert [bucket["doc_count"] for bucket in found["hist"]["buckets"]] == [4, 0, 1]


def test_grouping(shop):
    composite, means = {"size": 2, "sources": [{"groupby_kind": {"terms": {"field": "kind"}}}]}, {}
    while (page := shop.one("composite", composite, {"price": {"extended_stats": {"field": "price"}}}))["buckets"]:
        means |= {bucket["key"]["groupby_kind"]: bucket["price"]["avg"] for bucket in page["buckets"]}
        composite["after"] = page["after_key"]
    assert means == {"bag": 60, "hat": 20, "tie": 5}
