"""Value sources, limits, errors, and how aggregations go with the rest of a search."""

import gc
import time

import pytest

from tamis.aggs.rows import Rows
from tests.api.harness import Client

BIG = 2**63 + 1
TYPES = {
    "name": "keyword", "text": "text", "n": "long", "huge": "unsigned_long", "ratio": "float", "on": "boolean",
    "at": "date", "nanos": "date_nanos", "ip": "ip", "labels": "flattened", "span": "integer_range",
    "place": "geo_point",
}  # fmt: skip
DOCUMENTS = [
    {"name": "ash", "n": 1, "huge": BIG, "ratio": 0.5, "on": True, "at": "2024-03-30T23:30:00Z", "ip": "10.0.0.1"},
    {"name": "ash", "n": [2, 2, 5], "huge": BIG + 1, "on": True, "at": "2024-03-31T22:30:00Z", "text": "tall tree"},
    {"name": "oak", "n": 9, "ratio": -1.5, "on": False, "at": "2024-04-02T10:00:00Z", "ip": "::1", "text": "tree"},
    {"nanos": "2024-01-01T00:00:00.001999Z", "labels": {"a": "x", "b": "y"}, "span": {"gte": 3, "lte": 12}},
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    client = Client(tmp_path_factory.mktemp("trees"))
    mappings = {"properties": {name: {"type": kind} for name, kind in TYPES.items()}}
    for shards in (1, 2):
        client.ok("PUT", f"/t{shards}", {"settings": {"number_of_shards": shards}, "mappings": mappings})
        lines = [line for number, each in enumerate(DOCUMENTS) for line in ({"index": {"_id": number}}, each)]
        assert not client.ok("POST", f"/t{shards}/_bulk?refresh=true", lines)["errors"]
    client.ok("PUT", "/other/_doc/1?refresh=true", {"n": 1.5, "name": 7, "_doc_count": 10})
    yield client
    client.close()


@pytest.fixture(params=["t1", "t2"])
def result(client, request):
    def result(definition, index=request.param, **body):
        return client.ok("POST", f"/{index}/_search", {"aggs": {"it": definition}, **body})["aggregations"]["it"]

    return result


def counts(result):
    return [(bucket.get("key_as_string", bucket["key"]), bucket["doc_count"]) for bucket in result["buckets"]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"field": "n"}, [(1, 1), (2, 1), (5, 1), (9, 1)]),
        ({"field": "n", "missing": 2.5, "size": 3}, [(1.0, 1), (2.0, 1), (2.5, 1)]),
        ({"field": "n", "format": "00.0", "include": [2, "9"]}, [("02.0", 1), ("09.0", 1)]),
        ({"field": "huge", "exclude": [BIG]}, [(BIG + 1, 1)]),
        ({"field": "ratio"}, [(-1.5, 1), (0.5, 1)]),
        ({"field": "on", "missing": "false"}, [("false", 2), ("true", 2)]),
        ({"field": "at", "format": "MM-dd", "time_zone": "+02:00", "size": 1}, [("03-31", 1)]),
        ({"field": "nanos"}, [("2024-01-01T00:00:00.001Z", 1)]),
        ({"field": "ip", "missing": "10.0.0.1"}, [("10.0.0.1", 3), ("::1", 1)]),
        ({"field": "labels.b"}, [("y", 1)]),
        ({"field": "name", "include": "[a-o].*", "exclude": "a.h", "missing": "elm"}, [("elm", 1), ("oak", 1)]),
        ({"script": "doc['n'].size() > 1 ? 0.0 : -0.0", "value_type": "double"}, [(-0.0, 3), (0.0, 1)]),
        ({"field": "absent"}, []),
        ({"field": "absent", "missing": 3, "value_type": "long"}, [(3, 4)]),
        ({"field": "name", "script": "_value.toUpperCase()"}, [("ASH", 2), ("OAK", 1)]),
        ({"field": "n", "script": "_value % 2"}, [(1.0, 3), (0.0, 1)]),
        ({"script": "doc['name']", "missing": "none"}, [("ash", 2), ("none", 1), ("oak", 1)]),
        ({"script": "doc['n'].size()"}, [("1", 2), ("0", 1), ("3", 1)]),
        ({"script": "doc['n'].size() * 4611686018427387L", "value_type": "long", "size": 1}, [(4611686018427387, 2)]),
    ],
)
def test_terms_of_every_source(result, options, expected):
    found = result({"terms": options, "aggs": {"all": {"filter": {"match_all": {}}}}})
    assert counts(found) == expected
    assert all(bucket["all"]["doc_count"] == bucket["doc_count"] for bucket in found["buckets"])


