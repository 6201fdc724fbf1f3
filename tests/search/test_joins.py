"""Nested objects, parents and children, and their inner hits."""

import pytest

from tests.search.support import fill, hits, ids, root_cause

REPLIES = {"type": "nested", "properties": {"by": {"type": "keyword", "store": True}}}
COMMENTS = {"type": "nested", "properties": {"by": {"type": "keyword"}, "stars": {"type": "long"}, "replies": REPLIES}}
POSTS = {
    "a": {"comments": [{"by": "ann", "stars": 1}, None, {"by": "bob", "stars": 5, "replies": [{}, {"by": "cy"}]}]},
    "b": {"comments": {"by": "ann", "stars": 4, "price": 1.10}},
    "c": {"comments.by": "dee"},
    "d": {"title": "none"},
}
FAMILY = {"type": "join", "relations": {"question": "answer"}}


def nested(query, path="comments", **options):
    return {"nested": {"path": path, "query": query, **options}}


def inner(hit, name):
    return hit["inner_hits"][name]["hits"]["hits"]


@pytest.fixture
def blog(api):
    fill(api, "blog", POSTS, {"comments": COMMENTS})
    return api


def test_conditions_hold_within_one_object(blog):
    both = {"bool": {"must": [{"term": {"comments.by": "ann"}}, {"range": {"comments.stars": {"gt": 3}}}]}}
    assert ids(blog, "/blog/_search", {"query": nested(both)}) == ["b"]
    assert ids(blog, "/blog/_search", {"query": both}) == []
    blog.ok("DELETE", "/blog/_doc/b?refresh")
    assert ids(blog, "/blog/_search", {"query": nested(both)}) == []


@pytest.mark.parametrize(("mode", "score"), [("avg", 3), ("sum", 6), ("max", 5), ("min", 1), ("none", 0)])
def test_score_modes_and_their_explanation(blog, mode, score):
    stars = {"function_score": {"field_value_factor": {"field": "comments.stars", "missing": 0}}}
    query = {"bool": {"must": nested(stars, score_mode=mode), "filter": {"ids": {"values": "a"}}}}
    [hit] = hits(blog, "/blog/_search", {"query": query, "explain": True})
    assert hit["_score"] == hit["_explanation"]["details"][0]["value"] == score


def test_an_object_has_the_id_of_its_document(blog):
    for by_id in ({"ids": {"values": ["a", "d"]}}, {"term": {"_id": "a"}}):
        [hit] = hits(blog, "/blog/_search", {"query": nested(by_id, score_mode="sum"), "explain": True})
        assert (hit["_id"], hit["_score"]) == ("a", 2)


def test_inner_hits_at_two_levels(blog):
    reply = nested({"term": {"comments.replies.by": {"value": "cy", "_name": "cy"}}}, "comments.replies", inner_hits={})
    [hit] = hits(
        blog, "/blog/_search", {"query": nested(reply, inner_hits={"_source": "comments.by", "version": True})}
    )
    [comment] = inner(hit, "comments")
    assert (comment["_source"], comment["_nested"], comment["_version"]) == (
        {"by": "bob"},
        {"field": "comments", "offset": 1},
        1,
    )
    [found] = inner(comment, "comments.replies")
    assert (found["_id"], found["_source"], found["matched_queries"]) == ("a", {"by": "cy"}, ["cy"])
    assert found["_nested"] == {"field": "comments", "offset": 1, "_nested": {"field": "replies", "offset": 1}}


def test_inner_hits_are_sorted_and_paged(blog):
    options = {"sort": {"comments.stars": "desc"}, "from": 1, "docvalue_fields": ["comments.by"]}
    search = {"query": nested({"match_all": {}}, inner_hits=options)}
    found = hits(blog, "/blog/_search?rest_total_hits_as_int", search)
    assert [hit["inner_hits"]["comments"]["hits"]["total"] for hit in found] == [2, 1, 1]
    assert [(each["sort"], each["fields"]) for each in inner(found[0], "comments")] == [([1], {"comments.by": ["ann"]})]
    [hit] = hits(blog, "/blog/_search", {"query": nested({"term": {"comments.by": "dee"}}, inner_hits={})})
    assert inner(hit, "comments")[0]["_source"] == {"by": "dee"}


def test_inner_hits_beside_runtime_fields(blog):
    runtime = {"seven": {"type": "long", "script": "emit(7)"}}
    search = {"query": nested({"term": {"comments.stars": 5}}, inner_hits={"_source": "*.stars"}), "fields": ["seven"]}
    [hit] = hits(blog, "/blog/_search", search | {"runtime_mappings": runtime})
    assert (hit["fields"], inner(hit, "comments")[0]["_source"]) == ({"seven": [7]}, {"stars": 5})


def test_stored_fields_of_an_object_need_no_source(api):
    fill(api, "blog", POSTS, {"comments": COMMENTS}, _source={"enabled": False})
    search = {"query": nested({"match_all": {}}, "comments.replies", inner_hits={"stored_fields": "*", "name": "r"})}
    [hit] = hits(api, "/blog/_search", search)
    assert [each.get("fields") for each in inner(hit, "r")] == [None, {"comments.replies.by": ["cy"]}]


