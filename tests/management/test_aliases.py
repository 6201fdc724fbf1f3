"""Aliases and date math, through every kind of request that takes a name."""

import asyncio
from datetime import UTC, datetime
from urllib.parse import quote

import pytest

import tamis
from tamis.node.name_syntax import with_dates
from tamis.node.names import DEFAULT_OPTIONS

FIELDS = {"owner": {"type": "keyword"}, "name": {"type": "completion"}, "n": {"type": "long"}}
FIELDS["place"] = {"type": "dense_vector", "dims": 1, "similarity": "l2_norm"}


def add(index, alias, **options):
    return {"add": {"index": index, "alias": alias, **options}}


def change(api, *actions):
    return api.ok("POST", "/_aliases", {"actions": actions})


def ids(reply):
    return sorted(hit["_id"] for hit in reply["hits"]["hits"])


@pytest.fixture
def shared(api):
    """Ann owns the even documents, and Bob the odd."""
    aliases = {owner: {"filter": {"term": {"owner": owner}}} for owner in ("ann", "bob")}
    body = {"settings": {"number_of_shards": 2}, "mappings": {"properties": FIELDS}, "aliases": aliases}
    api.ok("PUT", "/notes", body)
    documents = [
        ({"index": {"_id": n}}, {"owner": ("ann", "bob")[n % 2], "name": f"note {n}", "n": n, "place": [n]})
        for n in range(6)
    ]
    api.ok("POST", "/notes/_bulk?refresh", [line for pair in documents for line in pair])
    return api


def test_a_filter_narrows_every_kind_of_search(shared):
    api, anns = shared, ["0", "2", "4"]
    assert ids(api.ok("GET", "/ann/_search")) == anns
    assert [api.ok("GET", f"/{name}/_count")["count"] for name in ("notes", "ann", "ann,bob", "ann,notes", "a*")] == [
        6,
        3,
        6,
        6,
        3,
    ]

    first = api.ok("POST", "/ann/_search?scroll=1m&size=2")
    second = api.ok("POST", "/_search/scroll", {"scroll_id": first["_scroll_id"]})
    assert sorted(ids(first) + ids(second)) == anns

    pit = api.ok("POST", "/ann/_pit?keep_alive=1m")["id"]
    change(api, add("notes", "ann", filter={"term": {"n": 1}}))
    assert ids(api.ok("POST", "/_search", {"pit": {"id": pit}})) == anns
    assert api.ok("GET", "/ann/_count")["count"] == 1

    suggested = api.ok("POST", "/bob/_search", {"suggest": {"s": {"prefix": "no", "completion": {"field": "name"}}}})
    assert sorted(option["_id"] for option in suggested["suggest"]["s"][0]["options"]) == ["1", "3", "5"]
    explained = [api.ok("POST", f"/bob/_explain/{n}", {"query": {"match_all": {}}}) for n in (0, 1)]
    assert [(each["_index"], each["matched"]) for each in explained] == [("notes", False), ("notes", True)]
    everything = {"size": 0, "aggs": {"all": {"global": {}}}, "query": {"match_none": {}}}
    assert api.ok("POST", "/bob/_search", everything)["aggregations"]["all"]["doc_count"] == 3
    nearest = {"knn": {"field": "place", "query_vector": [0], "k": 2, "num_candidates": 2}}
    assert ids(api.ok("POST", "/bob/_search", nearest)) == ["1", "3"]
    assert api.ok("POST", "/bob/_field_caps?fields=n", {"index_filter": {"term": {"n": 0}}})["indices"] == []


def test_a_filter_leaves_scores_alone_and_may_look_terms_up(shared):
    query = {"query": {"term": {"owner": "ann"}}}
    assert shared.ok("POST", "/ann/_search", query)["hits"] == shared.ok("POST", "/notes/_search", query)["hits"]
    change(shared, add("notes", "like_one", filter={"terms": {"owner": {"index": "bob", "id": 1, "path": "owner"}}}))
    assert ids(shared.ok("GET", "/like_one/_search")) == ["1", "3", "5"]


def test_routing_reaches_writes_reads_and_searches(api):
    api.ok("PUT", "/mail", {"settings": {"number_of_shards": 4}, "aliases": {"inbox": {"routing": "ann"}}})
    api.ok("POST", "/inbox/_bulk?refresh", [line for n in range(8) for line in ({"index": {"_id": n}}, {"n": n})])
    docs = api.ok("POST", "/inbox/_mget", {"ids": [*range(9)]})["docs"]
    assert [(doc["_index"], doc.get("_routing")) for doc in docs] == [("mail", "ann")] * 8 + [("mail", None)]
    found = api.ok("GET", "/inbox/_search")
    assert (found["_shards"]["total"], found["hits"]["total"]["value"]) == (1, 8)
    assert all(api.ok("GET", f"/inbox/_termvectors/{n}")["found"] for n in range(8))
    assert api.ok("DELETE", "/inbox/_doc/3")["_index"] == "mail"
    assert "has index routing" in api.refusal("PUT", "/inbox/_doc/1?routing=bob", {})[2]


