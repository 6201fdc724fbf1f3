"""Administering indices."""

import pytest

from tamis.query import filter_cache

TEXT = {"type": "text", "fields": {"raw": {"type": "keyword"}}}


def test_an_index_keeps_its_definition_across_a_restart(api):
    api.ok("PUT", "/a", {"settings": {"number_of_shards": 2}, "mappings": {"properties": {"title": TEXT}}})
    api.ok("PUT", "/a/_mapping", {"properties": {"year": {"type": "integer"}}})
    api.ok("PUT", "/a/_settings", {"index": {"refresh_interval": "5s"}})
    api.restart()
    index = api.ok("GET", "/a")["a"]
    assert index["mappings"] == {"properties": {"title": TEXT, "year": {"type": "integer"}}}
    assert index["settings"]["index"].items() >= {"number_of_shards": "2", "refresh_interval": "5s"}.items()
    assert api.refusal("PUT", "/a")[1] == "resource_already_exists_exception"


def test_the_settings_read_from_one_index_can_create_another(api):
    api.ok("PUT", "/a", {"settings": {"number_of_shards": 2}})
    api.ok("PUT", "/b", api.ok("GET", "/a")["a"])
    a, b = (index["settings"]["index"] for index in api.ok("GET", "/a,b").values())
    assert (b["number_of_shards"], b["provided_name"]) == ("2", "b")
    assert a["uuid"] != b["uuid"]


@pytest.mark.parametrize(
    "name", ["Upper", "_a", "-a", "a%2Fb", "a%20b", "a,b", "a*", "%2E%2E", "a%00", "a:b", "é" * 128]
)
def test_a_bad_name_is_refused(api, name):
    assert api.refusal("PUT", f"/{name}")[:2] == (400, "invalid_index_name_exception")


@pytest.mark.parametrize(
    "body",
    [
        {"setting": {}},
        {"settings": 3},
        {"settings": {"colour": "red"}},
        {"settings": {"analysis": {"analyzer": {"mine": {"tokenizer": "unheard_of"}}}}},
        {"settings": {"analysis": {"analyzer": "mine"}}},
        {"settings": {"similarity": {"mine": {"type": "unheard_of"}}}},
        {"mappings": {"properties": {"f": {"type": "unheard_of"}}}},
        {"aliases": {"a": {}}},
    ],
)
def test_a_bad_definition_creates_nothing(api, body):
    assert api.refusal("PUT", "/a", body)[0] == 400
    assert api.call("HEAD", "/a")[0] == 404


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("_all", ["a1", "a2", "b"]),
        ("%2A", ["a1", "a2", "b"]),
        ("a*,-a2,b", ["a1", "b"]),
        ("*,-a*", ["b"]),
        ("z*", []),
        ("b,z?ignore_unavailable", ["b"]),
        ("a*?expand_wildcards=all", ["a1", "a2", "ahidden"]),
        ("ahidden", ["ahidden"]),
        ("a*?expand_wildcards=none", []),
        ("b,z", 404),
        ("b,z*?allow_no_indices=false", 404),
        ("a*?expand_wildcards=ajar", 400),
    ],
)
def test_names_and_wildcards(api, expression, expected):
    for name in ("a1", "a2", "b", "ahidden"):
        api.ok("PUT", f"/{name}", {"settings": {"hidden": name == "ahidden"}})
    status, found = api.call("GET", f"/{expression}")
    assert (list(found) if status == 200 else status) == expected


def test_deleting_takes_names_unless_the_cluster_allows_wildcards(api):
    for name in "abc":
        api.ok("PUT", f"/{name}")
    for expression in ("_all", "*", "a,b*", ","):
        assert api.refusal("DELETE", f"/{expression}")[0] == 400
    assert api.refusal("DELETE", "/a,z")[0] == 404
    api.ok("DELETE", "/c")
    assert list(api.ok("GET", "/_all")) == ["a", "b"]
    api.ok("PUT", "/_cluster/settings", {"transient": {"action.destructive_requires_name": False}})
    api.ok("DELETE", "/*")
    assert list((api.path / "indices").iterdir()) == []


def test_a_change_to_several_indices_is_all_or_nothing(api):
    api.ok("PUT", "/a")
    api.ok("PUT", "/b", {"mappings": {"properties": {"f": {"type": "long"}}}})
    assert api.refusal("PUT", "/a,b/_mapping", {"properties": {"f": {"type": "text"}}})[0] == 400
    assert api.ok("GET", "/a/_mapping") == {"a": {"mappings": {}}}
    assert "non dynamic" in api.refusal("PUT", "/a/_settings", {"number_of_shards": 2})[2]


def test_settings_by_name_and_with_defaults(api):
    api.ok("PUT", "/a")
    assert api.ok("GET", "/a/_settings/index.max_result_*?include_defaults&flat_settings") == {
        "a": {"settings": {}, "defaults": {"index.max_result_window": "10000"}}
    }


