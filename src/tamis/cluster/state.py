"""The cluster's state: immutable records, each under its own key in the store, as JSON with a format version."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from tamis.cluster.store import Changes
from tamis.errors import TamisError
from tamis.settings.base import RawValue

FORMAT_VERSION = 1


class Record(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT_VERSION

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

    @property
    def key(self) -> str:
        return f"nodes/{self.id}"


class IndexMetadata(Record, frozen=True):
    name: str
    uuid: str
    settings: dict[str, RawValue]
    mapping: dict[str, Any]
    routing_shards: int
    type_name: str | None = None  # the one type that old typed URLs may use

    @property
    def key(self) -> str:
        return f"indices/{self.name}"


class ShardRecord(Record, frozen=True):
    """A copy goes by the id of its node, which is new whenever the node's folder is."""

    index_uuid: str
    number: int
    primary: str
    term: int = 1
    in_sync: tuple[str, ...] = ()  # empty until the first copy exists on disk; only then may it take writes

    @property
    def key(self) -> str:
        return f"shards/{self.index_uuid}/{self.number}"


class Tombstone(Record, frozen=True):
    """A deleted index whose files may still be there. Nothing else permits removing them."""

    index_uuid: str

    @property
    def key(self) -> str:
        return f"tombstones/{self.index_uuid}"


# By the first part of their keys, which is also their field of ClusterState.
_RECORD_TYPES: dict[str, type[Record]] = {
    "cluster": ClusterRecord,
    "transient": TransientSettings,
    "nodes": NodeRecord,
    "indices": IndexMetadata,
    "shards": ShardRecord,
    "tombstones": Tombstone,
}


@dataclass(frozen=True)
class ClusterState:
    revision: int = 0
    revisions: Mapping[str, int] = field(default_factory=dict)  # by key
    # Records by the rest of their keys:
    cluster: Mapping[str, ClusterRecord] = field(default_factory=dict)
    transient: Mapping[str, TransientSettings] = field(default_factory=dict)
    nodes: Mapping[str, NodeRecord] = field(default_factory=dict)
    indices: Mapping[str, IndexMetadata] = field(default_factory=dict)
    shards: Mapping[str, ShardRecord] = field(default_factory=dict)
    tombstones: Mapping[str, Tombstone] = field(default_factory=dict)

    @property
    def identity(self) -> ClusterRecord:
        return self.cluster[""]

    @property
    def transient_settings(self) -> dict[str, RawValue]:
        return self.transient.get("", TransientSettings()).settings

    def shard(self, index_uuid: str, number: int) -> ShardRecord:
        return self.shards[f"{index_uuid}/{number}"]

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
                tables[kind][name] = _decode(key, entry.value, _RECORD_TYPES[kind])
                revisions[key] = entry.revision
        return replace(self, revision=changes.revision, revisions=revisions, **tables)


def new_id() -> str:
    return secrets.token_urlsafe(16)


def _decode(key: str, value: bytes, record_type: type[Record]) -> Record:
    version = msgspec.json.decode(value, type=Record).format
    if version != FORMAT_VERSION:
        raise TamisError(f"[{key}] has format version [{version}], and this release reads [{FORMAT_VERSION}]")
    return msgspec.json.decode(value, type=record_type)
