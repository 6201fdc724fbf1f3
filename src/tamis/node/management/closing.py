"""Closes, opens and blocks indices. Closing and blocking return once no write is still on its way."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.node import broadcast
from tamis.node.blocks import Level, check_blocks
from tamis.node.dispatch import NoCopyError
from tamis.node.index import Index
from tamis.node.indices import put_settings
from tamis.node.management.claims import change_metadata
from tamis.node.node import Node
from tamis.node.shard_calls import shard_action
from tamis.shard.shard import Shard

BLOCK_NAMES = ("metadata", "read", "read_only", "write")


async def close_indices(node: Node, context: RequestContext, indices: Sequence[Index]) -> list[broadcast.ShardFailure]:
    """The indices are closed whatever their shards answer: one that fails has its writes in its log."""
    await _set_closed(node, indices, True)
    return await _settle_writes(node, context, indices)


async def open_indices(node: Node, indices: Sequence[Index]) -> None:
    await _set_closed(node, indices, False)


async def put_settings_reopening(
    node: Node, context: RequestContext, indices: Sequence[Index], changes: dict[str, Any], preserve_existing: bool
) -> None:
    """Closes the open ones for as long as it takes, so that static settings can change."""
    open_ones = [index for index in indices if not index.metadata.is_closed]
    try:
        await close_indices(node, context, open_ones)
        await put_settings(node, context, indices, changes, preserve_existing)
    finally:
        await change_metadata(node, open_ones, lambda index: replace(index.metadata, is_closed=False))


async def set_block(node: Node, context: RequestContext, indices: Sequence[Index], name: str, is_on: bool) -> None:
    await put_settings(node, context, indices, {f"blocks.{name}": is_on or None}, preserve_existing=False)
    if is_on and name in ("write", "read_only"):
        for failure in await _settle_writes(node, context, indices):
            raise failure.error


async def seal(node: Node, context: RequestContext, indices: Sequence[Index]) -> broadcast.Outcome[int]:
    """For indices that refuse writes: has every copy show and commit all it has. Gives the last sequence numbers."""
    return await broadcast.ask_primaries(node, context, indices, _seal_shard, None)


async def _settle_writes(node: Node, context: RequestContext, indices: Sequence[Index]) -> list[broadcast.ShardFailure]:
    """A shard without a primary has no write under way."""
    outcome = await seal(node, context, indices)
    return [failure for failure in outcome.failures if not isinstance(failure.error, NoCopyError)]


async def _set_closed(node: Node, indices: Sequence[Index], is_closed: bool) -> None:
    check_blocks(node.settings, indices, Level.METADATA_WRITE)
    await change_metadata(node, indices, lambda index: replace(index.metadata, is_closed=is_closed))


@shard_action(cancellable=False)
async def _seal_shard(node: Node, shard: Shard, _question: None, _context: RequestContext) -> int:
    await node.replication.primary(shard).await_writes()
    last_seq_no = shard.max_seq_no
    await node.maintenance.refresh(shard)
    await node.maintenance.flush(shard, False)
    return last_seq_no
