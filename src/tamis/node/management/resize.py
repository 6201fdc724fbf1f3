"""Shrinks, splits and clones an index: makes a new one whose primaries start from its segments."""

import time
from typing import Literal, NamedTuple

from msgspec.structs import replace

from tamis.cluster.index_parts import Blueprint, ResizeSource
from tamis.cluster.records import IndexMetadata
from tamis.cluster.routing import routing_shards
from tamis.cluster.service import Edit
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, IllegalStateError
from tamis.node import broadcast
from tamis.node.blocks import Level, check_index_blocks
from tamis.node.index import Index
from tamis.node.indices import check_awaited_copies, check_new_name, draft_copy
from tamis.node.management.blueprints import check_alias
from tamis.node.management.claims import check_present, claim_names
from tamis.node.management.clashes import check_joinable
from tamis.node.management.closing import seal
from tamis.node.name_syntax import with_dates
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.shard_calls import ask_copy
from tamis.settings import IndexSettings

Kind = Literal["shrink", "split", "clone"]

_SHARDS = IndexSettings.number_of_shards.name
_SLOTS = IndexSettings.number_of_routing_shards.name
_NOT_COPIED = (
    IndexSettings.number_of_routing_shards,
    IndexSettings.number_of_replicas,
    IndexSettings.auto_expand_replicas,
    IndexSettings.read_only_allow_delete,
)


class Resize(NamedTuple):
    kind: Kind
    source: str
    target: str
    blueprint: Blueprint  # without mappings: the source's stay, and no template applies
    max_shard_bytes: int | None = None  # chooses the number of shards to shrink to
    awaited_copies: int | None = 1


@needs(index="manage")
async def resize(node: Node, context: RequestContext, request: Resize) -> Index:
    """Commits the new index, and with each of its shards' records where its files are to come from."""
    source = node.index(with_dates(request.source))
    check_index_blocks([source], Level.READ)
    name = check_new_name(node, request.target, request.blueprint)
    count = await shard_count(node, context, source, request)
    slots = _slots(source, request, count)
    metadata = await _draft(node, source, request, name, count, slots)
    check_awaited_copies(metadata, request.awaited_copies)
    holders = _holders(node.cluster.state, source, request.kind, count)

    sealed = await seal(node, context, [source])
    for failure in sealed.failures:
        raise failure.error
    checkpoints = {number: seq_no for (_, number, _), seq_no in sealed.answers.items()}
    for number, holder in enumerate(holders):
        if len(joined := list(_source_shards(source, count, number))) > 1:
            await ask_copy(node, context, holder, source, joined[0], check_joinable, joined)

    def record(number: int) -> ShardRecord:
        taken = {each: checkpoints[each] for each in _source_shards(source, count, number)}
        files = ResizeSource(source.name, source.uuid, taken, is_split=request.kind == "split")
        return ShardRecord(index_uuid=metadata.uuid, number=number, source=files)

    def edit(state: ClusterState) -> Edit:
        check_present(state, [source])
        claim = claim_names(node, state, [metadata])
        # Writing the source again makes this edit and its deletion exclude each other.
        return claim._replace(put=[*claim.put, source.metadata, *map(record, range(count))])

    await node.update_cluster(edit)
    return node.resolved_index(name)


async def shard_count(node: Node, context: RequestContext, source: Index, request: Resize) -> int:
    kind, present, given = request.kind, source.shard_count, request.blueprint.settings.get(_SHARDS)
    if request.max_shard_bytes is not None:
        if given is not None or kind != "shrink" or not request.max_shard_bytes:
            raise IllegalArgumentError(
                f"max_primary_shard_size must be above 0, and is for shrinking without {_SHARDS}"
            )
        stats = await broadcast.stats(node, context, [source])
        size = sum({number: shard.store_bytes for (_, number, _), shard in stats.answers.items()}.values())
        fitting = (n for n in range(1, present) if present % n == 0 and n * request.max_shard_bytes >= size)
        return next(fitting, present)
    if given is None and kind == "split":
        raise IllegalArgumentError(f"{_SHARDS} is required for split operations")
    count = (present if kind == "clone" else 1) if given is None else IndexSettings.number_of_shards.read(given)
    problem = None
    if kind == "clone" and count != present:
        problem = f"the number of target shards ({count}) must be the same as the number of source shards ({present})"
    elif kind == "shrink" and present == 1:
        problem = "can't shrink an index with only one shard"
    elif kind == "shrink" and present % count:
        problem = f"the number of source shards [{present}] must be a multiple of [{count}]"
    elif kind == "split" and (count <= present or count % present):
        problem = f"the number of source shards [{present}] must be a factor of [{count}], and less than it"
    if problem:
        raise IllegalArgumentError(problem)
    return count


def _slots(source: Index, request: Resize, count: int) -> int:
    """A document keeps its hash slot, and so its neighbours. Only a single shard can be cut into new slots."""
    given = request.blueprint.settings.get(_SLOTS)
    if source.shard_count == 1 and request.kind == "split":
        return routing_shards(IndexSettings({_SHARDS: count, _SLOTS: given}))
    if given is not None:
        raise IllegalArgumentError(f"cannot provide {_SLOTS} on resize")
    if (slots := source.metadata.routing_shards) % count:
        raise IllegalStateError(
            f"the number of routing shards [{slots}] must be a multiple of the target shards [{count}]"
        )
    return slots


async def _draft(node: Node, source: Index, request: Resize, name: str, count: int, slots: int) -> IndexMetadata:
    own = dict.fromkeys(setting.name for setting in _NOT_COPIED) | {
        _SHARDS: count,
        IndexSettings.provided_name.name: request.target,
        IndexSettings.creation_date.name: time.time_ns() // 1_000_000,
        IndexSettings.resize_source_name.name: source.name,
        IndexSettings.resize_source_uuid.name: source.uuid,
    }
    aliases = {with_dates(alias_name): alias for alias_name, alias in request.blueprint.aliases.items()}
    for alias_name, alias in aliases.items():
        check_alias(alias_name, alias, source.mapping, name)
    settings = IndexSettings(source.settings.raw | own).raw
    model = replace(
        source.metadata,
        settings=settings,
        routing_shards=slots,
        aliases=aliases,
        rollovers={},
        backing=None,
        progress=None,
    )
    changes = {key: value for key, value in request.blueprint.settings.items() if key not in (_SHARDS, _SLOTS)}
    return await draft_copy(node, model, name, changes)


def _holders(state: ClusterState, source: Index, kind: Kind, count: int) -> list[str]:
    """For each new shard, a node that has all of its files, which no write can change any more."""
    if not (source.settings.blocks_write or source.settings.blocks_read_only):
        raise IllegalStateError(f'index {source.name} must block writes to resize index. use "index.blocks.write=true"')
    holders = []
    for number in range(count):
        copies = [set(state.shard(source.uuid, each).active) for each in _source_shards(source, count, number)]
        if not (common := set.intersection(*copies)):
            raise IllegalStateError(
                f"index {source.name} must have all shards allocated on the same node to {kind} index"
            )
        holders.append(min(common))
    return holders


def _source_shards(source: Index, count: int, number: int) -> range:
    """Those whose hash slots overlap the slots of one of `count` new shards."""
    first = number * source.shard_count // count
    return range(first, first + max(source.shard_count // count, 1))
