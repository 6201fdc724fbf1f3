"""A shard: the order in which its log, buffer and store change, and the locks that keep that order.

A write is checked against the last version of its id, appended to the log and added to the buffer. A *build* moves
buffered operations into the store as a segment and delete marks. A *refresh* builds, and publishes the store to
searches. A *flush* builds, commits the store and trims the log.
"""

import logging
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from tamis.errors import CorruptFileError, TamisError
from tamis.mapping.mapping import Mapping
from tamis.mapping.scan import Scan
from tamis.settings import IndexSettings
from tamis.shard.batch import Batch
from tamis.shard.buffer import Buffer
from tamis.shard.builds import MAX_SEGMENT_SOURCE, Builds
from tamis.shard.commit import COMMIT_NAME, Commit
from tamis.shard.disk import Disk
from tamis.shard.errors import DiskFullError, ShardClosedError, ShardFailedError, StorageError
from tamis.shard.folder import Folder
from tamis.shard.log import Log
from tamis.shard.merger import Merger
from tamis.shard.operations import Document, ShardId, Write, WriteResult
from tamis.shard.resolution import Stamp, resolve
from tamis.shard.stats import Activity, ShardStats
from tamis.shard.store import Store
from tamis.shard.versions import Tombstones, look_up
from tamis.view.manifest import Manifest, encode_mapping
from tamis.view.view import View

NO_CEILING = sys.maxsize
_REAL_DISK = Disk()

logger = logging.getLogger(__name__)


