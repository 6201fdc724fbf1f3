"""`subobjects: false`: dots are part of the fields' names, so `time` and `time.max` can both hold values."""

import pytest

from tests.api.harness import api
from tests.search.support import fill, hits, ids

__all__ = ["api"]

SPELLINGS = {
    "leaf first": {"time": 1, "time.max": 9, "time.min.ms": 2},
    "leaf last": {"time.min.ms": 2, "time.max": 9, "time": 1},
    "as objects": {"time": [{"max": 9, "min": {"ms": 2}, "none": {}}], "time.": 1},
}
FIELDS = {name: {"type": "long"} for name in ("time", "time.max", "time.min.ms")}


@pytest.mark.parametrize("first", SPELLINGS)
@pytest.mark.parametrize("prefix", ["", "metrics."])
def test_any_spelling_maps_the_same_leaves(api, first, prefix):
    documents = {name: SPELLINGS[name] for name in (first, *SPELLINGS)}
    if prefix:
        fill(api, "m", {id_: {"metrics": each} for id_, each in documents.items()}, {"metrics": {"subobjects": False}})
    else:
        fill(api, "m", documents, subobjects=False)
    mapping = api.ok("GET", "/m/_mapping")["m"]["mappings"]
    assert (mapping["properties"]["metrics"] if prefix else mapping) == {"subobjects": False, "properties": FIELDS}
    expected = {f"{prefix}time": [1], f"{prefix}time.max": [9], f"{prefix}time.min.ms": [2]}
    for source in ("fields", "docvalue_fields"):
        assert [hit["fields"] for hit in hits(api, "/m/_search", {source: [f"{prefix}time*"]})] == [expected] * 3


def test_a_refused_document_leaves_nothing_behind(api):
    fill(api, "m", {"1": {"a.b": 1}}, subobjects=False)
    documents = [{"a": 1, "c.d": 1, "a.b": "word"}, {"c": "text", "c.keyword": 3}, {"a.b": 2, "a": "word", "c.d": 3}]
    items = api.ok("POST", "/m/_bulk?refresh", [line for each in documents for line in ({"index": {}}, each)])["items"]
    assert [item["index"]["status"] for item in items] == [400, 400, 201]
    assert len(ids(api, "/m/_search?q=%2Ba.b:2+%2Ba:word+%2Bc.d:3")) == 1


def test_mappings_are_flattened_and_keep_their_strictness(api):
    fields = {"a": {"properties": {"b": {"type": "long"}}}, "at": "geo_point"}
    fill(api, "m", {"1": {"a": {"b": 1}, "at": {"lat": 1, "lon": 2}}}, fields, subobjects=False, dynamic="strict")
    assert api.refusal("PUT", "/m/_doc/2", {"a": 1})[1] == "strict_dynamic_mapping_exception"
    api.ok("PUT", "/m/_mapping", {"properties": {"a": {"type": "long"}, "a.c": {"type": "long"}}})
    api.ok("PUT", "/m/_doc/2", {"a": 1, "a.b": 2, "a.c": 3})
    assert list(api.ok("GET", "/m/_mapping")["m"]["mappings"]["properties"]) == ["a", "a.b", "a.c", "at"]
    assert api.refusal("PUT", "/m/_mapping", {"subobjects": True})[0] == 400
