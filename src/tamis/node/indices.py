"""Creates and deletes indices, and changes their mappings and settings."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from tamis.analysis import files
from tamis.analysis.registry import Analysis
from tamis.cluster.patience import patience
from tamis.cluster.routing import routing_shards
from tamis.cluster.service import Edit
from tamis.cluster.state import Cause, ClusterState, IndexMetadata, ShardRecord, Tombstone, new_id
from tamis.context import RequestContext
from tamis.errors import BadRequestError, IllegalArgumentError, IndexNotFoundError, TamisError, ValidationError
from tamis.mapping.fields import StringField
from tamis.mapping.mapping import Mapping
from tamis.node.index import Index
from tamis.node.names import IndexOptions, check_index_name, is_wildcard
from tamis.node.node import Node
from tamis.node.security.access import require
from tamis.settings import IndexSettings
from tamis.settings.base import Change
from tamis.view.analysis import analysis_of

CREATION_SECONDS = 30.0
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
    """Returns once every primary takes writes, or after `CREATION_SECONDS`."""
    index = await add_index(node, context, name, settings, mapping)
    await await_copies(node, index, 1, CREATION_SECONDS)
    return index


async def add_index(
    node: Node,
    context: RequestContext,
    name: str,
    settings: dict[str, Any] | None,
    mapping: dict[str, Any] | None,
    awaited_copies: int | None = 1,
) -> Index:
    """Commits the index's metadata, for which the master then places shards."""
    context.raise_if_cancelled()
    require(name)
    check_index_name(name)
    index_settings, analysis = await _with_files(node, _initial_settings(name, settings or {}))
    copies = 1 + index_settings.number_of_replicas
    if (awaited_copies or 0) > copies and index_settings.auto_expand_replicas == "false":
        raise IllegalArgumentError(
            f"invalid wait_for_active_shards[{awaited_copies}]: "
            f"cannot be greater than number of shard copies [{copies}]"
        )
    metadata = IndexMetadata(
        name=name,
        uuid=index_settings.uuid,
        settings=index_settings.raw,
        mapping=_checked(Mapping.create(mapping or {}, index_settings, analysis)),
        routing_shards=routing_shards(index_settings),
    )

    def add(state: ClusterState) -> Edit:
        if name in state.indices:
            raise IndexExistsError(state.indices[name])
        check_shard_limit(node, state, index_settings.number_of_shards)
        return Edit(put=[metadata])

    await node.update_cluster(add)
    return node.resolved_index(name)


async def await_copies(node: Node, index: Index, wanted: int | None, timeout: float) -> bool:
    """Whether each shard of a new index gets that many active copies (None: all) in time.

    If no node can create one of its shards, the index is deleted again and the reason raised.
    """

    def records() -> Iterator[ShardRecord]:
        return (node.cluster.state.shard(index.uuid, number) for number in range(index.shard_count))

    def has_enough() -> bool:
        needed = node.copy_count(index) if wanted is None else wanted
        return all(len(record.active) >= needed for record in records())

    def failure() -> str | None:
        return next(filter(None, (_creation_failure(node.cluster.state, record) for record in records())), None)

    async with patience(timeout):
        await node.cluster.wait_for(
            lambda: has_enough() or bool(failure()) or node.indices.get(index.name) is not index
        )
    if reason := failure():
        await _delete(node, [index])
        raise TamisError(f"cannot create index [{index.name}]: {reason}")
    await node.announcements.announce()
    return has_enough()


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
            if not _is_in(state, index):
                raise IndexNotFoundError(index.name)
        return Edit(put=[changed for index in indices if (changed := change(index)) != index.metadata])

    await node.update_cluster(edit)


async def put_mapping(node: Node, context: RequestContext, indices: Sequence[Index], update: dict[str, Any]) -> None:
    context.raise_if_cancelled()
    await change_metadata(
        node, indices, lambda index: replace(index.metadata, mapping=_checked(index.mapping.merged(update)))
    )