def test_partitions_part_the_terms(result):
    for field, count in (("name", 2), ("n", 4)):
        parts = [{"field": field, "include": {"partition": number, "num_partitions": 3}} for number in range(3)]
        keys = [key for options in parts for key, _ in counts(result({"terms": options}))]
        assert len(keys) == len(set(keys)) == count


def test_histograms_fill_gaps_within_their_bounds(result):
    days = {"field": "at", "calendar_interval": "day", "time_zone": "Europe/Paris", "format": "MM-dd"}
    assert counts(result({"date_histogram": days})) == [("03-31", 1), ("04-01", 1), ("04-02", 1)]
    days = {"field": "at", "calendar_interval": "1d", "format": "yyyy-MM-dd", "order": {"_key": "desc"}}
    bounds = {"extended_bounds": {"min": "2024-03-31"}, "hard_bounds": {"min": "2024-03-31", "max": "2024-04-03"}}
    assert counts(result({"date_histogram": days | bounds})) == [
        ("2024-04-02", 1),
        ("2024-04-01", 0),
        ("2024-03-31", 1),
    ]
    keyed = result(
        {"histogram": {"field": "n", "interval": 4, "offset": 1, "extended_bounds": {"max": 13}, "keyed": True}}
    )
    assert {name: each["doc_count"] for name, each in keyed["buckets"].items()} == {
        "1.0": 2,
        "5.0": 1,
        "9.0": 1,
        "13.0": 0,
    }
    assert counts(result({"histogram": {"field": "span", "interval": 5}})) == [(0, 1), (5, 1), (10, 1)]


def test_metrics_of_few_values_are_exact(result):
    assert result({"percentiles": {"field": "n", "percents": [50, 87.5]}})["values"] == {"50.0": 2, "87.5": 7}
    assert result({"max": {"field": "at"}})["value_as_string"] == "2024-04-02T10:00:00.000Z"
    assert result({"min": {"field": "absent"}}) == {"value": None}
    assert result({"sum": {"script": "0.1"}, "meta": {"unit": "m"}}) == {"meta": {"unit": "m"}, "value": 0.4}
    assert result({"extended_stats": {"field": "ratio", "sigma": 3}})["std_deviation_bounds"]["upper"] == 2.5
    assert (
        result({"sum": {"script": "_score"}}, query={"constant_score": {"filter": {"match_all": {}}, "boost": 2}})[
            "value"
        ]
        == 8
    )


def test_indices_may_map_a_field_differently(client, result):
    assert counts(result({"terms": {"field": "n", "size": 2}}, "t2,other")) == [(1.5, 10), (1.0, 1)]
    assert counts(result({"terms": {"field": "_index"}}, "t2,other")) == [("other", 10), ("t2", 4)]
    assert "two different types" in str(
        client.call("POST", "/t1,other/_search", {"aggs": {"a": {"terms": {"field": "name"}}}})
    )


def test_a_shard_that_fails_midway_is_left_out_of_everything(client):
    inner = {"sum": {"script": "doc['on'].size()"}}
    reply = client.ok(
        "POST", "/t2,other/_search", {"aggs": {"a": {"terms": {"field": "n", "size": 1}, "aggs": {"b": inner}}}}
    )
    assert (reply["_shards"]["failed"], reply["hits"]["total"]["value"]) == (1, 4)
    assert reply["aggregations"]["a"]["buckets"] == [{"key": 1, "doc_count": 1, "b": {"value": 1}}]


def test_what_narrows_the_matches_narrows_the_aggregations(result):
    names = {"terms": {"field": "name"}}
    assert counts(result(names, post_filter={"term": {"name": "oak"}}, collapse={"field": "name"})) == [
        ("ash", 2),
        ("oak", 1),
    ]
    scored = {"function_score": {"field_value_factor": {"field": "n", "missing": 0}}}
    assert counts(result(names, query=scored, min_score=2)) == [("ash", 1), ("oak", 1)]
    assert counts(result(names, "t1", terminate_after=1)) == [("ash", 1)]
    lookup = {"terms": {"name": {"index": "t1", "id": "2", "path": "name"}}}
    assert result({"filter": lookup}) == {"doc_count": 1}
    runtime = {"twice": {"type": "long", "script": "for (n in doc['n']) emit(2 * n)"}}
    twice = {"terms": {"field": "twice", "min_doc_count": 0, "size": 2}}
    assert counts(result(twice, runtime_mappings=runtime, query={"term": {"name": "oak"}})) == [(18, 1), (2, 0)]


