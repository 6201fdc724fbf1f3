"""Builds, which move operations from the buffer into the store.

Several threads may each write a segment at once. They take turns to install them, in the order of the log.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager

from tamis.shard.batch import last_changes
from tamis.shard.buffer import Buffer
from tamis.shard.history import History
from tamis.shard.small_batch import AnyBatch, buildable
from tamis.shard.store import Store

MAX_SEGMENT_SOURCE = 64 << 20  # bytes of source in one build, which bounds its memory


class Builds:
    """`write_lock` is the shard's, and guards every change to `buffer` and `history`."""

    def __init__(self, store: Store, history: History, write_lock: threading.Lock) -> None:
        self.buffer = Buffer()
        self.claimed_seq_no = store.checkpoint  # up to here, operations are in the store or on their way
        self._store = store
        self._history = history
        self._write_lock = write_lock
        self._last_turn = _finished_turn()

    def build_next(self, ceiling: int) -> bool:
        """Builds the oldest operations that no other thread is building. Returns whether there were any."""
        with self._write_lock:
            batches = self.buffer.between(self.claimed_seq_no, ceiling, MAX_SEGMENT_SOURCE)
            if not batches:
                return False
            checkpoint = self.claimed_seq_no = batches[-1].seq_nos[-1]
            turn = self._next_turn()
        with turn as wait_for_turn:
            joined = list(buildable(batches))
            changes = last_changes(joined)
            additions = [added for batch in joined if (added := batch.additions(changes)) is not None]
            self._store.add(additions, list(changes), checkpoint, before_installing=wait_for_turn)
            self._take_from_buffer(batches)
        return True

    def build_up_to(self, ceiling: int) -> None:
        while self._store.checkpoint < ceiling:
            if not self.build_next(ceiling):
                self._last_turn.result()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Within the block, the store and the tombstones stand between two builds."""
        with self._write_lock:
            turn = self._next_turn()
        with turn as wait_for_turn:
            wait_for_turn()
            yield

    def forget_old(self) -> None:
        with self._write_lock:
            self._history.forget_old(self._store.settings.gc_deletes)

    def _take_from_buffer(self, built: list[AnyBatch]) -> None:
        with self._write_lock:
            for batch in built:
                if not batch.all_new:
                    self._history.tombstones.record_built(batch)
            self.buffer = self.buffer.above(built[-1].seq_nos[-1])
        self.forget_old()

    def _next_turn(self) -> AbstractContextManager[Callable[[], None]]:
        previous, self._last_turn = self._last_turn, Future()
        return self._turn(previous, self._last_turn)

    @contextmanager
    def _turn(self, previous: Future[None], own: Future[None]) -> Iterator[Callable[[], None]]:
        """A failure also fails the turns that queue behind it, and leaves all their operations to be claimed again."""
        try:
            yield previous.result
        except BaseException as error:
            is_first_to_fail = previous.exception() is None
            if is_first_to_fail:
                with self._write_lock:
                    self.claimed_seq_no, self._last_turn = self._store.checkpoint, _finished_turn()
            own.set_exception(error)
            raise
        own.set_result(None)


def _finished_turn() -> Future[None]:
    turn: Future[None] = Future()
    turn.set_result(None)
    return turn
