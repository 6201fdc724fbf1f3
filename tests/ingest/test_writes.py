"""Pipelines on the way to an index."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from tamis import cores
from tamis.context import RequestContext
from tamis.node.ingest import pipelines
from tamis.node.ingest.messages import Choice, Group
from tamis.node.ingest.processes import Processes
from tamis.node.operations import Operation
from tests.cluster.nodes import eventually


def define(api, name, *processors):
    api.ok("PUT", f"/_ingest/pipeline/{name}", {"processors": list(processors)})


def noting(api, *names):
    for name in names:
        define(api, name, {"append": {"field": "via", "value": name}})


def source(api, path):
    return api.ok("GET", path)["_source"]


def test_pipelines_are_stored_versioned_and_deleted(api):
    api.ok("PUT", "/_ingest/pipeline/p", {"version": 1, "_meta": {"a": 1}, "processors": []})
    api.ok("PUT", "/_ingest/pipeline/p?if_version=1", {"processors": [{"set": {"field": "a", "value": 1}}]})
    assert "current version is [2]" in api.refusal("PUT", "/_ingest/pipeline/p?if_version=1", {"processors": []})[2]
    api.restart()
    assert api.ok("GET", "/_ingest/pipeline/p*")["p"]["version"] == 2
    assert api.ok("POST", "/_ingest/pipeline/p/_simulate", {"docs": [{"_source": {}}]})["docs"][0]["doc"]["_source"]
    assert [record.key for record in api.node.cluster.state.global_records()] == ["pipelines/p"]
    api.ok("DELETE", "/_ingest/pipeline/*")
    assert api.call("GET", "/_ingest/pipeline/p") == (404, {})


def test_which_pipelines_run(api):
    noting(api, "default", "final", "asked")
    settings = {"default_pipeline": "default", "final_pipeline": "final"}
    api.ok("PUT", "/_index_template/t", {"index_patterns": ["i"], "template": {"settings": settings}})
    lines = [{"index": {"_id": 1}}, {}, {"index": {"_id": 2, "pipeline": "asked"}}, {}]
    lines += [{"index": {"_id": 3, "pipeline": "_none"}}, {}, {"update": {"_id": 4}}, {"doc": {}, "upsert": {}}]
    assert "ingest_took" in api.ok("POST", "/i/_bulk", lines)
    expected = [["default", "final"], ["asked", "final"], ["final"], ["default", "final"]]
    assert [source(api, f"/i/_doc/{number}")["via"] for number in range(1, 5)] == expected
    define(api, "final")
    api.ok("PUT", "/i/_doc/5", {})
    assert source(api, "/i/_doc/5") == {"via": ["default"]}
    assert "ingest_took" not in api.ok("POST", "/other/_bulk", [{"index": {}}, {}])


def test_each_item_fails_or_is_dropped_alone(api):
    naming = {"set": {"field": "_id", "value": "n{{n}}"}}
    define(api, "p", {"drop": {"if": "ctx.n == 0"}}, {"convert": {"field": "n", "type": "long"}}, naming)
    body = "".join(f'{{"index":{{}}}}\n{line}\n' for line in ('{"n":0}', '{"n":"x"}', "{", '{"_id":1}', '{"n":"7"}'))
    items = [item["index"] for item in api.ok("POST", "/i/_bulk?pipeline=p&refresh", body)["items"]]
    assert [item["status"] for item in items] == [200, 400, 400, 400, 201]
    assert (items[0]["result"], items[4]["_id"], api.ok("GET", "/i/_count")["count"]) == ("noop", "n7", 1)
    (stats,) = (node["ingest"] for node in api.ok("GET", "/_nodes/stats/ingest")["nodes"].values())
    assert (stats["total"]["count"], stats["total"]["failed"], stats["pipelines"]["p"]["failed"]) == (5, 3, 1)


def test_a_document_that_changes_index_meets_that_ones_pipelines(api):
    noting(api, "default", "final", "left")
    define(api, "sets", {"set": {"field": "_index", "value": "b"}})
    define(api, "reroutes", {"reroute": {"destination": "b"}})
    api.ok("PUT", "/a", {"settings": {"final_pipeline": "left"}})
    api.ok("PUT", "/b", {"settings": {"default_pipeline": "default", "final_pipeline": "final"}})
    assert [api.ok("PUT", f"/a/_doc/{name}?pipeline={name}", {})["_index"] for name in ("sets", "reroutes")] == [
        "b"
    ] * 2
    assert source(api, "/b/_doc/sets") == {"via": ["final"]}
    assert source(api, "/b/_doc/reroutes") == {"via": ["default", "final"]}

    define(api, "default", {"reroute": {"destination": "a"}})
    assert "index cycle detected: [a, b, a]" in api.refusal("PUT", "/a/_doc/1?pipeline=reroutes", {})[2]
    define(api, "left", {"set": {"field": "_index", "value": "b"}})
    assert "can't change the target index" in api.refusal("PUT", "/a/_doc/1", {})[2]


def test_updates_that_come_alone_pass_through_and_none_is_lost(api):
    define(api, "p", {"script": "ctx.double = ctx.n * 2"})
    api.ok("PUT", "/i", {"settings": {"final_pipeline": "p"}})
    update = {"script": "ctx._source.n += 1", "upsert": {"n": 1}}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: api.ok("POST", "/i/_update/1", update), range(20)))
    assert source(api, "/i/_doc/1") == {"n": 20, "double": 40}
    assert api.ok("POST", "/i/_update/1", {"doc": {"n": 20}})["result"] == "noop"
    assert api.refusal("POST", "/i/_update/2", {"doc": {}})[0] == 404
    assert api.refusal("POST", "/i/_update/1?if_seq_no=0&if_primary_term=1", {"doc": {"n": 0}})[0] == 409


def test_reindex_and_update_by_query(api):
    define(api, "p", {"drop": {"if": "ctx.n == 0"}}, {"set": {"field": "seen", "value": True}})
    api.ok("POST", "/a/_bulk?refresh", [{"index": {"_id": 0}}, {"n": 0}, {"index": {"_id": 1}}, {"n": 1}])
    copied = api.ok("POST", "/_reindex", {"source": {"index": "a"}, "dest": {"index": "b", "pipeline": "p"}})
    updated = api.ok("POST", "/a/_update_by_query?pipeline=p")
    assert (copied["created"], copied["noops"], updated["updated"], updated["noops"]) == (1, 1, 1, 1)
    assert source(api, "/a/_doc/1") == source(api, "/b/_doc/1") == {"n": 1, "seen": True}


def test_embedded(db, es):
    es.ingest.put_pipeline(id="p", processors=[{"set": {"field": "_id", "copy_from": "name"}}])
    es.indices.create(index="i", settings={"default_pipeline": "p"})
    assert db["i"].add({"name": "x"}) == "x"


def test_a_node_without_the_role_forwards(nodes):
    data = nodes.add({"node.roles": "data,master"})
    define(data, "p", {"convert": {"field": "n", "type": "long"}})
    assert data.refusal("PUT", "/i/_doc/1?pipeline=p", {"n": "1"})[0] == 503
    ingesting = nodes.add({"node.roles": "ingest"})
    reply = data.ok("POST", "/i/_bulk?pipeline=p", [{"index": {"_id": 1}}, {"n": "1"}, {"index": {}}, {"n": "x"}])
    assert reply["items"][1]["index"]["error"]["reason"] == "unable to convert [x] to long"
    assert source(data, "/i/_doc/1") == {"n": 1}
    assert [member.node.pipelines.total.count for member in (data, ingesting)] == [0, 2]
    assert "doc" in data.ok("POST", "/_ingest/pipeline/p/_simulate", {"docs": [{"_source": {"n": 1}}]})["docs"][0]


def test_an_ingest_node_that_lags_waits_for_the_pipeline(nodes, monkeypatch):
    data, ingesting = nodes.add({"node.roles": "data,master"}), nodes.add({"node.roles": "ingest"})
    data.ok("PUT", "/i")
    applying, announcements = ingesting.node.cluster._applying, ingesting.node.announcements
    catch_up = announcements.catch_up

    async def resume():
        applying.release()
        await catch_up()

    monkeypatch.setattr("tamis.cluster.announcements.TELLING_SECONDS", 60.0)
    monkeypatch.setattr("tamis.cluster.announcements.CATCHING_UP_SECONDS", 60.0)
    monkeypatch.setattr(announcements, "catch_up", resume)
    ingesting.run(applying.acquire())
    noting(data, "p")
    status, _ = data.call("PUT", "/i/_doc/1?pipeline=p", {})
    if status != 201:
        ingesting.run(resume())  # or it could not stop
    assert source(data, "/i/_doc/1") == {"via": ["p"]}


def test_a_large_bulk_comes_out_of_another_process_the_same(api):
    define(api, "p", {"drop": {"if": "ctx.n == '0'"}}, {"convert": {"field": "n", "type": "long"}})
    compiled, processes = api.node.pipelines.compiled, Processes()
    sources = [b'{"n":"%b"}' % text for text in (b"0", b"1", b"x")]
    groups = [Group(Choice("p", None), {at: Operation("id", each) for at, each in enumerate(sources)})]

    context = RequestContext(memory_budget=1 << 20)
    try:
        done = eventually(lambda: processes.run(compiled.definitions, groups, context), seconds=300)
        assert context.memory_left == (1 << 20) - len(b'{"n":1}')  # so the parts of a bulk share one budget
        assert (done.dropped, done.operations[1].source) == ([0], b'{"n":1}')
        assert done.errors[2].reason == "unable to convert [x] to long"
        assert (done.usage["p"].tally.count, done.usage["p"].tally.failed) == (3, 1)
        (process,) = processes._idle
        process._process.communicate()  # closes its input, as the death of the node would
        assert processes.run(compiled.definitions, groups, context) is None  # so the node does the work itself
    finally:
        processes.close()


def test_a_large_bulk_is_divided_among_processes(api, monkeypatch):
    define(api, "p", {"drop": {"if": "ctx.n == '0'"}}, {"convert": {"field": "n", "type": "long"}})
    parts = []
    stand_in = SimpleNamespace(run=lambda _, groups, __: parts.append(len(groups[0].operations)), close=lambda: None)
    monkeypatch.setattr(api.node.pipelines, "_processes", stand_in)
    monkeypatch.setattr(pipelines, "LARGE_BULK", 2)
    monkeypatch.setattr(cores, "limit", 2)
    lines = [line for text in "10x23" for line in ({"index": {"_id": text}}, {"n": text})]
    items = [item["index"] for item in api.ok("POST", "/i/_bulk?pipeline=p", lines)["items"]]
    assert sorted(parts) == [2, 3]
    assert [item["status"] for item in items] == [201, 200, 400, 201, 201]
    assert [source(api, f"/i/_doc/{number}") for number in (1, 2, 3)] == [{"n": 1}, {"n": 2}, {"n": 3}]
