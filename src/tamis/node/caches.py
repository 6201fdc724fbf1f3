"""Empties the caches of some indices, on every copy."""

from collections.abc import Sequence

from msgspec import Struct

from tamis.cluster.transport import action
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.strings import TextField
from tamis.node import broadcast
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.shard_calls import shard_action
from tamis.query.filter_cache import forget_filters
from tamis.shard.operations import ShardId
from tamis.shard.shard import Shard


class Caches(Struct, frozen=True):
    query: bool = True
    request: bool = True
    fielddata: bool = False


async def clear_caches(
    node: Node, context: RequestContext, indices: Sequence[Index], which: Caches
) -> broadcast.Outcome[None]:
    for index in indices if which.fielddata else ():
        if any(isinstance(field, TextField) and field.doc_values for field in index.mapping.fields.values()):
            raise IllegalArgumentError(f"the fielddata of [{index.name}] cannot be cleared: it goes with its segments")
    return await broadcast.ask_all_copies(node, context, indices, _clear_shard, which)


@shard_action()
async def _clear_shard(node: Node, shard: Shard, which: Caches, _context: RequestContext) -> None:
    _forget(node, shard, which)
    await node.workers.ask(_clear_in_worker, (shard.id, which))


@action()
async def _clear_in_worker(node: Node, wanted: tuple[ShardId, Caches]) -> None:
    shard_id, which = wanted
    if shard := node.names.open_copy(shard_id):
        _forget(node, shard, which)


def _forget(node: Node, shard: Shard, which: Caches) -> None:
    if which.request:
        node.request_cache.forget(shard.usage.cache)
    if which.query:
        forget_filters(node.folder.shard_path(shard.id.index_uuid, shard.id.number))
