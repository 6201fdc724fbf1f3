from collections import Counter

import pytest

from benchmarks.cluster.simulation import Simulation
from tamis.cluster.allocation import housekeeping
from tamis.cluster.allocation.commands import (
    AllocateEmptyPrimary,
    AllocateStalePrimary,
    Move,
    RefusedError,
    forget_failures,
)
from tamis.cluster.allocation.disks import DiskUsage
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.records import Tombstone
from tamis.cluster.shard_record import Cause, StaleRecordError

GB = 1 << 30


def cluster_of(names, shards=6, replicas=1, index=None, **allocation):
    """Node `a1` is in zone `a`."""
    cluster = Simulation()
    configure(cluster, allocation)
    for name in names.split():
        cluster.start_node(name, zone=name[0])
    cluster.put_index("i", shards, replicas, index)
    cluster.settle()
    cluster.recoveries.clear()
    return cluster


def configure(cluster, allocation):
    cluster.settings = cluster.settings.updated({"cluster.routing.allocation": allocation})


def loads(cluster):
    return Counter(node for record in cluster.state.shards.values() for node in record.active)


def holders(cluster):
    return {key: set(record.active) for key, record in cluster.state.shards.items()}


def command(cluster, given):
    layout = Layout(cluster.state, cluster.settings, cluster.usage)
    given.apply(layout, cluster.now)
    cluster.commit(layout.edits())


def test_a_joining_node_gets_its_share_by_the_fewest_moves():
    cluster = cluster_of("a b c")
    cluster.start_node("d")
    assert len(cluster.plan()) == 2  # cluster_concurrent_rebalance
    cluster.settle()
    assert loads(cluster) == dict.fromkeys("abcd", 3)
    assert len(cluster.recoveries) == 3


def test_primaries_of_small_indices_are_spread():
    cluster = cluster_of("a b", shards=1)
    for number in range(9):
        cluster.put_index(f"small-{number}", 1, 1)
        cluster.settle()
    assert Counter(record.primary for record in cluster.state.shards.values()) == {"a": 5, "b": 5}


def test_failover_is_immediate_and_rebuilding_is_delayed():
    cluster = cluster_of("a b c")
    cluster.stop_node("a")
    cluster.plan()
    assert all(record.primary in ("b", "c") for record in cluster.state.shards.values())
    cluster.settle()
    assert (cluster.recoveries, cluster.next_due) == ([], 60)
    cluster.now = 60
    cluster.settle()
    assert loads(cluster) == {"b": 6, "c": 6}
    assert not any(record.losses for record in cluster.state.shards.values())


def test_a_new_master_waits_for_nodes_afresh():
    cluster = cluster_of("a b c")
    cluster.stop_node("a")
    cluster.settle()
    cluster.now = 3600
    cluster.layout = Layout(cluster.state, cluster.settings, cluster.usage, since=3600)
    assert (cluster.plan(), cluster.next_due) == ([], 3660)


def test_a_stale_copy_is_promoted_only_on_command():
    cluster = cluster_of("a b", shards=1)
    for node in "ab":
        cluster.stop_node(node)
        cluster.settle()
    cluster.start_node("a")
    cluster.now = 1000
    cluster.settle()
    assert (cluster.state.shard("i", 0).primary, cluster.state.shard("i", 0).in_sync) == (None, ("b",))
    with pytest.raises(RefusedError, match="accept_data_loss"):
        command(cluster, AllocateEmptyPrimary("i", 0, "a"))
    command(cluster, AllocateStalePrimary("i", 0, "a", accept_data_loss=True))
    cluster.settle()
    assert cluster.state.shard("i", 0).active == ("a",)


def test_the_old_primary_stays_in_sync_until_its_successor_has_started():
    cluster = cluster_of("a b", shards=1)
    cluster.stop_node("a")
    cluster.plan()
    cluster.stop_node("b")
    cluster.start_node("a")
    cluster.settle()
    assert (cluster.state.shard("i", 0).active, cluster.state.shard("i", 0).term) == (("a",), 3)


def test_a_deposed_primary_changes_nothing():
    cluster = cluster_of("a b c", shards=1, replicas=2)
    cluster.stop_node("a")
    cluster.settle()
    with pytest.raises(StaleRecordError):
        cluster.state.shard("i", 0).without_replica(1, "c", Cause.NODE_UNREACHABLE, "")


