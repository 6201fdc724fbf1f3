"""The parts of the records of indices, shards and templates."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from tamis.settings.base import RawValue


class Alias(Struct, frozen=True, omit_defaults=True):
    """What another name of an index means for that index."""

    filter: dict[str, Any] | None = None  # a query, as the user wrote it
    index_routing: str | None = None
    search_routing: str | None = None  # parted by commas
    is_write_index: bool | None = None
    is_hidden: bool | None = None

    def for_reading(self) -> "Alias":
        """As the indices of a data stream hold it, other than the last."""
        return replace(self, is_write_index=None)


class StreamOptions(Struct, frozen=True, forbid_unknown_fields=True):
    hidden: bool = False
    allow_custom_routing: bool = False


class Backing(Struct, frozen=True):
    """An index's place in a data stream. The one of the highest generation takes the writes."""

    stream: str
    generation: int
    options: StreamOptions


class Rollover(Struct, frozen=True):
    """When and why an index stopped taking the writes to an alias or a data stream."""

    met_conditions: dict[str, str]
    time: int  # milliseconds since 1970


class StepFailure(Struct, frozen=True):
    type: str
    reason: str
    retries: int


class Progress(Struct, frozen=True):
    """The last step of its lifecycle policy that an index has begun. Times are milliseconds since 1970."""

    phase: str
    phase_time: int
    action: str
    action_time: int
    is_done: bool = False
    failure: StepFailure | None = None  # of the last attempt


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
