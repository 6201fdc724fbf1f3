"""The cluster's state: immutable records, each under its own key in the store, as JSON with a format version."""

import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, ClassVar, Literal, Self, TypeVar

import msgspec
from msgspec.structs import replace as replace_fields

from tamis.cluster.index_parts import Alias, Backing, Blueprint, Progress, RecoverySource, Rollover, StreamOptions
from tamis.cluster.store import Changes
from tamis.errors import TamisError
from tamis.settings.base import RawValue

FORMAT_VERSION = 1
MASTER_KEY = "election/"
Value = TypeVar("Value")


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION
    is_global: ClassVar[bool] = False  # whether it is in the global state of a snapshot

    @property
    def key(self) -> str:
        raise NotImplementedError


class ClusterRecord(Record, frozen=True):
    uuid: str
    persistent: dict[str, RawValue] = {}

    @property
    def key(self) -> str:
        return "cluster/"


class TransientSettings(Record, frozen=True):
    settings: dict[str, RawValue] = {}

    @property
    def key(self) -> str:
        return "transient/"


class NodeRecord(Record, frozen=True):
    """Held under a lease, so it is there only while the node runs."""

    id: str
    name: str
    incarnation: str = ""  # new at each start
    transport_address: str | None = None  # host:port
    certificate: str = ""  # PEM; whoever holds its key is this run of the node
    http_address: str | None = None
    roles: tuple[str, ...] = ("data", "ingest", "master")
    attributes: dict[str, str] = {}  # node.attr.*

    @property
    def key(self) -> str:
        return f"nodes/{self.id}"

    @property
    def holds_data(self) -> bool:
        return "data" in self.roles

    @property
    def host(self) -> str:
        return (self.transport_address or self.http_address or "127.0.0.1:").rpartition(":")[0].strip("[]")


class Election(Record, frozen=True):
    """Every master-eligible node takes this key when it is vacant, under its lease. The one that has it is master."""

    node: str
    incarnation: str

    @property
    def key(self) -> str:
        return MASTER_KEY


class Absence(Record, frozen=True):
    """A node with copies that has not come back from a full stop. It removes this itself when it does."""

    node: str

    @property
    def key(self) -> str:
        return f"absences/{self.node}"


class IndexMetadata(Record, frozen=True):
    name: str
    uuid: str
    settings: dict[str, RawValue]
    mapping: dict[str, Any]
    routing_shards: int
    type_name: str | None = None  # the one type that old typed URLs may use
    is_closed: bool = False  # it refuses reads and writes, while its shards stay where and as they are
    aliases: dict[str, Alias] = {}
    rollovers: dict[str, Rollover] = {}  # by alias or data stream
    backing: Backing | None = None
    progress: Progress | None = None  # through its lifecycle policy

    @property
    def key(self) -> str:
        return f"indices/{self.name}"


class StaleRecordError(TamisError):
    """The shard's record has moved on, and whoever wanted to change it no longer may."""

    type = "no_longer_primary_shard_exception"
    status = 503


class Cause(StrEnum):
    NODE_LEFT = "NODE_LEFT"
    NODE_RESTARTING = "NODE_RESTARTING"
    NODE_UNREACHABLE = "NODE_UNREACHABLE"  # by the primary: tried again without end
    ALLOCATION_FAILED = "ALLOCATION_FAILED"  # tried again `index.allocation.max_retries` times
    PRIMARY_FAILED = "PRIMARY_FAILED"
    REROUTE_CANCELLED = "REROUTE_CANCELLED"


class Loss(msgspec.Struct, frozen=True):
    """Why, and since when, a node no longer holds its copy. Its files may still be there."""

    cause: Cause
    at: float  # seconds since 1970
    details: str = ""
    failures: int = 0  # in a row
    incarnation: str = ""

    def is_of(self, node: NodeRecord) -> bool:
        """Whether it befell this run of the node."""
        return self.incarnation == node.incarnation


class Relocation(msgspec.Struct, frozen=True):
    source: str
    target: str


