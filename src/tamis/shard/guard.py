"""The locks of an open shard, and the count of work on its files that closing must wait for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from tamis.shard.errors import ShardClosedError
from tamis.shard.folder import Folder
from tamis.shard.operations import ShardId


class Guard:
    """`flush_lock` is taken before `write_lock`. Reads take neither."""

    def __init__(self, shard_id: ShardId, folder: Folder) -> None:
        self.flush_lock = threading.Lock()  # while the commit is replaced
        self.write_lock = threading.Lock()  # from a write's version check until it is in the buffer
        self._id = shard_id
        self._folder = folder
        self._closed = False
        self._tasks = 0
        self._tasks_changed = threading.Condition()

    def raise_if_unusable(self) -> None:
        if self._closed:
            raise ShardClosedError(f"shard {self._id} is closed", **self._id.error_details())
        self._folder.raise_if_failed()

    @contextmanager
    def task(self) -> Iterator[None]:
        with self._tasks_changed:
            self.raise_if_unusable()
            self._tasks += 1
        try:
            yield
        finally:
            with self._tasks_changed:
                self._tasks -= 1
                self._tasks_changed.notify_all()

    def close(self) -> bool:
        """Refuses new work, and waits for the rest. Returns whether the shard was still open."""
        with self.write_lock:
            was_open, self._closed = not self._closed, True
        with self._tasks_changed:
            self._tasks_changed.wait_for(lambda: self._tasks == 0)
        return was_open
