"""Creates and deletes indices, and changes their mappings and settings."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from tamis.cluster.routing import routing_shards
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState, IndexMetadata, Record, ShardRecord, Tombstone, new_id
from tamis.context import RequestContext
from tamis.errors import BadRequestError, IllegalArgumentError, IndexNotFoundError, ValidationError
from tamis.mapping.mapping import Mapping
from tamis.node.index import Index
from tamis.node.names import IndexOptions, check_index_name, is_wildcard
from tamis.node.node import Node
from tamis.settings import IndexSettings
from tamis.settings.base import Change

VERSION_CREATED = "8536000"  # the index version of Elasticsearch 8.19, which tools read as a number
# Tools that copy an index replay the settings they read, with these among them. They describe the old index only.
_REPLAYED_SETTINGS = ("index.replication.type", "index.routing.allocation.include._tier_preference")


class IndexExistsError(BadRequestError):
    type = "resource_already_exists_exception"

    def __init__(self, index: IndexMetadata) -> None:
        super().__init__(f"index [{index.name}/{index.uuid}] already exists", index_uuid=index.uuid, index=index.name)


async def create_index(
    node: Node,
    context: RequestContext,
    name: str,
    settings: dict[str, Any] | None = None,
    mapping: dict[str, Any] | None = None,
) -> Index:
    """Returns once every primary takes writes. If one cannot be created, the index is not either."""
    context.raise_if_cancelled()
    check_index_name(name)
    index_settings = _initial_settings(name, settings or {})
    metadata = IndexMetadata(
        name=name,
        uuid=index_settings.uuid,
        settings=index_settings.raw,
        mapping=Mapping.create(mapping or {}, index_settings).to_dict(),
        routing_shards=routing_shards(index_settings),
    )
    numbers = range(index_settings.number_of_shards)

    def add(state: ClusterState) -> Edit:
        if name in state.indices:
            raise IndexExistsError(state.indices[name])
        _check_shard_limit(node, state, len(numbers))
        shards = [ShardRecord(index_uuid=metadata.uuid, number=n).promoting(node.record) for n in numbers]
        return Edit(put=[metadata, *shards])

    await node.cluster.update(add)
    index = node.index(name)
    if index.failures:
        await _delete(node, [index])
        raise next(iter(index.failures.values()))
    return index


async def delete_indices(node: Node, context: RequestContext, patterns: Sequence[str], options: IndexOptions) -> None:
    context.raise_if_cancelled()
    matches_nothing = list(patterns) == ["*", "-*"]
    if node.settings.destructive_requires_name and not matches_nothing and any(map(is_wildcard, patterns or ["_all"])):
        raise IllegalArgumentError("Wildcard expressions or all indices are not allowed")
    await _delete(node, node.resolve(patterns, options))


async def change_metadata(node: Node, indices: Sequence[Index], change: Callable[[Index], IndexMetadata]) -> None:
    """Commits `change(index)` for all the indices or none, and returns once `index` shows it.

    `change` sees the latest state of the index, and is called again if another node changes it first.
    """

    def edit(state: ClusterState) -> Edit:
        for index in indices:
            if index.name not in state.indices or state.indices[index.name].uuid != index.uuid:
                raise IndexNotFoundError(index.name)
        return Edit(put=[changed for index in indices if (changed := change(index)) != index.metadata])

    await node.cluster.update(edit)


async def put_mapping(node: Node, context: RequestContext, indices: Sequence[Index], update: dict[str, Any]) -> None:
    context.raise_if_cancelled()
    await change_metadata(
        node, indices, lambda index: replace(index.metadata, mapping=index.mapping.merged(update).to_dict())
    )


async def put_settings(
    node: Node, context: RequestContext, indices: Sequence[Index], changes: dict[str, Any], preserve_existing: bool
) -> None:
    context.raise_if_cancelled()
    flat = IndexSettings.flatten(changes)
    if not flat:
        raise ValidationError("no settings to update")

    def change(index: Index) -> IndexMetadata:
        kept = index.settings.raw if preserve_existing else {}
        updated = index.settings.updated({name: value for name, value in flat.items() if name not in kept})
        return replace(index.metadata, settings=_with_counts(updated).raw)

    await change_metadata(node, indices, change)


def _initial_settings(name: str, given: dict[str, Any]) -> IndexSettings:
    chosen = {
        setting: value
        for setting, value in IndexSettings.flatten(given).items()
        if setting not in _REPLAYED_SETTINGS and IndexSettings.change_of(setting) is not Change.INTERNAL
    }
    identity = {
        IndexSettings.uuid.name: new_id(),
        IndexSettings.provided_name.name: name,
        IndexSettings.creation_date.name: time.time_ns() // 1_000_000,
        IndexSettings.version_created.name: VERSION_CREATED,
    }
    return _with_counts(IndexSettings(chosen | identity))


def _with_counts(settings: IndexSettings) -> IndexSettings:
    """Clients expect to read these two even where they are the defaults."""
    counts = (IndexSettings.number_of_shards, IndexSettings.number_of_replicas)
    return IndexSettings({setting.name: setting.default for setting in counts} | settings.raw)


def _check_shard_limit(node: Node, state: ClusterState, added: int) -> None:
    limit = node.settings.max_shards_per_node * len(state.nodes)
    if len(state.shards) + added > limit:
        raise ValidationError(
            f"this action would add [{added}] shards, but this cluster currently has "
            f"[{len(state.shards)}]/[{limit}] maximum shards open; see [cluster.max_shards_per_node]"
        )


async def _delete(node: Node, indices: Sequence[Index]) -> None:
    uuids = {index.uuid for index in indices}

    def remove(state: ClusterState) -> Edit:
        doomed = [metadata for metadata in state.indices.values() if metadata.uuid in uuids]
        shards: list[Record] = [shard for shard in state.shards.values() if shard.index_uuid in uuids]
        return Edit(put=[Tombstone(index_uuid=metadata.uuid) for metadata in doomed], delete=[*doomed, *shards])

    await node.cluster.update(remove)
