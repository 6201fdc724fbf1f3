"""Tells a copy that a request has met a damaged file in it, so that it is rebuilt from another."""

from tamis.cluster.transport import action
from tamis.errors import CorruptFileError, TamisError
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.shard.operations import ShardId


def report_if_damaged(node: Node, holder: str, index: Index, number: int, error: TamisError) -> None:
    if isinstance(error, CorruptFileError):
        node.transport.tell(holder, note_damage, (ShardId(index.name, index.uuid, number), error))


@action()
async def note_damage(node: Node, report: tuple[ShardId, TamisError]) -> None:
    shard_id, error = report
    if shard := node.names.open_copy(shard_id):
        node.maintenance.report_damage(shard, error)
