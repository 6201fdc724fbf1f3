"""Routing lets two shards hold one id. A shard holds an id only once, so such shards cannot be joined."""

from collections.abc import Sequence

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.node.node import Node
from tamis.node.shard_calls import shard_action
from tamis.segment.schema import ROUTING
from tamis.shard.parts import Part
from tamis.shard.shard import Shard
from tamis.view.live_ids import bare_view, superseded


@shard_action()
async def check_joinable(node: Node, shard: Shard, numbers: list[int], _context: RequestContext) -> None:
    """On a node that has a copy of each of these shards of the same index, with all their writes in segments."""
    index = node.resolved_index(shard.id.index)
    parts = [part for number in numbers for part in index.shard(number).built.parts]
    if any(ROUTING in part.segment.field_entries for part in parts):
        await node.pools.management.run(_check_distinct, index.name, parts)


def _check_distinct(name: str, parts: Sequence[Part]) -> None:
    view = bare_view([part.segment for part in parts], [part.deletions for part in parts])
    if len(clashing := superseded(view)):
        raise IllegalArgumentError(
            f"cannot shrink index [{name}]: [{len(clashing)}] of its documents, such as "
            f"[{view.stored(clashing[:1].tolist())[0].id}], would share a shard with another of the same id. "
            "Delete them, or reindex them with other ids"
        )
