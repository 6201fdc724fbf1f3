"""Random histories of a simulated cluster."""

import random
from collections import Counter

import pytest

from benchmarks.cluster.simulation import Simulation
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.planner import plan
from tamis.cluster.shard_record import Cause

SEEDS = range(60)


def random_cluster(rng, zones=False):
    allocation = {"node_concurrent_recoveries": rng.choice([1, 2, 50]), "awareness.attributes": "zone" * zones}
    cluster = Simulation({"cluster.routing.allocation": allocation})
    for number in range(rng.randint(3, 7)):
        start(cluster, f"n{number}")
    for number in range(rng.randint(1, 8)):
        cluster.put_index(f"i{number}", rng.randint(1, 7), rng.randint(0, 2))
    cluster.settle()
    return cluster


def start(cluster, name):
    cluster.start_node(name, zone=str(int(name[1:]) % 3))


def holders(cluster):
    return {key: set(record.active) for key, record in cluster.state.shards.items()}


def checked_plan(cluster):
    before = cluster.state
    recovering = Counter(n for r in before.shards.values() for n in r.assigned if n != r.primary and n not in r.in_sync)
    for record in cluster.plan():
        old = before.shard(record.index_uuid, record.number)
        assert set(record.in_sync) <= set(old.in_sync), "only the primary adds a copy"
        assert record.in_sync or not old.in_sync
        assert record.assigned.keys() <= before.nodes.keys()
        if record.primary is not None and (record.primary != old.primary or record.term != old.term):
            assert record.term > old.term and (record.primary in old.in_sync or not old.in_sync)
    for node, count in cluster.layout.incoming.items():
        assert count <= max(cluster.settings.incoming_recoveries, recovering[node])


def disturb(cluster, rng, names):
    state = cluster.state
    record = rng.choice(list(state.shards.values()))
    index = state.indices[record.index_uuid]
    match rng.randrange(10):
        case 0 if state.nodes:
            cluster.stop_node(rng.choice(list(state.nodes)))
        case 1 | 2:
            start(cluster, rng.choice(names))
        case 3:
            cluster.put_index(index.name, index.routing_shards, rng.randint(0, 2))
        case 4:
            cluster.put_index(f"i-{state.revision}", rng.randint(1, 4), 1)
        case 5 if record.assigned:
            cluster.commit([record.losing(rng.choice(list(record.assigned)), Cause.ALLOCATION_FAILED, "", cluster.now)])
        case 6:
            cluster.now += rng.choice([1, 100])
        case 7:  # a plan that loses its race
            cluster.layout = cluster.layout.following(state, cluster.settings, cluster.usage)
            plan(cluster.layout, cluster.now)
        case _:
            cluster.commit([cluster.progress(record) for record in state.shards.values() if rng.random() < 0.6])


@pytest.mark.parametrize("seed", SEEDS)
def test_any_history_keeps_the_invariants_and_ends_whole_even_and_still(seed):
    rng, zones = random.Random(seed), seed % 3 == 0
    cluster = random_cluster(rng, zones)
    names = [*cluster.state.nodes, "n7", "n8"]
    for _ in range(60):
        disturb(cluster, rng, names)
        if rng.random() < 0.7:
            checked_plan(cluster)
    for name in names:
        start(cluster, name)
    for _ in range(2):
        cluster.now += 1000
        cluster.settle(most_rounds=500)

    fresh = Layout(cluster.state, cluster.settings, {})
    assert plan(fresh, cluster.now).records == []
    assert (fresh.load, fresh.primaries) == (cluster.layout.load, cluster.layout.primaries)
    for record in cluster.state.shards.values():
        assert len(record.active) == len(record.assigned) == fresh.policy(record).copies
        assert not record.losses and not record.relocation
        if zones:
            assert len({fresh.nodes[node].attributes["zone"] for node in record.active}) == len(record.active)
    if not zones:
        for counts in (fresh.load, *(policy.held for policy in fresh.policies.values())):
            assert max(counts.values()) - min(counts.values()) <= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_a_full_restart_in_any_order_moves_nothing(seed):
    rng = random.Random(seed)
    cluster = random_cluster(rng, zones=seed % 3 == 0)
    before, names = holders(cluster), list(cluster.state.nodes)
    cluster.recoveries.clear()
    for step in (cluster.stop_node, lambda name: start(cluster, name)):
        for name in rng.sample(names, len(names)):
            step(name)
            cluster.now += 2
            if rng.random() < 0.7:
                cluster.settle()
    cluster.settle()
    assert holders(cluster) == before
    assert all(node in before[key.removeprefix("shards/")] for key, node in cluster.recoveries)


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_the_same_state_gives_the_same_plan(seed):
    cluster = random_cluster(random.Random(seed))
    cluster.stop_node("n0")
    start(cluster, "n9")
    first, second = (plan(Layout(cluster.state, cluster.settings, {}), 500) for _ in range(2))
    assert first == second and first.records