def test_fields_keep_objects_apart(blog):
    [hit] = hits(blog, "/blog/_search", {"query": {"ids": {"values": "a"}}, "fields": ["*by"]})
    assert hit["fields"] == {"comments": [{"by": ["ann"]}, {"by": ["bob"], "replies": [{"by": ["cy"]}]}]}


@pytest.mark.parametrize(
    ("sort", "values"),
    [
        ({"comments.stars": {"mode": "sum", "missing": 0}}, [0, 0, 4, 6]),
        ({"comments.stars": {"mode": "max", "missing": 9, "nested": {"max_children": 1}}}, [1, 4, 9, 9]),
        ({"comments.by": {"nested": {"filter": {"term": {"comments.stars": 5}}}}}, ["bob", None, None, None]),
        (
            {"_script": {"type": "number", "script": "doc['comments.stars'].size()", "mode": "sum"}},
            [0, 1, 2, "Infinity"],
        ),
    ],
)
def test_nested_sorts(blog, sort, values):
    [(name, options)] = sort.items()
    options = options | {"nested": {"path": "comments", **options.get("nested", {})}}
    assert [hit["sort"][0] for hit in hits(blog, "/blog/_search", {"sort": {name: options}})] == values


@pytest.mark.parametrize(
    ("search", "reason"),
    [
        ({"query": nested({"match_all": {}}, "title")}, "failed to find nested object under path [title]"),
        ({"query": nested(nested({"match_all": {}}))}, "does not lie inside"),
        ({"query": nested({"match_all": {}}, inner_hits={"size": 101})}, "Inner result window is too large"),
        ({"query": nested({"match_all": {}}, inner_hits={"query": {}})}, "unknown field [query]"),
        ({"query": {"has_child": {"type": "x", "query": {"match_all": {}}}}}, "no join field"),
        ({"sort": "comments.stars"}, "it is mandatory to set the [nested] option"),
    ],
)
def test_refusals(blog, search, reason):
    status, _, given = root_cause(blog, "/blog/_search", search)
    assert status == 400
    assert reason in given


def test_a_family_across_segments(api):
    fill(api, "qa", {"1": {"family": "question"}, "2": {"family": {"name": "question"}}}, {"family": FAMILY})
    for number, parent in (("3", 1), ("4", "1"), ("5", "gone"), ("6", "3")):
        api.ok("PUT", f"/qa/_doc/{number}?routing=x&refresh", {"family": {"name": "answer", "parent": parent}})
    api.ok("PUT", "/qa/_doc/1?refresh", {"family": "question", "edited": True})
    everything = {"query": {"match_all": {}}, "inner_hits": {}}
    [hit] = hits(api, "/qa/_search", {"query": {"has_child": {"type": "answer", "score_mode": "sum", **everything}}})
    assert (hit["_id"], hit["_score"], [each["_id"] for each in inner(hit, "answer")]) == ("1", 2, ["3", "4"])
    found = hits(api, "/qa/_search", {"query": {"has_parent": {"parent_type": "question", **everything}}})
    assert [(hit["_id"], inner(hit, "question")[0]["_source"]["edited"]) for hit in found] == [("3", True), ("4", True)]
    assert ids(api, "/qa/_search", {"query": {"parent_id": {"type": "answer", "id": "gone"}}}) == ["5"]


@pytest.mark.parametrize(
    ("target", "value", "reason"),
    [
        ("1", {"name": "answer", "parent": "1"}, "[routing] is missing"),
        ("1?routing=1", "answer", "[parent] is missing"),
        ("1", "uncle", "unknown join name [uncle]"),
        ("1", ["question", "question"], "multiple values"),
    ],
)
def test_bad_family_members(api, target, value, reason):
    api.ok("PUT", "/qa", {"mappings": {"properties": {"family": FAMILY}}})
    status, reply = api.call("PUT", f"/qa/_doc/{target}", {"family": value})
    assert status == 400
    assert reason in reply["error"]["caused_by"]["reason"]


def test_relations_may_only_grow(api):
    api.ok("PUT", "/qa", {"mappings": {"properties": {"family": FAMILY}}})

    def update(relations):
        return api.call("PUT", "/qa/_mapping", {"properties": {"family": {"type": "join", "relations": relations}}})[0]

    assert update({"question": ["answer", "comment"], "user": "badge"}) == 200
    assert update({"question": "answer"}) == 400
    assert update({"question": ["answer", "comment"], "user": "badge", "answer": "vote"}) == 400


def test_expensive_queries_can_be_forbidden(blog):
    blog.ok("PUT", "/_cluster/settings", {"transient": {"search.allow_expensive_queries": False}})
    for query in (nested({"match_all": {}}), {"prefix": {"title": "n"}}, {"range": {"title": {"gt": "a"}}}):
        assert "search.allow_expensive_queries" in root_cause(blog, "/blog/_search", {"query": query})[2]
    assert ids(blog, "/blog/_search", {"query": {"match": {"title": "none"}}}) == ["d"]
