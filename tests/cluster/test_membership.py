"""Joining, leaving and electing, and which folders a cluster takes."""

import asyncio
import shutil

import pytest

from tamis.cluster.records import TransientSettings
from tamis.cluster.service import Edit, NotMasterError
from tamis.errors import TamisError
from tamis.node.detaching import detach_folder
from tests.api.harness import Client
from tests.cluster.nodes import Nodes, eventually


def names(member):
    return sorted(node.name for node in member.state.nodes.values())


def count(member, index):
    member.ok("GET", f"/_cluster/health/{index}?wait_for_status=yellow")
    return member.ok("GET", f"/{index}/_count")["count"]


def write_alone(folder, *indices):
    alone = Client(folder)
    for index in indices:
        alone.ok("PUT", f"/{index}/_doc/1?refresh", {"kept": True})
    alone.close()


def test_only_an_eligible_node_is_elected_and_a_deposed_one_cannot_write(nodes):
    first = nodes.add()
    data_only, second = nodes.add({"node.roles": "data"}), nodes.add()
    assert nodes.master is first
    in_office = first.state
    election = in_office.election[""]
    assert second.run(second.node.cluster.commit(second.state, Edit(delete=[election])))
    edit = Edit(put=[TransientSettings()], as_master=True)
    eventually(lambda: first.state.revisions.get(election.key) != in_office.revisions[election.key])
    assert first.run(first.node.cluster.commit(in_office, edit)) is None
    with pytest.raises(NotMasterError):
        data_only.run(data_only.node.cluster.commit(data_only.state, edit))
    first.stop()
    eventually(lambda: data_only.state.master == second.node.id)
    second.stop()
    eventually(lambda: names(data_only) == ["node-1"] and data_only.state.master is None)


def test_a_node_that_has_lost_its_lease_rejoins(nodes):
    first, second = nodes.start(2, {"etcd.lease_ttl": "2s"})
    key, before = second.node.record.key, first.state
    nodes.etcd.call("lease/revoke", {"ID": second.node.membership._store._lease.id})
    eventually(lambda: first.state.revisions.get(key, 0) > before.revisions[key])
    assert first.state.nodes[second.node.id] == second.node.record


def test_a_killed_master_is_replaced_without_waiting_for_its_lease(nodes):
    (server,) = nodes.serve(1, {"etcd.lease_ttl": "1h"})
    survivor = nodes.add()
    assert survivor.state.master not in (None, survivor.node.id)
    server.kill()
    eventually(lambda: names(survivor) == ["node-1"] and survivor.state.master == survivor.node.id)


def test_transient_settings_last_until_all_nodes_have_stopped(nodes):
    first, second = nodes.start(2)
    first.ok("PUT", "/_cluster/settings", {"transient": {"action.auto_create_index": "false"}})
    first.restart()
    assert first.state.transient_settings
    first.stop()
    second.restart()
    assert not second.state.transient_settings


def test_a_single_nodes_folder_founds_a_cluster(nodes):
    write_alone(nodes.folder / "old", "books")
    nodes.add(name="old")
    newcomer = nodes.add()
    newcomer.ok("GET", "/_cluster/health?wait_for_status=green")
    assert count(newcomer, "books") == 1


def test_another_clusters_folder_is_refused_and_left_alone(nodes):
    nodes.add()
    write_alone(nodes.folder / "single", "books")
    with pytest.raises(TamisError, match="belongs to another cluster"):
        nodes.add(name="single")
    with Nodes(nodes.folder, nodes.etcd) as other:
        other.add(name="member")
    with pytest.raises(TamisError, match=r"belongs to another cluster, \[test-\d+\], not"):
        nodes.add(name="member")
    with pytest.raises(TamisError, match="Start it with --etcd"):
        Client(nodes.folder / "member")
    alone = Client(nodes.folder / "single")
    assert count(alone, "books") == 1
    alone.close()


def test_a_copy_of_a_running_nodes_folder_is_refused(nodes):
    original = nodes.add({"etcd.lease_ttl": "2s"})
    shutil.copytree(original.path, nodes.folder / "copy")
    with pytest.raises(TamisError, match="same id"):
        nodes.add({"etcd.lease_ttl": "2s"}, name="copy")
    assert original.state.master == original.node.id


def test_a_detached_folder_is_served_alone(nodes):
    member = nodes.add()
    member.ok("PUT", "/books/_doc/1?refresh", {})
    with pytest.raises(TamisError, match="in use"):
        asyncio.run(detach_folder(member.path))
    member.stop()
    assert asyncio.run(detach_folder(member.path)) == ["books"]
    alone = Client(member.path)
    assert count(alone, "books") == 1
    alone.close()


def test_dangling_indices_wait_to_be_imported_or_deleted(nodes):
    write_alone(nodes.folder / "old", "taken", "unwanted", "wanted")
    asyncio.run(detach_folder(nodes.folder / "old"))
    first = nodes.add()
    first.ok("PUT", "/taken")
    old = nodes.add(name="old")
    listed = first.ok("GET", "/_dangling")["dangling_indices"]
    assert [(index["index_name"], index["node_ids"]) for index in listed] == [
        (name, [old.node.id]) for name in ("taken", "unwanted", "wanted")
    ]
    taken, unwanted, wanted = (index["index_uuid"] for index in listed)
    assert first.call("GET", "/wanted")[0] == 404
    assert "accept_data_loss" in first.refusal("POST", f"/_dangling/{wanted}")[2]
    assert first.refusal("POST", f"/_dangling/{taken}?accept_data_loss")[1] == "resource_already_exists_exception"
    assert first.call("POST", f"/_dangling/{wanted}?accept_data_loss") == (202, {"acknowledged": True})
    assert first.call("DELETE", f"/_dangling/{unwanted}?accept_data_loss") == (202, {"acknowledged": True})
    assert "No dangling index" in first.refusal("DELETE", f"/_dangling/{wanted}?accept_data_loss")[2]
    assert count(first, "wanted") == 1
    eventually(lambda: not old.node.folder.shard_path(unwanted, 0).exists())
    assert [index["index_uuid"] for index in first.ok("GET", "/_dangling")["dangling_indices"]] == [taken]


def test_an_index_deleted_while_a_node_is_away_goes_when_it_returns(nodes):
    first, away = nodes.start(2)
    first.ok("PUT", "/books?wait_for_active_shards=all")
    shard = away.node.folder.shard_path(away.node.index("books").uuid, 0)
    away.stop()
    first.ok("DELETE", "/books")
    assert shard.exists()
    away.start()
    eventually(lambda: not shard.exists())
    assert first.ok("GET", "/_dangling")["dangling_indices"] == []
