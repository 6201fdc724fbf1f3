"""Creates, finds, rearranges and deletes data streams."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from tamis.cluster.index_parts import Backing
from tamis.cluster.records import IndexMetadata
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, IndexNotFoundError
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.indices import check_destructive
from tamis.node.management.blueprints import stream_template
from tamis.node.management.claims import StreamExistsError, claim_names
from tamis.node.name_syntax import BACKING_PREFIX, check_index_name, is_wildcard
from tamis.node.names import OPEN_AND_CLOSED, IndexOptions
from tamis.node.node import Node
from tamis.node.security.access import needs, require
from tamis.node.streams.backing import draft_backing, joined
from tamis.node.streams.built_in import templates_in
from tamis.settings import IndexSettings


class Modification(NamedTuple):
    stream: str
    index_name: str
    adds: bool  # else it removes


def find_streams(node: Node, patterns: Sequence[str], options: IndexOptions) -> dict[str, list[Index]]:
    """Each one's indices, the oldest first."""
    found = node.resolve(patterns, replace(options, expand_wildcards=options.expand_wildcards | {"open", "closed"}))
    reached = {route for routes in found.routes.values() for route in routes}
    names = reached & node.names.streams.keys()
    for name in patterns:
        members = node.names.aliases.get(name, {}).values()
        leads_to_stream = name in node.names.streams or any(index.metadata.backing for index in members)
        if not (leads_to_stream or is_wildcard(name) or name.startswith("-")):
            raise IndexNotFoundError(name)
    aliased = (index.metadata.backing for index in found if not reached.isdisjoint(index.metadata.aliases))
    names |= {backing.stream for backing in aliased if backing and node.names.permits(backing.stream)}
    return {name: list(node.names.streams[name]) for name in sorted(names)}


async def create_stream(node: Node, name: str) -> Index:
    """Commits its first index."""
    require(name)
    _check_name(name)
    draft = await draft_backing(node, name, None)

    def edit(state: ClusterState) -> Edit:
        if name in node.names.streams:
            raise StreamExistsError(name)
        return claim_names(node, state, [draft.metadata])

    await node.update_cluster(edit)
    return node.resolved_index(draft.metadata.name)


@needs(index="delete_index")
async def delete_streams(node: Node, patterns: Sequence[str], options: IndexOptions = OPEN_AND_CLOSED) -> None:
    def edit(state: ClusterState) -> Edit:
        found = find_streams(node, patterns, replace(options, allow_aliases=False))
        doomed = [index for indices in found.values() for index in indices]
        check_blocks(node.settings, doomed, Level.DELETE)
        if doomed:
            check_destructive(node, patterns)
        return claim_names(node, state, [], removed=doomed)

    await node.update_cluster(edit)


@needs(index="manage")
async def modify_streams(node: Node, modifications: Sequence[Modification]) -> None:
    """All take effect together. An index is added before the oldest."""

    def edit(state: ClusterState) -> Edit:
        changed: dict[str, IndexMetadata] = {}
        for stream, index_name, adds in modifications:
            require(stream)
            if stream not in node.names.streams:
                raise IllegalArgumentError(f"data stream [{stream}] not found")
            index, members = node.index(index_name), node.names.streams[stream]
            check_blocks(node.settings, [index, members[-1]], Level.METADATA_WRITE)
            if index.name in changed:
                raise IllegalArgumentError(f"index [{index.name}] is named in more than one action")
            changed[index.name] = _added(index, members, len(changed)) if adds else _removed(index, stream, members)
        return claim_names(node, state, list(changed.values()))

    await node.update_cluster(edit)


@needs(index="manage")
async def migrate_alias(node: Node, name: str) -> None:
    """Turns an alias into a stream of the same name, indices and write index."""
    require(name)
    _check_name(name)

    def edit(state: ClusterState) -> Edit:
        if name not in node.names.aliases or (last := node.names.for_writing(name)) is None:
            raise IllegalArgumentError(f"alias [{name}] does not exist")
        template = stream_template(templates_in(state), name)
        if template is None or template.data_stream is None:
            raise IllegalArgumentError(f"no matching index template found for data stream [{name}]")
        members = sorted(node.names.aliases[name].values(), key=lambda index: (index is last, index.name))
        check_blocks(node.settings, members, Level.METADATA_WRITE)
        for index in members:
            alias = index.metadata.aliases[name]
            if alias.filter or alias.index_routing or alias.search_routing:
                raise IllegalArgumentError(f"alias [{name}] may not have custom filtering or routing")
            if len(index.metadata.aliases) > 1:
                raise IllegalArgumentError(f"other aliases referencing index [{index.name}] must be removed first")
        options = template.data_stream
        moved = [joined(index, Backing(name, place, options), {}) for place, index in enumerate(members, 1)]
        return claim_names(node, state, moved)

    await node.update_cluster(edit)


def _added(index: Index, members: list[Index], added_before: int) -> IndexMetadata:
    if aliases := index.metadata.aliases:
        raise IllegalArgumentError(f"cannot add index [{index.name}] until its aliases {sorted(aliases)} are removed")
    oldest = members[0].metadata
    assert oldest.backing is not None
    backing = structs.replace(oldest.backing, generation=oldest.backing.generation - 1 - added_before)
    return joined(index, backing, {name: alias.for_reading() for name, alias in oldest.aliases.items()})


def _removed(index: Index, stream: str, members: list[Index]) -> IndexMetadata:
    if index not in members:
        raise IllegalArgumentError(f"index [{index.name}] not found in data stream [{stream}]")
    if index is members[-1]:
        raise IllegalArgumentError(
            f"cannot remove backing index [{index.name}] of data stream [{stream}] because it is the write index"
        )
    settings = index.settings.raw | {IndexSettings.hidden.name: "false"}
    return structs.replace(index.metadata, backing=None, aliases={}, settings=settings)


def _check_name(name: str) -> None:
    check_index_name(name)
    if name.startswith(BACKING_PREFIX):
        raise IllegalArgumentError(f"data_stream [{name}] must not start with '{BACKING_PREFIX}'")
