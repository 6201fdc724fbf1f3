"""The health of shards, indices and the cluster: red without a primary, yellow without all replicas."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum

from tamis.context import RequestContext
from tamis.errors import IndexNotFoundError, TamisError
from tamis.node.index import Index
from tamis.node.names import IndexOptions
from tamis.node.node import Node


class Status(IntEnum):
    GREEN = 0
    YELLOW = 1
    RED = 2


@dataclass(frozen=True)
class ShardHealth:
    active: int  # copies
    unassigned: int
    failure: TamisError | None

    @property
    def status(self) -> Status:
        if not self.active:
            return Status.RED
        return Status.YELLOW if self.unassigned else Status.GREEN


@dataclass(frozen=True)
class ClusterHealth:
    nodes: int
    indices: dict[str, list[ShardHealth]]
    index_missing: bool  # one that was asked for by name

    @property
    def shards(self) -> list[ShardHealth]:
        return [shard for shards in self.indices.values() for shard in shards]

    @property
    def status(self) -> Status:
        return Status.RED if self.index_missing else worst(self.shards)


def worst(shards: Iterable[ShardHealth]) -> Status:
    return max((shard.status for shard in shards), default=Status.GREEN)


def index_health(node: Node, index: Index) -> list[ShardHealth]:
    def shard_health(number: int) -> ShardHealth:
        failure = index.failure(number)
        record = node.cluster.state.shards.get(f"{index.uuid}/{number}")
        active = len(record.in_sync) if record and not failure else 0
        return ShardHealth(active, node.copy_count(index) - active, failure)

    return [shard_health(number) for number in range(index.shard_count)]


async def cluster_health(
    node: Node,
    context: RequestContext,
    patterns: Sequence[str],
    options: IndexOptions,
    awaited: Callable[[ClusterHealth], bool],
) -> tuple[ClusterHealth, bool]:
    """Waits, at most until the deadline, for the indices to exist and `awaited` to hold; says whether they do."""

    def satisfied(health: ClusterHealth) -> bool:
        return not health.index_missing and awaited(health)

    health = _measure(node, patterns, options)
    if not satisfied(health):
        with suppress(TimeoutError):
            async with asyncio.timeout(None if context.deadline == math.inf else context.deadline - time.monotonic()):
                await node.cluster.wait_for(lambda: satisfied(_measure(node, patterns, options)))
        health = _measure(node, patterns, options)
    return health, satisfied(health)


def _measure(node: Node, patterns: Sequence[str], options: IndexOptions) -> ClusterHealth:
    nodes = len(node.cluster.state.nodes)
    try:
        indices = node.resolve(patterns, options)
    except IndexNotFoundError:
        return ClusterHealth(nodes, {}, index_missing=True)
    return ClusterHealth(nodes, {index.name: index_health(node, index) for index in indices}, index_missing=False)
