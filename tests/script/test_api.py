"""Stored scripts, scripted updates, script fields and runtime fields."""

import pytest


def source_of(api, document_id):
    return api.ok("GET", f"/i/_doc/{document_id}")["_source"]


def test_a_stored_script_serves_until_it_is_deleted(api):
    api.ok("PUT", "/_scripts/add/update", {"script": {"lang": "painless", "source": "ctx._source.n += params.by"}})
    api.ok("PUT", "/_scripts/twice", {"script": {"lang": "painless", "source": "doc.n.value * 2"}})
    api.restart()
    update = {"script": {"id": "add", "params": {"by": 2}}, "upsert": {"n": 1}}
    assert [api.ok("POST", "/i/_update/1?refresh", update)["result"] for _ in range(2)] == ["created", "updated"]
    [hit] = api.ok("POST", "/i/_search", {"script_fields": {"m": {"script": {"id": "twice"}}}})["hits"]["hits"]
    assert hit["fields"] == {"m": [6]}
    assert "_source" not in hit
    api.ok("DELETE", "/_scripts/add")
    assert api.call("POST", "/i/_update/1", update)[1]["error"]["caused_by"]["type"] == "resource_not_found_exception"
    assert api.refusal("PUT", "/_scripts/bad", {"script": {"lang": "painless", "source": "1 +"}})[2] == "compile error"


def test_a_script_chooses_what_an_update_does(api):
    api.ok("PUT", "/i/_doc/1", {"n": 1, "big": 2**62 + 1, "tags": ["a"]})
    script = "if (ctx._source.n++ == 1) { ctx._source.tags.add(ctx._id + ctx._version) } else ctx.op = params.op"
    lines = []
    for op in ("noop", "noop", "delete", "delete"):
        lines += [{"update": {"_id": "1", "_source": True}}, {"script": {"source": script, "params": {"op": op}}}]
    items = [item["update"] for item in api.ok("POST", "/i/_bulk", lines)["items"]]
    assert [item.get("result") or item["status"] for item in items] == ["updated", "noop", "deleted", 404]
    assert items[0]["get"]["_source"] == {"n": 2, "big": 2**62 + 1, "tags": ["a", "11"]}


def test_a_scripted_upsert_may_decline(api):
    update = {"script": "ctx._source.op = ctx.op; if (ctx._id == '2') ctx.op = 'none'", "scripted_upsert": True}
    assert api.ok("POST", "/i/_update/1", update | {"upsert": {}})["result"] == "created"
    assert source_of(api, 1) == {"op": "create"}
    assert api.ok("POST", "/i/_update/2", update | {"upsert": {}})["result"] == "noop"
    assert api.call("GET", "/i/_doc/2")[0] == 404


def test_a_failed_script_changes_nothing(api):
    api.ok("PUT", "/i/_doc/1", {"n": 1})
    for script, reason in [
        ("ctx._source.n = 2; ctx._source.a.b = 1", "failed to execute script"),
        ("ctx._source.n = 'many'", "[n]"),
        ("ctx._id = '2'", "_id cannot be updated"),
        ("ctx.n = 2", "ctx._source"),
        ("ctx.op = 'drop'", "[drop] not allowed"),
        ("ctx._source = null", "must stay a map"),
        ("ctx._source.f = x -> x", "unknown value of type"),
    ]:
        status, _, given = api.refusal("POST", "/i/_update/1", {"script": script})
        assert status == 400 and reason in given
    assert source_of(api, 1) == {"n": 1}


def test_a_bulk_of_runaways_is_cut_short(api):
    lines = [{"update": {"_id": "1"}}, {"script": "new int[2000000000]", "scripted_upsert": True, "upsert": {}}] * 5
    reasons = [item["update"]["error"]["reason"] for item in api.ok("POST", "/i/_bulk", lines)["items"]]
    assert ["not run" in reason for reason in reasons] == [False, False, False, True, True]


@pytest.fixture
def shop(api):
    runtime = {"total": {"type": "double", "script": "if (!doc.price.empty) emit(doc.price.value * doc.count.value)"}}
    properties = {"price": {"type": "double"}, "count": {"type": "long"}, "sold": {"type": "date"}}
    api.ok("PUT", "/i", {"mappings": {"dynamic": False, "runtime": runtime, "properties": properties}})
    for number in range(20):
        document = {"count": number, "sold": f"2024-01-{number + 1:02}", "note": f"n{number % 3} 10.0.0.{number}"}
        document["price"] = -1.5 if number else None
        api.ok("PUT", f"/i/_doc/{number}" + "?refresh" * (number % 10 == 9), document)
    return api


