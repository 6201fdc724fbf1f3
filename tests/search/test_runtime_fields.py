"""Runtime fields that documents add, and those that a timeout cuts short."""

import pytest

from tests.search.support import fill, hits, ids

SLOW = "long sum = 0; for (int i = 0; i < 3000; i++) { sum += params._source.n } "


def mapping_of(api):
    return api.ok("GET", "/logs/_mapping")["logs"]["mappings"]


def test_unknown_fields_become_runtime_fields(api):
    documents = {"1": {"n": 1, "share": 0.5, "host": {"name": "Big One"}}, "2": {"n": 2, "day": "2024/01/02"}}
    fill(api, "logs", documents, dynamic="runtime")
    api.restart()
    types = {name: field["type"] for name, field in mapping_of(api)["runtime"].items()}
    assert types == {"n": "long", "share": "double", "host.name": "keyword", "day": "date"}
    assert ids(api, "/logs/_search", {"query": {"term": {"host.name": "Big One"}}}) == ["1"]
    assert ids(api, "/logs/_search", {"query": {"range": {"day": {"gte": "2024/01/01"}}}}) == ["2"]
    assert ids(api, "/logs/_search", {"sort": {"n": "desc"}}) == ["2", "1"]


def test_a_template_may_make_runtime_fields(api):
    template = {"addresses": {"match": "ip*", "runtime": {"type": "ip"}}}
    fill(api, "logs", {"1": {"ip": "10.1.2.3", "n": 1}}, dynamic_templates=[template])
    assert (mapping_of(api)["runtime"], list(mapping_of(api)["properties"])) == ({"ip": {"type": "ip"}}, ["n"])
    assert ids(api, "/logs/_search", {"query": {"term": {"ip": "10.0.0.0/8"}}}) == ["1"]


def test_a_runtime_field_keeps_its_name_from_being_mapped(api):
    runtime = {"n": {"type": "long"}, "host.port": {"type": "long"}}
    fill(api, "logs", {"1": {"n": 1, "host": {"port": 80}}}, runtime=runtime)
    assert mapping_of(api)["properties"] == {"host": {"type": "object"}}


def test_a_refused_document_adds_no_runtime_field(api):
    api.ok("PUT", "/logs", {"settings": {"mapping.total_fields.limit": 2}, "mappings": {"dynamic": "runtime"}})
    lines = [{"index": {}}, {"a": 1, "b": 2, "c": 3}, {"index": {}}, {"d": 4}]
    refused, _ = api.ok("POST", "/logs/_bulk", lines)["items"]
    assert "Limit of total fields [2]" in refused["index"]["error"]["reason"]
    assert list(mapping_of(api)["runtime"]) == ["d"]


@pytest.mark.parametrize(
    "search",
    [
        {"query": {"bool": {"must_not": {"exists": {"field": "slow"}}}}},
        {"sort": "slow", "fields": ["slow"], "size": 1},
        {"sort": {"_script": {"type": "string", "script": SLOW + "return 'a' + sum"}}, "size": 1},
    ],
)
def test_a_timeout_stops_scripts_and_gives_no_wrong_hit(api, search):
    runtime = {"slow": {"type": "long", "script": SLOW + "emit(sum)"}}
    fill(api, "logs", {str(number): {"n": number} for number in range(5000)}, runtime=runtime)
    reply = api.ok("POST", "/logs/_search", search | {"timeout": "50ms"})
    assert (reply["timed_out"], reply["hits"]["hits"]) == (True, [])
    [hit] = hits(api, "/logs/_search", {"query": {"ids": {"values": ["2"]}}, "fields": ["slow"]})
    assert hit["fields"] == {"slow": [6000]}