@pytest.mark.parametrize("index", ["t1", "t2"])
def test_scrolls_profiles_and_typed_keys(client, index):
    body = {"size": 2, "aggs": {"a": {"terms": {"field": "n"}, "aggs": {"b": {"avg": {"field": "n"}}}}}}
    first = client.ok("POST", f"/{index}/_search?scroll=1m&typed_keys", body)
    assert first["aggregations"]["lterms#a"]["buckets"][0]["avg#b"] == {"value": 1}
    assert "aggregations" not in client.ok("POST", "/_search/scroll", {"scroll_id": first["_scroll_id"]})
    [profile] = client.ok("POST", f"/{index}/_search", body | {"profile": True})["profile"]["shards"][0]["aggregations"]
    assert (profile["description"], profile["children"][0]["description"]) == ("a", "b")
    assert profile["time_in_nanos"] > 0


@pytest.mark.parametrize("index", ["t1", "t2"])
@pytest.mark.parametrize(
    ("definition", "complaint"),
    [
        ({"date_histogram": {"field": "at", "fixed_interval": "1ms"}}, "too_many_buckets_exception"),
        ({"histogram": {"field": "n", "interval": 1e-300}}, "too_many_buckets_exception"),
        (
            {
                "terms": {"field": "name"},
                "aggs": {
                    "b": {"histogram": {"field": "absent", "interval": 1, "extended_bounds": {"min": 0, "max": 40_000}}}
                },
            },
            "too_many_buckets_exception",
        ),
        ({"terms": {"field": "text"}}, "Fielddata is disabled on [text]"),
        ({"sum": {"field": "name"}}, "Field [name] of type [keyword] is not supported for aggregation [sum]"),
        ({"terms": {"field": "place"}}, "is not supported for aggregation [terms]"),
        ({"terms": {"field": "name", "sise": 3}}, "[terms] unknown field [sise]"),
        ({"terms": {"field": "name", "order": {"b": "asc"}}}, "Invalid aggregation order path [b]"),
        (
            {"terms": {"field": "name", "order": {"b": "asc"}}, "aggs": {"b": {"stats": {"field": "n"}}}},
            "a metric name must be",
        ),
        ({"sum": {"field": "n"}, "aggs": {"b": {"sum": {"field": "n"}}}}, "cannot accept sub-aggregations"),
        ({"sum": {"field": "n", "missing": "many"}}, "For input string"),
        ({"sum": {"script": "'many'"}}, "Unsupported script value"),
        ({"summ": {}}, "Unknown aggregation type [summ]"),
        ({"date_histogram": {"field": "at", "calendar_interval": "2d"}}, "could not be parsed as a calendar interval"),
        ({"percentiles": {"field": "ratio", "hdr": {}}}, "Negative values are not supported"),
    ],
)
def test_refusals(client, index, definition, complaint):
    body = {"aggs": {"a": definition}}
    status, reply = client.call("POST", f"/{index}/_search?allow_partial_search_results=false", body)
    assert status == 400
    assert complaint in str(reply)


def test_memory_is_refused_before_it_is_taken(client):
    status, reply = client.call(
        "POST", "/t1/_search", {"aggs": {"a": {"histogram": {"field": "span", "interval": 1e-9}}}}
    )
    assert (status, reply["error"]["root_cause"][0]["type"]) == (429, "circuit_breaking_exception")


def test_the_embedded_index_aggregates(db):
    index = db.create_index("trees")
    index.add({"height": 3})
    index.add({"height": 5})
    assert index.aggregate({"mean": {"avg": {"field": "height"}}}, "height:>0") == {"mean": {"value": 4}}


@pytest.mark.parametrize("index", ["t1", "t2"])
def test_a_search_leaves_no_feed_to_the_garbage_collector(client, index):
    inner = {"top": {"top_hits": {}}, "sum": {"sum": {"script": "1"}}}
    gc.collect()
    gc.disable()
    try:
        before = sum(isinstance(each, Rows) for each in gc.get_objects())
        client.ok("POST", f"/{index}/_search", {"aggs": {"a": {"terms": {"field": "name"}, "aggs": inner}}})
        deadline = time.monotonic() + 10  # a thread of the pool may not have let go yet
        while sum(isinstance(each, Rows) for each in gc.get_objects()) > before:
            assert time.monotonic() < deadline
            time.sleep(0.05)
    finally:
        gc.enable()
