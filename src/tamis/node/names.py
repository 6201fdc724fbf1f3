"""Which indices a name stands for: itself, the members of an alias or a data stream, or all that a wildcard matches.

Rights are checked here, on the names as a user gave them. Whoever may use an alias may reach its indices through it,
and a right to a data stream is a right to each of its backing indices.
"""

from bisect import insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from tamis.cluster.index_parts import Alias
from tamis.cluster.records import IndexMetadata
from tamis.errors import IllegalArgumentError, IndexNotFoundError, TamisError
from tamis.node.blocks import IndexClosedError, Level, check_index_blocks
from tamis.node.index import Index
from tamis.node.name_syntax import InvalidIndexNameError, is_remote, is_wildcard, with_dates
from tamis.node.security.access import permits, require
from tamis.shard.operations import ShardId
from tamis.shard.shard import Shard
from tamis.wildcards import matches

_STATES = {
    "open": {"open"},
    "closed": {"closed"},
    "hidden": {"hidden"},
    "all": {"open", "closed", "hidden"},
    "none": (),
}
NO_ALIAS = Alias()


@dataclass(frozen=True)
class IndexOptions:
    """The first three are the user's to choose, and the rest are the operation's."""

    ignore_unavailable: bool = False
    allow_no_indices: bool = True
    expand_wildcards: frozenset[str] = frozenset({"open"})
    forbid_closed: bool = True
    allow_aliases: bool = True
    allow_streams: bool = True
    level: Level = Level.NONE  # an index that blocks it is an error

    @staticmethod
    def read_states(text: str) -> frozenset[str]:
        names = text.split(",")
        if not _STATES.keys() >= set(names):
            raise ValueError(f"it must be among [{', '.join(_STATES)}]")
        return frozenset(state for name in names for state in _STATES[name])


DEFAULT_OPTIONS = IndexOptions()
OPEN_OR_CLOSED = IndexOptions(forbid_closed=False)  # a closed index only if it is named
OPEN_AND_CLOSED = replace(OPEN_OR_CLOSED, expand_wildcards=IndexOptions.read_states("open,closed"))
EVERY_INDEX = replace(OPEN_OR_CLOSED, expand_wildcards=IndexOptions.read_states("all"))
READING_METADATA = replace(OPEN_OR_CLOSED, level=Level.METADATA_READ)
DELETING = replace(OPEN_AND_CLOSED, allow_aliases=False, allow_streams=False)


class Selection(list[Index]):
    """Indices in the order of their names."""

    # For each index that an alias or a stream has led to, all the names that have. Only an alias filters and routes.
    routes: Mapping[str, Mapping[str, Alias]] = {}

    def only(self, indices: Iterable[Index]) -> "Selection":
        narrowed = Selection(indices)
        narrowed.routes = self.routes
        return narrowed

    def unrouted(self) -> "Selection":
        """With the aliases' filters alone, for a search whose shard is settled."""
        whole = Selection(self)
        whole.routes = {
            name: {route: Alias(alias.filter) for route, alias in routes.items()}
            for name, routes in self.routes.items()
        }
        return whole


