from concurrent.futures import ThreadPoolExecutor

import pytest

from tamis.shard.shard import Shard


def test_an_update_respells_nothing(api):
    api.ok("PUT", "/i", {"mappings": {"dynamic": False}})
    api.ok("PUT", "/i/_doc/1", '{"big":123456789012345678901234567890,"box":{"price":1.10,"tags":[1,2]}}')
    api.ok("POST", "/i/_update/1", '{"doc":{"box":{"tags":[3],"rate":5e-1}}}')
    expected = b'{"big":123456789012345678901234567890,"box":{"price":1.10,"tags":[3],"rate":5e-1}}'
    assert api.send("GET", "/i/_source/1").body == expected


def test_an_update_that_changes_nothing_writes_nothing_unless_told_to(api):
    api.ok("PUT", "/i/_doc/1", {"n": 1})
    reply = api.ok("POST", "/i/_update/1", {"doc": {"n": 1}})
    assert (reply["result"], reply["_version"], reply["_shards"]["total"]) == ("noop", 1, 0)
    assert api.ok("POST", "/i/_update/1", {"doc": {"n": 1}, "detect_noop": False})["_version"] == 2


def test_a_missing_document_needs_an_upsert(api):
    assert api.refusal("POST", "/i/_update/1", {"doc": {"n": 1}})[:2] == (404, "document_missing_exception")
    status, reply = api.call("POST", "/i/_update/1?_source", {"doc": {"n": 1}, "upsert": {"m": 0}})
    assert (status, reply["get"]["_source"]) == (201, {"m": 0})
    reply = api.ok("POST", "/i/_update/2", {"doc": {"n": 1, "m": 2}, "doc_as_upsert": True, "_source": "m"})
    assert reply["get"]["_source"] == {"m": 2}


@pytest.mark.parametrize("partial", [{"n": 1}, {"n": 2}])
def test_a_stale_condition_is_a_conflict_even_for_a_noop(api, partial):
    api.ok("PUT", "/i/_doc/1", {"n": 1})
    assert api.refusal("POST", "/i/_update/1?if_seq_no=3&if_primary_term=1", {"doc": partial})[0] == 409
    assert api.refusal("POST", "/i/_update/1", {"doc": partial, "if_seq_no": 3, "if_primary_term": 1})[0] == 409
    assert api.ok("POST", "/i/_update/1?if_seq_no=0&if_primary_term=1&_source", {"doc": partial})["get"]["found"]


@pytest.mark.parametrize(
    ("query", "body", "reason"),
    [
        ("", {"script": "ctx._source.n++", "doc": {}}, "both script and doc"),
        ("", {"dac": {}}, "unknown field [dac] did you mean [doc]?"),
        ("", {"upsert": {}}, "script or doc is missing"),
        ("", {"doc": [1]}, "[doc] must be an object"),
        ("", {"doc": {}, "detect_noop": "perhaps"}, "detect_noop"),
        ("", {"doc": {"n": "many"}}, "[n]"),
        ("", '{"doc":', "truncated"),
        ("_source_excludes=*.x", b'{"doc":{"new":{"\xff":1}}}', "UTF-8"),
        ("version=1", {"doc": {}}, "do not support versioning"),
        ("if_seq_no=0&if_primary_term=1", {"doc": {}, "upsert": {}}, "upsert requests don't support"),
        ("if_seq_no=0&if_primary_term=1&retry_on_conflict=1", {"doc": {}}, "can not be retried"),
    ],
)
def test_a_bad_update_changes_nothing(api, query, body, reason):
    api.ok("PUT", "/i/_doc/1", {"n": 1})
    status, _, given = api.refusal("POST", f"/i/_update/1?{query}", body)
    assert status == 400 and reason in given
    assert api.ok("GET", "/i/_doc/1")["_version"] == 1


@pytest.mark.parametrize(("query", "status"), [("", 200), ("if_seq_no=0&if_primary_term=1", 409)])
def test_an_overtaken_update_keeps_the_other_write(api, monkeypatch, query, status):
    api.ok("PUT", "/i/_doc/1", {"mine": 0, "theirs": 0})
    stale = api.node.index("i").shard(0).get(["1"])
    api.ok("POST", "/i/_update/1", {"doc": {"theirs": 1}})

    def read_too_early(shard, ids):
        monkeypatch.undo()
        return stale

    monkeypatch.setattr(Shard, "get", read_too_early)
    assert api.call("POST", f"/i/_update/1?{query}", {"doc": {"mine": 1}})[0] == status
    assert api.ok("GET", "/i/_source/1") == {"mine": int(status == 200), "theirs": 1}


def test_concurrent_upserts_lose_no_field(api):
    def upsert(number):
        api.ok("POST", "/i/_update/1?retry_on_conflict=3", {"doc": {f"f{number}": number}, "doc_as_upsert": True})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(upsert, range(40)))
    assert api.ok("GET", "/i/_source/1") == {f"f{number}": number for number in range(40)}
