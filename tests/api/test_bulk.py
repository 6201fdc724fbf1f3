import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from elasticsearch import helpers

from tamis.shard.errors import DiskFullError
from tamis.shard.shard import Shard


def outcomes(reply):
    return [(name, item["status"]) for entry in reply["items"] for name, item in entry.items()]


def statuses(reply):
    return [status for _, status in outcomes(reply)]


@pytest.fixture
def calls(monkeypatch):
    """How often shards have been asked to read, write and sync."""
    counts = Counter()

    def counted(method):
        def call(*arguments):
            counts[method.__name__] += 1
            return method(*arguments)

        return call

    for method in (Shard.get, Shard.write, Shard.sync):
        monkeypatch.setattr(Shard, method.__name__, counted(method))
    return counts


def test_the_reply_starts_as_shippers_expect(api):
    body = api.send("POST", "/i/_bulk", [{"create": {}}, {"n": 1}]).body
    assert body.startswith(b'{"took":') and b',"errors":false,"items":[{"create":{"_index":"i",' in body


def test_a_long_bulk_is_answered_whole_and_in_order(api):
    lines = [line for n in range(1100) for line in ({"index": {"_id": n}}, {"n": "many" if n == 1050 else n})]
    reply = msgspec.json.decode(api.send("POST", "/i/_bulk", lines).body)
    assert [item["index"]["_id"] for item in reply["items"]] == list(map(str, range(1100)))
    assert reply["errors"] and statuses(reply) == [201] * 1050 + [400] + [201] * 49


def test_a_bad_item_fails_alone(api):
    items = [
        ('{"index":{"_id":"first"}}\n{"n":1}', "index", 201),
        ('{"index":{}}\n{"n":"many"}', "index", 400),
        ('{"index":{}}\n{"n":', "index", 400),
        ('{"index":{}}\n', "index", 400),
        ('{"index":{"_id":""}}\n{}', "index", 400),
        ('{"index":{"_id":"' + "x" * 513 + '"}}\n{}', "index", 400),
        ('{"index":{"_index":"UPPER"}}\n{}', "index", 400),
        ('{"index":{"pipeline":"p"}}\n{}', "index", 400),
        ('{"index":{"_id":"v","version":2}}\n{}', "index", 400),
        ('{"index":{"_type":"_x"}}\n{}', "index", 400),
        ('{"index":{"require_alias":true}}\n{}', "index", 404),
        ('{"index":{"_id":"first","op_type":"create"}}\n{}', "create", 409),
        ('{"update":{"_id":"none"}}\n{"doc":{}}', "update", 404),
        ('{"update":{"_id":"first"}}\n{"script":"x"}', "update", 400),
        ('{"update":{"_id":"first"}}\nnonsense', "update", 400),
        ('{"update":{}}\n{"doc":{}}', "update", 400),
        ('{"delete":{}}', "delete", 400),
        ('{"delete":{"_id":"1","_index":"none"}}', "delete", 404),
        ('{"index":{"_id":"last"}}\n{"n":2}', "index", 201),
    ]
    reply = api.ok("POST", "/i/_bulk?refresh", "".join(f"{lines}\n" for lines, _, _ in items))
    assert reply["errors"] is True
    assert outcomes(reply) == [(name, status) for _, name, status in items]
    assert api.ok("GET", "/_count")["count"] == 2


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        (b'{"index":{}}\n{}', "terminated by a newline"),
        (b'{"index":{}}\n', "line [3] is not followed by a document"),
        (b"{}\n", "line [3], expected FIELD_NAME but found [END_OBJECT]"),
        (b'{"upsert":{}}\n{}\n', "but found [upsert]"),
        (b'{"index":{},"delete":{}}\n{}\n', "expected END_OBJECT but found [delete]"),
        (b'{"index":{"id":1}}\n{}\n', "line [3] contains an unknown parameter [id]"),
        (b'{"index":{"_id":[1]}}\n{}\n', "simple value for field [_id]"),
        (b'{"index":{"_id":"\xff"}}\n{}\n', "line [3]"),
        (b'{"index":{"version":99999999999999999999}}\n{}\n', "version"),
        (b'{"title":"a document"}\n', "line [3]"),
        (b"not json\n", "line [3]"),
    ],
)
def test_an_unreadable_action_refuses_the_whole_request(api, ending, reason):
    status, _, given = api.refusal("POST", "/i/_bulk", b'{"index":{}}\n{}\n' + ending)
    assert status == 400 and reason in given
    assert not api.node.indices


