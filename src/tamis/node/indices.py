"""Creates and deletes indices, and changes their mappings and settings."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from tamis.analysis import files
from tamis.analysis.registry import Analysis
from tamis.cluster.index_parts import Blueprint
from tamis.cluster.patience import patience
from tamis.cluster.records import IndexMetadata, new_id
from tamis.cluster.routing import routing_shards
from tamis.cluster.shard_record import Cause, ShardRecord
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, TamisError, ValidationError, VersionConflictError
from tamis.mapping.fields import StringField
from tamis.mapping.mapping import Mapping
from tamis.node.blocks import Level, are_all_blocks, check_blocks
from tamis.node.index import Index
from tamis.node.management.blueprints import blueprint_for, check_alias, read_blueprint, stream_template
from tamis.node.management.claims import change_metadata, check_not_writing, claim_names
from tamis.node.name_syntax import check_index_name, is_wildcard, with_dates
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.node.security.access import require
from tamis.node.streams.built_in import templates_in
from tamis.settings import IndexSettings
from tamis.settings.base import Change
from tamis.view.analysis import analysis_of

CREATION_SECONDS = 30.0
VERSION_CREATED = "8536000"  # the index version of Elasticsearch 8.19, which tools read as a number
# Tools that copy an index replay the settings they read, with these among them. They describe the old index only.
_REPLAYED_SETTINGS = (
    *("index.replication.type", "index.history.uuid", "index.verified_before_close", "index.version.upgraded"),
    *("index.routing.allocation.include._tier_preference", "index.routing.allocation.initial_recovery._id"),
)


class Draft(NamedTuple):
    metadata: IndexMetadata
    analysis: Analysis  # held, so that the index finds it ready


async def create_index(
    node: Node,
    context: RequestContext,
    name: str,
    settings: dict[str, Any] | None = None,
    mapping: dict[str, Any] | None = None,
) -> Index:
    """Returns once every primary takes writes, or after `CREATION_SECONDS`."""
    index = await add_index(node, context, name, read_blueprint(settings, mapping))
    await await_copies(node, index, 1, CREATION_SECONDS)
    return index


async def add_index(
    node: Node, context: RequestContext, name: str, wanted: Blueprint, awaited_copies: int | None = 1
) -> Index:
    """Commits the index's metadata, for which the master then places shards."""
    context.raise_if_cancelled()
    draft = await draft_from_templates(node, name, wanted)
    check_awaited_copies(draft.metadata, awaited_copies)
    await node.update_cluster(lambda state: claim_names(node, state, [draft.metadata]))
    return node.resolved_index(draft.metadata.name)


async def draft_from_templates(node: Node, provided_name: str, wanted: Blueprint) -> Draft:
    name, templates = check_new_name(node, provided_name, wanted), templates_in(node.cluster.state)
    if name not in node.names and (template := stream_template(templates, name)):
        raise IllegalArgumentError(
            f"cannot create index with name [{name}], because it matches with template [{template.name}] that creates "
            "data streams only, use create data stream api instead"
        )
    return await draft_index(node, name, blueprint_for(templates, name, wanted), provided_name)


def check_new_name(node: Node, provided_name: str, wanted: Blueprint) -> str:
    """The name without date math, if the user may create such an index now."""
    name = with_dates(provided_name)
    require(name)
    for other in [name, *map(with_dates, wanted.aliases)] if wanted.aliases else ():
        require(other, "manage")
    check_index_name(name)
    check_blocks(node.settings, (), Level.METADATA_WRITE)
    return name


async def draft_index(node: Node, name: str, blueprint: Blueprint, provided_name: str) -> Draft:
    """An index that is yet to be, with everything checked that does not depend on other indices."""
    settings, analysis = await _with_files(node, _initial_settings(provided_name, blueprint.settings))
    mapping = Mapping.create(blueprint.mappings, settings, analysis)
    for alias_name, alias in blueprint.aliases.items():
        check_alias(alias_name, alias, mapping, name)
    metadata = IndexMetadata(
        name=name,
        uuid=settings.uuid,
        settings=settings.raw,
        mapping=_checked(mapping),
        routing_shards=routing_shards(settings),
        aliases=blueprint.aliases,
    )
    return Draft(metadata, analysis)


async def draft_copy(node: Node, stored: IndexMetadata, name: str, changes: dict[str, Any]) -> IndexMetadata:
    """A new, open index like a stored one. It keeps its analyzers' files, unless its analysis changes."""
    before = IndexSettings(stored.settings)
    changed = before.updated(changes, allowed=(Change.LIVE, Change.AT_START))
    settings = _with_counts(IndexSettings(changed.raw | {IndexSettings.uuid.name: new_id()}))
    if settings.analysis == before.analysis:
        analysis = await node.pools.management.run(analysis_of, settings)
    else:
        settings, analysis = await _with_files(node, settings)
    _checked(Mapping(stored.mapping, settings, analysis))
    return replace(stored, name=name, uuid=settings.uuid, settings=settings.raw, is_closed=False)


