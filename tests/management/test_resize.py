"""Shrinking, splitting and cloning keep every document, on one node and on several."""

import asyncio
import random
import threading

import pytest

from tamis.node import seeding
from tamis.shard.disk import Disk
from tests.cluster.nodes import Nodes, eventually

NESTED = {"properties": {"parts": {"type": "nested"}}}


def fill(api, name, settings, seed=0):
    """Returns each document's routing by its id. Some are replaced, some deleted, and the last are never refreshed."""
    rng, routings = random.Random(seed), {}
    api.ok("PUT", f"/{name}", {"settings": settings, "mappings": NESTED})
    for refresh in ("true", "true", "false"):
        lines = []
        for number in rng.sample(range(60), 40):
            target = {"_id": str(number)} | ({"routing": f"r{number % 5}"} if number % 3 == 0 else {})
            if rng.random() < 0.2:
                lines.append({"delete": target})
                routings.pop(target["_id"], None)
            else:
                lines += [{"index": target}, {"n": number, "parts": [{"p": 1}] * (number % 3)}]
                routings[target["_id"]] = target.get("routing")
        assert not api.ok("POST", f"/{name}/_bulk?refresh={refresh}", lines)["errors"]
    api.ok("PUT", f"/{name}/_settings", {"blocks.write": True})
    return routings


def check(api, name, routings, preference="_local"):
    hits = api.ok("GET", f"/{name}/_search?size=100&preference={preference}")["hits"]["hits"]
    assert sorted(hit["_id"] for hit in hits) == sorted(routings)
    wanted = [{"_id": id_, "routing": routing} for id_, routing in routings.items()]
    assert all(doc["found"] for doc in api.ok("POST", f"/{name}/_mget", {"docs": wanted})["docs"])
    with_parts = api.ok("POST", f"/{name}/_count", {"query": {"nested": {"path": "parts", "query": {"match_all": {}}}}})
    assert with_parts["count"] == sum(int(id_) % 3 > 0 for id_ in routings)


def shards(count, **more):
    return {"settings": {"number_of_shards": count, **more}}


@pytest.mark.parametrize(
    "steps", [[1, ("split", 3), ("split", 6), ("shrink", 2), ("shrink", 1)], [4, ("clone", 4), ("split", 8)]]
)
def test_documents_survive_a_chain_of_resizes_and_their_sources(api, steps):
    routings = fill(api, "step0", {"number_of_shards": steps[0]}, seed=len(steps))
    for number, (kind, count) in enumerate(steps[1:], 1):
        name = f"step{number}"
        assert api.ok("POST", f"/step{number - 1}/_{kind}/{name}", shards(count))["shards_acknowledged"]
        api.ok("DELETE", f"/step{number - 1}")
        check(api, name, routings)
    api.ok("DELETE", f"/{name}/_block/write")
    id_ = next(id_ for id_, routing in routings.items() if routing is None)
    before = api.ok("GET", f"/{name}/_doc/{id_}")
    condition = f"if_seq_no={before['_seq_no']}&if_primary_term={before['_primary_term']}"
    after = api.ok("PUT", f"/{name}/_doc/{id_}?{condition}", before["_source"])
    assert (after["_version"], after["_seq_no"] > before["_seq_no"]) == (before["_version"] + 1, True)
    api.ok("POST", f"/{name}/_forcemerge?max_num_segments=1")
    api.restart()
    check(api, name, routings)


@pytest.mark.parametrize("has_links", [True, False])
def test_a_clone_shares_its_files_where_the_disk_has_hard_links(api, monkeypatch, has_links):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Disk, "link", refuse)
    api.ok("PUT", "/source/_doc/1", {})
    api.ok("PUT", "/source/_block/write")
    api.ok("POST", "/source/_clone/target")
    [segment] = api.node.folder.index_path(api.node.index("target").uuid).rglob("*.seg")
    assert segment.stat().st_nlink == 1 + has_links
    assert api.ok("GET", "/target/_doc/1")["found"]


def test_a_resize_that_a_stop_interrupts_starts_again(api, monkeypatch):
    routings, link_shards, is_linked = (
        fill(api, "source", {"number_of_shards": 2}),
        seeding._link_shards,
        threading.Event(),
    )

    async def never_finish(bed, source):
        await link_shards(bed, source)
        is_linked.set()
        await asyncio.Event().wait()

    monkeypatch.setattr(seeding, "_link_shards", never_finish)
    api.ok("POST", "/source/_shrink/target?wait_for_active_shards=0")
    assert is_linked.wait(60)
    assert "another is being made from it" in api.refusal("DELETE", "/source")[2]
    monkeypatch.undo()
    api.restart()
    check(api, "target", routings)
    assert api.ok("GET", "/target/_recovery")["target"]["shards"][0]["type"] == "LOCAL_SHARDS"