def test_a_body_saved_on_windows_reads_like_any_other(api):
    body = '\ufeff{"index":{"_id":"1"}}\r\n{"n":1}\r\n\r\n{"update":{"_id":"1"}}\r\n{"doc":{"m":2}}\r\n'
    assert statuses(api.ok("POST", "/i/_bulk", body)) == [201, 200]
    assert api.ok("GET", "/i/_source/1") == {"n": 1, "m": 2}


def test_numbers_serve_as_ids_and_routing_as_they_are_spelled(api):
    body = "".join(f'{{"index":{{"_id":{text},"routing":7}}}}\n{{}}\n' for text in ("0", "1.50", str(2**70)))
    assert [item["index"]["_id"] for item in api.ok("POST", "/i/_bulk", body)["items"]] == ["0", "1.50", str(2**70)]
    assert api.ok("GET", "/i/_doc/0?routing=7")["_routing"] == "7"


def test_an_option_of_one_line_does_not_leak_into_the_next(api):
    actions = [{"routing": 1}, {"routing": True}, {"routing": "r", "version": "5", "version_type": "external"}, {}]
    api.ok(
        "POST", "/i/_bulk", [line for n, action in enumerate(actions) for line in ({"index": action | {"_id": n}}, {})]
    )
    documents = api.ok("POST", "/i/_mget", {"ids": [0, 1, 2, 3]})["docs"]
    assert [(d.get("_routing"), d["_version"]) for d in documents] == [("1", 1), ("true", 1), ("r", 5), (None, 1)]


def test_the_first_type_of_a_bulk_is_the_one_that_stays(api):
    types = ["a", "_doc", "b", "a"]
    reply = api.ok(
        "POST",
        "/i/_bulk",
        [line for n, t in enumerate(types) for line in ({"index": {"_id": 1, "_type": t}}, {"n": n})],
    )
    assert statuses(reply) == [201, 200, 400, 200]
    assert api.ok("GET", "/i/_source/1") == {"n": 3}


def apply_to_model(model, name, document_id, fields):
    """Returns the status."""
    exists = document_id in model
    if name == "delete":
        return 404 if model.pop(document_id, None) is None else 200
    if name == "create" and exists:
        return 409
    if name == "update" and not exists:
        return 404
    if "bad" in fields.values():
        return 400
    model[document_id] = (model.get(document_id, {}) if name in ("update", "upsert") else {}) | fields
    return 200 if exists else 201


@pytest.mark.parametrize("shards", [1, 3])
def test_a_bulk_does_what_its_items_would_do_one_by_one(api, shards):
    template = {"numbers": {"match": "*", "mapping": {"type": "long"}}}
    api.ok("PUT", "/i", {"settings": {"number_of_shards": shards}, "mappings": {"dynamic_templates": [template]}})
    draw, model, ids = random.Random(shards), {}, [str(n) for n in range(12)]
    for _ in range(8):
        lines, expected = [], []
        for _ in range(100):
            name, document_id = draw.choice(["index", "create", "update", "upsert", "delete"]), draw.choice(ids)
            fields = {f"f{draw.randrange(20)}": draw.choice([1, 2, 3] if name == "create" else [1, 2, 3, "bad"])}
            expected.append(apply_to_model(model, name, document_id, fields))
            if name in ("update", "upsert"):
                lines += [{"update": {"_id": document_id}}, {"doc": fields, "doc_as_upsert": name == "upsert"}]
            else:
                lines += [{name: {"_id": document_id}}] + ([] if name == "delete" else [fields])
        assert statuses(api.ok("POST", f"/i/_bulk?refresh={draw.choice(['true', 'false'])}", lines)) == expected
    api.restart()
    documents = api.ok("POST", "/i/_mget", {"ids": ids})["docs"]
    assert {document["_id"]: document["_source"] for document in documents if document["found"]} == model