@pytest.mark.parametrize(("replicas", "changes"), [(0, 0), (1, 1)])
def test_a_restart_raises_the_term_if_there_has_been_another_copy(replicas, changes):
    cluster = cluster_of("a b", shards=1, replicas=replicas)
    cluster.start_node("a")
    assert [record.term for record in cluster.plan()] == [2] * changes


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"exclude._name": "a*"}, "b1 c1"),
        ({"include.zone": "a,b", "exclude._id": "a2"}, "a1 b1"),
        ({"include.zone": "c", "include._name": "b1"}, "b1 c1"),
        ({"require.zone": "a", "require._ip": "127.0.0.*"}, "a1 a2"),
        ({"exclude._name": ""}, "a1 a2 b1 c1"),
    ],
)
@pytest.mark.parametrize("scope", ["cluster", "index"])
def test_filters_move_shards(filters, expected, scope):
    cluster = cluster_of("a1 a2 b1 c1")
    if scope == "cluster":
        configure(cluster, filters)
    else:
        cluster.put_index("i", 6, 1, {"routing.allocation": filters})
    cluster.settle()
    assert loads(cluster) == dict.fromkeys(expected.split(), 12 // len(expected.split()))


def test_forced_awareness_leaves_replicas_for_the_missing_zone():
    cluster = cluster_of("a1 a2", awareness={"attributes": "zone", "force.zone.values": "a,b"})
    assert loads(cluster) == {"a1": 3, "a2": 3}
    cluster.start_node("b1", zone="b")
    cluster.settle()
    assert loads(cluster) == {"a1": 3, "a2": 3, "b1": 6}


def test_copies_spread_to_a_new_zone():
    cluster = cluster_of("a1 a2", awareness={"attributes": "zone"})
    cluster.start_node("b1", zone="b")
    cluster.settle()
    assert loads(cluster) == {"a1": 3, "a2": 3, "b1": 6}


@pytest.mark.parametrize(("mode", "copies"), [("all", 12), ("primaries", 6), ("new_primaries", 6), ("none", 0)])
def test_allocation_enable(mode, copies):
    assert loads(cluster_of("a b", enable=mode)).total() == copies
    assert loads(cluster_of("a b", index={"routing.allocation.enable": mode}, enable="none")).total() == copies


@pytest.mark.parametrize(("mode", "leads"), [("none", []), ("primaries", [True] * 4), ("replicas", [False] * 4)])
def test_rebalance_enable(mode, leads):
    cluster = cluster_of("a b", index={"routing.rebalance.enable": mode})
    cluster.start_node("c")
    cluster.settle()
    assert [record.primary == "c" for record in cluster.state.shards.values() if "c" in record.active] == leads


def test_total_shards_per_node():
    assert loads(cluster_of("a b", index={"routing.allocation.total_shards_per_node": 4})) == {"a": 4, "b": 4}
    assert loads(cluster_of("a b", total_shards_per_node=5)) == {"a": 5, "b": 5}


def test_recovery_limits_apply_live():
    cluster = cluster_of("a b", shards=20, replicas=0)
    cluster.put_index("i", 20, 1)
    assert (len(cluster.plan()), cluster.plan()) == (4, [])
    configure(cluster, {"node_concurrent_recoveries": 9, "node_concurrent_incoming_recoveries": 5})
    assert len(cluster.plan()) == 6
    cluster.put_index("new", 3, 1)
    assert [record.index_uuid for record in cluster.plan()] == ["new"] * 3


def test_a_failing_copy_is_retried_with_pauses_and_then_left_until_asked():
    cluster = cluster_of("a b", shards=1, replicas=0)
    cluster.put_index("i", 1, 1)
    attempts = []
    while cluster.now < 1000:
        if cluster.plan():
            attempts.append(cluster.now)
            cluster.commit([cluster.state.shard("i", 0).losing("b", Cause.ALLOCATION_FAILED, "broken", cluster.now)])
        else:
            cluster.now = cluster.next_due
    assert attempts == [0, 0.5, 1.5, 3.5, 7.5]
    cluster.now = 1000
    layout = Layout(cluster.state, cluster.settings, {})
    forget_failures(layout)
    cluster.commit(layout.edits())
    cluster.settle()
    assert loads(cluster) == {"a": 1, "b": 1}


def test_a_full_disk_sheds_only_what_it_must_and_takes_nothing():
    cluster = cluster_of("a b c", shards=9, replicas=0)
    sizes = {node: {key: 2 * GB for key, held in holders(cluster).items() if node in held} for node in "abc"}
    cluster.usage = {node: DiskUsage(100 * GB, (9 if node == "a" else 50) * GB, sizes[node]) for node in "abc"}
    cluster.settle()
    assert loads(cluster)["a"] == 2
    cluster.put_index("i", 9, 1)
    cluster.settle()
    assert loads(cluster) == {"a": 2, "b": 8, "c": 8}


def test_the_flood_stage_blocks_until_the_disk_is_below_the_high_watermark():
    cluster = cluster_of("a", disk={"watermark.flood_stage": "95%"})
    blocked = []
    for free in (6, 4, 6, 11):
        layout = Layout(cluster.state, cluster.settings, {"a": DiskUsage(100 * GB, free * GB)})
        cluster.commit(housekeeping.changed_indices(layout, disks_are_fresh=True))
        blocked.append(cluster.state.indices["i"].settings.get("index.blocks.read_only_allow_delete"))
    assert blocked == [None, "true", "true", None]


def test_replicas_expand_over_the_eligible_nodes():
    cluster = cluster_of("a b c d", index={"auto_expand_replicas": "0-all", "routing.allocation.exclude._name": "d"})
    assert loads(cluster) == dict.fromkeys("abc", 6)
    (metadata,) = housekeeping.changed_indices(cluster.layout, disks_are_fresh=False)
    assert metadata.settings["index.number_of_replicas"] == "2"


def test_a_move_obeys_the_rules_and_hands_over_under_a_new_term():
    cluster = cluster_of("a b c", shards=1)
    with pytest.raises(RefusedError, match="already allocated"):
        command(cluster, Move("i", 0, "a", "b"))
    command(cluster, Move("i", 0, "a", "c"))
    cluster.settle()
    record = cluster.state.shard("i", 0)
    assert (record.primary, record.term, set(record.active), record.is_obsolete_on("a")) == ("c", 2, {"b", "c"}, True)


def test_only_a_tombstone_removes_records_and_it_waits_for_absent_holders():
    cluster = cluster_of("a")
    cluster.commit(delete=[cluster.state.indices["i"]])
    cluster.plan()
    assert housekeeping.remains(cluster.layout) == []
    cluster.commit([Tombstone(index_uuid="i", holders=("a",)), Tombstone(index_uuid="j", holders=("away",))])
    cluster.commit(Tombstone(index_uuid=str(number)) for number in range(housekeeping.GRAVEYARD_SIZE))
    for _ in range(2):
        cluster.plan()
        cluster.commit(delete=housekeeping.remains(cluster.layout))
    assert (cluster.state.shards, {"i", "j"} & cluster.state.tombstones.keys()) == ({}, {"j"})