def test_field_mappings_and_their_analysis(api):
    api.ok("PUT", "/a", {"mappings": {"properties": {"book.title": TEXT, "year": {"type": "long"}}}})
    assert api.ok("GET", "/a/_mapping/field/book.*")["a"]["mappings"] == {
        "book.title": {"full_name": "book.title", "mapping": {"title": TEXT}},
        "book.title.raw": {"full_name": "book.title.raw", "mapping": {"raw": {"type": "keyword"}}},
    }
    for field, expected in (("book.title", ["a", "b"]), ("book.title.raw", ["A b"])):
        tokens = api.ok("POST", "/a/_analyze", {"field": field, "text": "A b"})["tokens"]
        assert [token["token"] for token in tokens] == expected
    assert api.refusal("POST", "/a/_analyze", {"field": "year", "text": "1"})[0] == 400


def test_refresh_flush_and_force_merge_show_in_the_statistics(api):
    def figures():
        return api.ok("GET", "/a/_stats")["indices"]["a"]["primaries"]

    api.ok("PUT", "/a", {"settings": {"refresh_interval": -1}})
    for number in range(3):
        api.ok("PUT", f"/a/_doc/{number}", {"n": number})
        assert api.ok("POST", "/a/_refresh") == {"_shards": {"total": 2, "successful": 1, "failed": 0}}
    assert (figures()["docs"]["count"], figures()["segments"]["count"], figures()["translog"]["operations"]) == (
        3,
        3,
        3,
    )
    api.ok("POST", "/a/_flush")
    assert figures()["translog"]["operations"] == 0
    api.ok("POST", "/a/_forcemerge?max_num_segments=1")
    assert (figures()["segments"]["count"], figures()["merges"]["total_docs"]) == (1, 3)
    assert list(api.ok("GET", "/a/_stats/store?human")["_all"]["total"]["store"])[:2] == ["size", "size_in_bytes"]


def test_cat_indices(api):
    api.ok("PUT", "/long-name", {"settings": {"number_of_shards": 10, "number_of_replicas": 0}})
    api.ok("PUT", "/a/_doc/1?refresh", {"n": 1})
    assert api.ok("GET", "/_cat/indices?v&h=i,pri,health&s=pri:desc").splitlines() == [
        "i         pri health",
        "long-name  10 green",
        "a           1 yellow",
    ]
    [row] = api.ok("GET", "/_cat/indices?format=json&health=yellow&bytes=b")
    assert (row["index"], row["docs.count"], row["store.size"].isdigit()) == ("a", "1", True)
    assert api.ok("GET", "/_cat/indices/z*") == ""


def test_tools_that_probe_find_no_aliases_streams_or_templates(api):
    api.ok("PUT", "/a")
    assert api.ok("GET", "/_alias") == api.ok("GET", "/a/_alias") == {"a": {"aliases": {}}}
    assert api.ok("GET", "/a/_alias/*") == {}
    assert api.ok("GET", "/_data_stream/*?expand_wildcards=all") == {"data_streams": []}
    assert api.ok("GET", "/_index_template") == {"index_templates": []}
    for kind in ("_alias", "a/_alias", "_data_stream", "_template", "_index_template", "_component_template"):
        assert api.send("GET", f"/{kind}/named").status == 404
    assert api.send("PUT", "/_data_stream/named").status == 400
    assert api.send("GET", "/absent/_alias").status == api.send("HEAD", "/_alias/*").status == 404


def test_clearing_caches_touches_only_those_named(api, monkeypatch):
    def cached(name):
        answers = api.ok("GET", f"/{name}/_stats")["_all"]["total"]["request_cache"]["memory_size_in_bytes"]
        [segment] = api.node.indices[name].shard(0).view.segments
        return answers > 0, any(owner and owner[0] == segment.path for owner, _ in filter_cache._CACHE._entries)

    monkeypatch.setattr(filter_cache, "LEAST_ROWS", 0)
    for name in "ab":
        api.ok("PUT", f"/{name}/_doc/1?refresh", {"word": "cached"})
        for size in (1, 0):
            api.ok(
                "POST", f"/{name}/_search?size={size}", {"query": {"bool": {"filter": {"regexp": {"word": "c.*d"}}}}}
            )
    assert api.ok("POST", "/a/_cache/clear?request=true&fielddata=true")["_shards"]["successful"] == 1
    assert cached("a") == (False, True)
    api.ok("POST", "/a/_cache/clear")
    assert (cached("a"), cached("b")) == ((False, False), (True, True))
    api.ok("PUT", "/b/_mapping", {"properties": {"text": {"type": "text", "fielddata": True}}})
    assert "cannot be cleared" in api.refusal("POST", "/_cache/clear?fields=text")[2]
