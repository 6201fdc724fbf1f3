"""Restores: the master commits indices whose shards name a snapshot as their source, and allocation does the rest."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import re2
from msgspec import Struct
from msgspec.structs import replace

from tamis.cluster.index_parts import SnapshotSource
from tamis.cluster.records import IndexMetadata
from tamis.cluster.service import Edit
from tamis.cluster.shard_record import Cause, ShardRecord
from tamis.cluster.state import ClusterState, decode_record
from tamis.context import RequestContext
from tamis.errors import CorruptFileError, IllegalArgumentError, IndexNotFoundError
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.indices import draft_copy
from tamis.node.management.claims import claim_names
from tamis.node.name_syntax import BACKING_PREFIX, check_index_name
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.node.snapshots import global_state
from tamis.node.snapshots.catalogs import read_catalog
from tamis.node.snapshots.connection import Connection
from tamis.node.snapshots.master_calls import ask_master, master_action
from tamis.node.snapshots.naming import choose
from tamis.node.synonym_sets import reload_outdated
from tamis.repository.catalog import Snapshot
from tamis.repository.contents import Contents, IndexContents
from tamis.repository.errors import RestoreError
from tamis.settings import IndexSettings
from tamis.settings.base import Change, RawValue
from tamis.wildcards import matches

ASSIGNING_SECONDS = 30.0
_REFERENCE = re.compile(r"\\(?P<escaped>.)|\$(?P<number>\d)|\$\{(?P<name>\w+)\}")  # in Java's replacements


class Renaming(Struct):
    pattern: str
    replacement: str

    def apply(self, name: str) -> str:
        def fill(found: re.Match[str]) -> str:
            def resolve(reference: re.Match[str]) -> str:
                return reference["escaped"] or found[reference["name"] or int(reference["number"])] or ""

            return _REFERENCE.sub(resolve, self.replacement)

        options = re2.Options()
        options.log_errors = False
        try:
            renamed: str = re2.compile(self.pattern, options).sub(fill, name)
        except (re2.error, IndexError) as problem:
            raise IllegalArgumentError(f"cannot rename [{self.pattern}] to [{self.replacement}]: {problem}") from None
        return renamed


class Order(Struct, kw_only=True):
    repository: str
    snapshot: str
    patterns: list[str]
    options: IndexOptions
    partial: bool = False  # whether shards that the snapshot lacks start empty
    include_global_state: bool = False
    include_aliases: bool = True
    renaming: Renaming | None = None
    settings: dict[str, RawValue | None] = {}
    ignored_settings: list[str] = []  # patterns

    def error(self, problem: str) -> RestoreError:
        return RestoreError(self.repository, self.snapshot, problem)


class RestoredIndex(Struct):
    name: str
    uuid: str
    shards: int
    missing_shards: int


async def start_restore(node: Node, seconds: float, order: Order) -> list[RestoredIndex]:
    """Returns once the indices exist. Their shards then copy their files, whichever node stops meanwhile."""
    check_blocks(node.settings, (), Level.METADATA_WRITE)
    return await ask_master(node, seconds, _restore, order)


async def await_restore(node: Node, order: Order, restored: Sequence[RestoredIndex]) -> None:
    """Returns once every primary serves. If some cannot, it raises when the others do."""
    problems = [await _await_shard(node, index, number) for index in restored for number in range(index.shards)]
    await node.announcements.announce()
    if failures := list(filter(None, problems)):
        raise order.error(f"[{len(failures)}] of [{len(problems)}] shards could not be restored: {failures[0]}")


async def _await_shard(node: Node, index: RestoredIndex, number: int) -> str | None:
    """Returns why the shard has not been restored, if so."""

    def record() -> ShardRecord:
        return node.cluster.state.shard(index.uuid, number)

    while True:
        await node.cluster.wait_for(lambda: bool(record().in_sync) or record().primary is None)
        if record().in_sync:
            return None
        vacant = record()
        await node.master.catch_up(math.inf)
        if index.uuid in node.cluster.state.tombstones:
            return f"index [{index.name}] was deleted"
        if record() == vacant:  # the master has found no other node to try
            failures = (loss.details for loss in vacant.losses.values() if loss.cause is Cause.ALLOCATION_FAILED)
            return f"[{index.name}][{number}] {next(failures, 'no node may hold it: see _cluster/allocation/explain')}"


@master_action
async def _restore(node: Node, order: Order) -> list[RestoredIndex]:
    connection = await node.snapshots.connect(order.repository)
    async with node.snapshots.deciding:
        snapshot, contents = await _read(node, connection, order)
        chosen = _choose_indices(order, contents)
        await _check_files(connection, order, Contents({name: contents.indices[name] for name in chosen}))
        drafts = {old: await _draft(node, order, metadata) for old, metadata in chosen.items()}
        _check_distinct(order, drafts)
        shards = [
            ShardRecord(
                index_uuid=draft.uuid,
                number=number,
                source=None if shard is None else SnapshotSource(connection.name, snapshot.name, snapshot.uuid, old),
            )
            for old, draft in drafts.items()
            for number, shard in enumerate(contents.indices[old].shards)
        ]

        def edit(state: ClusterState) -> Edit:
            replaced = _closed_namesakes(node, order, list(drafts.values()))
            indices = [_with_aliases(order, draft, replaced.get(draft.name)) for draft in drafts.values()]
            claim = claim_names(node, state, indices, removed=list(replaced.values()))
            rest = global_state.bring_back(state, contents.global_state) if order.include_global_state else Edit()
            return Edit([*claim.put, *shards, *rest.put], [*claim.delete, *rest.delete])

        await node.update_cluster(edit)
        await node.master.catch_up(ASSIGNING_SECONDS)  # from then on it counts as running
    await reload_outdated(node, RequestContext())
    return [_describe(draft, contents.indices[old]) for old, draft in drafts.items()]


async def _read(node: Node, connection: Connection, order: Order) -> tuple[Snapshot, Contents]:
    snapshot = (await read_catalog(node, connection)).named(order.snapshot)
    if snapshot is None:
        raise order.error("snapshot does not exist")
    if not snapshot.has_contents:
        raise order.error(f"unsupported snapshot state [{snapshot.state}]")
    if order.include_global_state and not snapshot.include_global_state:
        raise order.error("cannot restore global state since the snapshot was created without global state")
    return snapshot, await connection.run(connection.repository.read_contents, snapshot.uuid)


def _choose_indices(order: Order, contents: Contents) -> dict[str, IndexMetadata]:
    """A backing index that is chosen without its data stream comes back on its own."""
    options = order.options
    candidates: defaultdict[str, list[IndexMetadata]] = defaultdict(list)  # by the name that leads to them
    for name, index in contents.indices.items():
        metadata = decode_record(f"indices/{name}", bytes(index.metadata))
        assert isinstance(metadata, IndexMetadata)
        route, is_hidden = name, IndexSettings(metadata.settings).hidden
        if backing := metadata.backing:
            route, is_hidden = backing.stream, backing.options.hidden
            if any(matches(each, name) for each in order.patterns if each == name or each.startswith(".")):
                candidates[name].append(replace(metadata, backing=None, aliases={}))
        states = {"closed" if metadata.is_closed else "open", *["hidden"] * is_hidden}
        if route in order.patterns or states <= options.expand_wildcards:
            candidates[route].append(metadata)
    routes = choose(candidates, order.patterns, None if options.ignore_unavailable else IndexNotFoundError)
    chosen = {metadata.name: metadata for route in routes for metadata in candidates[route]}
    if not chosen and not options.allow_no_indices:
        raise IndexNotFoundError(",".join(order.patterns) or "_all")
    for name in chosen:
        if None in contents.indices[name].shards and not order.partial:
            raise order.error(f"index [{name}] wasn't fully snapshotted - cannot restore")
    return chosen


async def _check_files(connection: Connection, order: Order, wanted: Contents) -> None:
    """Before a closed index is given up for it."""
    is_present = await connection.run(connection.repository.presence)
    for chunk in wanted.chunks():
        if not is_present(chunk):
            damage = CorruptFileError(f"{connection.name}/data/{chunk.name}", "it is missing, or of the wrong size")
            raise order.error(damage.reason) from damage


async def _draft(node: Node, order: Order, stored: IndexMetadata) -> IndexMetadata:
    name = stored.name
    if order.renaming and stored.backing:
        prefix = BACKING_PREFIX if name.startswith(BACKING_PREFIX) else ""
        name, stream = (
            prefix + order.renaming.apply(name.removeprefix(prefix)),
            order.renaming.apply(stored.backing.stream),
        )
        check_index_name(stream)
        stored = replace(stored, backing=replace(stored.backing, stream=stream))
    elif order.renaming:
        name = order.renaming.apply(name)
    check_index_name(name)
    ignored = list(map(IndexSettings.full_name, order.ignored_settings))
    for verb, settings in (("remove", [each for each in ignored if "*" not in each]), ("modify", order.settings)):
        for setting in settings:
            if "*" not in setting and not _may_change(setting):
                raise order.error(f"cannot {verb} setting [{setting}] on restore")
    dropped = (each for each in stored.settings if _may_change(each) and any(matches(p, each) for p in ignored))
    return await draft_copy(node, stored, name, dict.fromkeys(dropped) | order.settings)


def _may_change(setting: str) -> bool:
    return IndexSettings.change_of(setting) in (Change.LIVE, Change.AT_START)


def _check_distinct(order: Order, drafts: dict[str, IndexMetadata]) -> None:
    sources: dict[str, str] = {}
    for old, draft in drafts.items():
        if (other := sources.setdefault(draft.name, old)) != old:
            raise order.error(f"indices [{old}] and [{other}] are renamed into the same index [{draft.name}]")


def _closed_namesakes(node: Node, order: Order, drafts: Sequence[IndexMetadata]) -> dict[str, Index]:
    namesakes = {draft.name: node.indices[draft.name] for draft in drafts if draft.name in node.indices}
    for name, index in namesakes.items():
        if not index.metadata.is_closed:
            raise order.error(
                f"cannot restore index [{name}] because an open index with same name already exists in the cluster. "
                "Either close or delete the existing index or restore the index under a different name by providing "
                "a rename pattern and replacement name"
            )
    return namesakes


def _with_aliases(order: Order, draft: IndexMetadata, replaced: Index | None) -> IndexMetadata:
    if replaced and replaced.metadata.backing:  # it keeps its place in the data stream
        return replace(draft, backing=replaced.metadata.backing, aliases=replaced.metadata.aliases)
    if order.include_aliases:
        return draft
    return replace(draft, aliases=replaced.metadata.aliases if replaced else {})


def _describe(draft: IndexMetadata, stored: IndexContents) -> RestoredIndex:
    return RestoredIndex(draft.name, draft.uuid, len(stored.shards), stored.shards.count(None))
