import json
import random

from tamis.errors import RejectedError
from tamis.node.reindexing import worker
from tests.reindexing.helpers import contents, fill, numbered


def copy(source="a", dest="b", **more):
    return {
        "source": {"index": source} if isinstance(source, str) else source,
        "dest": {"index": dest} if isinstance(dest, str) else dest,
        **more,
    }


def test_random_jobs_agree_with_a_model(api):
    chance, model = random.Random(6), {str(n): {"n": n, "group": n % 7} for n in range(120)}
    fill(api, "a", model, shards=3)
    for turn in range(12):
        low, size, slices = chance.randrange(110), chance.choice([1, 7, 1000]), chance.choice([1, 2, 5, "auto"])
        chosen = {name: each for name, each in model.items() if low <= each["n"] < low + 20}
        search = {"query": {"range": {"n": {"gte": low, "lt": low + 20}}}, "size": size}
        search |= chance.choice([{}, {"sort": {"group": "desc"}}, {"sort": "_score"}])
        options = f"refresh&slices={slices}"
        if turn % 3 == 0:
            reply = api.ok("POST", f"/_reindex?{options}", copy({"index": "a", **search}, f"b{turn}"))
            assert reply["created"] == len(chosen) and (not chosen or contents(api, f"b{turn}") == chosen)
        elif turn % 3 == 1:
            reply = api.ok("POST", f"/a/_update_by_query?{options}", search | {"script": "ctx._source.group++"})
            model |= {name: each | {"group": each["group"] + 1} for name, each in chosen.items()}
        else:
            reply = api.ok("POST", f"/a/_delete_by_query?{options}", search)
            model = {name: each for name, each in model.items() if name not in chosen}
        assert reply["total"] == len(chosen) and contents(api, "a") == model
    assert api.ok("GET", "/_stats/search")["_all"]["total"]["search"]["open_contexts"] == 0


def test_any_order_reaches_each_document_once(api):
    chance, kinds = (
        random.Random(2),
        {"word": "keyword", "share": "float", "day": "date", "at": "geo_point", "ip": "ip"},
    )
    draws = {
        "word": lambda: chance.choice("abc"),
        "share": lambda: chance.randrange(5) / 10,
        "day": lambda: f"2020-0{chance.randint(1, 3)}-01T00:00:00.12{chance.randrange(3)}Z",
        "at": lambda: [chance.randrange(3) / 7, 1],
        "ip": lambda: f"10.0.0.{chance.randrange(3)}",
    }
    documents = {str(n): {name: draw() for name, draw in draws.items() if chance.random() < 0.7} for n in range(20)}
    fill(api, "a", documents, shards=2, mappings={"properties": {name: {"type": kinds[name]} for name in kinds}})
    for order in ("asc", "desc"):
        for sort in (
            *({name: order} for name in ("word", "share", "ip", "_doc")),
            {"day": {"order": order, "format": "yyyy"}},
            {"_geo_distance": {"at": [0, 0], "order": order, "unit": "km"}},
        ):
            body = {"sort": sort, "size": 3, "script": "ctx.op = 'noop'"}
            assert api.ok("POST", "/a/_update_by_query", body)["noops"] == 20, sort


def test_a_copy_keeps_the_bytes_the_routing_and_the_version(api):
    source = '{ "price": 1.10, "name": "\\u00e9" }'
    api.ok("PUT", "/a/_doc/1?routing=r&version=7&version_type=external&refresh", source)
    api.ok("POST", "/_reindex", copy(dest={"index": "b", "version_type": "external"}))
    reply = api.send("GET", "/b/_doc/1?routing=r").body
    assert source.encode() in reply and (json.loads(reply)["_version"], json.loads(reply)["_routing"]) == (7, "r")
    assert api.call("POST", "/_reindex", copy(dest={"index": "b", "version_type": "external"}))[0] == 409
    api.ok("POST", "/_reindex", copy(dest={"index": "c", "routing": "discard"}))
    assert "_routing" not in api.ok("GET", "/c/_doc/1")


def test_a_script_can_redirect_a_copy_but_not_an_update(api):
    fill(api, "a", numbered(4))
    script = "ctx._index = 'b' + ctx._source.n % 2; ctx._id = ctx._source.n * 10"
    api.ok("POST", "/_reindex", copy(script=script))
    assert contents(api, "b1") == {"10": {"n": 1}, "30": {"n": 3}}
    assert "Modifying [_id] not allowed" in api.refusal("POST", "/a/_update_by_query", {"script": script})[2]
    assert api.refusal("POST", "/a/_update_by_query", {"script": "ctx._source.x.y = 1"})[1] == "script_exception"


