"""Sorted searches. The sort values that they expect are those of OpenSearch 2.19.1, where it has the feature."""

import random

import pytest

from tests.search.support import fill, hits, ids, root_cause

MAX_LONG, MAX_INT = 2**63 - 1, 2**31 - 1
# For each type: a value, how it is shown, and how a missing one is shown when it sorts last going up.
SHOWN = {
    "long": (2**60 + 1, 2**60 + 1, MAX_LONG),
    "integer": (-7, -7, MAX_INT),
    "unsigned_long": (2**63 + 5, 2**63 + 5, 2**64 - 1),
    "double": (1.1, 1.1, "Infinity"),
    "float": (1.1, 1.1, "Infinity"),
    "half_float": (1.1, 1.0996094, "Infinity"),
    "date": ("2020-01-01", 1577836800000, MAX_LONG),
    "boolean": (True, 1, MAX_INT),
    "ip": ("1.2.3.4", "1.2.3.4", None),
    "keyword": ("été", "été", None),
}


def sort_values(api, target, sort):
    return [hit["sort"] for hit in hits(api, target, {"sort": sort})]


def test_each_type_shows_its_values(api):
    fill(api, "all", {"none": {}, "full": {kind: SHOWN[kind][0] for kind in SHOWN}}, {kind: kind for kind in SHOWN})
    for kind, (_, shown, missing) in SHOWN.items():
        assert sort_values(api, "/all/_search", kind) == [[shown], [missing]], kind
    assert sort_values(api, "/all/_search", {"long": "desc"})[1] == [-MAX_LONG - 1]
    assert sort_values(api, "/all/_search", {"float": {"missing": "_first"}})[0] == ["-Infinity"]
    assert sort_values(api, "/all/_search", {"float": {"missing": 0.7}}) == [[0.7], [1.1]]
    assert sort_values(api, "/all/_search", {"integer": {"missing": MAX_LONG}}) == [[-7], [MAX_LONG]]
    assert sort_values(api, "/all/_search", {"keyword": {"missing": "abc"}}) == [["abc"], ["été"]]
    assert sort_values(api, "/all/_search", {"integer": {"numeric_type": "double"}}) == [[-7.0], ["Infinity"]]
    by_day = {"date": {"format": "dd.MM.yyyy", "missing": 0}}
    assert sort_values(api, "/all/_search", by_day) == [["01.01.1970"], ["01.01.2020"]]


@pytest.mark.parametrize("shards", [1, 3])
def test_random_sorts_and_pages_equal_pythons(api, shards):
    rng = random.Random(shards)
    pools = {"tag": ["a", "ab", "b", "é"], "price": [-2.5, 0.0, 0.25, 9.0], "stock": [-3, 0, 2**40]}
    documents = {
        str(number): {"number": number, **{field: rng.sample(pool, rng.randrange(3)) for field, pool in pools.items()}}
        for number in range(60)
    }
    fill(api, "shop", documents, {"number": "long", "tag": "keyword", "price": "float", "stock": "long"}, shards)
    for _ in range(60):
        clauses = [
            (field, rng.choice(["asc", "desc"]), rng.choice([min, max]), rng.choice(["_first", "_last"]))
            for field in rng.sample(sorted(pools), rng.randint(1, 3))
        ]
        expected = list(documents)
        for field, order, mode, missing in reversed(clauses):
            absent = [id_ for id_ in expected if not documents[id_][field]]
            keys = {id_: mode(documents[id_][field]) for id_ in expected if documents[id_][field]}
            present = sorted(keys, key=keys.get, reverse=order == "desc")
            expected = absent + present if missing == "_first" else present + absent
        sort = [{field: {"order": order, "mode": mode.__name__, "missing": end}} for field, order, mode, end in clauses]
        offset, size = rng.randrange(50), rng.randrange(20)
        body = {"sort": [*sort, "number"], "from": offset, "size": size}
        assert ids(api, "/shop/_search", body) == expected[offset : offset + size], body


def test_numbers_of_different_types_merge_exactly(api):
    fill(api, "longs", {"a": {"n": 2}, "d": {"n": 2**53 + 1}, "none": {}}, {"n": "long"})
    fill(api, "doubles", {"b": {"n": 2.5}, "c": {"n": 2**53}, "e": {"n": 1e30}}, {"n": "double"})
    assert ids(api, "/longs,doubles/_search?sort=n") == ["a", "b", "c", "d", "e", "none"]
    assert ids(api, "/longs,doubles/_search?sort=n:desc") == ["e", "d", "c", "b", "a", "none"]


def test_numbers_and_strings_do_not_merge(api):
    fill(api, "numbers", {"1": {"code": 1}}, {"code": "long"})
    fill(api, "strings", {"2": {"code": "x"}}, {"code": "keyword"})
    status, _, reason = root_cause(api, "/_search?sort=code")
    assert status == 400
    assert "[code]; the field has incompatible sort types" in reason


def test_unmapped_type_stands_in_for_the_field(api):
    fill(api, "bare", {"bare": {}})
    fill(api, "dated", {"dated": {"at": 5}}, {"at": "date"})
    assert sort_values(api, "/_search", {"at": {"unmapped_type": "date"}}) == [[5], [MAX_LONG]]
    assert sort_values(api, "/bare/_search", {"at": {"unmapped_type": "keyword", "missing": "x"}}) == [["x"]]
    assert sort_values(api, "/_search", {"_index": "desc"}) == [["dated"], ["bare"]]


def test_scores_are_left_out_of_a_sort_unless_wanted(library):
    body = {"query": {"match": {"title": "whale"}}, "size": 1}
    by_score = library.ok("POST", "/one/_search", {**body, "sort": ["_score"]})["hits"]
    plain = library.ok("POST", "/one/_search", {**body, "sort": "year"})["hits"]
    tracked = library.ok("POST", "/one/_search", {**body, "sort": "year", "track_scores": True})["hits"]
    assert "sort" not in by_score["hits"][0]
    assert (plain["max_score"], plain["hits"][0]["_score"]) == (None, None)
    assert 0 < tracked["hits"][0]["_score"] < tracked["max_score"] == by_score["max_score"]
    [best] = hits(library, "/one/_search", {**body, "sort": ["_score", {"year": "desc"}]})
    assert best["sort"] == [by_score["max_score"], 1929]
    assert ids(library, "/one/_search", {**body, "sort": {"_score": "asc"}}) == ["1"]


@pytest.mark.parametrize(
    ("sort", "named"),
    [
        ("title", "Please use a keyword field"),
        ("_id", "_id field is disallowed"),
        ("nonesuch", "No mapping found for [nonesuch]"),
        ([3], "malformed sort format"),
        (["year"] * 1025, "may have [1024] clauses"),
        ({"year": "up"}, "[up] is not one of [asc, desc]"),
        ({"year": 1}, "[order]"),
        ({"year": {"ordre": "asc"}}, "unknown field [ordre]"),
        ({"year": {"missing": "some"}}, '"some"'),
        ({"year": {"missing": [1]}}, "[missing]"),
        ({"year": {"format": "yyyy"}}, "does not support custom formats"),
        ({"nonesuch": {"unmapped_type": "colour"}}, "[colour]"),
        ({"_geo_distance": {}}, "takes one field"),
    ],
)
def test_bad_sorts_name_their_cause(library, sort, named):
    status, _, reason = root_cause(library, "/four/_search", {"sort": sort})
    assert status == 400
    assert named in reason
