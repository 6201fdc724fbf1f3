"""Asks the nodes how their copies of some indices came to be."""

import asyncio
import time
from collections.abc import Sequence

from msgspec import Struct

from tamis.cluster.replication.recovery import Recovery
from tamis.cluster.transport import NodeUnreachableError, action
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.shard.operations import ShardId

ANSWER_SECONDS = 10.0


class CopyRecovery(Struct):
    shard: ShardId
    node: str
    is_primary: bool
    recovery: Recovery


async def recoveries(node: Node, indices: Sequence[Index], active_only: bool) -> list[CopyRecovery]:
    """By index and shard. The copies of a node that does not answer are left out."""
    uuids, deadline = {index.uuid for index in indices}, time.monotonic() + ANSWER_SECONDS

    async def ask(holder: str) -> list[CopyRecovery]:
        try:
            return await node.transport.call(holder, _recoveries_here, uuids, deadline)
        except NodeUnreachableError:
            return []

    answers = await asyncio.gather(*map(ask, node.cluster.state.nodes))
    found = (each for answer in answers for each in answer if not active_only or each.recovery.stopped_at is None)
    return sorted(found, key=lambda each: (each.shard.index, each.shard.number, not each.is_primary))


@action()
async def _recoveries_here(node: Node, index_uuids: set[str]) -> list[CopyRecovery]:
    return [
        CopyRecovery(copy.id, node.id, copy.record.primary == node.id, copy.recovery)
        for copy in node.lifecycle.copies()
        if copy.recovery is not None and copy.id.index_uuid in index_uuids
    ]
