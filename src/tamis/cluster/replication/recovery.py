"""How a copy came to be what it is, as `_recovery` reports it."""

import time
from typing import Literal

import msgspec

from tamis.cluster.index_parts import SnapshotSource
from tamis.cluster.replication.messages import FilePlan

Source = Literal["EMPTY_STORE", "EXISTING_STORE", "PEER", "LOCAL_SHARDS", "SNAPSHOT"]


class Recovery(msgspec.Struct):
    source: Source
    source_node: str | None = None
    snapshot: SnapshotSource | None = None
    started_at: float = msgspec.field(default_factory=time.time)
    stopped_at: float | None = None
    plan: FilePlan | None = None
    received: dict[str, int] = {}  # how many bytes of each file
    operations: int = 0  # replayed or received
    source_throttled_seconds: float = 0
    target_throttled_seconds: float = 0

    @property
    def stage(self) -> str:
        if self.stopped_at is not None:
            return "DONE"
        if self.plan is None:
            return "INIT"
        missing = self.plan.sizes.keys() - self.plan.reused
        return "INDEX" if any(self.received.get(name, 0) < self.plan.sizes[name] for name in missing) else "TRANSLOG"

    def finish(self) -> None:
        self.stopped_at = self.stopped_at or time.time()