def test_only_the_write_index_takes_writes(api):
    for name in ("old", "new"):
        api.ok("PUT", f"/{name}", {"aliases": {"both": {}}})
    assert "no write index" in api.refusal("POST", "/both/_doc", {})[2]
    assert "more than one index" in api.refusal("GET", "/both/_doc/1")[2]
    change(api, add("new", "both", is_write_index=True))
    assert api.ok("POST", "/both/_doc?require_alias", {})["_index"] == "new"
    assert api.refusal("POST", "/new/_doc?require_alias", {})[0] == 404
    api.ok("PUT", "/both/_mapping?write_index_only", {"properties": {"n": {"type": "long"}}})
    assert api.ok("GET", "/old/_mapping")["old"]["mappings"] == {}


@pytest.mark.parametrize(
    ("action", "problem"),
    [
        (add("notes", "notes"), "same name as the alias"),
        (add("notes", "a*"), "Invalid alias name"),
        (add("ann", "other"), "matches an alias"),
        (add("missing", "other"), "no such index"),
        (add("notes", "other", filter={"nonsense": {}}), "failed to parse filter"),
        (add("notes", "other", index_routing="a,b"), "several index routing values"),
        (add("spare", "ann", is_hidden=True), "same is_hidden setting"),
        (add("notes,spare", "other", is_write_index=True), "more than one write index"),
        ({"remove": {"index": "notes", "alias": "other", "must_exist": True}}, "aliases [other] missing"),
    ],
)
def test_one_bad_action_stops_them_all(api, action, problem):
    api.ok("PUT", "/notes", {"aliases": {"ann": {}, "bob": {}}})
    api.ok("PUT", "/spare")
    before = api.ok("GET", "/_alias")
    actions = [{"remove": {"index": "notes", "alias": "bob"}}, action]
    assert problem in api.refusal("POST", "/_aliases", {"actions": actions})[2]
    assert api.ok("GET", "/_alias") == before


def test_removing_nothing_is_an_error_unless_the_alias_need_not_exist(api):
    api.ok("PUT", "/notes")
    assert api.refusal("DELETE", "/notes/_alias/absent")[0] == 404
    assert change(api, {"remove": {"index": "notes", "alias": "absent", "must_exist": False}})["acknowledged"]


def test_an_alias_takes_an_index_s_place_without_a_gap(api):
    api.ok("PUT", "/books")
    api.ok("PUT", "/books_v2")
    seen = set()

    async def watch():
        while "books_v2" not in seen:
            seen.update(index.name for index in api.node.names.resolve(["books"], DEFAULT_OPTIONS))
            await asyncio.sleep(0)

    async def start():
        return asyncio.create_task(watch())

    async def finish(task):
        await task

    watcher = api.run(start())
    change(api, add("books_v2", "books"), {"remove_index": {"index": "books"}})
    api.run(finish(watcher))
    api.restart()
    assert api.ok("GET", "/_alias") == {"books_v2": {"aliases": {"books": {}}}}
    assert "already exists as alias" in api.refusal("PUT", "/books")[2]
    assert "matches an alias" in api.refusal("DELETE", "/books")[2]


def test_the_embedded_api_goes_through_aliases():
    with tamis.open() as db:
        db.create_index("notes").add({"n": 1})
        db.client().indices.put_alias(index="notes", name="large", filter={"range": {"n": {"gt": 5}}})
        db["large"].add({"n": 9})
        assert (len(db["large"]), len(db["notes"]), list(db)) == (1, 2, ["notes"])


def test_wildcards_respect_what_is_hidden_and_excluded(api):
    api.ok("PUT", "/a1", {"aliases": {"group": {}, "quiet": {"is_hidden": True}}})
    api.ok("PUT", "/a2", {"aliases": {"group": {}}, "settings": {"hidden": True}})
    expected = {"*": ["a1"], "g*": ["a1", "a2"], "q*": [], "quiet": ["a1"], "g*,-a2": ["a1"], "*,-g*": []}
    assert {names: list(api.ok("GET", f"/{names}/_mapping")) for names in expected} == expected


def test_date_math_names_an_index_wherever_a_name_goes(api):
    name = quote("<day-{now/y{yyyy}}-\\{x\\}>", safe="")
    years = [datetime.now(UTC).year, api.ok("PUT", f"/{name}/_doc/1?refresh", {})["_index"], datetime.now(UTC).year]
    assert years[1] in (f"day-{years[0]}-{{x}}", f"day-{years[2]}-{{x}}")
    assert (
        with_dates("<a-{2024.03.01||-1d}-{2024-01-01T23||+2h{yyyy-MM-dd'T'HH|+02:00}}>") == "a-2024.02.29-2024-01-02T01"
    )
    assert api.refusal("GET", f"/{quote('<a-{now>')}/_search")[1] == "parse_exception"
