"""The edits of indices' metadata, and the rules that hold between the names of indices, aliases and data streams."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from tamis.cluster.index_parts import Alias, ResizeSource
from tamis.cluster.records import IndexMetadata, Tombstone
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import BadRequestError, IllegalArgumentError, IllegalStateError, IndexNotFoundError, ValidationError
from tamis.node.index import Index
from tamis.node.name_syntax import InvalidAliasNameError, InvalidIndexNameError
from tamis.node.node import Node
from tamis.settings import IndexSettings


class IndexExistsError(BadRequestError):
    type = "resource_already_exists_exception"

    def __init__(self, index: IndexMetadata) -> None:
        super().__init__(f"index [{index.name}/{index.uuid}] already exists", index_uuid=index.uuid, index=index.name)


class StreamExistsError(BadRequestError):
    type = IndexExistsError.type

    def __init__(self, name: str) -> None:
        super().__init__(f"data_stream [{name}] already exists")


class SnapshotInProgressError(BadRequestError):
    type = "snapshot_in_progress_exception"


def claim_names(node: Node, state: ClusterState, put: Sequence[IndexMetadata], removed: Sequence[Index] = ()) -> Edit:
    """`put` holds new indices, and those whose other names change. Master and nodes clear up after `removed`."""
    gone = {index.name: index for index in removed if index.is_in(state)}
    _check_not_in_snapshot(state, removed)
    _check_not_being_resized(state, removed)
    changed = {metadata.name: metadata for metadata in put}
    members: defaultdict[str, dict[str, Alias]] = defaultdict(dict)  # of the aliases concerned, after the edit
    for metadata in put:
        for name, alias in metadata.aliases.items():
            members[name][metadata.name] = alias
    for name in members.keys() | changed.keys():
        for index in node.names.aliases.get(name, {}).values():
            if index.name not in gone and index.name not in changed:
                members[name][index.name] = index.metadata.aliases[name]

    for metadata in put:
        present = None if metadata.name in gone else state.indices.get(metadata.name)
        if present is not None and present.uuid != metadata.uuid:
            raise IndexExistsError(present)
        if present is None and metadata.name in members and metadata.name not in metadata.aliases:
            raise InvalidIndexNameError(metadata.name, "already exists as alias")
    for name, aliases in members.items():
        if name in changed or (name in state.indices and name not in gone):
            raise InvalidAliasNameError(name, "an index or data stream exists with the same name as the alias")
        _check_alias(name, aliases)
    if node.names.streams or any(metadata.backing for metadata in put):
        after = {name: each for name, each in state.indices.items() if name not in gone} | changed
        _check_streams(after, put)
    if added := [metadata for metadata in put if metadata.name not in state.indices]:
        _check_shard_limit(node, state, sum(IndexSettings(metadata.settings).number_of_shards for metadata in added))

    tombstones = [Tombstone(index_uuid=index.uuid, holders=_holders(state, index)) for index in gone.values()]
    edit = Edit(put=[*put, *tombstones], delete=[index.metadata for index in gone.values()])
    return exclusively(state, edit) if put else edit


def exclusively(state: ClusterState, edit: Edit) -> Edit:
    """For an edit that rests on records which it does not write. Of two such from one state, one is derived again."""
    return edit._replace(put=[*edit.put, state.identity])


async def change_metadata(node: Node, indices: Sequence[Index], change: Callable[[Index], IndexMetadata]) -> None:
    """Commits `change(index)`, which leaves names alone, for all the indices or none. Afterwards `index` shows it.

    `change` sees the latest state of the index, and is called again if another node changes it first.
    """

    def edit(state: ClusterState) -> Edit:
        check_present(state, indices)
        return Edit(put=[changed for index in indices if (changed := change(index)) != index.metadata])

    await node.update_cluster(edit)


def check_present(state: ClusterState, indices: Sequence[Index]) -> None:
    for index in indices:
        if not index.is_in(state):
            raise IndexNotFoundError(index.name)


def check_not_writing(node: Node, doomed: Sequence[Index]) -> None:
    """A data stream's write index goes only with the stream."""
    for index in doomed:
        if (backing := index.metadata.backing) and node.names.for_writing(backing.stream) is index:
            raise IllegalArgumentError(
                f"index [{index.name}] is the write index for data stream [{backing.stream}] and cannot be deleted"
            )


