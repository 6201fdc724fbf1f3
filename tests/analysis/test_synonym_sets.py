"""The `_synonyms` API, and the filters that name its sets."""

from tests.api.harness import api
from tests.search.support import ids

__all__ = ["api"]


def index_body(**parameters):
    rules = {"type": "synonym_graph", "synonyms_set": "places", "updateable": True, **parameters}
    analysis = {"filter": {"it": rules}, "analyzer": {"mine": {"tokenizer": "standard", "filter": ["it"]}}}
    field = {"type": "text", "analyzer": "standard", "search_analyzer": "mine"}
    return {"settings": {"analysis": analysis}, "mappings": {"properties": {"t": field}}}


def finds(api, text):
    return ids(api, "/shop/_search", {"query": {"match_phrase": {"t": text}}}) == ["1"]


def test_a_change_of_rules_reaches_searches_at_once(api):
    status, reply = api.call("PUT", "/_synonyms/places", {"synonyms_set": [{"id": "b", "synonyms": "ny, new york"}]})
    assert (status, reply["result"]) == (201, "created")
    api.ok("PUT", "/shop", index_body())
    api.ok("PUT", "/shop/_doc/1?refresh", {"t": "new york pizza"})
    assert (finds(api, "ny pizza"), finds(api, "nyc pizza")) == (True, False)

    reply = api.ok("PUT", "/_synonyms/places/a", {"synonyms": "nyc => new york"})
    [details] = reply["reload_analyzers_details"]["reload_details"]
    assert (reply["result"], details["index"], details["reloaded_analyzers"]) == ("created", "shop", ["mine"])
    assert api.ok("GET", "/_synonyms/places?from=1") == {
        "count": 2,
        "synonyms_set": [{"id": "b", "synonyms": "ny, new york"}],
    }
    assert api.ok("DELETE", "/_synonyms/places/b")["result"] == "deleted"
    api.restart()
    assert (finds(api, "ny pizza"), finds(api, "nyc pizza")) == (False, True)
    assert api.ok("GET", "/_synonyms") == {"count": 1, "results": [{"synonyms_set": "places", "count": 1}]}
    assert api.ok("GET", "/_synonyms/places/a") == {"id": "a", "synonyms": "nyc => new york"}

    assert "following indices: shop" in api.refusal("DELETE", "/_synonyms/places")[2]
    api.ok("DELETE", "/shop")
    api.ok("DELETE", "/_synonyms/places")
    assert api.refusal("GET", "/_synonyms/places")[:2] == (404, "resource_not_found_exception")


def test_what_is_refused(api):
    assert "[places] not found" in api.refusal("PUT", "/shop", index_body())[2]
    assert api.refusal("PUT", "/_synonyms/places/a", {"synonyms": "a, b"})[0] == 404
    for rule in ("", " , ", "a =>", "a => b => c", "a, b\nc, d"):
        refusal = api.refusal("PUT", "/_synonyms/places", {"synonyms_set": [{"synonyms": rule}]})
        assert refusal[:2] == (400, "action_request_validation_exception")
    api.ok("PUT", "/_synonyms/places", {"synonyms_set": []})
    assert "only at search time" in api.refusal("PUT", "/shop", index_body(updateable=False))[2]
    assert api.refusal("DELETE", "/_synonyms/places/a")[0] == 404