ANY_INCARNATION = ""  # of the only copy that a shard has ever had: restarting it takes no change of state


class ShardRecord(Record, frozen=True):
    """Who holds a shard. A copy goes by the id of its node, which is new whenever the node's folder is.

    It changes only through the methods below, committed by compare-and-swap. `in_sync` may name copies that are not
    `assigned`, but only until a primary has `started`: if that one turns out broken, they can still be promoted.
    """

    index_uuid: str
    number: int
    term: int = 0
    primary: str | None = None
    started: bool = False  # the primary has its copy open under this term
    in_sync: tuple[str, ...] = ()  # hold every acknowledged write; if none does, the primary creates the shard
    assigned: dict[str, str] = {}  # node -> its incarnation; those that are not in sync recover from the primary
    relocation: Relocation | None = None  # both ends are assigned
    losses: dict[str, Loss] = {}  # by node; forgotten once the shard has all its copies
    source: RecoverySource | None = None  # of the first primary's files, until it has started; None: it starts empty

    @classmethod
    def found(cls, index_uuid: str, number: int, nodes: Iterable[str], term: int = 0) -> Self:
        """A shard whose newest copies were found on those nodes' disks. The master gives it a primary."""
        return cls(index_uuid=index_uuid, number=number, term=term, in_sync=tuple(nodes))

    @property
    def key(self) -> str:
        return f"shards/{self.index_uuid}/{self.number}"

    @property
    def active(self) -> tuple[str, ...]:
        """The copies that serve, the primary among them."""
        return self.in_sync if self.started else ()

    @property
    def serving(self) -> tuple[str, ...]:
        """Like `active`, but with the open copies that only pause while one of them takes over as the primary."""
        if self.started or self.primary is None or self.primary in self.losses or len(self.in_sync) == 1:
            return self.active
        return tuple(node for node in self.in_sync if node in self.assigned)

    def is_assigned_to(self, node: NodeRecord) -> bool:
        """To this run of the node. After a restart it leaves its copy shut until the master assigns it again."""
        return self.assigned.get(node.id) in (node.incarnation, ANY_INCARNATION)

    def is_led_by(self, node: NodeRecord) -> bool:
        return self.primary == node.id and self.is_assigned_to(node)

    def is_obsolete_on(self, node: str) -> bool:
        """Whether that node may delete its files of the shard."""
        return self.started and node not in self.assigned and node not in self.losses

    # The primary's transitions. They raise StaleRecordError unless `term` still has its primary.

    def with_primary_started(self, term: int) -> Self:
        """Committed before the primary acknowledges a write. The copies that are gone now fall out of sync."""
        primary = self._primary_of(term)
        in_sync = tuple(node for node in self.in_sync if node in self.assigned) or (primary,)
        return self._changed(started=True, in_sync=in_sync, losses=_without(self.losses, primary), source=None)

    def with_in_sync(self, term: int, node: str, incarnation: str) -> Self:
        """A copy has caught up, and every write already waits for it."""
        self._primary_of(term)
        if not self.started or self.assigned.get(node) != incarnation:
            raise StaleRecordError(f"[{self.key}] is no longer assigned to [{node}]")
        return self._changed(in_sync=(*_except(self.in_sync, node), node), losses=_without(self.losses, node))

    def without_replica(self, term: int, node: str, cause: Cause, details: str) -> Self:
        """A replica missed a write or could not recover. Commit this even if it is equal: that fails a delayed add."""
        assert node != self._primary_of(term)
        lost = self.losing(node, cause, details)
        return lost._changed(in_sync=_except(lost.in_sync, node))

    # The master's transitions. A node may also commit `losing` for its own copy.

    def losing(self, node: str, cause: Cause, details: str = "", now: float | None = None) -> Self:
        """The copy has failed or its node is gone. Without their primary, copies that were recovering go too."""
        if node not in self.assigned:
            return self
        at = time.time() if now is None else now
        incarnation, last = self.assigned[node], self.losses.get(node)
        failures = last.failures if last and (last.incarnation, last.cause) == (incarnation, cause) else 0
        failures += cause in (Cause.ALLOCATION_FAILED, Cause.NODE_UNREACHABLE)
        loss = Loss(cause, at, details, failures, incarnation)
        record = self
        if node == self.primary:
            for recovering in self.assigned.keys() - self.in_sync - {node}:
                record = record.losing(recovering, Cause.PRIMARY_FAILED, now=at)
            record = record._changed(primary=None, started=False)
        return record.without_copy(node)._changed(losses=record.losses | {node: loss})

    def promoting(self, node: NodeRecord) -> Self:
        """A new term, under an in-sync copy or, if the shard does not exist yet, under the node that creates it."""
        assert node.id in self.in_sync or not self.in_sync, "only an in-sync copy is promoted"
        incarnation = node.incarnation if self.term or self.in_sync[1:] else ANY_INCARNATION
        assigned = self.assigned | {node.id: incarnation}
        return self._changed(term=self.term + 1, primary=node.id, started=False, assigned=assigned)

    def with_replica(self, node: NodeRecord, primary: NodeRecord, replacing: str | None = None) -> Self:
        """A copy to recover from the primary, to be added to the others or to take the place of one."""
        assert self.started and self.is_led_by(primary) and node.id not in self.assigned
        assert not (replacing and self.relocation), "one copy of a shard moves at a time"
        return self._changed(
            assigned=self.assigned | {primary.id: primary.incarnation, node.id: node.incarnation},
            relocation=Relocation(replacing, node.id) if replacing else self.relocation,
        )

    def without_copy(self, node: str) -> Self:
        """A replica that is not wanted. If it was one end of a relocation, the other end stays."""
        assert node != self.primary
        moving = self.relocation is not None and node in (self.relocation.source, self.relocation.target)
        return self._changed(
            assigned=_without(self.assigned, node),
            in_sync=_except(self.in_sync, node) if self.started else self.in_sync,
            relocation=None if moving else self.relocation,
        )

    def with_losses(self, losses: dict[str, Loss]) -> Self:
        return self._changed(losses=losses)

    def forcing(self, node: NodeRecord, empty: bool) -> Self:
        """An operator accepts the loss of data: the node's stale copy, or an empty one, becomes the primary."""
        assert self.primary is None
        in_sync = () if empty else (node.id,)
        return replace_fields(self, in_sync=in_sync, assigned={}, relocation=None, source=None).promoting(node)

    def _primary_of(self, term: int) -> str:
        if term != self.term or self.primary is None:
            raise StaleRecordError(f"the primary of [{self.key}] under term [{term}] has been replaced")
        return self.primary

    def _changed(self, **fields: Any) -> Self:
        new = replace_fields(self, **fields)
        assert new.in_sync or not self.in_sync, "the in-sync set is never emptied"
        assert new.primary in (None, self.primary) or new.term > self.term, "each new primary raises the term"
        assert new.primary is None or new.primary in new.assigned
        assert not new.started or (new.primary in new.in_sync and new.assigned.keys() >= set(new.in_sync))
        assert not new.relocation or new.assigned.keys() >= {new.relocation.source, new.relocation.target}
        return new


