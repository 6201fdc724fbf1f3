"""Points the writes to an alias or a data stream at a new index, once the present one is old or large enough."""

import re
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from tamis.cluster.index_parts import Blueprint, Rollover
from tamis.cluster.records import IndexMetadata
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, MalformedContentError, ValidationError
from tamis.node import broadcast
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.indices import Draft, check_awaited_copies, draft_from_templates
from tamis.node.management.claims import claim_names
from tamis.node.name_syntax import with_dates
from tamis.node.node import Node
from tamis.node.security.access import needs, require, unchecked
from tamis.node.shard_calls import shard_action
from tamis.node.streams.backing import draft_backing
from tamis.settings import values
from tamis.shard.shard import Shard
from tamis.shard.stats import ShardStats

_COUNTER = re.compile(r"(?P<stem>.*-)(?P<count>[0-9]+)(?P<end>>?)")
_read_count = values.integer(0, values.MAX_LONG)


class _Measure(NamedTuple):
    read_limit: Callable[[str], float]
    of: Callable[[Index, list[ShardStats]], float]  # given each primary's figures


# Each is a condition after `max_`, and after `min_`.
_MEASURES = {
    "age": _Measure(values.duration, lambda index, _: time.time() - index.settings.creation_date / 1000),
    "docs": _Measure(_read_count, lambda _, shards: sum(shard.documents for shard in shards)),
    "size": _Measure(values.byte_size, lambda _, shards: sum(shard.store_bytes for shard in shards)),
    "primary_shard_docs": _Measure(_read_count, lambda _, shards: max(shard.documents for shard in shards)),
    "primary_shard_size": _Measure(values.byte_size, lambda _, shards: max(shard.store_bytes for shard in shards)),
}


class Condition(NamedTuple):
    name: str
    text: str
    limit: float
    measure: _Measure

    @property
    def is_required(self) -> bool:
        """All the `min_` conditions must hold, and any one of the others."""
        return self.name.startswith("min_")


class RolloverRequest(NamedTuple):
    alias: str  # or a data stream
    new_name: str | None = None  # by default the old one with its number raised
    conditions: tuple[Condition, ...] = ()
    blueprint: Blueprint = Blueprint()
    awaited_copies: int | None = 1
    dry_run: bool = False


class RolloverResult(NamedTuple):
    old_name: str
    new_name: str
    verdicts: dict[Condition, bool]
    new_index: Index | None  # if it rolled over


class _OvertakenError(Exception):
    """Another request has moved the alias meanwhile."""


def read_conditions(given: Mapping[str, Any]) -> tuple[Condition, ...]:
    conditions = []
    for name, value in given.items():
        bound, _, measured = name.partition("_")
        if bound not in ("max", "min") or measured not in _MEASURES:
            raise MalformedContentError(f"[conditions] unknown field [{name}]")
        try:
            conditions.append(
                Condition(name, str(value), _MEASURES[measured].read_limit(str(value)), _MEASURES[measured])
            )
        except ValueError as problem:
            raise MalformedContentError(f"[conditions] failed to parse field [{name}]: {problem}") from None
    if conditions and all(condition.is_required for condition in conditions):
        raise ValidationError("at least one max_* rollover condition must be set when using min_* conditions")
    return tuple(conditions)


async def judge(
    node: Node, context: RequestContext, index: Index, conditions: tuple[Condition, ...]
) -> dict[Condition, bool]:
    outcome = await broadcast.ask_primaries(node, context, [index] if conditions else [], _measure_shard, None)
    for failure in outcome.failures:
        raise failure.error
    shards = list({number: stats for (_, number, _), stats in outcome.answers.items()}.values())
    return {condition: condition.measure.of(index, shards) >= condition.limit for condition in conditions}


def is_due(verdicts: Mapping[Condition, bool]) -> bool:
    triggers = [is_met for condition, is_met in verdicts.items() if not condition.is_required]
    return (not triggers or any(triggers)) and all(verdicts[each] for each in verdicts if each.is_required)


@needs(index="manage")
async def roll_over(node: Node, context: RequestContext, request: RolloverRequest) -> RolloverResult:
    """The new index and the move of the alias are one change of the cluster's state."""
    request = request._replace(alias=with_dates(request.alias))
    require(request.alias)
    while True:
        try:
            return await _attempt(node, context, request)
        except _OvertakenError:
            context.raise_if_cancelled()