@pytest.mark.parametrize(
    ("path", "body", "problem"),
    [
        ("_shrink/target", shards(3), "must be a multiple of [3]"),
        ("_split/target", shards(6), "must be a factor of [6]"),
        ("_split/target", shards(12), "number of routing shards"),
        ("_clone/target", shards(2), "must be the same"),
        ("_clone/target", {"mappings": {}}, "unknown key [mappings]"),
        ("_clone/target", None, "must block writes"),
    ],
)
def test_refusals_name_their_cause(api, path, body, problem):
    api.ok("PUT", "/source", shards(4))
    assert problem in api.refusal("POST", f"/source/{path}", body)[2]


def test_on_a_cluster_replicas_follow_and_names_are_claimed_once(tmp_path, shared_etcd):
    def settled(member, name):
        health = member.call("GET", f"/_cluster/health/{name}?wait_for_status=green&wait_for_no_relocating_shards")[1]
        return not health["timed_out"]

    with Nodes(tmp_path, shared_etcd) as nodes:
        first, second = nodes.start(2)
        routings = fill(first, "source", {"number_of_shards": 2, "number_of_replicas": 0})
        assert "on the same node" in second.refusal("POST", "/source/_shrink/small")[2]
        second.ok("POST", "/source/_split/large", shards(4) | {"aliases": {"few": {"filter": {"term": {"n": -1}}}}})
        eventually(lambda: settled(first, "large"))
        first.ok("POST", "/large/_shrink/small")
        first.ok("POST", "/small/_close")
        eventually(lambda: settled(first, "small"))
        second.ok("POST", "/small/_open")
        for member in (first, second):
            check(member, "large", routings, "_only_local")
            check(member, "small", routings, "_only_local")
            assert member.ok("GET", "/few/_count")["count"] == 0
        stores = first.ok("GET", "/small/_shard_stores?status=all")["indices"]["small"]["shards"]["0"]["stores"]
        assert [store["allocation"] for store in stores] == ["primary", "replica"]

        statuses = []
        rival = threading.Thread(target=lambda: statuses.append(first.call("PUT", "/source/_alias/prize")[0]))
        rival.start()
        statuses.append(second.call("PUT", "/prize")[0])
        rival.join()
        assert sorted(statuses) == [200, 400]


def test_shards_that_hold_the_same_id_are_not_joined(api):
    api.ok("PUT", "/tenants", {"settings": {"number_of_shards": 2}})
    for routing in "ab":
        api.ok("PUT", f"/tenants/_doc/1?routing={routing}", {})
    api.ok("PUT", "/tenants/_block/write")
    assert "[1] of its documents, such as [1]" in api.refusal("POST", "/tenants/_shrink/joined")[2]
    api.ok("DELETE", "/tenants/_block/write")
    api.ok("DELETE", "/tenants/_doc/1?routing=a")
    api.ok("PUT", "/tenants/_block/write")
    api.ok("POST", "/tenants/_shrink/joined")
    assert api.ok("GET", "/joined/_count")["count"] == 1


def test_a_partition_spreads_a_routing_value_as_in_elasticsearch_and_survives_a_split(api):
    settings = {"number_of_shards": 4, "number_of_routing_shards": 8, "routing_partition_size": 3}
    api.ok("PUT", "/parted", {"settings": settings})
    assert api.refusal("PUT", "/parted/_doc/1", {})[1] == "routing_missing_exception"
    routings = {str(number): "ab"[number % 2] for number in range(12)}
    for id_, routing in routings.items():
        api.ok("PUT", f"/parted/_doc/{id_}?routing={routing}", {})
    numbers = api.node.indices["parted"].locate(list(routings), list(routings.values()))
    assert numbers == [1, 0, 1, 0, 1, 3, 1, 3, 1, 0, 2, 3]
    api.ok("PUT", "/parted/_block/write")
    api.ok("POST", "/parted/_split/wide", {"settings": {"number_of_shards": 8}})
    for name, shards in (("parted", 2), ("wide", 3)):
        assert all(api.ok("GET", f"/{name}/_doc/{id_}?routing={routings[id_]}")["found"] for id_ in routings)
        found = api.ok("GET", f"/{name}/_count?routing=b&q=_routing:b")
        assert (found["count"], found["_shards"]["total"]) == (6, shards)
    joined = {"properties": {"family": {"type": "join", "relations": {"parent": "child"}}}}
    assert "partitioned" in api.refusal("PUT", "/parted/_mapping", joined)[2]
    assert "less than" in api.refusal("PUT", "/bad", {"settings": settings | {"routing_partition_size": 8}})[2]
