"""Single writes and reads."""

import pytest


def count(api, index="i"):
    return api.ok("GET", f"/{index}/_count")["count"]


def test_a_document_lives_and_dies(api):
    created = {"_index": "i", "_id": "1", "_version": 1, "result": "created", "_seq_no": 0, "_primary_term": 1}
    shards = {"total": 2, "successful": 1, "failed": 0}
    assert api.call("PUT", "/i/_doc/1", {"n": 1}) == (201, created | {"_shards": shards})
    assert api.call("PUT", "/i/_doc/1", {"n": 2})[1]["result"] == "updated"
    numbers = {"_version": 2, "_seq_no": 1, "_primary_term": 1}
    assert api.ok("GET", "/i/_doc/1") == {"_index": "i", "_id": "1", **numbers, "found": True, "_source": {"n": 2}}
    assert api.ok("DELETE", "/i/_doc/1")["result"] == "deleted"
    assert api.call("GET", "/i/_doc/1") == (404, {"_index": "i", "_id": "1", "found": False})
    status, reply = api.call("DELETE", "/i/_doc/1")
    assert (status, reply["result"]) == (404, "not_found")


def test_the_source_comes_back_byte_for_byte(api):
    source = '{ "price" : 1.10,\n "name": "\\u00e9" }'
    api.ok("PUT", "/i/_doc/1", source)
    assert api.send("GET", "/i/_source/1").body == source.encode()
    api.restart()
    assert source.encode() in api.send("GET", "/i/_doc/1").body


def test_the_location_header_leads_to_the_document(api):
    location = api.send("PUT", "/i/_doc/a%2Fb%20%C3%A9%0D%0A?routing=x%26y", {"n": 1}).headers["Location"]
    assert location == "/i/_doc/a%2Fb%20%C3%A9%0D%0A?routing=x%26y"
    assert api.ok("GET", location)["_id"] == "a/b é\r\n"
    assert api.ok("GET", api.send("POST", "/i/_doc", {"n": 2}).headers["Location"])["_source"] == {"n": 2}


@pytest.mark.parametrize("target", ["/i/_create/1", "/i/_doc/1?op_type=create", "/i/t/1/_create"])
def test_create_never_replaces(api, target):
    api.ok("PUT", target, {"n": 1})
    assert api.refusal("PUT", target, {"n": 2})[:2] == (409, "version_conflict_engine_exception")
    assert api.ok("GET", "/i/_source/1") == {"n": 1}


def test_conditions_guard_writes_and_reads(api):
    api.ok("PUT", "/i/_doc/1?version=7&version_type=external", {"n": 1})
    assert api.refusal("PUT", "/i/_doc/1?version=7&version_type=external", {})[0] == 409
    assert api.refusal("DELETE", "/i/_doc/1?if_seq_no=5&if_primary_term=1")[0] == 409
    assert api.refusal("GET", "/i/_doc/1?version=6")[0] == 409
    assert api.ok("PUT", "/i/_doc/1?if_seq_no=0&if_primary_term=1", {"n": 2})["_version"] == 8


@pytest.mark.parametrize(
    ("method", "target", "reason"),
    [
        ("PUT", "/i/_doc/1?version=1", "internal versioning"),
        ("PUT", "/i/_doc/1?version_type=external", "needs a version"),
        ("PUT", "/i/_doc/1?version_type=external&version=-1", "illegal version"),
        ("PUT", "/i/_doc/1?if_seq_no=1", "primary term is [0]"),
        ("PUT", "/i/_doc/1?if_primary_term=1", "ifSeqNo is unassigned"),
        ("PUT", "/i/_create/1?if_seq_no=1&if_primary_term=1", "compare and set"),
        ("POST", "/i/_doc?version_type=external&version=1", "an id must be provided"),
        ("PUT", "/i/_doc/" + "%C3%A9" * 257, "no longer than 512 bytes but was: 514"),
        ("PUT", "/i/_doc/1?refresh=soon", "refresh"),
        ("PUT", "/i/_doc/1?op_type=merge", "op_type"),
        ("PUT", "/i/_doc/1?pipeline=p", "pipeline with id [p]"),
        ("PUT", "/I/_doc/1", "must be lowercase"),
    ],
)
def test_a_senseless_write_is_refused_before_an_index_is_made(api, method, target, reason):
    status, _, given = api.refusal(method, target, {"n": 1})
    assert status == 400 and reason in given
    assert not api.node.indices


