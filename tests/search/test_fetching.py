"""What a hit carries."""

import pytest

from tests.api.harness import Client
from tests.search.support import fill, hits, root_cause

SOURCE = {"title": "whale tale 1", "year": 1901, "even": False}


@pytest.mark.parametrize(
    ("options", "members"),
    [
        ({"_source": False}, {"_id": "1"}),
        ({"_source": "ye*"}, {"_id": "1", "_source": {"year": 1901}}),
        ({"_source": {"excludes": ["*"]}}, {"_id": "1", "_source": {}}),
        ({"stored_fields": []}, {"_id": "1"}),
        ({"stored_fields": "_none_"}, {}),
        ({"stored_fields": ["year", "_source"]}, {"_id": "1", "_source": SOURCE}),
        ({"stored_fields": "*"}, {"_id": "1", "fields": {"title": ["whale tale 1"]}}),
        ({"_source": False, "version": True}, {"_id": "1", "_version": 1}),
        ({"_source": False, "seq_no_primary_term": True}, {"_id": "1", "_seq_no": 1, "_primary_term": 1}),
    ],
)
def test_members_of_a_hit(library, options, members):
    found = hits(library, "/one/_search", {"query": {"ids": {"values": ["1"]}}, **options})
    assert found == [{"_index": "one", "_score": 1.0, **members}]


def test_source_comes_back_byte_for_byte(api):
    source = '{ "price" : 1.50, "big": 1e2, "name":"\\u00e9" }'
    api.ok("PUT", "/shop/_doc/1?refresh=true", source)
    assert source.encode() in api.send("GET", "/shop/_search").body


def test_routing_and_ignored_fields(api):
    fill(api, "shop", {"sound": {"stock": 1}}, {"stock": {"type": "integer", "ignore_malformed": True}})
    api.ok("PUT", "/shop/_doc/odd?routing=north&refresh=true", {"stock": "lots"})
    sound, odd = hits(api, "/shop/_search")
    assert (odd["_routing"], odd["_ignored"]) == ("north", ["stock"])
    assert not sound.keys() & {"_routing", "_ignored"}


def test_what_the_mapping_keeps_out_of_the_source_stays_out(api):
    document = {"1": {"name": "Ada", "secret": "x"}}
    fill(api, "filtered", document, _source={"excludes": ["secret"]})
    fill(api, "off", document, {"name": {"type": "keyword", "store": True}}, _source={"enabled": False})
    assert hits(api, "/filtered/_search?_source=*")[0]["_source"] == {"name": "Ada"}
    [hit] = hits(api, "/off/_search?stored_fields=name,_source")
    assert (hit.get("_source"), hit["fields"]) == (None, {"name": ["Ada"]})


def test_score_has_the_digits_of_a_float32(api):
    fill(api, "single", {"1": {"title": "whale"}})
    assert b'"_score":0.2876821,' in api.send("GET", "/single/_search?q=title:whale").body


def test_a_page_over_the_memory_budget_is_refused(tmp_path):
    api = Client(tmp_path / "data", {"indices.breaker.request.limit": "1mb"})
    try:
        fill(api, "big", {"0": {}}, enabled=False)
        for number in range(1, 6):
            api.ok("PUT", f"/big/_doc/{number}?refresh=true", {"text": "x" * 300_000})
        assert root_cause(api, "/big/_search")[:2] == (429, "circuit_breaking_exception")
        assert len(hits(api, "/big/_search?size=2")) == 2
    finally:
        api.close()