def check_awaited_copies(metadata: IndexMetadata, awaited: int | None) -> None:
    settings = IndexSettings(metadata.settings)
    copies = 1 + settings.number_of_replicas
    if (awaited or 0) > copies and settings.auto_expand_replicas == "false":
        raise IllegalArgumentError(
            f"invalid wait_for_active_shards[{awaited}]: cannot be greater than number of shard copies [{copies}]"
        )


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
    check_destructive(node, patterns)
    doomed = node.resolve(patterns, options)
    check_blocks(node.settings, doomed, Level.DELETE)
    check_not_writing(node, doomed)
    await _delete(node, doomed)


def check_destructive(node: Node, patterns: Sequence[str]) -> None:
    matches_nothing = list(patterns) == ["*", "-*"]
    if node.settings.destructive_requires_name and not matches_nothing and any(map(is_wildcard, patterns or ["_all"])):
        raise IllegalArgumentError("Wildcard expressions or all indices are not allowed")


async def put_mapping(node: Node, context: RequestContext, indices: Sequence[Index], update: dict[str, Any]) -> None:
    context.raise_if_cancelled()
    check_blocks(node.settings, indices, Level.METADATA_WRITE)
    await change_metadata(
        node, indices, lambda index: replace(index.metadata, mapping=_checked(index.mapping.merged(update)))
    )


async def extend_index(
    node: Node, index: Index, new_settings: dict[str, Any], update: Callable[[Mapping], dict[str, Any]]
) -> None:
    """Gives an open index analyzers that it lacks, and in the same step an update derived from its latest mapping."""
    check_blocks(node.settings, (index,), Level.METADATA_WRITE)
    before, added = index.settings, IndexSettings.flatten(new_settings)
    settings, analysis = before, index.mapping.analysis
    if added:
        settings, analysis = await _with_files(node, before.updated(added, (Change.LIVE, Change.AT_START)))
        analysis.check_limits(settings)

    def change(index: Index) -> IndexMetadata:
        if index.settings.raw != before.raw:
            raise VersionConflictError(f"the settings of index [{index.name}] have changed meanwhile; try again")
        base = Mapping(index.metadata.mapping, settings, analysis) if added else index.mapping
        return replace(index.metadata, settings=settings.raw, mapping=_checked(base.merged(update(index.mapping))))

    await change_metadata(node, [index], change)
    await node.announcements.announce()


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
    if not are_all_blocks(flat):
        check_blocks(node.settings, indices, Level.METADATA_WRITE)

    def updated(index: Index) -> IndexSettings:
        kept = index.settings.raw if preserve_existing else {}
        allowed = (Change.LIVE, Change.AT_START) if index.metadata.is_closed else (Change.LIVE,)
        return _with_counts(index.settings.updated({name: flat[name] for name in flat if name not in kept}, allowed))

    analyses = {}  # held, so that the closed indices find theirs ready
    analysis_files = {}
    for index in indices:
        if (settings := updated(index)).raw != index.settings.raw and index.metadata.is_closed:
            settings, analysis = await _with_files(node, settings)
            analysis.check_limits(settings)
            _checked(Mapping(index.metadata.mapping, settings, analysis))
            analyses[index], analysis_files[index] = analysis, settings.analysis_files

    def change(index: Index) -> IndexMetadata:
        settings = _holding(updated(index), analysis_files.get(index, index.settings.analysis_files))
        if index.metadata.is_closed:  # every node is about to build this, and the mapping may have changed meanwhile
            Mapping(index.metadata.mapping, settings, analysis_of(settings))
        return replace(index.metadata, settings=settings.raw)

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
        secret = [*node.settings.secret_files, node.folder.security_path]
        read = files.read_files(settings.analysis, Path(node.settings.config_path), only_updateable, secret)
        held = files.unpack(settings.analysis_files) | read
        for set_id in files.synonym_sets(settings.analysis):
            if (found := node.cluster.state.synonyms.get(set_id)) is not None:
                held[files.name_of_set(set_id)] = "\n".join(found.rules.values())
            elif files.name_of_set(set_id) not in held:  # a restored index may have outlived its set
                raise IllegalArgumentError(f"synonyms set [{set_id}] not found: create it first")
        complete = _holding(settings, files.pack(held))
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
        for setting, value in given.items()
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


async def _delete(node: Node, indices: Sequence[Index]) -> None:
    await node.update_cluster(lambda state: claim_names(node, state, [], removed=indices))