class Tombstone(Record, frozen=True):
    """A deleted index whose files may still be there. Nothing else permits removing them.

    The master drops it once it is among the oldest, unless one of its `holders` is away.
    """

    index_uuid: str
    holders: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"tombstones/{self.index_uuid}"


class ScriptRecord(Record, frozen=True):
    """A stored script or search template."""

    is_global = True

    id: str
    lang: str
    source: str
    options: dict[str, str] = {}

    @property
    def key(self) -> str:
        return f"scripts/{self.id}"


class PipelineRecord(Record, frozen=True):
    """An ingest pipeline, as its user wrote it."""

    is_global = True

    id: str
    definition: dict[str, Any]

    @property
    def key(self) -> str:
        return f"pipelines/{self.id}"


TemplateKind = Literal["index", "component", "legacy"]


class TemplateRecord(Record, frozen=True):
    """Shapes the new indices that its patterns match or, as a component, the index templates that name it."""

    is_global = True

    kind: TemplateKind
    name: str
    blueprint: Blueprint
    index_patterns: tuple[str, ...] = ()
    priority: int | None = None  # a legacy template's `order`
    composed_of: tuple[str, ...] = ()
    optional_components: tuple[str, ...] = ()
    allow_auto_create: bool | None = None
    data_stream: StreamOptions | None = None  # with this, it makes data streams rather than indices
    version: int | None = None
    meta: dict[str, Any] | None = None
    deprecated: bool | None = None

    @property
    def key(self) -> str:
        return f"templates/{self.kind}/{self.name}"