@pytest.mark.parametrize("source", [b'{"n":', b"[1]", b'{"n":"\xff"}', b'{"n":1} {"n":2}', b" "])
def test_a_malformed_source_is_a_bad_request(api, source):
    assert api.refusal("PUT", "/i/_doc/1", source)[0] == 400
    assert api.call("GET", "/i/_doc/1")[0] == 404


def test_only_a_delete_with_an_external_version_makes_an_index(api):
    assert api.refusal("DELETE", "/i/_doc/1")[1] == "index_not_found_exception"
    assert api.call("DELETE", "/i/_doc/1?version=5&version_type=external")[1]["result"] == "not_found"
    assert api.refusal("PUT", "/i/_doc/1?version=4&version_type=external", {})[0] == 409


@pytest.mark.parametrize(
    ("rules", "allowed"), [("false", []), ("+a*", ["a1", "a2"]), ("-a1,*", ["a2", "b"]), ("a2,-a*,+b", ["a2", "b"])]
)
def test_the_cluster_decides_which_indices_are_made_unasked(api, rules, allowed):
    api.ok("PUT", "/_cluster/settings", {"persistent": {"action.auto_create_index": rules}})
    statuses = {name: api.call("PUT", f"/{name}/_doc/1", {})[0] for name in ("a1", "a2", "b")}
    assert statuses == {name: 201 if name in allowed else 404 for name in statuses}


def test_require_alias_refuses_an_index(api):
    api.ok("PUT", "/i")
    status, _, reason = api.refusal("PUT", "/i/_doc/1?require_alias=true", {})
    assert status == 404 and reason.endswith("[i] is not an alias")


def test_routing_can_be_required(api):
    api.ok("PUT", "/i", {"settings": {"number_of_shards": 4}, "mappings": {"_routing": {"required": True}}})
    api.ok("PUT", "/i/_doc/1?routing=r", {"n": 1})
    assert api.ok("GET", "/i/_doc/1?routing=r")["_routing"] == "r"
    requests = [("PUT", "_doc", {}), ("GET", "_doc", None), ("DELETE", "_doc", None), ("POST", "_update", {"doc": {}})]
    for method, endpoint, body in requests:
        assert api.refusal(method, f"/i/{endpoint}/1", body)[:2] == (400, "routing_missing_exception")


def test_a_write_waits_for_active_copies(api):
    api.ok("PUT", "/i")
    assert api.refusal("PUT", "/i/_doc/1?wait_for_active_shards=all&timeout=5ms", {})[0] == 503
    api.ok("PUT", "/i/_settings", {"write.wait_for_active_shards": 2})
    assert api.refusal("PUT", "/i/_doc/1?timeout=5ms", {})[0] == 503
    assert api.call("GET", "/i/_doc/1")[0] == 404
    api.ok("PUT", "/i/_doc/2?wait_for_active_shards=1", {})
    api.ok("PUT", "/i/_settings", {"number_of_replicas": 0})
    api.ok("PUT", "/i/_doc/1?wait_for_active_shards=all&timeout=5ms", {})


def test_only_a_realtime_get_sees_a_write_before_the_refresh(api):
    api.ok("PUT", "/i", {"settings": {"refresh_interval": "-1"}})
    api.ok("PUT", "/i/_doc/1", {})
    queries = ("", "realtime=false", "realtime=false&refresh")
    assert [api.call("HEAD", f"/i/_doc/1?{query}")[0] for query in queries] == [200, 404, 200]


def test_a_write_can_force_or_await_a_refresh(api):
    api.ok("PUT", "/i", {"settings": {"refresh_interval": "50ms"}})
    assert api.ok("PUT", "/i/_doc/1?refresh", {})["forced_refresh"] is True
    assert count(api) == 1
    assert "forced_refresh" not in api.ok("PUT", "/i/_doc/2?refresh=wait_for", {})
    assert count(api) == 2


def test_stored_fields_outlive_a_disabled_source(api):
    properties = {"n": {"type": "long", "store": True}}
    api.ok("PUT", "/i", {"mappings": {"_source": {"enabled": False}, "properties": properties}})
    api.ok("PUT", "/i/_doc/1", {"n": 1, "secret": 2})
    reply = api.ok("GET", "/i/_doc/1?stored_fields=*&_source=true")
    assert reply["fields"] == {"n": [1]} and "_source" not in reply
    assert api.refusal("GET", "/i/_source/1")[0] == 404
    assert api.refusal("POST", "/i/_update/1", {"doc": {"n": 2}})[1] == "document_source_missing_exception"


