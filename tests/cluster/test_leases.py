"""The small parts of replication that go by the clock."""

import asyncio
import math
import time

from tamis.cluster.replication.messages import LEASE_SECONDS, Farewell, Link
from tamis.cluster.replication.promises import Promises
from tamis.cluster.replication.throttle import Throttle
from tamis.shard.operations import ShardId

SHARD = ShardId("i", "uuid", 0)


async def is_held_up(task):
    return not (await asyncio.wait([task], timeout=0.02))[0]


def test_only_the_farewell_of_the_latest_primary_ends_a_promise():
    async def run():
        promises = Promises(node_started_at=-math.inf)
        promises.make(Link(SHARD, term=2, number=1))
        promotion = asyncio.create_task(promises.wait_out(SHARD))
        promises.release(Farewell(SHARD, term=1, lent_seconds=0))
        assert await is_held_up(promotion)
        promises.release(Farewell(SHARD, term=2, lent_seconds=100))
        assert await promotion > time.monotonic() + LEASE_SECONDS

    asyncio.run(run())


def test_a_restarted_node_keeps_the_promises_that_it_has_forgotten():
    async def run():
        promises = Promises(node_started_at=time.monotonic() + 60)
        promises.release(Farewell(SHARD, term=1, lent_seconds=0))
        assert await is_held_up(asyncio.create_task(promises.wait_out(SHARD)))

    asyncio.run(run())


def test_recoveries_share_one_rate():
    async def run():
        throttle, started = Throttle(), time.monotonic()
        throttle.bytes_per_second = 1000
        await asyncio.gather(*(throttle.pace(100) for _ in range(3)))
        assert time.monotonic() - started >= 0.19  # an idle node has a tenth of a second in hand

    asyncio.run(run())