def test_a_conflict_stops_the_job_after_its_batch_unless_it_may_proceed(api):
    fill(api, "a", numbered(10))
    fill(api, "b", {"2": {}})
    body = copy({"index": "a", "size": 4}, {"index": "b", "op_type": "create"})
    status, reply = api.call("POST", "/_reindex", body)
    assert (status, reply["created"], reply["batches"], reply["failures"][0]["id"]) == (409, 3, 1, "2")
    reply = api.ok("POST", "/_reindex?max_docs=5", body | {"conflicts": "proceed"})
    assert (reply["created"], reply["version_conflicts"], len(contents(api, "b"))) == (5, 4, 9)


def test_a_document_that_changed_after_the_search_is_left_alone(api):
    fill(api, "a", numbered(3))
    api.ok("PUT", "/a/_settings", {"refresh_interval": -1})
    api.ok("PUT", "/a/_doc/1", {"n": 100})
    reply = api.ok("POST", "/a/_delete_by_query?conflicts=proceed&q=n:<5")
    assert (reply["deleted"], reply["version_conflicts"], contents(api, "a")) == (2, 1, {"1": {"n": 100}})


def test_an_alias_limits_what_is_deleted_and_cannot_hide_a_loop(api):
    fill(api, "a", numbered(6), aliases={"low": {"filter": {"range": {"n": {"lt": 4}}}}})
    assert "cannot write into an index its reading from [a]" in api.refusal("POST", "/_reindex", copy("a", "low"))[2]
    api.ok("POST", "/low/_delete_by_query?scroll_size=1", {"query": {"match_all": {}}})
    assert contents(api, "a").keys() == {"4", "5"}


def test_a_job_waits_for_active_copies(api):
    fill(api, "a", numbered(1))
    status, reply = api.call("POST", "/a/_update_by_query?wait_for_active_shards=4&timeout=1ms")
    assert status == 503 and "(have 1, needed 4). Timeout: [1ms]" in reply["failures"][0]["cause"]["reason"]


def test_what_a_busy_node_refuses_is_tried_again(api, monkeypatch):
    fill(api, "a", numbered(30), shards=2)
    monkeypatch.setattr(worker, "BACKOFF_SECONDS", [0] * 20)
    chance = random.Random(1)

    def sometimes_busy(method):
        async def call(*arguments):
            if chance.random() < 0.2:
                raise RejectedError("busy")
            return await method(*arguments)

        return call

    monkeypatch.setattr(api.node.pools.write, "run", sometimes_busy(api.node.pools.write.run))
    monkeypatch.setattr(api.node.pools.search, "take_turn", sometimes_busy(api.node.pools.search.take_turn))
    reply = api.ok("POST", "/a/_update_by_query?scroll_size=2", {"script": "ctx._source.n++"})
    monkeypatch.undo()
    assert min(reply["retries"].values()) > 0
    assert contents(api, "a") == {str(number): {"n": number + 1} for number in range(30)}


def test_bad_requests_change_nothing(api):
    fill(api, "a", numbered(1))
    for target, body, reason in [
        ("/a/_delete_by_query", {}, "query is missing"),
        ("/a/_delete_by_query", {"query": None}, "query"),
        ("/a/_delete_by_query?q=*&max_docs=0", {}, "should be greater than 0"),
        ("/a/_delete_by_query?q=*", {"script": "1"}, "[script]"),
        ("/a/_update_by_query", {"collapse": {"field": "n"}}, "collapse is not supported"),
        ("/a/_update_by_query?slices=2", {"slice": {"id": 0, "max": 2}}, "both manual and automatic"),
        ("/a/_update_by_query?slices=100000", {}, "at most"),
        ("/a/_update_by_query?requests_per_second=nan", {}, "must be a float"),
        ("/a/_update_by_query?refresh=wait_for", {}, "[true] or [false]"),
        ("/_reindex", copy(size=1), "use [max_docs]"),
        ("/_reindex", copy(dest={"index": "b", "routing": "x"}), "routing must be"),
        ("/_reindex", copy(dest={"index": "b", "pipeline": "p"}), "pipeline with id [p]"),
        ("/_reindex?require_alias", copy(), "is not an alias"),
        ("/_reindex", copy("none"), "no such index [none]"),
    ]:
        assert reason in api.refusal("POST", target, body)[2]
    assert api.ok("GET", "/a/_doc/0")["_version"] == 1 and list(api.ok("GET", "/_all")) == ["a"]
