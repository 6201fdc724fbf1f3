"""How a replica's files change: it appends the primary's log entries and installs its files, and indexes nothing."""

from collections.abc import Sequence
from contextlib import closing

import msgspec

from tamis.errors import TamisError
from tamis.shard.commit import Commit
from tamis.shard.folder import Folder
from tamis.shard.guard import Guard
from tamis.shard.history import History
from tamis.shard.log import Log
from tamis.shard.log_file import Entry
from tamis.shard.store import Store
from tamis.shard.terms import StaleTermError, Terms, highest, last_agreed
from tamis.view.manifest import Manifest


class DivergedError(TamisError):
    """The copy's segments hold operations that its primary lacks, as when an operator has forced a stale primary."""

    type = "recovery_failed_exception"


class Holdings(msgspec.Struct):
    """What a copy has of its primary's shard."""

    max_seq_no: int  # and all of it is durable
    checkpoint: int
    files: set[str]


class Chunk(msgspec.Struct, array_like=True):
    name: str
    offset: int
    data: memoryview


class Mirror:
    """`append` may overlap `receive` and `install`. The caller keeps all else apart."""

    def __init__(self, folder: Folder, log: Log, store: Store, history: History, guard: Guard) -> None:
        self._folder = folder
        self._log = log
        self._store = store
        self._history = history
        self._guard = guard

    def follow(self, terms: Terms) -> Holdings:
        """Takes on a primary's terms for good, and drops the operations that it does not have, but no others."""
        with self._guard.task(), self._guard.flush_lock, self._guard.write_lock:
            own = self._history.terms
            if highest(terms) < highest(own):
                raise StaleTermError(f"term [{highest(terms)}] is over: this copy has seen term [{highest(own)}]")
            agreed = last_agreed(own, self._log.last_seq_no, terms)
            checkpoint = max(self._store.checkpoint, self._store.published.manifest.checkpoint)
            if agreed < checkpoint:
                raise DivergedError(f"the copy in [{self._folder.path}] differs from its primary after [{agreed}]")
            self._log.cut_after(agreed)
            if terms != own:
                Commit.replace_terms(self._folder, terms)
                self._history.terms = terms
            return Holdings(agreed, checkpoint, self._store.hold_files())

    def append(self, entries: Sequence[Entry], sync: bool) -> int:
        """Returns how far the log is durable."""
        with self._guard.task():
            with self._guard.write_lock:
                for entry in entries:
                    self._log.append(entry)
            if sync:
                self._log.sync()
            return self._log.durable_seq_no

    def receive(self, chunks: Sequence[Chunk]) -> None:
        with self._guard.task():
            for name, offset, data in map(msgspec.structs.astuple, chunks):
                with closing(self._folder.open(name, offset)) if offset else self._folder.creating(name) as file:
                    file.write(data)

    def install(self, current: Manifest, published: Manifest) -> None:
        with self._guard.task():
            self._log.sync()
            assert max(current.checkpoint, published.checkpoint) <= self._log.durable_seq_no, "files follow the log"
            assert current.checkpoint >= self._store.checkpoint, "a copy never goes back"
            self._store.install(current, published)

    def restore(self, commit: Commit, published: Manifest) -> None:
        """Skips to a commit that the log does not reach. A crash in here leaves a copy that does not open."""
        with self._guard.task(), self._guard.flush_lock, self._guard.write_lock:
            assert commit.terms == self._history.terms
            self._store.install(commit.manifest, published)
            self._store.pin_for_commit()
            try:
                self._log.skip_to(commit.manifest.checkpoint)
                self._store.commit(commit)
            except TamisError as error:
                raise self._folder.fail(f"it could not take its primary's commit: {error.reason}") from error
            self._history.load(commit)
            self._log.trim(commit.manifest.checkpoint)