def _check_streams(indices: Mapping[str, IndexMetadata], put: Sequence[IndexMetadata]) -> None:
    """`indices` are all that there are after the edit."""
    places = Counter((each.backing.stream, each.backing.generation) for each in indices.values() if each.backing)
    streams = {stream for stream, _ in places}
    aliases = {(name, each.backing is not None) for each in indices.values() for name in each.aliases}
    for metadata in put:
        if metadata.name in streams:
            raise InvalidIndexNameError(metadata.name, "already exists as data stream")
        for name in metadata.aliases:
            if name in streams:
                raise InvalidAliasNameError(name, "an index or data stream exists with the same name as the alias")
            if (name, metadata.backing is None) in aliases:
                raise IllegalArgumentError(f"alias [{name}] cannot point to both data streams and other indices")
        if (backing := metadata.backing) is None:
            continue
        if backing.stream in indices or not aliases.isdisjoint([(backing.stream, False), (backing.stream, True)]):
            raise IllegalArgumentError(f"data stream [{backing.stream}] conflicts with an index or alias of that name")
        if places[backing.stream, backing.generation] > 1:
            raise StreamExistsError(backing.stream)


def _check_not_in_snapshot(state: ClusterState, doomed: Sequence[Index]) -> None:
    guarded = {uuid for snapshot in state.snapshots.values() for uuid in snapshot.index_uuids}
    if names := [index.name for index in doomed if index.uuid in guarded]:
        raise SnapshotInProgressError(
            f"Cannot delete indices that are being snapshotted: [{', '.join(names)}]. "
            "Try again after snapshot finishes or cancel the currently running snapshot."
        )


def _check_not_being_resized(state: ClusterState, doomed: Sequence[Index]) -> None:
    names = {index.uuid: index.name for index in doomed}
    for shard in state.shards.values() if doomed else ():
        is_wanted = shard.index_uuid not in names and shard.index_uuid not in state.tombstones
        if is_wanted and isinstance(shard.source, ResizeSource) and shard.source.index_uuid in names:
            raise IllegalStateError(
                f"cannot delete index [{shard.source.index}] while another is being made from it; "
                "wait until the new index has its primaries, or delete that first"
            )


def _check_alias(name: str, by_index: dict[str, Alias]) -> None:
    writers = sorted(index for index, alias in by_index.items() if alias.is_write_index)
    if len(writers) > 1:
        raise IllegalStateError(f"alias [{name}] has more than one write index [{','.join(writers)}]")
    hiding = sorted(index for index, alias in by_index.items() if alias.is_hidden)
    if hiding and (showing := sorted(by_index.keys() - hiding)):
        raise IllegalStateError(
            f"alias [{name}] has is_hidden set to true on indices [{','.join(hiding)}] but does not have is_hidden set "
            f"to true on indices [{','.join(showing)}]; alias must have the same is_hidden setting on all indices"
        )


def _check_shard_limit(node: Node, state: ClusterState, added: int) -> None:
    limit = node.settings.max_shards_per_node * max(1, sum(record.holds_data for record in state.nodes.values()))
    present = sum(index.shard_count for index in node.indices.values())
    if present + added > limit:
        raise ValidationError(
            f"this action would add [{added}] shards, but this cluster currently has "
            f"[{present}]/[{limit}] maximum shards open; see [cluster.max_shards_per_node]"
        )


def _holders(state: ClusterState, index: Index) -> tuple[str, ...]:
    records = (state.shard(index.uuid, number) for number in range(index.shard_count))
    return tuple({node for record in records for node in (*record.assigned, *record.in_sync, *record.losses)})