def ids(api, body):
    return [int(hit["_id"]) for hit in api.ok("POST", "/i/_search", {"size": 20, **body})["hits"]["hits"]]


def test_a_runtime_field_is_searched_and_sorted_like_any_other(shop):
    assert ids(shop, {"query": {"range": {"total": {"gte": -4.5}}}, "sort": "total"}) == [3, 2, 1]
    assert ids(shop, {"query": {"bool": {"must_not": {"exists": {"field": "total"}}}}}) == [0]
    runtime = {
        "day": {"type": "keyword", "script": "emit(doc.sold.value.dayOfWeekEnum.toString())"},
        "note": {"type": "keyword"},
        "due": {"type": "date", "format": "yyyy-MM-dd", "script": "emit(doc.sold.value.millis + 86400000L)"},
        "large": {"type": "boolean", "script": "emit($('total', 0) < -25)"},
        "count": {"type": "long", "script": "emit(params._source.count); emit(-1)"},
        "log": {
            "type": "composite",
            "script": "emit(['from': params._source.note.substring(3)])",
            "fields": {"from": {"type": "ip"}},
        },
    }
    for query, expected in [
        ({"term": {"day": "MONDAY"}}, [0, 7, 14]),
        ({"query_string": {"query": "day:S*DAY AND note:n0*"}}, [6, 12]),
        ({"range": {"due": {"lte": "2024-01-03"}}}, [0, 1]),
        ({"term": {"log.from": "10.0.0.4/31"}}, [4, 5]),
    ]:
        assert sorted(ids(shop, {"runtime_mappings": runtime, "query": query})) == expected
    body = {
        "runtime_mappings": runtime,
        "query": {"ids": {"values": ["2"]}},
        "fields": ["day", "due", "count", "log.*"],
    }
    [hit] = shop.ok("POST", "/i/_search", body)["hits"]["hits"]
    assert hit["fields"] == {"day": ["WEDNESDAY"], "due": ["2024-01-04"], "count": [-1, 2], "log.from": ["10.0.0.2"]}
    del runtime["count"]
    assert sorted(ids(shop, {"runtime_mappings": runtime, "query": {"term": {"large": True}}})) == [17, 18, 19]


def test_a_runtime_script_runs_only_where_it_matters(shop):
    strict = {"type": "double", "script": "emit(doc.price.value)"}
    cheap, priced = {"range": {"p": {"lt": 0}}}, {"exists": {"field": "price"}}
    assert len(ids(shop, {"runtime_mappings": {"p": strict}, "query": {"bool": {"filter": [cheap, priced]}}})) == 19
    assert shop.call("POST", "/i/_search", {"runtime_mappings": {"p": strict}, "query": cheap})[0] == 400
    assert len(ids(shop, {"runtime_mappings": {"p": strict | {"on_script_error": "continue"}}, "query": cheap})) == 19
    circular = {"p": {"type": "long", "script": "emit(doc.p.value)"}}
    assert b"Cyclic dependency" in shop.send("POST", "/i/_search", {"runtime_mappings": circular, "query": cheap}).body


def test_runtime_fields_are_replaced_and_removed_one_by_one(shop):
    shop.ok("PUT", "/i/_mapping", {"runtime": {"note": {"type": "keyword"}}})
    assert shop.ok("GET", "/i/_mapping")["i"]["mappings"]["runtime"].keys() == {"total", "note"}
    shop.ok("PUT", "/i/_mapping", {"runtime": {"total": None}})
    assert shop.ok("GET", "/i/_mapping")["i"]["mappings"]["runtime"] == {"note": {"type": "keyword"}}
    for definition in ({"type": "text"}, {"type": "long", "script": "emit("}, {"type": "long", "index": True}, 1):
        assert shop.call("PUT", "/i/_mapping", {"runtime": {"bad": definition}})[0] == 400


@pytest.mark.parametrize(
    ("context", "source", "expected"),
    [
        ("filter", "doc.count.value > 2", True),
        ("score", "doc.total.value + _score", 7),
        ("date_field", "emit(doc.count.value)", ["1970-01-01T00:00:00.003Z"]),
    ],
)
def test_a_script_is_tried_on_a_document(shop, context, source, expected):
    setup = {"index": "i", "document": {"count": 3, "price": 2}, "query": {"term": {"count": 3}}}
    body = {"script": {"source": source}, "context": context, "context_setup": setup}
    assert shop.ok("POST", "/_scripts/painless/_execute", body) == {"result": expected}
