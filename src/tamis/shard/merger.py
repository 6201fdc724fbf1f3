"""Runs a shard's merges on the threads that call it, and keeps them off each other's segments."""

import threading
import time
from collections.abc import Sequence

import msgspec

from tamis.errors import CancelledError
from tamis.shard.merge_policy import Merge, MergePolicy, SegmentSize, forced_merges
from tamis.shard.parts import Part
from tamis.shard.stats import MergeStats
from tamis.shard.store import Store


class Merger:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._changed = threading.Condition()
        self._running: list[list[Part]] = []  # the sources of each claimed merge
        self._forces_waiting = 0
        self.is_cancelled = False
        self._finished = MergeStats()
        self._settled: object = None  # the manifest in which the policy last found nothing to merge

    def is_wanted(self) -> bool:
        manifest = self._store.current.manifest
        if manifest is self._settled:
            return False
        with self._changed:
            if self._next_merge(self._store.current.parts) is not None:
                return True
            self._settled = manifest
            return False

    def merge(self) -> bool:
        """Runs the merge that the policy most wants. Returns whether there was one."""
        with self._changed:
            parts = self._store.current.parts
            if (merge := self._next_merge(parts)) is None:
                return False
            claimed = self._claim([merge], parts)
        self._run(claimed)
        return True

    def force(self, max_segments: int | None, only_expunge_deletes: bool) -> None:
        """With neither option, merges until the policy is content."""
        with self._changed:
            self._forces_waiting += 1
            self._changed.wait_for(lambda: not self._running)
            self._forces_waiting -= 1
            self._settled = None
            parts = self._store.current.parts
            if only_expunge_deletes:
                merges = self._policy().expunging_merges(_sizes(parts))
            else:
                merges = [] if max_segments is None else forced_merges(_sizes(parts), max_segments)
            claimed = self._claim(merges, parts)
        self._run(claimed)
        while max_segments is None and not only_expunge_deletes and self.merge():
            pass

    def claimed(self) -> set[str]:
        """The names of the segments that are being merged."""
        with self._changed:
            return {part.name for merge in self._running for part in merge}

    def cancel(self) -> None:
        """Makes running merges raise `CancelledError` soon, and starts no more."""
        self.is_cancelled = True

    def wait(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._running)

    def stats(self) -> MergeStats:
        with self._changed:
            sources = [part for merge in self._running for part in merge]
            return msgspec.structs.replace(
                self._finished,
                current=len(self._running),
                current_documents=sum(part.segment.row_count for part in sources),
                current_bytes=sum(part.segment.size for part in sources),
            )

    def _policy(self) -> MergePolicy:
        return MergePolicy(self._store.settings)

    def _next_merge(self, parts: Sequence[Part]) -> Merge | None:
        if self.is_cancelled or self._forces_waiting:
            return None
        return self._policy().next_merge(_sizes(parts), self.claimed())

    def _claim(self, merges: list[Merge], parts: Sequence[Part]) -> list[list[Part]]:
        chosen = [{segment.name for segment in merge} for merge in merges]
        claimed = [[part for part in parts if part.name in names] for names in chosen]
        self._running += claimed
        return claimed

    def _run(self, claimed: list[list[Part]]) -> None:
        try:
            for sources in claimed:
                self._run_one(sources)
        finally:
            with self._changed:
                self._running = [sources for sources in self._running if sources not in claimed]
                self._settled = None
                self._changed.notify_all()

    def _run_one(self, sources: list[Part]) -> None:
        if self.is_cancelled:
            raise CancelledError("the merge was cancelled, as its shard is closing")
        started = time.monotonic()
        self._store.merge(sources, lambda: self.is_cancelled)
        with self._changed:
            self._finished.total += 1
            self._finished.total_documents += sum(part.segment.row_count for part in sources)
            self._finished.total_bytes += sum(part.segment.size for part in sources)
            self._finished.total_seconds += time.monotonic() - started


def _sizes(parts: Sequence[Part]) -> list[SegmentSize]:
    return [SegmentSize(part.name, part.segment.size, part.segment.row_count, part.deleted_rows) for part in parts]
