"""An etcd that is wiped, or restored from an older backup, costs no data and brings back no deleted index."""

from base64 import b64decode

import pytest

from tamis.cli.local_etcd import free_port
from tamis.cluster.etcd.lineage import Lineage
from tamis.cluster.founding import SERVING, newest_copies
from tamis.cluster.shard_record import ShardRecord
from tamis.errors import TamisError
from tamis.shard.standing import Standing
from tests.cluster.etcd import Etcd
from tests.cluster.nodes import Nodes, eventually


@pytest.fixture
def nodes(tmp_path):
    with Etcd(tmp_path) as etcd, Nodes(tmp_path, etcd, {"etcd.lease_ttl": "2s"}) as cluster:
        yield cluster


def wait_for_epoch(nodes, number, status="green"):
    eventually(lambda: all(member.state.revision >> 44 == number for member in nodes.running))
    nodes.running[0].ok("GET", f"/_cluster/health?wait_for_status={status}&wait_for_nodes={len(nodes.running)}")


@pytest.mark.parametrize(("restored", "restarted"), [(False, False), (True, False), (False, True), (True, True)])
def test_the_newest_state_and_copies_come_back(nodes, restored, restarted):
    stale, current = nodes.start(2)
    for index in ("kept", "deleted"):
        current.ok("PUT", f"/{index}?wait_for_active_shards=all", {"settings": {"number_of_shards": 2}})
    backup = nodes.etcd.back_up()
    if restarted:
        stale.stop()
    current.ok("DELETE", "/deleted")
    current.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.max_shards_per_node": 99}})
    for number in range(6):
        current.ok("PUT", f"/kept/_doc/{number}", {"late": number})
    current.ok("PUT", "/new/_doc/1", {})
    uuid = current.state.identity.uuid
    if restarted:
        current.stop()
    nodes.etcd.restore(backup) if restored else nodes.etcd.wipe()
    nodes.etcd.start()
    if restarted:
        stale.start()
        assert not stale.node.cluster.is_master_in(stale.state)
        current.start()
    wait_for_epoch(nodes, 2)
    stale.ok("POST", "/_refresh")
    for member in (stale, current):
        assert sorted(member.state.indices) == ["kept", "new"]
        assert (member.state.identity.uuid, member.node.settings.max_shards_per_node) == (uuid, 99)
        assert member.ok("GET", "/kept/_count?q=late:*&preference=_local")["count"] == 6
    assert stale.ok("PUT", "/new/_doc/1", {})["_version"] == 2
    assert stale.ok("GET", "/_dangling")["dangling_indices"] == []


def test_a_rebuild_waits_for_every_copy_unless_its_node_is_given_up(nodes):
    survivor, lost = nodes.start(2)
    survivor.ok("PUT", "/books?wait_for_active_shards=all")
    survivor.ok("PUT", "/books/_doc/1", {})
    nodes.etcd.wipe()
    survivor.stop()
    lost.stop()
    nodes.etcd.start()
    survivor.start()
    assert survivor.state.master is None and "books" in survivor.state.indices
    survivor.stop()
    survivor = nodes.add({"gateway.lost_nodes": "node-1"}, name="node-0")
    wait_for_epoch(nodes, 2, "yellow")
    assert survivor.ok("GET", "/books/_doc/1")["found"]


def stop_with_one_stale_copy(nodes):
    """Leaves etcd restored to when both copies were in sync, and the stale node running alone as the master."""
    nodes.settings["gateway.recover_after_time"] = "0s"
    stale, current = nodes.start(2)
    current.ok("PUT", "/books?wait_for_active_shards=all", {"settings": {"number_of_shards": 2}})
    nodes.etcd.stop()
    stale.stop()
    backup = nodes.etcd.back_up()
    nodes.etcd.start()
    for number in range(6):
        current.ok("PUT", f"/books/_doc/{number}", {})
    current.stop()
    nodes.etcd.restore(backup)
    nodes.etcd.start()
    for lease in nodes.etcd.call("lease/leases", {}).get("leases", []):  # rather than wait for them to run out
        nodes.etcd.call("lease/revoke", lease)
    stale.start()
    eventually(lambda: stale.state.master and not any(shard.assigned for shard in stale.state.shards.values()))
    return stale, current


def test_a_stale_node_that_comes_back_alone_waits_for_the_newer_copies(nodes, monkeypatch):
    monkeypatch.setattr("tamis.cluster.etcd.store.WITNESS_SECONDS", 3600)  # as if a node stopped right after its edit
    stale, current = stop_with_one_stale_copy(nodes)
    assert stale.refusal("PUT", "/books/_doc/0?timeout=100ms", {})[1] == "unavailable_shards_exception"
    explained = stale.ok("GET", "/_cluster/allocation/explain")
    assert (explained["primary"], explained["can_allocate"]) == (True, "awaiting_info")
    assert current.node.id in explained["node_allocation_decisions"][0]["deciders"][0]["explanation"]
    for number in range(10):  # etcd's revisions pass those that the other node has seen
        stale.ok("PUT", "/_cluster/settings", {"persistent": {"cluster.max_shards_per_node": 100 + number}})
    current.start()
    wait_for_epoch(nodes, 2)
    stale.ok("POST", "/_refresh")
    assert stale.ok("GET", "/books/_count?preference=_local")["count"] == 6


