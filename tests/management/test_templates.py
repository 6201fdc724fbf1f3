"""What the three kinds of template make of a new index, and which of them are refused."""

from itertools import product

import pytest

from tamis.wildcards import matches, overlap


def fields(**types):
    return {"properties": {name.replace("_", "."): {"type": kind} for name, kind in types.items()}}


def test_components_then_the_template_then_the_request(api):
    base = {"settings": {"number_of_shards": 2, "priority": 3}, "mappings": fields(a="text", user_id="long")}
    api.ok("PUT", "/_component_template/base", {"template": base})
    own = {"mappings": fields(a="keyword", user_name="text"), "aliases": {"{index}-all": {}}}
    api.ok("PUT", "/_index_template/logs", {"index_patterns": "logs-*", "composed_of": ["base"], "template": own})
    api.ok("PUT", "/_template/old", {"index_patterns": "*", "mappings": fields(legacy="long")})
    api.restart()
    simulated = api.ok("POST", "/_index_template/_simulate_index/logs-1")
    api.ok("PUT", "/logs-1", {"settings": {"priority": None}})
    made = api.ok("GET", "/logs-1")["logs-1"]
    user = {"properties": {"id": {"type": "long"}, "name": {"type": "text"}}}
    assert (
        made["mappings"]
        == simulated["template"]["mappings"]
        == {"properties": {"a": {"type": "keyword"}, "user": user}}
    )
    assert made["aliases"] == {"logs-1-all": {}}
    assert (made["settings"]["index"]["number_of_shards"], made["settings"]["index"].get("priority")) == ("2", None)
    assert simulated["overlapping"] == [{"name": "old", "index_patterns": ["*"]}]


def test_legacy_templates_add_up_in_order_for_an_index_made_by_a_write(api):
    api.ok("PUT", "/_template/a", {"index_patterns": "x*", "order": 2, "mappings": fields(n="keyword")})
    api.ok("PUT", "/_template/b", {"index_patterns": "*", "order": 1, "mappings": fields(n="long", m="long")})
    api.ok("POST", "/x/_doc", {"n": 1})
    assert api.ok("GET", "/x/_mapping")["x"]["mappings"] == fields(m="long", n="keyword")


def test_a_template_overrules_auto_create(api):
    api.ok("PUT", "/_cluster/settings", {"persistent": {"action.auto_create_index": "no*"}})
    for name, is_allowed in (("yes", True), ("no", False)):
        api.ok("PUT", f"/_index_template/{name}", {"index_patterns": f"{name}*", "allow_auto_create": is_allowed})
    assert [api.call("POST", f"/{name}/_doc", {})[0] for name in ("yes", "no")] == [201, 404]


@pytest.mark.parametrize(
    ("method", "path", "body", "problem"),
    [
        ("PUT", "/_index_template/b", {"index_patterns": "*-1"}, "same priority"),
        ("PUT", "/_index_template/b", {"index_patterns": "b*", "composed_of": ["no"]}, "do not exist"),
        ("PUT", "/_index_template/b", {"index_patterns": "b*", "template": {"mappings": fields(n="no")}}, "[no]"),
        ("PUT", "/_index_template/a?create", {"index_patterns": "a*"}, "already exists"),
        ("PUT", "/_template/b", {"index_patterns": "b*", "settings": {"nonsense": 1}}, "unknown setting"),
        ("PUT", "/_component_template/part", {"template": {}}, "invalid composable template [a]"),
        ("DELETE", "/_component_template/part", None, "still in use"),
    ],
)
def test_a_change_that_would_break_new_indices_is_refused(api, method, path, body, problem):
    api.ok("PUT", "/_component_template/part", {"template": {"mappings": fields(n="long")}})
    sorted_by_n = {"settings": {"sort.field": "n"}}
    api.ok("PUT", "/_index_template/a", {"index_patterns": "a*", "composed_of": ["part"], "template": sorted_by_n})
    status, _, reason = api.refusal(method, path, body)
    assert status == 400
    assert problem in reason


def test_patterns_overlap_if_some_name_matches_both():
    def words(letters, longest):
        return ["".join(word) for length in range(longest + 1) for word in product(letters, repeat=length)]

    matched = {pattern: {name for name in words("ab", 6) if matches(pattern, name)} for pattern in words("ab*", 3)}
    for first, second in product(matched, repeat=2):
        assert overlap(first, second) == bool(matched[first] & matched[second]), (first, second)
