"""The faults. Each strikes a whole cluster while writes are in flight, and returns once it has had its effect.

Where the cluster promises to go on taking writes, a fault lasts until it has. The run then heals it.
"""

import asyncio
import itertools
import random
from dataclasses import dataclass

from tests.faults.clients import Clients
from tests.faults.cluster import LEASE_SECONDS, NODES, Cluster, Layout, others
from tests.faults.network import ETCD, both_ways

FAULTS = {}


@dataclass
class Scene:
    cluster: Cluster
    clients: Clients
    chance: random.Random
    layout: Layout
    index: str  # whose primary is the victim

    @property
    def primary(self):
        return self.layout.primaries[self.index]

    @property
    def replica(self):
        return min(self.layout.copies[self.index] - {self.primary})

    def cut(self, links):
        self.cluster.network.cut(links, resets=self.chance.random() < 0.5)

    async def outlast(self, node):
        await self.cluster.until_replaced(node)
        await self.clients.until_written()


def fault(function):
    FAULTS[function.__name__] = function
    return function


# Processes and disks


@fault
async def kill_primary(scene):
    scene.cluster.kill(scene.primary)
    await scene.outlast(scene.primary)


@fault
async def kill_master(scene):
    scene.cluster.kill(scene.layout.master)
    await scene.outlast(scene.layout.master)


@fault
async def freeze_primary(scene):
    scene.cluster.freeze(scene.primary)
    await scene.outlast(scene.primary)


@fault
async def freeze_master(scene):
    scene.cluster.freeze(scene.layout.master)
    await scene.outlast(scene.layout.master)


@fault
async def two_failovers(scene):
    """One replica falls behind first, so that the logs differ. The second primary dies as soon as it is known."""
    cluster, first = scene.cluster, scene.layout.primaries["trio"]
    cluster.network.cut([(first, scene.chance.choice(others(first)))], resets=False)
    await scene.clients.burst()
    cluster.kill(first)
    layout = await cluster.until("failover", others(first), lambda seen: seen.primaries.get("trio", first) != first)
    await scene.clients.burst()
    cluster.kill(layout.primaries["trio"])
    await scene.clients.until_written(["trio"])


@fault
async def wipe_disk(scene):
    scene.cluster.kill(scene.primary)
    await scene.outlast(scene.primary)  # proves that this disk did not hold the last copy of anything
    scene.cluster.wipe(scene.primary)


@fault
async def kill_during_recovery(scene):
    scene.cluster.kill(scene.replica)
    await scene.outlast(scene.replica)
    await scene.cluster.start(scene.replica)
    await asyncio.sleep(scene.chance.uniform(0, 0.3))
    scene.cluster.kill(scene.chance.choice([scene.primary, scene.replica]))


@fault
async def kill_during_relocation(scene):
    source = scene.chance.choice(sorted(scene.layout.copies["pair"]))
    [target] = others(*scene.layout.copies["pair"])
    move = {"index": "pair", "shard": 0, "from_node": source, "to_node": target}
    await scene.cluster.request(source, "POST", "_cluster/reroute", {"commands": [{"move": move}]})
    await asyncio.sleep(scene.chance.uniform(0, 0.5))
    scene.cluster.kill(scene.chance.choice([source, target]))


@fault
async def kill_all(scene):
    for node in NODES:
        scene.cluster.kill(node)


@fault
async def stop_primary(scene):
    await scene.cluster.stop(scene.primary)


# etcd


@fault
async def lose_etcd_member(scene):
    """It dies or freezes, and the other two must carry a failover."""
    member = scene.chance.choice(scene.cluster.etcd.members)
    scene.chance.choice([member.kill, member.freeze])()
    await kill_primary(scene)
    member.kill()


@fault
async def stop_etcd(scene):
    scene.cluster.etcd.stop()
    await asyncio.sleep(scene.chance.uniform(0, 2 * LEASE_SECONDS))
    await scene.clients.until_written(["trio"])  # another's primary may have been moving, which takes etcd to finish
    if scene.chance.random() < 0.5:
        scene.cluster.kill(scene.chance.choice(NODES))


@fault
async def restore_etcd(scene):
    """The backup is from before a failover: it names a deposed primary, and calls a stale copy in sync."""
    etcd = scene.cluster.etcd
    backup = await asyncio.to_thread(etcd.back_up)
    await kill_primary(scene)
    await asyncio.to_thread(etcd.restore, backup)


@fault
async def wipe_etcd(scene):
    """A node that was down meanwhile returns with an old idea of the cluster."""
    if scene.chance.random() < 0.5:
        await kill_primary(scene)
    await asyncio.to_thread(scene.cluster.etcd.wipe)


# Partitions


@fault
async def isolate_primary(scene):
    scene.cut(both_ways(scene.primary, [*others(scene.primary), ETCD]))
    await scene.outlast(scene.primary)


@fault
async def isolate_master(scene):
    scene.cut(both_ways(scene.layout.master, [*others(scene.layout.master), ETCD]))
    await scene.outlast(scene.layout.master)


@fault
async def cut_primary_from_nodes(scene):
    scene.cut(both_ways(scene.primary, others(scene.primary)))
    await scene.clients.until_written()


@fault
async def cut_primary_from_etcd(scene):
    scene.cut(both_ways(scene.primary, [ETCD]))
    await scene.outlast(scene.primary)


@fault
async def one_way(scene):
    """The primary can talk but not hear, or the reverse."""
    links = [(scene.primary, other) for other in [*others(scene.primary), ETCD]]
    scene.cluster.network.cut(scene.chance.choice([links, [link[::-1] for link in links]]), resets=False)
    await scene.clients.until_written()


@fault
async def bridge(scene):
    """A primary and its replica cannot talk, but the third node and etcd reach both."""
    scene.cut(both_ways(scene.primary, [scene.replica]))
    await scene.clients.until_written()


@fault
async def flapping(scene):
    """Connections break again and again, so that replies are lost and nodes retry what has been done."""
    for _ in range(8):
        node = scene.chance.choice(NODES)
        scene.cluster.network.cut(both_ways(node, [*others(node), ETCD]), resets=True)
        await asyncio.sleep(scene.chance.uniform(0, 0.1))
        scene.cluster.network.heal()
        await asyncio.sleep(scene.chance.uniform(0, 0.5))
        await scene.clients.burst()


# All together


@fault
async def mayhem(scene):
    """Faults overlap, and end at any moment: just before or after a lease does, or in the middle of a failover."""
    cluster, chance = scene.cluster, scene.chance
    links = list(itertools.permutations([*NODES, ETCD], 2))
    for _ in range(6):
        if chance.random() < 0.4:
            cluster.thaw()
        cluster.network.heal()
        await asyncio.sleep(chance.uniform(0, 0.2))
        await scene.clients.burst()
        scene.cut(chance.sample(links, chance.randint(0, 4)))
        if len(cluster.listening) == len(NODES) and chance.random() < 0.5:
            chance.choice([cluster.freeze, cluster.freeze, cluster.kill])(chance.choice(NODES))
        await asyncio.sleep(chance.uniform(0, 1.2 * LEASE_SECONDS))
