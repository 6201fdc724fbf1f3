"""Operations that visit every shard of some indices: refresh, flush, force merge and statistics."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import msgspec

from tamis.context import RequestContext
from tamis.errors import TamisError, ValidationError
from tamis.node.index import Index
from tamis.node.node import Node, Question, ShardAction
from tamis.shard.shard import Shard
from tamis.shard.stats import ShardStats

Answer = TypeVar("Answer")


class ShardFailure(NamedTuple):
    index_name: str
    number: int
    error: TamisError


@dataclass
class Outcome(Generic[Answer]):
    total: int  # the copies that there should be, whether or not they exist
    answers: dict[tuple[str, int], Answer] = field(default_factory=dict)  # by index name and shard number
    failures: list[ShardFailure] = field(default_factory=list)


class ForceMerge(msgspec.Struct, frozen=True):
    max_segments: int | None = None  # None: only what the merge policy would do anyway
    only_expunge_deletes: bool = False
    flush: bool = True


async def refresh(node: Node, context: RequestContext, indices: Sequence[Index]) -> Outcome[None]:
    return await _broadcast(node, context, indices, _refresh_shard, None)


async def flush(node: Node, context: RequestContext, indices: Sequence[Index], force: bool = False) -> Outcome[None]:
    """With `force` a shard commits even if nothing has changed."""
    return await _broadcast(node, context, indices, _flush_shard, force)


async def force_merge(node: Node, context: RequestContext, indices: Sequence[Index], goal: ForceMerge) -> Outcome[None]:
    if goal.only_expunge_deletes and goal.max_segments is not None:
        raise ValidationError(
            "cannot set only_expunge_deletes and max_num_segments at the same time, "
            "those two parameters are mutually exclusive"
        )
    return await _broadcast(node, context, indices, _merge_shard, goal)


async def stats(node: Node, context: RequestContext, indices: Sequence[Index]) -> Outcome[ShardStats]:
    return await _broadcast(node, context, indices, _shard_stats, None)


async def _broadcast(
    node: Node,
    context: RequestContext,
    indices: Sequence[Index],
    action: ShardAction[Question, Answer],
    question: Question,
) -> Outcome[Answer]:
    outcome: Outcome[Answer] = Outcome(sum(index.shard_count * node.copy_count(index) for index in indices))

    async def visit(index: Index, number: int) -> None:
        try:
            outcome.answers[index.name, number] = await node.ask(index, number, action, question, context)
        except TamisError as error:
            outcome.failures.append(ShardFailure(index.name, number, error))

    await asyncio.gather(*(visit(index, number) for index in indices for number in range(index.shard_count)))
    return outcome


async def _refresh_shard(node: Node, shard: Shard, _question: None, _context: RequestContext) -> None:
    await node.maintenance.refresh(shard)


async def _flush_shard(node: Node, shard: Shard, force: bool, _context: RequestContext) -> None:
    await node.maintenance.flush(shard, force)


async def _merge_shard(node: Node, shard: Shard, goal: ForceMerge, _context: RequestContext) -> None:
    await node.maintenance.force_merge(shard, goal.max_segments, goal.only_expunge_deletes, goal.flush)


async def _shard_stats(_node: Node, shard: Shard, _question: None, _context: RequestContext) -> ShardStats:
    return shard.stats()
