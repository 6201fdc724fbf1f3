"""Interval rules that repeat, and those that a script filters. The hits are OpenSearch 2.19.1's."""

import pytest

from tests.search.support import fill, ids, root_cause


@pytest.fixture
def matching(api):
    fill(api, "texts", {text: {"t": text} for text in ("a a", "a a a", "a b a", "b b a b b a")}, {"t": "text"})
    return lambda rule: sorted(ids(api, "/texts/_search", {"query": {"intervals": {"t": rule}}}))


def test_repeats_of_a_rule_may_overlap(matching):
    twice = {"match": {"query": "a a"}}
    assert matching({"all_of": {"intervals": [twice, twice]}}) == ["a a a"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("interval.gaps == params.gaps", ["a b a"]),
        ("interval.start > 0", ["a a a", "b b a b b a"]),
        ("interval.end == 1", ["a a", "a a a"]),
        ("false", []),
    ],
)
def test_a_script_chooses_intervals(matching, source, expected):
    script = {"source": source, "params": {"gaps": 1}}
    assert matching({"match": {"query": "a a", "filter": {"script": script}}}) == expected


def test_a_script_sees_only_the_interval(api, matching):
    rule = {"match": {"query": "a", "filter": {"script": {"source": "doc.t.size() > 0"}}}}
    assert root_cause(api, "/texts/_search", {"query": {"intervals": {"t": rule}}})[:2] == (400, "script_exception")