async def _attempt(node: Node, context: RequestContext, request: RolloverRequest) -> RolloverResult:
    alias, old = request.alias, _write_index(node, request.alias)
    check_blocks(node.settings, [old], Level.METADATA_WRITE)
    draft = await _draft_successor(node, old, request)
    if alias in draft.metadata.aliases:
        raise IllegalArgumentError(
            f"Rollover alias [{alias}] can point to multiple indices, found duplicated alias [[{alias}]] in an index "
            "template or in the request"
        )
    check_awaited_copies(draft.metadata, request.awaited_copies)
    verdicts = await judge(node, context, old, request.conditions)
    met = {condition.name: condition.text for condition, is_met in verdicts.items() if is_met}

    def edit(state: ClusterState) -> Edit:
        if _write_index(node, alias) is not old:
            raise _OvertakenError
        moved = _with_stream_moved if old.metadata.backing else partial(_with_alias_moved, alias)
        return claim_names(node, state, moved(old.metadata, draft.metadata, Rollover(met, time.time_ns() // 1_000_000)))

    if request.dry_run or not is_due(verdicts):
        edit(node.cluster.state)  # refuses what a rollover would
        return RolloverResult(old.name, draft.metadata.name, verdicts, None)
    await node.update_cluster(edit)
    return RolloverResult(old.name, draft.metadata.name, verdicts, node.resolved_index(draft.metadata.name))


async def _draft_successor(node: Node, old: Index, request: RolloverRequest) -> Draft:
    if backing := old.metadata.backing:
        if request.new_name is not None or request.blueprint != Blueprint():
            raise IllegalArgumentError(
                "a new index name, aliases, mappings, and index settings may not be specified when rolling over a "
                "data stream"
            )
        return await draft_backing(node, backing.stream, old.metadata)
    if request.new_name is not None or request.blueprint.aliases:
        return await draft_from_templates(node, request.new_name or _next_name(old), request.blueprint)
    with unchecked():  # the right to the alias covers the name that follows
        return await draft_from_templates(node, _next_name(old), request.blueprint)


def _write_index(node: Node, alias: str) -> Index:
    if alias in node.indices:
        raise IllegalArgumentError("rollover target is a [concrete index] but one of [alias,data_stream] was expected")
    if (index := node.names.for_writing(alias)) is None:
        raise IllegalArgumentError(f"rollover target [{alias}] does not exist")
    return index


def _next_name(index: Index) -> str:
    """From the name as it was given, so that its date math is worked out anew."""
    provided = index.settings.provided_name
    counter = _COUNTER.fullmatch(provided if provided.startswith("<") else index.name)
    if counter is None:
        raise IllegalArgumentError(f"index name [{index.name}] does not match pattern '^.*-\\d+$'")
    return f"{counter['stem']}{int(counter['count']) + 1:06d}{counter['end']}"


def _with_alias_moved(name: str, old: IndexMetadata, new: IndexMetadata, rollover: Rollover) -> list[IndexMetadata]:
    """An alias that marks its write index keeps the old one for searches. Any other moves whole."""
    kept = dict(old.aliases)
    alias = kept.pop(name)
    if alias.is_write_index:
        kept[name] = replace(alias, is_write_index=False)
    rollovers = old.rollovers | {name: rollover}
    return [replace(old, aliases=kept, rollovers=rollovers), replace(new, aliases=new.aliases | {name: alias})]


def _with_stream_moved(old: IndexMetadata, new: IndexMetadata, rollover: Rollover) -> list[IndexMetadata]:
    assert old.backing is not None
    kept = {name: alias.for_reading() for name, alias in old.aliases.items()}
    rollovers = old.rollovers | {old.backing.stream: rollover}
    return [replace(old, aliases=kept, rollovers=rollovers), replace(new, aliases=old.aliases)]


@shard_action()
async def _measure_shard(node: Node, shard: Shard, _question: None, _context: RequestContext) -> ShardStats:
    await node.maintenance.before_search(shard)  # a shard that nobody searches may hold its documents back for long
    return shard.stats()
