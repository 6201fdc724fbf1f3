"""Operations that visit every shard of some indices: refresh, flush, force merge and statistics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import msgspec

from tamis.context import RequestContext
from tamis.errors import TamisError, ValidationError
from tamis.node import dispatch
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.shard_calls import Question, ShardAction, ask_copy, shard_action
from tamis.node.together import together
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
    answers: dict[tuple[str, int, str], Answer] = field(default_factory=dict)  # by index name, shard number and node
    failures: list[ShardFailure] = field(default_factory=list)


class ForceMerge(msgspec.Struct, frozen=True):
    max_segments: int | None = None  # None: only what the merge policy would do anyway
    only_expunge_deletes: bool = False
    flush: bool = True


async def refresh(node: Node, context: RequestContext, indices: Sequence[Index]) -> Outcome[None]:
    return await ask_primaries(node, context, indices, _refresh_shard, None)


async def flush(node: Node, context: RequestContext, indices: Sequence[Index], force: bool = False) -> Outcome[None]:
    """With `force` a shard commits even if nothing has changed."""
    return await ask_primaries(node, context, indices, _flush_shard, force)


async def force_merge(node: Node, context: RequestContext, indices: Sequence[Index], goal: ForceMerge) -> Outcome[None]:
    if goal.only_expunge_deletes and goal.max_segments is not None:
        raise ValidationError(
            "cannot set only_expunge_deletes and max_num_segments at the same time, "
            "those two parameters are mutually exclusive"
        )
    check_blocks(node.settings, indices, Level.METADATA_WRITE)
    return await ask_primaries(node, context, indices, _merge_shard, goal)


async def stats(node: Node, context: RequestContext, indices: Sequence[Index]) -> Outcome[ShardStats]:
    return await ask_all_copies(node, context, indices, _shard_stats, None)


async def ask_primaries(
    node: Node,
    context: RequestContext,
    indices: Sequence[Index],
    action: ShardAction[Question, Answer],
    question: Question,
) -> Outcome[Answer]:
    """For work that a primary passes on to its replicas, so that its answer stands for every active copy."""
    outcome: Outcome[Answer] = Outcome(_copy_total(node, indices))
    route = dispatch.route_to(dispatch.primary)

    async def visit(index: Index, number: int) -> None:
        try:
            holder, answer = await dispatch.ask(node, context, route, index, number, action, question)
        except TamisError as error:
            outcome.failures.append(ShardFailure(index.name, number, error))
        else:
            for copy in _serving_copies(node, index, number) or [holder]:
                outcome.answers[index.name, number, copy] = answer

    await together(visit(index, number) for index in indices for number in range(index.shard_count))
    return outcome


async def ask_all_copies(
    node: Node,
    context: RequestContext,
    indices: Sequence[Index],
    action: ShardAction[Question, Answer],
    question: Question,
) -> Outcome[Answer]:
    """Asks each active copy once. As in Elasticsearch, one that turns out to be gone counts as missing, not failed."""
    outcome: Outcome[Answer] = Outcome(_copy_total(node, indices))

    async def visit(index: Index, number: int, holder: str) -> None:
        try:
            answer = await ask_copy(node, context, holder, index, number, action, question)
        except TamisError as error:
            if holder in node.cluster.state.shard(index.uuid, number).active:
                outcome.failures.append(ShardFailure(index.name, number, error))
        else:
            outcome.answers[index.name, number, holder] = answer

    shards = [(index, number) for index in indices for number in range(index.shard_count)]
    await together(visit(*shard, holder) for shard in shards for holder in _serving_copies(node, *shard))
    return outcome


def _copy_total(node: Node, indices: Sequence[Index]) -> int:
    return sum(index.shard_count * node.copy_count(index) for index in indices)


def _serving_copies(node: Node, index: Index, number: int) -> list[str]:
    """A copy that is moving counts once."""
    record = node.cluster.state.shard(index.uuid, number)
    duplicate = record.relocation and record.relocation.target
    return [copy for copy in record.active if copy == record.primary or copy != duplicate]


@shard_action(cancellable=False)
async def _refresh_shard(node: Node, shard: Shard, _question: None, _context: RequestContext) -> None:
    await node.maintenance.refresh(shard)


@shard_action(cancellable=False)
async def _flush_shard(node: Node, shard: Shard, force: bool, _context: RequestContext) -> None:
    await node.maintenance.flush(shard, force)


@shard_action(cancellable=False)
async def _merge_shard(node: Node, shard: Shard, goal: ForceMerge, _context: RequestContext) -> None:
    await node.maintenance.force_merge(shard, goal.max_segments, goal.only_expunge_deletes, goal.flush)


@shard_action()
async def _shard_stats(node: Node, shard: Shard, _question: None, _context: RequestContext) -> ShardStats:
    return shard.stats()