class PolicyRecord(Record, frozen=True):
    """A lifecycle policy."""

    is_global = True

    name: str
    phases: dict[str, Any]  # as its user wrote them
    meta: dict[str, Any] | None = None
    deprecated: bool | None = None
    version: int = 1
    modified_at: int = 0  # milliseconds since 1970

    @property
    def key(self) -> str:
        return f"policies/{self.name}"


class Pause(Record, frozen=True):
    """While it is there, no lifecycle policy runs."""

    @property
    def key(self) -> str:
        return "pauses/policies"


class UserRecord(Record, frozen=True):
    name: str
    uuid: str  # tells it from an earlier user of the same name
    password_hash: str
    roles: tuple[str, ...] = ()
    full_name: str | None = None
    email: str | None = None
    metadata: dict[str, Any] = {}
    enabled: bool = True

    @property
    def key(self) -> str:
        return f"users/{self.name}"


class IndexGrant(msgspec.Struct, frozen=True):
    names: tuple[str, ...]  # patterns
    privileges: tuple[str, ...]
    allow_restricted_indices: bool = False  # no index is restricted


class Role(msgspec.Struct, frozen=True):
    cluster: tuple[str, ...] = ()
    indices: tuple[IndexGrant, ...] = ()
    metadata: dict[str, Any] = {}
    description: str | None = None


class RoleRecord(Record, frozen=True):
    name: str
    role: Role

    @property
    def key(self) -> str:
        return f"roles/{self.name}"


class ApiKeyRecord(Record, frozen=True):
    """Times are milliseconds since 1970."""

    id: str
    name: str
    secret_hash: str
    owner: str
    owner_uuid: str
    creation: int
    expiration: int | None = None
    invalidation: int | None = None
    limited_by: dict[str, Role] = {}  # the owner's roles when it was made
    roles: dict[str, Role] = {}  # none: all that the owner may do
    metadata: dict[str, Any] = {}

    @property
    def key(self) -> str:
        return f"api_keys/{self.id}"


class SynonymSet(Record, frozen=True):
    is_global = True

    id: str
    rules: dict[str, str]  # in Solr's format, in the order of their ids

    @property
    def key(self) -> str:
        return f"synonyms/{self.id}"


class RepositoryRecord(Record, frozen=True):
    """Where snapshots are kept."""

    name: str
    type: str
    settings: dict[str, RawValue]  # secrets among them

    @property
    def key(self) -> str:
        return f"repositories/{self.name}"


class SnapshotRecord(Record, frozen=True):
    """A snapshot that the master is taking. Until it ends, its repository and these indices must stay."""

    uuid: str
    repository: str
    index_uuids: tuple[str, ...]

    @property
    def key(self) -> str:
        return f"snapshots/{self.uuid}"


# By the first part of their keys, which is also their field of ClusterState.
_RECORD_TYPES: dict[str, type[Record]] = {
    "cluster": ClusterRecord,
    "transient": TransientSettings,
    "nodes": NodeRecord,
    "election": Election,
    "absences": Absence,
    "indices": IndexMetadata,
    "shards": ShardRecord,
    "tombstones": Tombstone,
    "scripts": ScriptRecord,
    "pipelines": PipelineRecord,
    "repositories": RepositoryRecord,
    "snapshots": SnapshotRecord,
    "synonyms": SynonymSet,
    "templates": TemplateRecord,
    "policies": PolicyRecord,
    "pauses": Pause,
    "users": UserRecord,
    "roles": RoleRecord,
    "api_keys": ApiKeyRecord,
}