def test_a_node_that_was_cut_off_since_a_snapshot_does_not_take_its_restore_for_an_outage(nodes):
    [etcd], side_door = nodes.etcd.members, f"http://127.0.0.1:{free_port()}"
    front_door = etcd.url
    stale, current = nodes.add(), nodes.add({"etcd.endpoints": f"{front_door},{side_door}"})
    current.ok("PUT", "/books?wait_for_active_shards=all", {"settings": {"number_of_shards": 2}})
    nodes.etcd.stop()
    etcd.url = side_door
    nodes.etcd.start()
    snapshot = nodes.etcd.save_snapshot()
    eventually(lambda: all(shard.active == (current.node.id,) for shard in current.state.shards.values()))
    for number in range(6):
        current.ok("PUT", f"/books/_doc/{number}", {})
    current.stop()
    nodes.etcd.restore_snapshot(snapshot)
    etcd.url = front_door
    nodes.etcd.start()

    everything = {"key": "AA==", "range_end": "AA==", "keys_only": True}
    eventually(
        lambda: any(b"/reports/" in b64decode(kv["key"]) for kv in nodes.etcd.call("kv/range", everything)["kvs"])
    )
    assert all(len(shard.in_sync) == 2 for shard in stale.state.shards.values())
    current.start()
    wait_for_epoch(nodes, 2)
    stale.ok("POST", "/_refresh")
    assert stale.ok("GET", "/books/_count?preference=_local")["count"] == 6


@pytest.mark.parametrize(
    ("later", "continues"),
    [
        (Lineage("id", 3, range(9, 10)), True),
        (Lineage("id", 4, None), True),
        (Lineage("id", 3, range(-20, 8)), True),
        (Lineage("id", 3, range(-20, 7)), False),
        (Lineage("id", 2, None), False),
        (Lineage("other", 3, range(9, 10)), False),
    ],
)
def test_each_sign_of_a_restore_is_enough(later, continues):
    assert later.continues(Lineage("id", 3, range(7, 9))) == continues


def test_an_operator_may_settle_for_the_copies_that_are_there(nodes):
    stale, current = stop_with_one_stale_copy(nodes)
    command = {"index": "books", "shard": 0, "node": "node-0", "accept_data_loss": True}
    stale.ok("POST", "/_cluster/reroute", {"commands": [{"allocate_stale_primary": command}]})
    stale.ok("GET", "/_cluster/health?wait_for_active_shards=1")
    assert stale.ok("GET", "/_cluster/health")["status"] == "red"
    stale.stop()
    nodes.add({"gateway.lost_nodes": current.node.id}, name="node-0")
    wait_for_epoch(nodes, 1, "yellow")


def test_a_late_node_ends_its_absence(nodes):
    early, late = nodes.start(2, {"gateway.recover_after_time": "0s"})
    early.ok("PUT", "/books?wait_for_active_shards=all")
    nodes.etcd.stop()
    early.stop()
    late.stop()
    nodes.etcd.start()
    early.start()
    eventually(lambda: list(early.state.absences) == [late.node.id])
    late.start()
    wait_for_epoch(nodes, 1)
    assert not early.state.absences


@pytest.mark.parametrize("is_used", [False, True])
def test_a_cluster_founded_on_a_wiped_etcd_gives_way_while_it_is_blank(nodes, is_used):
    old = nodes.add()
    old.ok("PUT", "/books/_doc/1", {})
    old.stop()
    nodes.etcd.wipe()
    nodes.etcd.start()
    newcomer = nodes.add()
    if is_used:
        newcomer.ok("PUT", "/other/_doc/1", {})
        with pytest.raises(TamisError, match="belongs to another cluster"):
            old.start()
        assert newcomer.ok("GET", "/other/_doc/1")["found"]
    else:
        old.start()
        wait_for_epoch(nodes, 2)
        assert newcomer.ok("GET", "/books/_doc/1")["found"]


def test_a_blank_cluster_on_another_etcd_does_not_give_way(nodes, shared_etcd):
    old = nodes.add()
    old.ok("PUT", "/books")
    old.stop()
    elsewhere = {"etcd.endpoints": shared_etcd.urls}
    nodes.add(elsewhere)
    with pytest.raises(TamisError, match="belongs to another cluster"):
        nodes.add(elsewhere, name="node-0")


def test_a_restart_of_etcd_starts_no_epoch(nodes):
    member = nodes.add()
    member.ok("PUT", "/books")
    nodes.etcd.stop()
    nodes.etcd.start()
    member.ok("PUT", "/other")
    assert member.state.revision >> 44 == 1


@pytest.mark.parametrize(
    ("copies", "in_sync", "term"),
    [
        ({"a": (1, 9, 1), "b": (2, 7, 2)}, ("b",), 2),
        ({"a": (1, 9, 1), "b": (1, 9, 4), "c": (1, 8, 1)}, ("a", "b"), 4),
        ({"a": (1, SERVING, 1), "b": (2, 7, 2)}, ("b",), 2),
        ({"c": (1, 3, 1)}, ("a", "b"), 1),
    ],
)
def test_a_shard_goes_to_its_most_advanced_copies(copies, in_sync, term):
    record = ShardRecord(index_uuid="u", number=0, term=1, primary="a", started=True, in_sync=("a", "b"))
    rebuilt = newest_copies(record, {node: Standing(*fields) for node, fields in copies.items()})
    assert (rebuilt.primary, rebuilt.in_sync, rebuilt.term) == (None, in_sync, term)
