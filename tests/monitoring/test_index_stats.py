"""Each figure moves by exactly what was done."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.node.monitoring.figures import add_up
from tamis.shard import stats


def total(api, query=""):
    return api.ok("GET", f"/_stats?{query}")["_all"]["total"]


def pick(figures, *names):
    return tuple(figures[name] for name in names)


def test_writes_and_gets_are_counted(api):
    api.ok("POST", "/a/_bulk", [line for n in "123" for line in ({"index": {"_id": n}}, {"n": 1})])
    assert api.call("PUT", "/a/_create/1", {"n": 1})[0] == 409
    assert api.call("PUT", "/a/_doc/4", {"n": "many"})[0] == 400
    api.ok("POST", "/a/_update/1", {"doc": {"n": 1}})
    api.ok("DELETE", "/a/_doc/3")
    api.ok("POST", "/a/_mget", {"ids": ["1", "2", "3"]})
    figures = total(api)
    assert pick(figures["indexing"], "index_total", "index_failed", "noop_update_total", "delete_total") == (3, 2, 1, 1)
    assert pick(figures["get"], "total", "exists_total", "missing_total", "current") == (3, 2, 1, 0)
    assert (figures["bulk"]["total_operations"], figures["translog"]["uncommitted_operations"]) == (5, 4)
    api.ok("POST", "/a/_flush")
    assert pick(total(api)["translog"], "operations", "uncommitted_operations") == (0, 0)


def test_searches_count_on_each_shard_and_in_their_groups(api):
    api.ok("PUT", "/a", {"settings": {"number_of_shards": 2}})
    api.ok("PUT", "/a/_doc/1?refresh=true", {"t": "word"})
    api.ok("POST", "/a/_search", {"stats": ["shop", "shop", "blog"]})
    api.ok("GET", "/a/_search?stats=shop,other")
    api.ok("POST", "/a/_search", {"suggest": {"s": {"text": "wort", "term": {"field": "t"}}}})
    assert api.call("GET", "/a/_search?sort=t")[0] == 400
    search = total(api, "groups=shop,b*")["search"]
    assert pick(search, "query_total", "fetch_total", "suggest_total", "query_current") == (6, 2, 2, 0)
    assert {name: group["query_total"] for name, group in search["groups"].items()} == {"shop": 4, "blog": 2}
    assert "groups" not in total(api)["search"]

    scroll_id = api.ok("GET", "/a/_search?scroll=1m")["_scroll_id"]
    assert pick(total(api)["search"], "open_contexts", "scroll_total") == (2, 0)
    api.ok("DELETE", "/_search/scroll", {"scroll_id": scroll_id})
    assert pick(total(api)["search"], "open_contexts", "scroll_total") == (0, 2)


def test_groups_are_bounded(api, monkeypatch):
    monkeypatch.setattr(stats, "MAX_GROUPS", 2)
    api.ok("PUT", "/a")
    api.ok("GET", "/a/_search?stats=x,y,z")
    assert list(total(api, "groups=_all")["search"]["groups"]) == ["x", "y"]
    assert "at most [255]" in api.refusal("GET", f"/a/_search?stats={'x' * 256}")[2]


def test_the_request_cache_ignores_groups(api):
    api.ok("PUT", "/a/_doc/1?refresh=true", {"n": 1})
    for group in "xyz":
        api.ok("GET", f"/a/_search?size=0&stats={group}")
    cache = total(api)["request_cache"]
    assert (*pick(cache, "miss_count", "hit_count"), cache["memory_size_in_bytes"] > 0) == (1, 2, True)


def test_fielddata_counts_once_it_is_loaded(api):
    text = {"type": "text", "fielddata": True}
    api.ok("PUT", "/a", {"mappings": {"properties": {"t": text, "u": text, "c": {"type": "completion"}}}})
    api.ok("PUT", "/a/_doc/1?refresh=true", {"t": "one two", "u": "three", "c": "four"})
    assert total(api)["fielddata"] == {"memory_size_in_bytes": 0, "evictions": 0}
    api.ok("GET", "/a/_search?sort=t")
    fielddata, completion = pick(total(api, "fields=*"), "fielddata", "completion")
    assert fielddata["fields"] == {"t": {"memory_size_in_bytes": fielddata["memory_size_in_bytes"]}}
    assert completion["fields"] == {"c": {"size_in_bytes": completion["size_in_bytes"]}}
    assert "fields" not in total(api, "fielddata_fields=t")["completion"]
    assert api.ok("GET", "/_cat/fielddata?h=field,size&bytes=b").split() == [
        "t",
        str(fielddata["memory_size_in_bytes"]),
    ]


def test_segments_are_the_files_on_the_disk(api):
    api.ok("POST", "/a/_bulk?refresh=true", [line for n in range(20) for line in ({"index": {"_id": n}}, {"n": n})])
    api.ok("POST", "/a/_flush")
    api.ok("PUT", "/a/_doc/1?refresh=true", {"n": 1})
    [copy] = api.ok("GET", "/a/_segments")["indices"]["a"]["shards"]["0"]
    old, new = pick(copy["segments"], "_0", "_1")
    assert [pick(each, "num_docs", "deleted_docs", "committed") for each in (old, new)] == [
        (19, 1, True),
        (1, 0, False),
    ]
    [file] = api.path.rglob(new["attributes"]["file"])
    assert file.stat().st_size == new["size_in_bytes"]
    assert api.ok("GET", "/_cat/segments?h=seg,dc,ic&s=dc").split() == ["_1", "1", "false", "_0", "19", "true"]
    figures = total(api, "include_segment_file_sizes")
    sections = sum(each["size_in_bytes"] for each in figures["segments"]["file_sizes"].values())
    assert 0 < sections < figures["store"]["size_in_bytes"] == old["size_in_bytes"] + new["size_in_bytes"]


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("/_stats/serch", "request [/_stats/serch] contains unrecognized metric: [serch] -> did you mean [search]?"),
        ("/_stats/_all,docs", "contains _all and individual metrics"),
        ("/_nodes/stats/os/docs", "but indices stats not requested"),
        ("/_nodes/stats/indices/doc", "unrecognized index metric: [doc]"),
        ("/_nodes/hot_threads?type=block", "[cpu]"),
        ("/_nodes/hot_threads?interval=1d", "between [1ms] and [1m]"),
    ],
)
def test_refusals(api, target, reason):
    status, _, given_reason = api.refusal("GET", target)
    assert status == 400 and reason in given_reason


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), st.dictionaries(st.sampled_from("xy"), st.integers()))))
def test_figures_add_up_in_any_grouping_and_stay_unchanged(parts):
    before = repr(parts)
    assert add_up(parts) == add_up([add_up(parts[1::2]), add_up(parts[::2])])
    assert repr(parts) == before
