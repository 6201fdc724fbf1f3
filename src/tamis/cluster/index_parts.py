"""The parts of the records of indices, shards and templates."""

from typing import Any

from msgspec import Struct

from tamis.settings.base import RawValue


class Alias(Struct, frozen=True, omit_defaults=True):
    """What another name of an index means for that index."""

    filter: dict[str, Any] | None = None  # a query, as the user wrote it
    index_routing: str | None = None
    search_routing: str | None = None  # parted by commas
    is_write_index: bool | None = None
    is_hidden: bool | None = None


class Rollover(Struct, frozen=True):
    """When and why an index stopped taking the writes to an alias."""

    met_conditions: dict[str, str]
    time: int  # milliseconds since 1970


class Blueprint(Struct, frozen=True):
    """What a template, or the request that creates an index, asks of the index."""

    settings: dict[str, RawValue | None] = {}  # flat; a null takes back what an earlier template has set
    mappings: dict[str, Any] = {}
    aliases: dict[str, Alias] = {}


class ResizeSource(Struct, frozen=True, tag="LOCAL_SHARDS"):
    """Shards of another index, all with a copy on the new primary's node."""

    index: str
    index_uuid: str
    checkpoints: dict[int, int]  # by shard number, the last operation that the copy must have
    is_split: bool  # only some of the documents belong to the new shard


class SnapshotSource(Struct, frozen=True, tag="SNAPSHOT"):
    """The shard of the same number in one of a snapshot's indices."""

    repository: str
    snapshot: str
    snapshot_uuid: str
    index: str


# Where a new primary takes its first files from. A tag is the recovery's type in `_recovery`.
RecoverySource = ResizeSource | SnapshotSource