def test_updates_are_read_written_and_synced_together(api, calls):
    api.ok("POST", "/i/_bulk", [line for n in range(200) for line in ({"index": {"_id": n}}, {"n": 0})])
    calls.clear()
    lines = [line for n in range(400) for line in ({"update": {"_id": n % 200}}, {"doc": {"n": n + 1}})]
    assert statuses(api.ok("POST", "/i/_bulk", lines)) == [200] * 400
    assert calls == {"get": 2, "write": 2, "sync": 1}


def test_updates_of_long_documents_pause_for_room_in_the_buffers(api, calls, monkeypatch):
    api.ok("PUT", "/i/_doc/1", {"n": 0})
    calls.clear()
    monkeypatch.setattr("tamis.node.shard_writes.MAX_UPDATED_BYTES_UNCHECKED", 1)
    admitted_after = []

    async def admit():
        admitted_after.append(calls["write"])

    monkeypatch.setattr(api.node.maintenance, "admit", admit)
    lines = [line for n in (1, 2, 3) for line in ({"update": {"_id": 1}}, {"doc": {"n": n}})]
    assert statuses(api.ok("POST", "/i/_bulk", lines)) == [200] * 3
    assert (admitted_after, calls["sync"]) == ([0, 1, 2], 1)


def test_a_bulk_keeps_to_its_memory_budget(api):
    api.ok("PUT", "/_cluster/settings", {"persistent": {"indices.breaker.request.limit": "100kb"}})
    assert api.refusal("POST", "/i/_bulk", [{"index": {}}, {}] * 1000)[:2] == (429, "circuit_breaking_exception")


def test_what_was_written_before_a_fault_is_synced_and_acknowledged(api, calls, monkeypatch):
    api.ok("PUT", "/i/_doc/1", {"n": 0})
    calls.clear()
    write = Shard.write

    def write_once(*arguments):
        if calls["write"]:
            raise DiskFullError("no room")
        return write(*arguments)

    monkeypatch.setattr(Shard, "write", write_once)
    lines = [line for n in (1, 2, 3) for line in ({"update": {"_id": 1}}, {"doc": {"n": n}})]
    assert statuses(api.ok("POST", "/i/_bulk", lines)) == [200, 429, 429]
    assert calls["sync"] == 1
    assert api.ok("GET", "/i/_source/1") == {"n": 1}


def test_concurrent_writers_agree_on_each_new_field(api):
    def write(number):
        contested = {"inner": 1} if number % 2 else 1
        return statuses(
            api.ok("POST", "/i/_bulk", [{"index": {}}, {f"own{number}": 1}, {"index": {}}, {"x": contested}])
        )

    with ThreadPoolExecutor(16) as pool:
        results = list(pool.map(write, range(32)))
    api.restart()
    properties = api.ok("GET", "/i/_mapping")["i"]["mappings"]["properties"]
    assert properties.keys() == {"x", *(f"own{number}" for number in range(32))}
    object_won = "properties" in properties["x"]
    assert results == [[201, 201 if number % 2 == object_won else 400] for number in range(32)]
    assert api.ok("GET", "/i/_count")["count"] == 48


def test_the_official_client_and_its_bulk_helper(es):
    assert helpers.bulk(es, ({"_index": "i", "_id": n, "n": n} for n in range(1200))) == (1200, [])
    changes = [
        {"_op_type": "update", "_id": 1, "doc": {"seen": True}, "retry_on_conflict": 2},
        {"_op_type": "delete", "_id": 2},
        {"_op_type": "create", "_id": 3, "n": 0},
    ]
    done, (failure,) = helpers.bulk(es, changes, index="i", raise_on_error=False, refresh="wait_for")
    assert (done, failure["create"]["status"]) == (2, 409)
    assert es.get(index="i", id="1", source_excludes=["n"])["_source"] == {"seen": True}
    assert not es.exists(index="i", id="2") and es.exists_source(index="i", id="3")
    assert es.count(index="i")["count"] == 1199
