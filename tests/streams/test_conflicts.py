"""No log line is lost to a mapping conflict."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.mapping.mapping import Mapping
from tamis.node.management.blueprints import blueprint_for, read_blueprint
from tamis.node.streams.built_in import BUILT_IN
from tamis.settings import IndexSettings

LOGS = "logs-app-default"
NOON = "2024-05-01T12:00:00Z"
FIRST = {"status": 200, "user": "ann", "host": {"name": "a"}, "client": {"ip": "::1"}, "up": True, "message": "hi"}
CONFLICTS = [
    ({"status": "fine"}, ["status"]),
    ({"status": [1, {"code": 2}, 10**30]}, ["status"]),
    ({"user": {"name": "bo"}}, ["user"]),
    ({"user.name": "bo"}, ["user"]),
    ({"message": {"text": "x"}}, ["message"]),
    ({"host": "b"}, ["host"]),
    ({"host": [3, {"name": "b"}]}, ["host"]),
    ({"client": {"ip": "-"}, "up": "maybe"}, ["client.ip", "up"]),
    ({"user": "x" * 40_000}, ["user"]),
    ({"_id": 5, " ": 1}, [" ", "_id"]),
    ({"data_stream": {"type": "metrics"}}, ["data_stream.type"]),
    ({"a." * 25 + "z": 1}, [("a." * 25) + "z"]),
    ({"twice": 1, "twice.over": 2}, ["twice"]),
]


def send(api, documents):
    lines = [line for each in documents for line in ({"create": {}}, each)]
    reply = api.ok("POST", f"/{LOGS}/_bulk?refresh", lines)
    assert not reply["errors"], reply


def find(api, number):
    (hit,) = api.ok("GET", f"/{LOGS}/_search?q=number:{number}")["hits"]["hits"]
    return hit


def test_a_value_that_does_not_fit_is_left_out_and_named(api):
    documents = [{"@timestamp": NOON, **fields, "number": number} for number, (fields, _) in enumerate(CONFLICTS)]
    send(api, [FIRST | {"number": 99}, *documents])
    assert "_ignored" not in find(api, 99)
    for number, (_, ignored) in enumerate(CONFLICTS):
        hit = find(api, number)
        assert (hit["_source"], sorted(hit["_ignored"])) == (documents[number], ignored)
    assert api.ok("GET", f"/{LOGS}/_count?q=_ignored:status")["count"] == 2


def test_fields_beyond_the_limit_are_left_out(api):
    send(api, [{f"f{number}": number for number in range(1100)} | {"number": 1}, {"f1": 1, "late": 1}])
    hits = api.ok("GET", f"/{LOGS}/_search?q=f1:1")["hits"]["hits"]
    assert ["f1099" in hits[0]["_ignored"], hits[1]["_ignored"]] == [True, ["late"]]
    limits = {"limit": 1, "ignore_dynamic_beyond_limit": True}
    api.ok("PUT", "/plain", {"settings": {"mapping.total_fields": limits}})
    api.ok("PUT", "/plain/_doc/1?refresh", {"a": 1, "b": 2})
    assert api.ok("GET", "/plain/_search")["hits"]["hits"][0]["_ignored"] == ["b"]
    assert api.send("PUT", "/plain/_doc/2", {"a": "x"}).status == 400


def test_a_document_without_a_timestamp_gets_the_time_of_its_arrival(api):
    send(api, [{"number": 1}, {"number": 2, "@timestamp": None}, {"number": 3, "@timestamp": NOON}])
    assert api.ok("POST", f"/{LOGS}/_count", {"query": {"range": {"@timestamp": {"gte": "now-1h"}}}})["count"] == 2
    assert find(api, 1)["_source"].keys() == {"number", "@timestamp"}


@pytest.mark.parametrize(
    "field", [{"type": "date"}, {"type": "date_nanos"}, {"type": "date", "format": "yyyy/MM/dd HH:mm:ss"}]
)
def test_a_document_with_an_unusable_timestamp_is_found_by_the_time_of_its_arrival(api, field):
    api.ok("PUT", "/_component_template/logs@custom", {"template": {"mappings": {"properties": {"@timestamp": field}}}})
    misfits = ["yesterday", "", True, {"$date": NOON}, ["a", None], [], None]
    send(api, [{"@timestamp": misfit, "number": number} for number, misfit in enumerate(misfits)])
    recent = {"query": {"range": {"@timestamp": {"gte": "now-1h", "lte": "now"}}}}
    assert api.ok("POST", f"/{LOGS}/_count", recent)["count"] == len(misfits)
    assert api.ok("GET", f"/{LOGS}/_count?q=_ignored:@timestamp")["count"] == 5
    assert find(api, 0)["_source"]["@timestamp"][1:] == ["yesterday"]


KEYS = st.sampled_from(["a", "b", "a.b", "b.a.", "ip", "message", "geo", "location", "_id", "", ".", "@timestamp.x"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4), min_size=1, max_size=6))
def test_any_json_object_is_taken_now_and_when_the_log_is_replayed(documents):
    blueprint = blueprint_for(BUILT_IN, LOGS, read_blueprint())
    mapping = Mapping.create(blueprint.mappings, IndexSettings(blueprint.settings))
    sources = [json.dumps(document | {"@timestamp": NOON}).encode() for document in documents]
    first = mapping.scan(sources, [""] * len(sources))
    stored = Mapping(first.mapping.to_dict(), mapping.settings)
    again = stored.scan(sources, [""] * len(sources))
    assert (first.errors, again.errors) == ({}, {})
    assert again.mapping.to_dict() == stored.to_dict()
