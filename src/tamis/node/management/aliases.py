"""Adds and removes aliases, any number of them in one step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from tamis.cluster.index_parts import Alias
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import IllegalArgumentError, NotFoundError, ValidationError
from tamis.node.blocks import Level, check_blocks
from tamis.node.index import Index
from tamis.node.management.blueprints import check_alias
from tamis.node.management.claims import check_not_writing, claim_names
from tamis.node.name_syntax import is_wildcard, with_dates
from tamis.node.names import DELETING
from tamis.node.node import Node
from tamis.node.security.access import needs, permits, require
from tamis.wildcards import matches

_CONCRETE = replace(DELETING, allow_no_indices=False)
_CONCRETE_OR_STREAMS = replace(_CONCRETE, allow_streams=True)


class Add(NamedTuple):
    indices: Sequence[str]
    aliases: dict[str, Alias]


class Remove(NamedTuple):
    indices: Sequence[str]
    patterns: Sequence[str]
    must_exist: bool | None = None  # None: only a request that would change nothing at all fails


class RemoveIndex(NamedTuple):
    indices: Sequence[str]


AliasAction = Add | Remove | RemoveIndex


class AliasesNotFoundError(NotFoundError):
    type = "aliases_not_found_exception"

    def __init__(self, names: Sequence[str]) -> None:
        resource = {"resource.type": "aliases", "resource.id": ",".join(names)}
        super().__init__(f"aliases [{', '.join(names)}] missing", **resource)


@needs(index="manage")
async def update_aliases(node: Node, actions: Sequence[AliasAction]) -> None:
    """All the actions take effect together, on every node, or none does."""
    if not actions:
        raise ValidationError("Must specify at least one alias action")

    def edit(state: ClusterState) -> Edit:
        doomed = [index for action in actions if isinstance(action, RemoveIndex) for index in _doomed(node, action)]
        drafts = _Drafts(node)
        for action in actions:
            if isinstance(action, Add):
                drafts.add(action)
            elif isinstance(action, Remove):
                drafts.remove(action)
        removals = [action for action in actions if isinstance(action, Remove) and action.must_exist is None]
        if removals and not doomed and not drafts.by_index:
            raise AliasesNotFoundError([name for removal in removals for name in removal.patterns])
        kept = {index: aliases for index, aliases in drafts.by_index.items() if index not in doomed}
        check_blocks(node.settings, kept, Level.METADATA_WRITE)
        changed = [structs.replace(index.metadata, aliases=aliases) for index, aliases in kept.items()]
        return claim_names(node, state, changed, doomed)

    await node.update_cluster(edit)


def select_aliases(index: Index, patterns: Sequence[str]) -> dict[str, Alias]:
    """Of those that the user may see. A pattern that starts with `-` takes some away again."""
    aliases = {name: alias for name, alias in sorted(index.metadata.aliases.items()) if permits(name)}
    chosen: set[str] = set()
    for pattern in patterns or ["_all"]:
        if pattern.startswith("-"):
            chosen = {name for name in chosen if not matches(pattern[1:], name)}
        else:
            chosen.update(name for name in aliases if pattern == "_all" or matches(pattern, name))
    return {name: alias for name, alias in aliases.items() if name in chosen}


def holders_of_aliases(node: Node, indices: Sequence[Index]) -> dict[str, Index]:
    """By the name that users know them under: a data stream's aliases are those of its write index."""
    names = (index.metadata.backing.stream if index.metadata.backing else index.name for index in indices)
    return {name: node.names.streams[name][-1] if name in node.names.streams else node.indices[name] for name in names}


def _doomed(node: Node, action: RemoveIndex) -> list[Index]:
    if node.settings.destructive_requires_name and any(map(is_wildcard, action.indices)):
        raise ValidationError("[remove_index] takes no wildcards while [action.destructive_requires_name] is set")
    indices = node.resolve(action.indices, _CONCRETE)
    for index in indices:
        node.names.require(index.name, "delete_index")
    check_not_writing(node, indices)
    check_blocks(node.settings, indices, Level.DELETE)
    return indices


class _Drafts:
    """The aliases of the indices that the actions so far have changed."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.by_index: dict[Index, dict[str, Alias]] = {}

    def add(self, action: Add) -> None:
        for index in self._resolve(action.indices):
            backing = index.metadata.backing
            is_rolled_over = backing is not None and self._node.names.for_writing(backing.stream) is not index
            for given, alias in action.aliases.items():
                name = with_dates(given)
                require(name)
                check_alias(name, alias, index.mapping, index.name)
                self._draft(index)[name] = alias.for_reading() if is_rolled_over else alias

    def remove(self, action: Remove) -> None:
        indices = self._resolve(action.indices)
        for pattern in map(with_dates, action.patterns):
            if not is_wildcard(pattern):
                require(pattern)
            found = [
                (index, name)
                for index in indices
                for name in self.by_index.get(index, index.metadata.aliases)
                if (pattern == "_all" or matches(pattern, name)) and permits(name)
            ]
            if action.must_exist and not found:
                raise AliasesNotFoundError([pattern])
            for index, name in found:
                del self._draft(index)[name]

    def _resolve(self, names: Sequence[str]) -> list[Index]:
        found = self._node.resolve(names, _CONCRETE_OR_STREAMS)
        for index in found:
            if (backing := index.metadata.backing) and index.name not in found.routes:
                raise IllegalArgumentError(
                    f"The provided expressions [{','.join(names)}] match a backing index belonging to data stream "
                    f"[{backing.stream}]. Data streams and their backing indices share their aliases."
                )
        return found

    def _draft(self, index: Index) -> dict[str, Alias]:
        if index not in self.by_index:
            self.by_index[index] = dict(index.metadata.aliases)
        return self.by_index[index]
