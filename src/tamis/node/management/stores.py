"""Asks the nodes which shards they have files of, whether or not they serve them."""

import asyncio
import time
from collections.abc import Sequence

from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.transport import action
from tamis.errors import TamisError
from tamis.node.node import Node
from tamis.shard.commit import COMMIT_NAME

SURVEY_SECONDS = 30.0


async def survey_stores(node: Node, shards: Sequence[ShardRecord]) -> dict[str, set[str] | TamisError]:
    """For each data node, the keys of those shards that it has on disk, or why it did not say."""
    deadline = time.monotonic() + SURVEY_SECONDS

    async def ask(node_id: str) -> set[str] | TamisError:
        try:
            return await node.transport.call(node_id, _look, list(shards), deadline)
        except TamisError as problem:
            return problem

    holders = [record.id for record in node.cluster.state.nodes.values() if record.holds_data and shards]
    return dict(zip(holders, await asyncio.gather(*map(ask, holders)), strict=True))


@action(cancellable=True)
async def _look(node: Node, shards: list[ShardRecord]) -> set[str]:
    def look() -> set[str]:
        return {
            each.key for each in shards if (node.folder.shard_path(each.index_uuid, each.number) / COMMIT_NAME).exists()
        }

    return await node.pools.management.run(look)