@dataclass(frozen=True)
class ClusterState:
    revision: int = 0
    revisions: Mapping[str, int] = field(default_factory=dict)  # by key
    changed: Collection[str] = ()  # the keys written or deleted since the state before
    # Records by the rest of their keys:
    cluster: Mapping[str, ClusterRecord] = field(default_factory=dict)
    transient: Mapping[str, TransientSettings] = field(default_factory=dict)
    nodes: Mapping[str, NodeRecord] = field(default_factory=dict)
    election: Mapping[str, Election] = field(default_factory=dict)
    absences: Mapping[str, Absence] = field(default_factory=dict)
    indices: Mapping[str, IndexMetadata] = field(default_factory=dict)
    shards: Mapping[str, ShardRecord] = field(default_factory=dict)
    tombstones: Mapping[str, Tombstone] = field(default_factory=dict)
    scripts: Mapping[str, ScriptRecord] = field(default_factory=dict)
    pipelines: Mapping[str, PipelineRecord] = field(default_factory=dict)
    repositories: Mapping[str, RepositoryRecord] = field(default_factory=dict)
    snapshots: Mapping[str, SnapshotRecord] = field(default_factory=dict)
    synonyms: Mapping[str, SynonymSet] = field(default_factory=dict)
    templates: Mapping[str, TemplateRecord] = field(default_factory=dict)
    policies: Mapping[str, PolicyRecord] = field(default_factory=dict)
    pauses: Mapping[str, Pause] = field(default_factory=dict)
    users: Mapping[str, UserRecord] = field(default_factory=dict)
    roles: Mapping[str, RoleRecord] = field(default_factory=dict)
    api_keys: Mapping[str, ApiKeyRecord] = field(default_factory=dict)

    @property
    def identity(self) -> ClusterRecord:
        return self.cluster[""]

    @property
    def master(self) -> str | None:
        """The id of a node in `nodes`."""
        elected = self.election.get("")
        return elected.node if elected and elected.node in self.nodes else None

    @property
    def transient_settings(self) -> dict[str, RawValue]:
        return self.transient.get("", TransientSettings()).settings

    def shard(self, index_uuid: str, number: int) -> ShardRecord:
        """The master may have yet to write the records of a new index."""
        return self.shards.get(f"{index_uuid}/{number}") or ShardRecord(index_uuid=index_uuid, number=number)

    def global_records(self) -> Iterator[Record]:
        kinds = (kind for kind, record_type in _RECORD_TYPES.items() if record_type.is_global)
        return (record for kind in kinds for record in getattr(self, kind).values())

    def after(self, changes: Changes) -> "ClusterState":
        """Records that did not change stay the same objects, so `is` tells what did."""
        revisions = dict(self.revisions)
        tables: dict[str, Any] = {}
        for key, entry in changes.entries.items():
            kind, _, name = key.partition("/")
            if kind not in tables:
                tables[kind] = dict(getattr(self, kind))
            if entry is None:
                tables[kind].pop(name, None)
                revisions.pop(key, None)
            else:
                tables[kind][name] = decode_record(key, entry.value)
                revisions[key] = entry.revision
        return replace(self, revision=changes.revision, revisions=revisions, changed=changes.entries.keys(), **tables)


def new_id() -> str:
    return secrets.token_urlsafe(16)


def _except(nodes: tuple[str, ...], node: str) -> tuple[str, ...]:
    return tuple(other for other in nodes if other != node)


def _without(by_node: dict[str, Value], node: str) -> dict[str, Value]:
    return {other: value for other, value in by_node.items() if other != node}


def decode_record(key: str, value: bytes) -> Record:
    version = msgspec.json.decode(value, type=Record).format
    if version != FORMAT_VERSION:
        raise TamisError(f"[{key}] has format version [{version}], and this release reads [{FORMAT_VERSION}]")
    return msgspec.json.decode(value, type=_RECORD_TYPES[key.partition("/")[0]])
