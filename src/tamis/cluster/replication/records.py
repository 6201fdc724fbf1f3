"""Commits a node's changes to shard records, many to a transaction, for as long as that takes."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from tamis.cluster.service import Cluster, Edit
from tamis.cluster.shard_record import ShardRecord, StaleRecordError
from tamis.cluster.state import ClusterState
from tamis.errors import TamisError
from tamis.shard.operations import ShardId

RECORDS_PER_TRANSACTION = 50
RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class _Change(NamedTuple):
    shard: ShardId
    derive: Callable[[ShardRecord], ShardRecord]
    settled: asyncio.Future[None]


class RecordChanges:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._queue: deque[_Change] = deque()
        self._committer: asyncio.Task[None] | None = None

    def submit(
        self, shard: ShardId, derive: Callable[[ShardRecord], ShardRecord], urgent: bool = False
    ) -> asyncio.Future[None]:
        """The future is done once this node has applied the change, or `derive` has raised `StaleRecordError`.

        Cancelling it withdraws the change, which may still take effect if it was on its way. One that requests wait for
        is `urgent`, and passes all the others.
        """
        change = _Change(shard, derive, asyncio.get_running_loop().create_future())
        (self._queue.appendleft if urgent else self._queue.append)(change)
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_all())
        return change.settled

    async def close(self) -> None:
        if self._committer is not None:
            self._committer.cancel()
            await asyncio.wait([self._committer])

    async def _commit_all(self) -> None:
        is_failing = False
        while self._queue:
            changes = [self._queue.popleft() for _ in range(min(len(self._queue), RECORDS_PER_TRANSACTION))]
            try:
                await self._cluster.update_unqueued(partial(_edit, changes))
            except TamisError as error:
                if not is_failing:
                    logger.warning("Cannot record which copies of shards are in sync, and will keep trying: %s", error)
                is_failing = True
                self._queue = deque(change for change in (*changes, *self._queue) if not change.settled.done())
                await asyncio.sleep(RETRY_SECONDS)
                continue
            is_failing = False
            for change in changes:
                if not change.settled.done():
                    change.settled.set_result(None)


def _edit(changes: list[_Change], state: ClusterState) -> Edit:
    changed: dict[str, ShardRecord] = {}
    for shard, derive, settled in changes:
        record = state.shard(shard.index_uuid, shard.number)
        if record.key in state.revisions and not settled.done():
            with suppress(StaleRecordError):
                changed[record.key] = derive(changed.get(record.key, record))
    return Edit(put=list(changed.values()))