def test_a_multi_get_answers_in_order_and_each_document_fails_alone(api):
    api.ok("PUT", "/i", {"settings": {"number_of_shards": 2}})
    api.ok("POST", "/i/_bulk", [line for n in range(200) for line in ({"index": {"_id": n}}, {"n": n, "m": 0})])
    documents = api.ok("POST", "/i/_mget?_source=n", {"ids": list(range(199, -1, -1))})["docs"]
    assert [document["_source"] for document in documents] == [{"n": n} for n in range(199, -1, -1)]

    wanted = [{"_id": 1, "_index": "nowhere"}, {"_id": 1, "version": 9}, {"_id": "x"}, {"_id": 1, "_source": False}]
    no_index, conflict, missing, bare = api.ok("POST", "/i/_mget", {"docs": wanted})["docs"]
    assert no_index["error"]["type"] == "index_not_found_exception"
    assert conflict["error"]["type"] == "version_conflict_engine_exception"
    assert missing == {"_index": "i", "_id": "x", "found": False}
    assert bare["found"] and "_source" not in bare


@pytest.mark.parametrize("body", [{}, {"ids": [[1]]}, {"ids": [None]}, {"id": [1]}, {"docs": [{"_id": 1, "x": 1}]}])
def test_a_malformed_multi_get_is_a_bad_request(api, body):
    assert api.refusal("POST", "/i/_mget", body)[0] == 400


def test_a_multi_get_keeps_to_its_memory_budget(api):
    api.ok("PUT", "/_cluster/settings", {"persistent": {"indices.breaker.request.limit": "100kb"}})
    api.ok("PUT", "/i/_doc/1", {"text": "word " * 1000})
    assert api.refusal("POST", "/i/_mget", {"ids": [1] * 100})[:2] == (429, "circuit_breaking_exception")


def test_old_typed_urls_reach_the_same_documents(api):
    assert api.ok("PUT", "/blog/article/1", {"n": 1})["_type"] == "article"
    generated = api.ok("POST", "/blog/article", {"n": 2})["_id"]
    api.ok("POST", "/blog/article/1/_update", {"doc": {"n": 3}})
    assert api.ok("GET", "/blog/article/1/_source") == api.ok("GET", "/blog/_source/1") == {"n": 3}
    assert api.ok("DELETE", f"/blog/article/{generated}")["result"] == "deleted"


def test_a_second_type_never_touches_the_first_types_documents(api):
    api.ok("PUT", "/shop/a/1?refresh", {"n": 1})
    api.restart()
    attempts = [("PUT", "1", {"n": 2}), ("DELETE", "1", None), ("POST", "1/_update", {"doc": {"n": 2}})]
    for method, rest, body in attempts:
        status, _, reason = api.refusal(method, f"/shop/b/{rest}", body)
        assert status == 400 and "more than 1 type: [a, b]" in reason
    assert api.call("GET", "/shop/b/1") == (404, {"_index": "shop", "_type": "b", "_id": "1", "found": False})
    assert api.ok("POST", "/shop/b/_mget", {"ids": [1]})["docs"][0]["found"] is False
    assert api.ok("GET", "/shop/b/_search")["hits"]["hits"] == []
    assert api.ok("GET", "/shop/a/1")["_source"] == {"n": 1}


def test_a_refused_write_claims_no_type(api):
    api.ok("PUT", "/shop", {"mappings": {"properties": {"n": {"type": "long"}}}})
    assert api.call("PUT", "/shop/a/1", {"n": "x"})[0] == 400
    assert api.call("POST", "/shop/b/1/_update", {"doc": {"n": 1}})[0] == 404
    api.ok("POST", "/shop/c/1/_update", {"doc": {"n": 1}, "doc_as_upsert": True})
    assert "[c, a]" in api.refusal("PUT", "/shop/a/1", {"n": 2})[2]


def test_each_id_finds_its_document_among_nested_objects_and_segments(api):
    api.ok("PUT", "/i", {"mappings": {"properties": {"parts": {"type": "nested"}}}})
    sources = {}
    for version, numbers in enumerate([range(300), range(0, 300, 7), range(0, 300, 70)]):
        changed = {"é" * (n % 9) + str(n): {"version": version, "parts": [{"n": n}] * (n % 4)} for n in numbers}
        lines = [line for id_, source in changed.items() for line in ({"index": {"_id": id_}}, source)]
        api.ok("POST", f"/i/_bulk?refresh={'true' if version < 2 else 'false'}", lines)
        sources |= changed
    *found, missing = api.ok("POST", "/i/_mget", {"ids": [*sources, "é"]})["docs"]
    assert {each["_id"]: each["_source"] for each in found} == sources
    assert all(each["_version"] == each["_source"]["version"] + 1 for each in found)
    assert not missing["found"]
