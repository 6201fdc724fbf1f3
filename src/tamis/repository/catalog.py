"""The catalog: a repository's one list of its snapshots, those that are being taken among them."""

import time
from collections.abc import Callable, Collection
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct
from msgspec.structs import replace


class State(StrEnum):
    IN_PROGRESS = "IN_PROGRESS"
    SUCCESS = "SUCCESS"
    PARTIAL = "PARTIAL"  # some shards are missing
    FAILED = "FAILED"  # it has no contents


class ShardFailure(Struct, frozen=True):
    index: str
    index_uuid: str
    number: int
    node: str | None
    reason: str


class IndexSummary(Struct, frozen=True, array_like=True):
    shards: int
    size: int = 0
    max_segments: int = 0  # in one shard


class Snapshot(Struct, frozen=True, kw_only=True):
    name: str
    uuid: str
    cluster: str  # the uuid of the one that takes it
    indices: dict[str, IndexSummary]
    streams: dict[str, str] = {}  # by backing index
    include_global_state: bool
    metadata: dict[str, Any] | None = None  # the user's
    started_at: int  # milliseconds since 1970
    ended_at: int = 0
    state: State = State.IN_PROGRESS
    reason: str | None = None  # why it failed
    failures: tuple[ShardFailure, ...] = ()
    bases: tuple[str, ...] = ()  # while it runs: the snapshots whose files it may share, which stay even if deleted

    @property
    def has_contents(self) -> bool:
        return self.state in (State.SUCCESS, State.PARTIAL)

    @property
    def shard_count(self) -> int:
        return sum(index.shards for index in self.indices.values())

    @property
    def successful_shards(self) -> int:
        return self.shard_count - len(self.failures) if self.has_contents else 0

    @property
    def failed_shards(self) -> int:
        return self.shard_count if self.state is State.FAILED else len(self.failures)

    @property
    def duration(self) -> int:
        """Milliseconds; none until it has ended."""
        return max(self.ended_at - self.started_at, 0)

    def holds_all_of(self, index: str) -> bool:
        return self.has_contents and index in self.indices and all(each.index != index for each in self.failures)

    def ending(self, state: State, **outcome: Any) -> Self:
        return replace(self, state=state, ended_at=max(now_in_millis(), self.started_at), bases=(), **outcome)


class Catalog(Struct, frozen=True):
    """Each change may be made twice, to the same effect as once: a writer cannot always tell whether it took."""

    snapshots: tuple[Snapshot, ...] = ()  # in the order in which they began

    def named(self, name: str) -> Snapshot | None:
        return next((snapshot for snapshot in self.snapshots if snapshot.name == name), None)

    def newest_holders(self, indices: Collection[str]) -> tuple[str, ...]:
        """For each of the indices, the uuid of the last snapshot that holds it. The newest comes last."""
        left, holders = set(indices), []
        for snapshot in reversed(self.snapshots):
            if held := {index for index in left & snapshot.indices.keys() if snapshot.holds_all_of(index)}:
                left -= held
                holders.append(snapshot.uuid)
        return tuple(reversed(holders))

    def with_new(self, snapshot: Snapshot) -> "Catalog":
        return Catalog((*self.snapshots, snapshot))

    def with_running_changed(self, change: Callable[[Snapshot], Snapshot]) -> "Catalog":
        """One that has ended, or been deleted, stays so."""
        return Catalog(tuple(change(each) if each.state is State.IN_PROGRESS else each for each in self.snapshots))

    def without(self, uuids: Collection[str]) -> "Catalog":
        return Catalog(tuple(snapshot for snapshot in self.snapshots if snapshot.uuid not in uuids))


def now_in_millis() -> int:
    return time.time_ns() // 1_000_000