class Names:
    """The indices, aliases and data streams that this node knows. They share one space of names."""

    def __init__(self) -> None:
        self.indices: dict[str, Index] = {}
        self.aliases: dict[str, dict[str, Index]] = {}  # each one's members, by name
        self.streams: dict[str, list[Index]] = {}  # each one's backing indices, the oldest first

    def __contains__(self, name: str) -> bool:
        return name in self.indices or name in self.aliases or name in self.streams

    def follow(self, metadata: IndexMetadata) -> Index:
        """Adds the index, or brings the one of that name up to date."""
        if (index := self.indices.get(metadata.name)) is None:
            index = Index(metadata)
        else:
            self.unlink(index)
            index.follow(metadata)
        self.add(index)
        return index

    def open_copy(self, shard: ShardId) -> Shard | None:
        index = self.indices.get(shard.index)
        return index.shards.get(shard.number) if index is not None and index.uuid == shard.index_uuid else None

    def add(self, index: Index) -> None:
        self.indices[index.name] = index
        if backing := index.metadata.backing:
            insort(self.streams.setdefault(backing.stream, []), index, key=_generation)
        for alias in index.metadata.aliases:
            self.aliases.setdefault(alias, {})[index.name] = index

    def remove(self, index: Index) -> None:
        del self.indices[index.name]
        self.unlink(index)

    def unlink(self, index: Index) -> None:
        """Forgets the index's aliases and its stream, which are about to change."""
        if backing := index.metadata.backing:
            self.streams[backing.stream].remove(index)
            if not self.streams[backing.stream]:
                del self.streams[backing.stream]
        for alias in index.metadata.aliases:
            del self.aliases[alias][index.name]
            if not self.aliases[alias]:
                del self.aliases[alias]

    def permits(self, name: str, privileges: str = "") -> bool:
        if permits(name, privileges):
            return True
        backing = self.indices[name].metadata.backing if name in self.indices else None
        return backing is not None and permits(backing.stream, privileges)

    def require(self, name: str, privileges: str = "") -> None:
        if not self.permits(name, privileges):
            require(name, privileges)

    def resolve(self, names: Sequence[str], options: IndexOptions) -> Selection:
        """No names mean all indices. After a wildcard, a name that starts with `-` takes indices away again."""
        index = self.indices.get(names[0]) if len(names) == 1 else None
        if index is not None and not (index.metadata.is_closed or index.blocks) and permits(index.name):
            return Selection((index,))
        routes: dict[str, set[str]] = {}
        wildcard_seen = False
        for given in names or ["_all"]:
            if is_remote(given):
                raise IllegalArgumentError(
                    "Cross-cluster calls are not supported in this context "
                    f"but remote indices were requested: [{given}]"
                )
            if wildcard_seen and given.startswith("-"):
                self._exclude(routes, with_dates(given[1:]), options)
                continue
            name = with_dates(given)
            wildcard_seen |= is_wildcard(name)
            found = list(self._expand(name, options) if is_wildcard(name) else self._named(name, options))
            if not found and is_wildcard(name) and not options.allow_no_indices:
                raise IndexNotFoundError(name)
            for route, index in found:
                routes.setdefault(index.name, set()).add(route)
        selection = Selection(self.indices[name] for name in sorted(routes) if self._is_available(name, options))
        if not selection and not options.allow_no_indices:
            raise IndexNotFoundError(",".join(names) or "_all")
        check_index_blocks(selection, options.level)
        selection.routes = {
            name: {route: self.indices[name].metadata.aliases.get(route, NO_ALIAS) for route in sorted(taken)}
            for name, taken in routes.items()
            if taken != {name}
        }
        return selection

    def for_reading(self, name: str, routing: str | None = None) -> tuple[Index, str | None]:
        """The one open index behind the name, and the routing of a document that is sought under it."""
        name = with_dates(name)
        self.require(name)
        if (index := self.indices.get(name)) is None:
            if name not in self.aliases:
                raise IndexNotFoundError(name)
            index, *others = self.aliases[name].values()
            if others:
                raise IllegalArgumentError(
                    f"alias [{name}] has more than one index associated with it "
                    f"[{', '.join(sorted(self.aliases[name]))}], can't execute a single index op"
                )
            routing = routing_through(name, index, routing)
        check_index_blocks((index,), Level.READ)
        return index, routing

    def require_reachable(self, name: str) -> None:
        """For an index that was resolved earlier: the user must have a right to its name, or to one of its aliases."""
        if name not in self.indices or not any(map(permits, self.indices[name].metadata.aliases)):
            self.require(name)

    def shown(self, name: str) -> str:
        """The `_index` in the reply to a read of one document under the name."""
        with suppress(TamisError):
            return self.for_reading(name)[0].name
        return name

    def for_writing(self, name: str) -> Index | None:
        """The index that takes writes to the name, unless the name is vacant. The caller checks rights and blocks."""
        if name in self.indices or name not in self.aliases:
            return self.streams[name][-1] if name in self.streams else self.indices.get(name)
        members = self.aliases[name].values()
        for index in members:
            is_chosen = index.metadata.aliases[name].is_write_index
            if is_chosen or (is_chosen is None and len(members) == 1 and not index.metadata.backing):
                return index
        raise IllegalArgumentError(
            f"no write index is defined for alias [{name}]. The write index may be explicitly disabled using "
            "is_write_index=false or the alias points to multiple indices without one being designated as a write index"
        )

    def _named(self, name: str, options: IndexOptions) -> list[tuple[str, Index]]:
        """Each index with the name that leads to it."""
        if options.ignore_unavailable and not self.permits(name):
            return []
        self.require(name)
        if name in self.indices:
            return [(name, self.indices[name])]
        if name in self.aliases and options.allow_aliases:
            return [(name, index) for index in self.aliases[name].values()]
        if name in self.streams and options.allow_streams:
            return [(name, index) for index in self.streams[name]]
        if name.startswith("_"):
            raise InvalidIndexNameError(name, "must not start with '_'.")
        if options.ignore_unavailable:
            return []
        if name in self.aliases:
            raise IllegalArgumentError(
                f"The provided expression [{name}] matches an alias, "
                "specify the corresponding concrete indices instead."
            )
        raise IndexNotFoundError(name)

    def _expand(self, pattern: str, options: IndexOptions) -> Iterator[tuple[str, Index]]:
        """An alias that a pattern matches brings its hidden members along, unless the pattern matches everything."""
        states, pattern = options.expand_wildcards, "*" if pattern == "_all" else pattern
        with_hidden = "hidden" in states or pattern.startswith(".")
        for name, index in self.indices.items():
            is_visible = index.state in states and (with_hidden or not index.settings.hidden)
            if is_visible and matches(pattern, name) and self.permits(name):
                yield name, index
        for name, backing_indices in self.streams.items() if options.allow_streams else ():
            if matches(pattern, name) and (with_hidden or not _is_hidden_stream(backing_indices)) and permits(name):
                yield from ((name, index) for index in backing_indices if index.state in states)
        for name, members in self.aliases.items() if options.allow_aliases else ():
            for index in members.values() if matches(pattern, name) and permits(name) else ():
                is_hidden = index.metadata.aliases[name].is_hidden or (pattern == "*" and index.settings.hidden)
                if index.state in states and (with_hidden or not is_hidden):
                    yield name, index

    def _exclude(self, routes: dict[str, set[str]], pattern: str, options: IndexOptions) -> None:
        for name, taken in list(routes.items()):
            if matches(pattern, name) or taken == {pattern}:
                del routes[name]
            else:
                taken.discard(pattern)
        for _, index in self._expand(pattern, options) if is_wildcard(pattern) else ():
            routes.pop(index.name, None)

    def _is_available(self, name: str, options: IndexOptions) -> bool:
        index = self.indices[name]
        is_forbidden = index.metadata.is_closed and options.forbid_closed
        if is_forbidden and not options.ignore_unavailable:
            raise IndexClosedError(index)
        return not is_forbidden


def _generation(index: Index) -> int:
    return index.metadata.backing.generation if index.metadata.backing else 0


def _is_hidden_stream(indices: list[Index]) -> bool:
    backing = indices[-1].metadata.backing
    return backing is not None and backing.options.hidden


def routing_through(name: str, index: Index, given: str | None) -> str | None:
    """The routing of a document that is written or read under one of the index's names."""
    fixed = index.metadata.aliases.get(name, NO_ALIAS).index_routing
    if fixed is not None and given not in (None, fixed):
        raise IllegalArgumentError(
            f"Alias [{name}] has index routing associated with it [{fixed}], and was provided with routing value "
            f"[{given}], rejecting operation"
        )
    return fixed or given
