"""What a `dense_vector` field accepts, refuses and keeps."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.mapping.mapping import Mapping
from tamis.settings import IndexSettings
from tamis.view.loose import loose_view
from tests.vectors.support import create, ids, load, search, vector_field

UNINDEXED = Mapping({"properties": {"v": vector_field(dims=3, index=False)}}, IndexSettings({}))


def mapping_of(node, index):
    return node.ok("GET", f"/{index}/_mapping")[index]["mappings"].get("properties")


def reasons(error):
    return error["reason"] + (reasons(error["caused_by"]) if "caused_by" in error else "")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e18, 1e18) | st.integers(-(2**40), 2**40), min_size=3, max_size=3))
def test_a_segment_holds_the_nearest_float32s(numbers):
    [segment] = loose_view(UNINDEXED, json.dumps({"v": numbers}).encode()).segments
    assert segment.vectors("v").matrix.tolist() == [np.array(numbers, np.float32).tolist()]


@pytest.mark.parametrize(
    ("parameters", "value", "complaint"),
    [
        ({}, "[1, 2]", "different number of dimensions [2]"),
        ({}, "[1, 2, 3, 4]", "different number of dimensions [4]"),
        ({}, "[]", "different number of dimensions [0]"),
        ({}, "[0, 0.0, -0.0]", "zero magnitude"),
        ({}, "[1e-30, 0, 0]", "zero magnitude"),
        ({}, "[1, NaN, 3]", "Unexpected character ('N')"),
        ({}, "[1, 1e39, 3]", "infinite"),
        ({}, "[1e30, 1, 3]", "infinite"),
        ({}, f"[1, {10**400}, 3]", "failed to parse"),
        ({}, '[1, "2", 3]', "flat array of numbers"),
        ({}, "[1, null, 3]", "flat array of numbers"),
        ({}, "[1, true, 3]", "flat array of numbers"),
        ({}, "[[1, 2]]", "flat array of numbers"),
        ({}, '"010203"', "flat array of numbers"),
        ({}, '{"a": 1}', "found an object"),
        ({"similarity": "dot_product"}, "[1, 1, 0]", "unit-length"),
        ({"element_type": "byte"}, "[1, 128, 0]", "integers between"),
        ({"element_type": "byte"}, "[1, 1.5, 0]", "integers between"),
        ({"element_type": "byte"}, '"01zz03"', "hexadecimal"),
    ],
)
def test_a_bad_vector_fails_only_its_document(node, parameters, value, complaint):
    index = create(node, {"v": vector_field(dims=3, **parameters)})
    good = '{"index":{"_id":"%d"}}\n{"v":[0,1,0]}\n'
    body = good % 1 + '{"index":{}}\n{"new":1,"v":' + value + "}\n" + good % 2
    items = [item["index"] for item in node.ok("POST", f"/{index}/_bulk?refresh=true", body)["items"]]
    assert [item["status"] for item in items] == [201, 400, 201]
    assert complaint in reasons(items[1]["error"])
    assert ids(search(node, index, knn={"field": "v", "query_vector": [0, 1, 0]})) == [1, 2]
    assert list(mapping_of(node, index)) == ["v"]


@pytest.mark.parametrize(
    "document",
    [
        {"a": [{"v": [1, 2]}, {"v": [3, 4]}]},
        {"a": [{"v": [1e-70, 2]}, {"v": [3, 4]}]},
        {"a.v": [1, 2], "a": {"v": [3, 4]}},
        {"n": [{"v": [1, 2]}, {"v": [3, 4]}]},
    ],
)
def test_a_row_holds_one_vector(node, document):
    inside = {"properties": {"v": vector_field(dims=2)}}
    index = create(node, {"a": inside, "n": {"type": "nested", "include_in_root": True, **inside}})
    status, _, reason = node.refusal("POST", f"/{index}/_doc", document)
    assert status == 400 and "multiple values" in reason


def test_the_first_valid_vector_gives_the_dims(node):
    index = create(node, {"v": vector_field()})
    assert ids(search(node, index, knn={"field": "v", "query_vector": [1]})) == []
    values = [None, [], [0, 0], "text", [1] * 5000, [1, 2, 3], [1, 2]]
    lines = [line for value in values for line in ({"index": {}}, {"v": value})]
    statuses = [item["index"]["status"] for item in node.ok("POST", f"/{index}/_bulk", lines)["items"]]
    assert statuses == [201, 400, 400, 400, 400, 201, 400]
    assert mapping_of(node, index) == {"v": vector_field(dims=3, index=True, similarity="cosine")}
    assert node.refusal("PUT", f"/{index}/_mapping", {"properties": {"v": vector_field(dims=4)}})[0] == 400


def test_shards_agree_on_the_dims(node):
    index = create(node, {"v": vector_field()}, shards=4)
    lines = [line for key in range(40) for line in ({"index": {"_id": str(key)}}, {"v": [1.5] * (1 + key % 5)})]
    items = [item["index"] for item in node.ok("POST", f"/{index}/_bulk?refresh=true", lines)["items"]]
    dims = mapping_of(node, index)["v"]["dims"]
    assert [item["status"] for item in items] == [201 if 1 + key % 5 == dims else 400 for key in range(40)]
    assert len(ids(search(node, index, knn={"field": "v", "query_vector": [1] * dims}))) == 8


def test_the_embedded_api_takes_arrays(db):
    index = db.create_index("notes", {"v": "dense_vector"})
    index.add({"v": np.array([1, 0], np.float32)}, id="east")
    index.add({"v": np.array([0, 1], np.float32)}, id="north")
    hits = index.search({"knn": {"field": "v", "query_vector": np.array([0.1, 1])}}, size=1)
    assert [hit.id for hit in hits] == ["north"]


def test_a_long_array_of_floats_is_mapped_as_a_vector(node):
    index = create(node, {})
    load(node, index, {1: {"long": [0.5] * 128, "short": [0.5] * 127, "whole": [1] * 128, "deep": [[0.5] * 128]}})
    types = {name: field["type"] for name, field in mapping_of(node, index).items()}
    assert types == {"long": "dense_vector", "short": "float", "whole": "long", "deep": "float"}


@pytest.mark.parametrize(
    "properties",
    [
        {"v": vector_field(dims=0)},
        {"v": vector_field(dims=4097)},
        {"v": vector_field(similarity="hamming")},
        {"v": vector_field(element_type="bit")},
        {"v": vector_field(index=False, similarity="cosine")},
        {"v": vector_field(index_options={"m": 8})},
        {"v": vector_field(index_options={"type": "flat", "m": 8})},
        {"v": vector_field(index_options={"type": "hnsw", "m": 1})},
        {"v": vector_field(fields={"raw": {"type": "keyword"}})},
        {"v": vector_field(), "n": {"type": "float", "copy_to": "v"}},
    ],
)
def test_a_bad_mapping_is_refused(node, properties):
    assert node.refusal("PUT", "/refused", {"mappings": {"properties": properties}})[0] == 400


def test_hits_without_a_source_have_their_ids(node):
    """Documents this large are not decompressed for that."""
    index = create(node, {"v": vector_field(), "parts": {"type": "nested"}})
    vectors = np.random.default_rng(0).normal(size=(30, 2000)).round(2).tolist()
    for keys in (range(20), range(10, 30)):
        load(node, index, {f"é{key}": {"v": vectors[key], "parts": [{}] * (key % 2)} for key in keys})
    knn = {"field": "v", "query_vector": vectors[15], "k": 30}
    bare, whole = (search(node, index, knn=knn, size=30, _source=wanted)["hits"]["hits"] for wanted in (False, True))
    assert len(bare) == 30 and [hit["_id"] for hit in bare] == [hit["_id"] for hit in whole]


def test_other_features_see_the_field(node):
    index = create(node, {"v": vector_field(), "b": vector_field(element_type="byte", index=False)})
    load(node, index, {1: {"v": [0.5, -2], "b": "01ff"}, 2: {"text": "none"}})
    reply = search(node, index, query={"exists": {"field": "v"}}, fields=["v"])
    assert [hit["fields"] for hit in reply["hits"]["hits"]] == [{"v": [0.5, -2]}]
    assert ids(search(node, index, query={"query_string": {"query": "none"}})) == [2]
    assert mapping_of(node, index)["b"] == vector_field(dims=2, element_type="byte", index=False)
    for body in ({"sort": "v"}, {"query": {"term": {"v": 1}}}, {"docvalue_fields": ["v"]}):
        assert node.refusal("POST", f"/{index}/_search", body)[0] == 400
