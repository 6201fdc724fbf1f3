"""The cluster's state: all its immutable records, as of one revision."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from tamis.cluster.definitions import (
    ApiKeyRecord,
    Pause,
    PipelineRecord,
    PolicyRecord,
    RepositoryRecord,
    RoleRecord,
    ScriptRecord,
    SnapshotRecord,
    SynonymSet,
    TemplateRecord,
    UserRecord,
)
from tamis.cluster.records import (
    FORMAT_VERSION,
    Absence,
    ClusterRecord,
    Election,
    IndexMetadata,
    NodeRecord,
    Record,
    Tombstone,
    TransientSettings,
)
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.store import Changes, Entry
from tamis.errors import TamisError
from tamis.settings.base import RawValue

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

    def changed_under(self, prefix: str) -> set[str]:
        return {key.removeprefix(prefix) for key in self.changed if key.startswith(prefix)}

    def as_changes(self, keys: Collection[str]) -> Changes:
        """What gives another state these keys as they are here."""

        def entry(key: str) -> Entry:
            kind, _, name = key.partition("/")
            return Entry(msgspec.json.encode(getattr(self, kind)[name]), self.revisions[key])

        return Changes(self.revision, {key: entry(key) if key in self.revisions else None for key in keys})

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


def decode_record(key: str, value: bytes) -> Record:
    version = msgspec.json.decode(value, type=Record).format
    if version != FORMAT_VERSION:
        raise TamisError(f"[{key}] has format version [{version}], and this release reads [{FORMAT_VERSION}]")
    return msgspec.json.decode(value, type=_RECORD_TYPES[key.partition("/")[0]])
