"""What a stream's shards say about it."""

from collections.abc import Mapping, Sequence

from tamis.context import RequestContext
from tamis.mapping.fields import NumbersField
from tamis.mapping.timestamps import TIMESTAMP
from tamis.node import broadcast
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.shard_calls import shard_action
from tamis.shard.shard import Shard


async def latest_times(node: Node, context: RequestContext, streams: Mapping[str, Sequence[Index]]) -> dict[str, int]:
    """Each one's greatest timestamp in milliseconds, or 0. Deleted documents count until they are merged away."""
    stream_of = {index.name: name for name, indices in streams.items() for index in indices}
    indices = [index for members in streams.values() for index in members]
    latest = dict.fromkeys(streams, 0)
    for (index_name, _, _), time in (
        await broadcast.ask_primaries(node, context, indices, _latest, None)
    ).answers.items():
        latest[stream_of[index_name]] = max(latest[stream_of[index_name]], time)
    return latest


@shard_action()
async def _latest(node: Node, shard: Shard, _question: None, _context: RequestContext) -> int:
    await node.maintenance.before_search(shard)
    view = shard.view
    field = view.mapping.tree.entries[TIMESTAMP]
    assert isinstance(field, NumbersField)
    return int(field.as_doubles(view.extent(TIMESTAMP).ends).max(initial=0))
