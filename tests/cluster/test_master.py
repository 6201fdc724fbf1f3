"""Allocation on real nodes, steered through the API of one that is not the master."""

from collections import Counter

import pytest

from tests.cluster.nodes import eventually

SETTLED = "/_cluster/health?wait_for_status=green&wait_for_no_relocating_shards&wait_for_no_initializing_shards"


@pytest.fixture
def client(nodes):
    """A coordinating node, in front of three data nodes that hold 30 documents in 3 shards with a replica each."""
    nodes.start(3)
    client = nodes.add({"node.roles": []}, name="front")
    created = client.ok("PUT", "/a?wait_for_active_shards=all", {"settings": {"number_of_shards": 3}})
    assert created == {"acknowledged": True, "shards_acknowledged": True, "index": "a"}
    assert not client.ok("POST", "/a/_bulk?refresh", [{"index": {}}, {"n": 1}] * 30)["errors"]
    return client


def copies(client):
    return client.ok("GET", "/_cat/shards/a?format=json&h=shard,prirep,node,docs")


def settled_loads(client):
    client.ok("GET", SETTLED)
    assert client.ok("GET", "/a/_count")["count"] == 30
    return Counter(copy["node"] for copy in copies(client))


def test_shards_follow_nodes_and_settings(nodes, client):
    assert settled_loads(client) == {"node-0": 2, "node-1": 2, "node-2": 2}
    client.ok("PUT", "/_cluster/settings", {"transient": {"cluster.routing.allocation.exclude._name": "node-0"}})
    assert settled_loads(client) == {"node-1": 3, "node-2": 3}
    nodes.add(name="late")
    assert settled_loads(client) == {"node-1": 2, "node-2": 2, "late": 2}
    client.ok("PUT", "/a/_settings", {"auto_expand_replicas": "0-all"})
    assert settled_loads(client) == {"node-1": 3, "node-2": 3, "late": 3}
    client.ok("PUT", "/a/_settings", {"auto_expand_replicas": None, "number_of_replicas": 0})
    assert settled_loads(client) == {"node-1": 1, "node-2": 1, "late": 1}

    assert client.ok("DELETE", "/a") == {"acknowledged": True}
    assert not any(member.node.indices or member.state.shards for member in nodes.running)
    eventually(lambda: not list(nodes.folder.glob("*/indices/*")))


def test_a_lost_master_is_waited_for_until_the_delay_is_lifted(nodes, client):
    nodes.master.stop()
    health = client.ok("GET", "/_cluster/health?wait_for_nodes=3&wait_for_status=yellow&wait_for_events=languid")
    assert (health["status"], health["active_shards"], health["delayed_unassigned_shards"]) == ("yellow", 4, 2)
    eventually(lambda: all(shard.started for member in nodes.running for shard in member.state.shards.values()))
    explained = client.ok("GET", "/_cluster/allocation/explain")
    assert (explained["can_allocate"], explained["unassigned_info"]["reason"]) == ("allocation_delayed", "NODE_LEFT")
    client.ok("PUT", "/a/_settings", {"unassigned.node_left.delayed_timeout": 0})
    assert list(settled_loads(client).values()) == [3, 3]


def test_a_primary_moves_on_command(client):
    client.ok("PUT", "/a/_settings", {"routing.rebalance.enable": "none"})
    primary, replica = (copy["node"] for copy in copies(client)[:2])
    (free,) = {"node-0", "node-1", "node-2"} - {primary, replica}
    moves = [{"move": {"index": "a", "shard": 0, "from_node": primary, "to_node": node}} for node in (replica, free)]
    explanations = client.ok("POST", "/_cluster/reroute?explain", {"commands": moves})["explanations"]
    assert [explanation["decisions"][0]["decision"] for explanation in explanations] == ["NO", "YES"]
    assert settled_loads(client) == {primary: 1, replica: 2, free: 3}
    assert copies(client)[0]["node"] == free
