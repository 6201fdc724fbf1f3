"""The body and the parameters of `_search` and `_count`."""

import pytest

from tests.search.support import fill, hits, ids, root_cause

WHALE = {"query": {"match": {"title": "whale"}}}


def test_reply_has_elasticsearchs_shape(library):
    reply = library.ok("GET", "/one/_search", {"query": {"ids": {"values": ["5"]}}})
    assert reply.pop("took") >= 0
    source = {"title": "tale 5", "year": 1905, "even": False}
    assert reply == {
        "timed_out": False,
        "_shards": {"total": 1, "successful": 1, "skipped": 0, "failed": 0},
        "hits": {
            "total": {"value": 1, "relation": "eq"},
            "max_score": 1.0,
            "hits": [{"_index": "one", "_id": "5", "_score": 1.0, "_source": source}],
        },
    }


@pytest.mark.parametrize("index", ["one", "four"])
@pytest.mark.parametrize(
    ("tracked", "total"),
    [
        (True, {"value": 24, "relation": "eq"}),
        (24, {"value": 24, "relation": "eq"}),
        (23, {"value": 23, "relation": "gte"}),
        ("5", {"value": 5, "relation": "gte"}),
        (0, {"value": 0, "relation": "gte"}),
        (False, None),
    ],
)
@pytest.mark.parametrize("extra", [{}, {"size": 0}, {"sort": "year", "size": 1}])
def test_track_total_hits(library, index, tracked, total, extra):
    reply = library.ok("POST", f"/{index}/_search", {**WHALE, **extra, "track_total_hits": tracked})
    assert reply["hits"].get("total") == total


def test_total_as_an_integer(library):
    assert library.ok("GET", "/four/_search?rest_total_hits_as_int")["hits"]["total"] == 30
    assert library.ok("GET", "/four/_search?rest_total_hits_as_int&track_total_hits=false")["hits"]["total"] == -1
    assert "not accurate, got 5" in root_cause(library, "/four/_search?rest_total_hits_as_int&track_total_hits=5")[2]


def test_counting_stops_at_ten_thousand_unless_asked(api):
    fill(api, "many", {str(number): {} for number in range(10_001)})
    assert api.ok("GET", "/many/_search")["hits"]["total"] == {"value": 10_000, "relation": "gte"}
    assert api.ok("GET", "/many/_search?rest_total_hits_as_int=true")["hits"]["total"] == 10_001
    assert api.ok("GET", "/many/_count")["count"] == 10_001
    assert len(set(ids(api, "/many/_search?size=10000"))) == 10_000


def test_url_parameters_win_over_the_body(library):
    body = {"size": 1, "sort": "year", "query": {"match_none": {}}, "_source": "title"}
    found = hits(library, "/four/_search?q=even:true&sort=year:desc&from=1&size=2&_source=year", body)
    assert [hit["_source"] for hit in found] == [{"year": 1926}, {"year": 1924}]


def test_query_string_parameters(library):
    assert ids(library, "/one/_search?q=whale+7&df=title&default_operator=AND") == ["7"]
    assert ids(library, "/one/_search?q=year:soon&lenient=true") == []


def test_quoted_numbers_and_keys_that_ask_for_nothing(library):
    assert len(hits(library, "/one/_search", {"size": "3", "from": 1.0, "aggs": {}, "explain": False})) == 3


def test_page_past_the_end_is_empty(library):
    reply = library.ok("GET", "/four/_search?from=50")["hits"]
    assert (reply["hits"], reply["total"]["value"], reply["max_score"]) == ([], 30, 1.0)


def test_result_window_is_a_live_setting(api):
    fill(api, "few", {"1": {}})
    assert "[10000] but was [10010]" in root_cause(api, "/few/_search?from=10000")[2]
    api.ok("PUT", "/few/_settings", {"max_result_window": 2_000_000_000})
    assert ids(api, "/few/_search?size=2000000000") == ids(api, "/few/_search?size=2000000000&sort=_doc") == ["1"]


@pytest.mark.parametrize(
    ("parameters", "body", "named"),
    [
        ("", {"match": {"title": "whale"}}, "Unknown key for a START_OBJECT in [match]"),
        ("", {"query": {"nonesuch": {}}}, "unknown query [nonesuch]"),
        ("", {"query": None}, "query malformed"),
        ("", {"size": -1}, "[size] parameter cannot be negative"),
        ("", {"size": 2**40}, "[size]"),
        ("", {"size": "many"}, 'For input string: "many" of [size]'),
        ("", {"size": True}, "[size]"),
        ("", {"from": 1.5}, "[from]"),
        ("", {"track_total_hits": -2}, "[track_total_hits]"),
        ("", {"timeout": 5}, "[timeout]"),
        ("", {"version": "yes"}, "[version]"),
        ("", {"_source": 3}, "[_source]"),
        ("", {"stored_fields": [1]}, "[stored_fields]"),
        ("", {"stored_fields": ["_none_", "title"]}, "cannot combine _none_"),
        ("", {"stored_fields": "_none_", "_source": True}, "cannot be disabled"),
        ("", {"ext": {"plugin": {}}}, "[ext] is not supported"),
        ("", '{"query":', "truncated"),
        ("from=-2", None, "[from] parameter cannot be negative"),
        ("df=title", None, "[df] needs the parameter [q]"),
        ("search_type=count", None, "No search type for [count]"),
        ("preference=_primary", None, "no Preference for [_primary]"),
        ("preference=_shards:x", None, "takes shard numbers"),
        ("preference=_only_nodes:elsewhere", None, "[elsewhere]"),
        ("request_cache=maybe", None, "[request_cache]"),
        ("sise=1", None, "did you mean [size]"),
    ],
)
def test_bad_requests_name_their_cause(library, parameters, body, named):
    status, _, reason = root_cause(library, f"/four/_search?{parameters}", body)
    assert status == 400
    assert named in reason


def test_malformed_query_is_refused_even_with_no_index_to_search(library):
    assert library.ok("POST", "/none*/_search", WHALE)["_shards"]["total"] == 0
    assert library.refusal("POST", "/none*/_search", {"query": {"nonesuch": {}}})[:2] == (400, "parsing_exception")


def test_count(library):
    shards = {"total": 4, "successful": 4, "skipped": 0, "failed": 0}
    assert library.ok("POST", "/four/_count", WHALE) == {"count": 24, "_shards": shards}
    assert library.ok("GET", "/_count?q=year:>=1928")["count"] == 4
    assert root_cause(library, "/one/_count", {"size": 1}) == (
        400,
        "parsing_exception",
        "request does not support [size]",
    )


def test_typed_urls_find_only_their_type(api):
    api.ok("PUT", "/blog/article/1?refresh=true", {"title": "whale"})
    assert ids(api, "/blog/article/_search") == ids(api, "/blog/comment,article/_search") == ["1"]
    assert ids(api, "/blog/comment/_search") == []
    assert api.ok("GET", "/blog/article/_count")["count"] == 1


def test_stats_groups_are_checked_and_change_nothing(library):
    assert library.ok("POST", "/one/_search", {"stats": ["shop"]})["hits"]["total"]["value"] == 30
    assert library.ok("GET", "/one/_search?stats=shop,home")["hits"]["total"]["value"] == 30
    assert root_cause(library, "/one/_search", {"stats": [{}]})[0] == 400