def _checked(mapping: Mapping) -> dict[str, Any]:
    """Its definition, if its analyzers' libraries are installed and its scripts compile."""
    texts = [field for field in mapping.fields.values() if isinstance(field, StringField)]
    analyzers = [analyzer for field in texts for analyzer in (field.analyzer, field.search_analyzer) if analyzer]
    for component in (*mapping.analysis.components(), *analyzers):
        component.check_installed()
    if mapping.runtime:
        from tamis.query.runtime_values import check_scripts  # the language takes a moment to import

        check_scripts(mapping)
    return mapping.to_dict()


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


async def reload_search_analyzers(node: Node, context: RequestContext, indices: Sequence[Index]) -> None:
    """Reads the files and synonym sets of updateable filters again. If one is bad, no index changes."""
    context.raise_if_cancelled()
    sets_before = node.cluster.state.synonyms
    reloaded = {index: await _with_files(node, index.settings, only_updateable=True) for index in indices}

    def change(index: Index) -> IndexMetadata:
        return replace(index.metadata, settings=_holding(index.settings, reloaded[index][0].analysis_files).raw)

    await change_metadata(node, indices, change)
    if node.cluster.state.synonyms != sets_before:  # this may have undone the reload of a later change
        await reload_search_analyzers(node, context, indices)
    await node.announcements.announce()


async def _with_files(
    node: Node, settings: IndexSettings, only_updateable: bool = False
) -> tuple[IndexSettings, Analysis]:
    """The settings with the files that they name, and the analysis made of both."""

    def load() -> tuple[IndexSettings, Analysis]:
        read = files.read_files(settings.analysis, Path(node.settings.config_path), only_updateable)
        for set_id in files.synonym_sets(settings.analysis):
            if (found := node.cluster.state.synonyms.get(set_id)) is None:
                raise IllegalArgumentError(f"synonyms set [{set_id}] not found: create it first")
            read[files.name_of_set(set_id)] = "\n".join(found.rules.values())
        complete = _holding(settings, files.pack(files.unpack(settings.analysis_files) | read))
        return complete, analysis_of(complete)

    return await node.pools.management.run(load) if settings.analysis else load()


def _holding(settings: IndexSettings, packed_files: str) -> IndexSettings:
    return IndexSettings(settings.raw | {IndexSettings.analysis_files.name: packed_files or None})


def _creation_failure(state: ClusterState, record: ShardRecord) -> str | None:
    failures = {node: loss for node, loss in record.losses.items() if loss.cause is Cause.ALLOCATION_FAILED}
    if record.in_sync or not failures or any(n.holds_data and n.id not in failures for n in state.nodes.values()):
        return None
    return next(iter(failures.values())).details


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


def check_shard_limit(node: Node, state: ClusterState, added: int) -> None:
    limit = node.settings.max_shards_per_node * max(1, sum(record.holds_data for record in state.nodes.values()))
    present = sum(index.shard_count for index in node.indices.values())
    if present + added > limit:
        raise ValidationError(
            f"this action would add [{added}] shards, but this cluster currently has "
            f"[{present}]/[{limit}] maximum shards open; see [cluster.max_shards_per_node]"
        )


async def _delete(node: Node, indices: Sequence[Index]) -> None:
    """The master then removes the shards' records, and each node its files."""

    def remove(state: ClusterState) -> Edit:
        doomed = [index for index in indices if _is_in(state, index)]
        tombstones = [Tombstone(index_uuid=index.uuid, holders=_holders(state, index)) for index in doomed]
        return Edit(put=tombstones, delete=[index.metadata for index in doomed])

    await node.update_cluster(remove)


def _is_in(state: ClusterState, index: Index) -> bool:
    """Not merely one of the same name."""
    return index.name in state.indices and state.indices[index.name].uuid == index.uuid


def _holders(state: ClusterState, index: Index) -> tuple[str, ...]:
    records = (state.shard(index.uuid, number) for number in range(index.shard_count))
    return tuple({node for record in records for node in (*record.assigned, *record.in_sync, *record.losses)})
