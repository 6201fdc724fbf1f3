"""The health of shards, indices and the cluster: red without a primary, yellow without all replicas."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from tamis.cluster.master import PendingTask
from tamis.cluster.patience import patience
from tamis.cluster.shard_record import Cause, ShardRecord
from tamis.cluster.state import ClusterState
from tamis.errors import IndexNotFoundError
from tamis.node.index import Index
from tamis.node.names import IndexOptions
from tamis.node.node import Node

MASTER_PATIENCE_SECONDS = 1.0  # after which the node answers from what it knows


class Status(IntEnum):
    GREEN = 0
    YELLOW = 1
    RED = 2


class ShardHealth(NamedTuple):
    """Counts of copies. One that is moving counts once: as active, and as relocating."""

    status: Status
    active: int
    relocating: int
    initializing: int
    unassigned: int
    delayed: int  # of the unassigned
    record: ShardRecord

    @property
    def failure(self) -> str | None:
        """What keeps a red shard's primary from opening."""
        failures = (loss.details for loss in self.record.losses.values() if loss.cause is Cause.ALLOCATION_FAILED)
        return next(failures, None) if self.status is Status.RED else None


@dataclass(frozen=True)
class ClusterHealth:
    state: ClusterState
    indices: dict[str, list[ShardHealth]]
    index_missing: bool  # one that was asked for by name
    pending: Sequence[PendingTask] | None  # None: the master was not heard from

    @cached_property
    def shards(self) -> list[ShardHealth]:
        return [shard for shards in self.indices.values() for shard in shards]

    @property
    def status(self) -> Status:
        return Status.RED if self.index_missing else worst(self.shards)


def worst(shards: Iterable[ShardHealth]) -> Status:
    return max((shard.status for shard in shards), default=Status.GREEN)


def index_health(node: Node, index: Index) -> list[ShardHealth]:
    state = node.cluster.state
    return [_shard_health(state, index, state.shard(index.uuid, number)) for number in range(index.shard_count)]


async def cluster_health(
    node: Node,
    patterns: Sequence[str],
    options: IndexOptions,
    awaited: Callable[[ClusterHealth], bool] = lambda _: True,
    timeout: float = 0.0,
    local: bool = False,
) -> tuple[ClusterHealth, bool]:
    """Waits, at most `timeout`, for the indices to exist and `awaited` to hold; says whether they do."""
    deadline = time.monotonic() + timeout
    while True:
        progress = None if local else await node.master.catch_up(MASTER_PATIENCE_SECONDS)
        began = time.monotonic()
        health = _measure(node, patterns, options, progress.pending if progress else None)
        satisfied = not health.index_missing and awaited(health)
        if satisfied or time.monotonic() >= deadline:
            return health, satisfied
        async with patience(min(deadline - time.monotonic(), MASTER_PATIENCE_SECONDS)):
            await asyncio.sleep(10 * (time.monotonic() - began))  # thousands of shards take a while to count
            await node.cluster.wait_for_change(health.state)


def _measure(
    node: Node, patterns: Sequence[str], options: IndexOptions, pending: Sequence[PendingTask] | None
) -> ClusterHealth:
    state = node.cluster.state
    try:
        indices = node.resolve(patterns, options)
    except IndexNotFoundError:
        return ClusterHealth(state, {}, True, pending)
    return ClusterHealth(state, {index.name: index_health(node, index) for index in indices}, False, pending)


def _shard_health(state: ClusterState, index: Index, record: ShardRecord) -> ShardHealth:
    """Copies on nodes that have gone do not count, even before a master has said so."""
    arriving = record.relocation and record.relocation.target
    held = [n for n in record.assigned if n != arriving and n in state.nodes and record.is_assigned_to(state.nodes[n])]
    active = sum(node in record.serving for node in held) if record.primary in held else 0
    unassigned = max(0, 1 + index.settings.number_of_replicas - len(held))
    if active:
        status = Status.YELLOW if unassigned or active < len(held) else Status.GREEN
    else:
        is_being_created = not record.in_sync and (record.primary in held or record.key not in state.revisions)
        status = Status.YELLOW if is_being_created and not record.losses else Status.RED
    overdue = time.time() - index.settings.delayed_timeout
    delayed = sum(node not in state.nodes and loss.at > overdue for node, loss in record.losses.items())
    return ShardHealth(status, active, bool(arriving), len(held) - active, unassigned, min(delayed, unassigned), record)
