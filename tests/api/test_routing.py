"""Where shards are and why, as one node tells it."""

import pytest

ALLOCATION = "cluster.routing.allocation"


def own_id(api):
    return api.ok("GET", "/_cluster/state/master_node")["master_node"]


def table(api, path):
    return [tuple(row.values()) for row in api.ok("GET", f"/_cat/{path}&format=json")]


def test_state_and_search_shards_list_the_copies(api):
    api.ok("PUT", "/a", {"settings": {"number_of_shards": 2}})
    state = api.ok("GET", "/_cluster/state")
    primary, replica = state["routing_table"]["indices"]["a"]["shards"]["1"]
    assert (primary["state"], primary["node"], replica["state"]) == ("STARTED", own_id(api), "UNASSIGNED")
    assert state["metadata"]["indices"]["a"]["primary_terms"] == {"0": 1, "1": 1}
    assert len(state["routing_nodes"]["unassigned"]) == 2
    assert api.ok("GET", "/a/_search_shards?preference=_shards:1")["shards"] == [[primary]]
    assert api.refusal("GET", "/_cluster/state/colour")[0] == 400


def test_cat_tables(api):
    api.ok("PUT", "/a/_doc/1?refresh", {"n": 1})
    assert table(api, "shards?h=prirep,state,docs,ur") == [
        ("p", "STARTED", "1", None),
        ("r", "UNASSIGNED", None, "INDEX_CREATED"),
    ]
    assert table(api, "allocation?h=shards") == [("1",), ("1",)]
    assert table(api, "nodes?h=id,master,role&full_id") == [(own_id(api), "*", "dim")]
    assert table(api, "master?h=id") == [(own_id(api),)]
    assert table(api, "health?h=status,unassign,asp") == [("yellow", "1", "50.0%")]
    assert api.ok("GET", "/_cluster/pending_tasks") == {"tasks": []}


def test_an_index_that_no_node_may_hold_is_red_and_explained(api):
    settings = {"routing.allocation.require.zone": "moon"}
    assert not api.ok("PUT", "/a?timeout=20ms", {"settings": settings})["shards_acknowledged"]
    assert api.ok("GET", "/_cluster/health")["status"] == "red"
    explained = api.ok("GET", "/_cluster/allocation/explain")
    [decision] = explained["node_allocation_decisions"][0]["deciders"]
    assert (explained["primary"], explained["can_allocate"], decision["decider"]) == (True, "no", "filter")
    api.ok("PUT", "/a/_settings", dict.fromkeys(settings))
    api.ok("PUT", "/a/_doc/1", {})


def test_creation_waits_for_the_copies_asked_for(api):
    assert "number of shard copies [2]" in api.refusal("PUT", "/a?wait_for_active_shards=3")[2]
    assert api.ok("PUT", "/a?wait_for_active_shards=all&timeout=20ms") == {
        "acknowledged": True,
        "shards_acknowledged": False,
        "index": "a",
    }


def test_cancelling_a_primary_reopens_it_under_a_new_term(api):
    api.ok("PUT", "/a/_doc/1", {})
    cancel = {"index": "a", "shard": 0, "node": own_id(api)}
    assert "allow_primary" in api.refusal("POST", "/_cluster/reroute", {"commands": [{"cancel": cancel}]})[2]
    commands = {"commands": [{"cancel": cancel | {"allow_primary": True}}]}
    imagined = api.ok("POST", "/_cluster/reroute?dry_run&metric=metadata", commands)["state"]
    assert imagined["metadata"]["indices"]["a"]["primary_terms"] == {"0": 2}
    assert api.ok("PUT", "/a/_doc/1", {})["_primary_term"] == 1
    api.ok("POST", "/_cluster/reroute", commands)
    written = api.ok("PUT", "/a/_doc/1", {})
    assert (written["_primary_term"], written["_version"]) == (2, 3)


@pytest.mark.parametrize("command", [{}, {"jump": {}}, {"move": {"index": "a"}}, {"cancel": []}])
def test_malformed_commands(api, command):
    assert api.refusal("POST", "/_cluster/reroute", {"commands": [command]})[0] == 400


def test_the_flood_stage_blocks_writes_until_there_is_room(api):
    def await_block(wanted):
        async def blocked():
            node = api.node
            await node.cluster.wait_for(lambda: node.index("a").settings.read_only_allow_delete == wanted)

        api.run(blocked())

    api.ok("PUT", "/a/_doc/1", {})
    watermarks = {f"{ALLOCATION}.disk.watermark.{name}": "100pb" for name in ("low", "high", "flood_stage")}
    api.ok("PUT", "/_cluster/settings", {"transient": watermarks})
    await_block(True)
    assert api.refusal("PUT", "/a/_doc/2", {})[:2] == (429, "cluster_block_exception")
    api.ok("GET", "/a/_doc/1")
    api.ok("PUT", "/_cluster/settings", {"transient": dict.fromkeys(watermarks, "1b")})
    await_block(False)
    api.ok("PUT", "/a/_doc/2", {})


@pytest.mark.parametrize("value", ["99%", "101%", "lots"])
def test_watermarks_are_checked(api, value):
    assert (
        api.refusal("PUT", "/_cluster/settings", {"transient": {f"{ALLOCATION}.disk.watermark.low": value}})[0] == 400
    )
