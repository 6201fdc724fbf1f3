"""Moves a worker's counts to the owner, where they stay if the worker ends. A worker counts from zero each time."""

import time
from collections import Counter
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from tamis.cluster.transport import action
from tamis.node.monitoring.ledger import HttpCounts
from tamis.search.cache import CacheUsage
from tamis.shard.operations import ShardId
from tamis.shard.stats import Meter, Usage

if TYPE_CHECKING:
    from tamis.node.node import Node

Counts = TypeVar("Counts", Meter, CacheUsage)
Phase = tuple[str | None, str]  # a group, or None for the totals, and the name of a phase


class Tally(Struct):
    searches: list[tuple[ShardId, Phase, Meter]]
    caches: list[tuple[ShardId, CacheUsage]]
    pools: dict[str, tuple[int, int]]  # completed and rejected
    http: HttpCounts
    memory_refusals: int
    overdrafts: int
    cpu_seconds: float


class Counting:
    """The worker's side."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._cpu_seconds = 0.0

    def take(self) -> Tally:
        node, memory, cpu_seconds = self._node, self._node.memory, time.process_time()
        pools = {pool.name: (pool.completed, pool.rejected) for pool in node.pools}
        http, node.http_usage.counts = node.http_usage.counts, HttpCounts()
        tally = Tally([], [], pools, http, memory.refusals, memory.overdrafts, cpu_seconds - self._cpu_seconds)
        memory.refusals, memory.overdrafts, self._cpu_seconds = 0, 0, cpu_seconds
        for pool in node.pools:
            pool.completed = pool.rejected = 0
        for shard in (shard for index in node.indices.values() for shard in index.shards.values()):
            for group, meters in [(None, shard.usage.searches), *shard.usage.groups.items()]:
                used = ((phase, meter) for phase, meter in meters.items() if meter.total or meter.current)
                tally.searches += [(shard.id, (group, phase), _take(meter)) for phase, meter in used]
            if any(astuple(shard.usage.cache)):
                tally.caches.append((shard.id, _take(shard.usage.cache)))
        return tally


@action()
async def take_tally(counting: Counting, _question: None) -> Tally:
    return counting.take()


class Account:
    """The owner's side, for one worker."""

    def __init__(self, node: "Node") -> None:
        self._node = node
        self._under_way = Counter[tuple[Usage, Phase]]()
        self._cached_bytes = Counter[Usage]()

    def add(self, tally: Tally) -> None:
        node = self._node
        node.http_usage.counts.add(tally.http)
        node.memory.refusals += tally.memory_refusals
        node.memory.overdrafts += tally.overdrafts
        node.workers.cpu_seconds += tally.cpu_seconds
        for pool in node.pools:
            completed, rejected = tally.pools[pool.name]
            pool.completed += completed
            pool.rejected += rejected
        for shard_id, phase, meter in tally.searches:
            if shard := node.names.open_copy(shard_id):
                _add_searches(shard.usage, phase, meter)
                self._under_way[shard.usage, phase] += meter.current
        for shard_id, cache in tally.caches:
            if shard := node.names.open_copy(shard_id):
                _add(shard.usage.cache, cache)
                self._cached_bytes[shard.usage] += cache.size
        self._under_way, self._cached_bytes = +self._under_way, +self._cached_bytes  # without the zeros

    def close(self) -> None:
        """Takes back what has ended with the worker."""
        for (usage, phase), count in self._under_way.items():
            _add_searches(usage, phase, Meter(current=-count))
        for usage, size in self._cached_bytes.items():
            usage.cache.size -= size


def _add_searches(usage: Usage, phase: Phase, counted: Meter) -> None:
    group, name = phase
    for meter in [usage.searches[name]] if group is None else usage.search_meters(name, [group])[1:]:
        _add(meter, counted)


def _take(counts: Counts) -> Counts:
    taken = replace(counts)
    for name in counts.__struct_fields__:
        setattr(counts, name, 0)
    return taken


def _add(total: Counts, part: Counts) -> None:
    for name in part.__struct_fields__:
        setattr(total, name, getattr(total, name) + getattr(part, name))