class Shard:
    """Thread-safe, and owns no thread: its node decides when to sync, build, refresh, flush and merge.

    Operations above the `ceiling` of a build, refresh or flush stay in the buffer, as do those not yet synced.
    """

    def __init__(self, folder: Folder, shard_id: ShardId, mapping: Mapping, primary_term: int) -> None:
        """Use `create` or `open`."""
        commit = Commit.read(folder)
        self.id = shard_id
        self.settings: IndexSettings = mapping.settings
        self.primary_term = max(primary_term, commit.manifest.primary_term)
        self._folder = folder
        self._store = Store(folder, commit.manifest, mapping, self.primary_term)
        self._log = Log(folder, commit.manifest.checkpoint)
        self._write_lock = threading.Lock()  # from a write's version check until it is in the buffer; reads take none
        self._flush_lock = threading.Lock()
        self._builds = Builds(self._store, Tombstones(commit.tombstones), self._write_lock)
        self.merger = Merger(self._store, folder)
        self._activity = Activity()
        self._closed = False
        self._tasks = 0
        self._tasks_changed = threading.Condition()

    @classmethod
    def create(
        cls, path: Path, shard_id: ShardId, mapping: Mapping, primary_term: int = 1, disk: Disk = _REAL_DISK
    ) -> "Shard":
        if (path / COMMIT_NAME).exists():
            raise StorageError(f"cannot create shard {shard_id}: [{path}] already holds one")
        folder = Folder(path, disk)
        folder.make()
        Log.create(folder)
        Commit(Manifest(-1, primary_term, encode_mapping(mapping), segments=()), tombstones={}).write(folder)
        return cls.open(path, shard_id, mapping, primary_term, disk)

    @classmethod
    def open(
        cls, path: Path, shard_id: ShardId, mapping: Mapping, primary_term: int = 1, disk: Disk = _REAL_DISK
    ) -> "Shard":
        try:
            shard = cls(Folder(path, disk), shard_id, mapping, primary_term)
            shard._recover()
        except FileNotFoundError as missing:
            raise CorruptFileError(missing.filename, "it is missing") from None
        except OSError as error:
            raise StorageError(f"cannot read [{error.filename or path}]: {error.strerror}") from error
        return shard

    def _recover(self) -> None:
        """On a full disk the shard opens all the same, with the replayed operations in its buffer."""
        for operations, mapping in self._log.replay(self._store.committed.checkpoint):
            self.buffer.add(Batch.replayed(operations, mapping))
            if self.buffer.size.source >= MAX_SEGMENT_SOURCE:
                with suppress(DiskFullError):
                    self._builds.build_next(NO_CEILING)
        try:
            self.refresh()
            self.flush()
        except DiskFullError as error:
            logger.warning("Shard %s cannot commit what it replayed: %s", self.id, error.reason)
        self._activity = Activity()

    # What the shard holds

    @property
    def view(self) -> View:
        """What searches read."""
        return self._store.published.view

    @property
    def failure(self) -> TamisError | None:
        return None if self._folder.failure is None else ShardFailedError(self._folder.failure)

    @property
    def max_seq_no(self) -> int:
        return self._log.last_seq_no

    @property
    def claimed_seq_no(self) -> int:
        """The last operation that a build has taken on."""
        return self._builds.claimed_seq_no

    @property
    def visible_seq_no(self) -> int:
        return self._store.published.manifest.checkpoint

    @property
    def buffer(self) -> Buffer:
        return self._builds.buffer

    @property
    def log_bytes(self) -> int:
        return self._log.size

    @property
    def needs_sync(self) -> bool:
        return self._log.durable_seq_no < self._log.last_seq_no

    @property
    def needs_refresh(self) -> bool:
        return self.visible_seq_no < self._log.last_seq_no or not self._store.is_published

    @property
    def needs_flush(self) -> bool:
        return self._log.first_seq_no <= self._log.last_seq_no or not self._store.is_committed

    def stats(self) -> ShardStats:
        parts = self._store.current.parts
        return ShardStats(
            documents=sum(part.live_rows for part in parts),
            deleted_documents=sum(part.deleted_rows for part in parts),
            segments=len(parts),
            store_bytes=sum(part.size for part in parts),
            buffer_bytes=self.buffer.size.memory,
            log_operations=self._log.last_seq_no + 1 - self._log.first_seq_no,
            log_bytes=self._log.size,
            max_seq_no=self._log.last_seq_no,
            durable_seq_no=self._log.durable_seq_no,
            activity=msgspec.structs.replace(self._activity),
            merges=self.merger.stats(),
        )

    def get(self, ids: Sequence[str], realtime: bool = True) -> list[Document | None]:
        self._raise_if_unusable()
        found: dict[str, Document | None] = {}
        if realtime:
            # The buffer is read first: a build adds to the store before it takes from the buffer.
            found = {operations.ids[at]: operations.document(at) for operations, at in self.buffer.latest(ids)}
        view = self._store.current.view if realtime else self.view
        if stored_ids := [id_ for id_ in ids if id_ not in found]:
            docs = [doc for doc in view.find(stored_ids).tolist() if doc >= 0]
            for stored, version in zip(view.stored(docs), view.versions(docs), strict=True):
                found[stored.id] = Document(stored.id, stored.routing, stored.source, *version)
        return [found.get(id_) for id_ in ids]

    # Changes

    def set_mapping(self, mapping: Mapping) -> None:
        """Takes a new mapping, or new settings within one."""
        self.settings = mapping.settings
        self._store.set_mapping(mapping)

    def write(self, writes: Sequence[Write], scan: Scan | None) -> list[WriteResult | TamisError]:
        """Applies the writes in order. They are durable only after `sync`.

        `scan` is of the sources of the writes that have one. If this raises, none of the writes was applied.
        """
        ids = [write.id for write in writes if not write.generated_id]
        with self._write_lock:
            self._raise_if_unusable()
            started, now = time.monotonic(), time.time()
            view, forget_before = self._store.current.view, now - self.settings.gc_deletes
            known = look_up(ids, self.buffer, view, self._builds.tombstones, forget_before) if ids else {}
            stamp = Stamp(self.primary_term, self._log.last_seq_no + 1, now)
            results, operations, documents, all_new = resolve(
                writes, scan.errors if scan else {}, known, stamp, self.id
            )
            if operations.ids:
                batch = Batch.of(operations, scan, documents, all_new)
                self._log.append(operations, scan.mapping if scan else None)
                self.buffer.add(batch)
                deletes = 0 if all_new else operations.sources.count(None)
                self._activity.deleted += deletes
                self._activity.indexed += len(operations.ids) - deletes
            self._activity.write_seconds += time.monotonic() - started
        return results

    def sync(self) -> None:
        self._log.sync()

    def build(self, ceiling: int = NO_CEILING) -> None:
        """Frees memory by writing the oldest buffered operations out, without showing them to searches."""
        with self._task():
            self._builds.build_next(self._durable(ceiling))

    def refresh(self, ceiling: int = NO_CEILING) -> None:
        with self._task():
            started = time.monotonic()
            self._builds.build_up_to(self._durable(ceiling))
            self._store.publish()
            self._activity.refreshes += 1
            self._activity.refresh_seconds += time.monotonic() - started

    def flush(self, ceiling: int = NO_CEILING, force: bool = False) -> None:
        with self._task(), self._flush_lock:
            if force or self.needs_flush:
                started = time.monotonic()
                self._commit(ceiling)
                self._activity.flushes += 1
                self._activity.flush_seconds += time.monotonic() - started

    def force_merge(self, max_segments: int | None = None, only_expunge_deletes: bool = False) -> None:
        self.refresh()
        self.merger.force(max_segments, only_expunge_deletes)
        self.refresh()

    def rest(self) -> None:
        """Gives up the buffer, the log's descriptor and expired tombstones, for a shard that has gone idle."""
        self.flush()
        self._builds.forget_old_deletes()

    def close(self, commit: bool = True) -> None:
        """Views already taken stay readable. Without a commit, the next `open` replays the log."""
        with self._write_lock:
            if self._closed:
                return
            self._closed = True
        self.merger.cancel()
        self.merger.wait()
        with self._tasks_changed:
            self._tasks_changed.wait_for(lambda: self._tasks == 0)
        try:
            self._log.sync()
            if commit and self.needs_flush:
                self._commit(NO_CEILING)
        except TamisError as error:
            logger.warning("Shard %s closes without a commit: %s", self.id, error.reason)
        finally:
            self._log.close()

    def _raise_if_unusable(self) -> None:
        if self._closed:
            raise ShardClosedError(f"shard {self.id} is closed", **self.id.error_details())
        self._folder.raise_if_failed()

    @contextmanager
    def _task(self) -> Iterator[None]:
        """Work on the shard's files, which `close` waits for."""
        with self._tasks_changed:
            self._raise_if_unusable()
            self._tasks += 1
        try:
            yield
        finally:
            with self._tasks_changed:
                self._tasks -= 1
                self._tasks_changed.notify_all()

    def _durable(self, ceiling: int) -> int:
        """Nothing is published or committed that a power cut could still take out of the log."""
        self._log.sync()
        return min(ceiling, self._log.durable_seq_no)

    def _commit(self, ceiling: int) -> None:
        self._log.sync()  # so that writers wait for little while the log rolls
        with self._write_lock:
            self._log.roll()
            ceiling = min(ceiling, self._log.durable_seq_no)
        self._builds.build_up_to(ceiling)
        commit = self._builds.pin_commit()
        self._store.commit(commit)
        self._log.trim(commit.manifest.checkpoint)
