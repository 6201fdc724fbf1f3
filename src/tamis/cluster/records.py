"""The records of the cluster, its nodes and its indices. Each lies under its own key, as versioned JSON."""

import secrets
from typing import Any, ClassVar

import msgspec

from tamis.cluster.index_parts import Alias, Backing, Progress, Rollover
from tamis.settings.base import RawValue

FORMAT_VERSION = 1
MASTER_KEY = "election/"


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


class Tombstone(Record, frozen=True):
    """A deleted index whose files may still be there. Nothing else permits removing them.

    The master drops it once it is among the oldest, unless one of its `holders` is away.
    """

    index_uuid: str
    holders: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"tombstones/{self.index_uuid}"


def new_id() -> str:
    return secrets.token_urlsafe(16)
