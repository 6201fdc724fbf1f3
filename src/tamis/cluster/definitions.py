"""The records of what users define beside indices: scripts, pipelines, templates, accounts, repositories and so on."""

from typing import Any, Literal

import msgspec

from tamis.cluster.index_parts import Blueprint, StreamOptions
from tamis.cluster.records import Record
from tamis.settings.base import RawValue


class ScriptRecord(Record, frozen=True):
    """A stored script or search template."""

    is_global = True

    id: str
    lang: str
    source: str
    options: dict[str, str] = msgspec.field(default_factory=dict)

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
    metadata: dict[str, Any] = msgspec.field(default_factory=dict)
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
    limited_by: dict[str, Role] = msgspec.field(default_factory=dict)  # the owner's roles when it was made
    roles: dict[str, Role] = msgspec.field(default_factory=dict)  # none: all that the owner may do
    metadata: dict[str, Any] = msgspec.field(default_factory=dict)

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
