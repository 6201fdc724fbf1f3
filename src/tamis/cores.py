"""Lends free cores to one heavy piece of work. Kernels release the GIL, so a thread is all that it takes.

The caller always works too, and could finish alone: it draws on the same supply as its helpers, and waits for none
that has not begun. So a busy machine loses nothing. A result must not depend on who did which part.
"""

import ctypes
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, ClassVar, Generic, Self, TypeVar

T = TypeVar("T")
ItemT = TypeVar("ItemT")

USABLE = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
PATIENCE_SECONDS = 0.0004  # work that ends sooner gains nothing: it takes a helper a good part of that to begin
SECONDS_BETWEEN_LOOKS = 0.001  # for free cores, by one piece of work
limit = USABLE  # of the threads that compute at once in this process
at_work: set[int] = set()  # threads that want a core, even while they wait for the GIL

_LOAD_PATH = "/proc/loadavg"
_LOAD = os.open(_LOAD_PATH, os.O_RDONLY) if os.access(_LOAD_PATH, os.R_OK) else None
_current_core: Callable[[], int] | None = getattr(ctypes.PyDLL(None), "sched_getcpu", None)


def free_count() -> int:
    """The cores that nothing runs on. Linux also tells about other processes, such as a node's other workers."""
    free = min(limit, USABLE) - len(at_work | {threading.get_ident()})
    if free <= 0 or _LOAD is None:
        return free
    running, _ = os.pread(_LOAD, 100, 0).split()[3].split(b"/")  # the caller is among them
    return min(free, USABLE - int(running))


class Helpers(Generic[T]):
    """Threads that each call `work` once. After the `with` block, `results` has those of all that began in time."""

    def __init__(self, work: Callable[[], T], patience: float = 0.0) -> None:
        """None is recruited for the first `patience` seconds."""
        self._work = work
        self._calls: list[Future[T]] = []
        self._next_look = time.monotonic() + patience
        self.results: list[T] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if begun := [call for call in self._calls if not call.cancel()]:
            wait(begun)  # even after an error, since they use the caller's memory
            self.results = [] if error_type else [call.result() for call in begun]

    def recruit(self, most: int) -> None:
        """Adds one for each free core, up to `most` in all."""
        if len(self._calls) < most and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
            for _ in range(min(free_count(), most - len(self._calls))):
                if thread := _HelperThread.take():
                    self._calls.append(thread.begin(partial(copy_context().run, self._work)))


class _HelperThread(threading.Thread):
    """Not an executor's, which could not be told where to run, and would refuse work once the main thread has ended."""

    _idle: ClassVar[list["_HelperThread"]] = []
    _unstarted: ClassVar[list[int]] = list(range(USABLE))

    def __init__(self, number: int) -> None:
        super().__init__(name=f"tamis-helper-{number}", daemon=True)
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = SimpleQueue()
        self.start()

    @classmethod
    def take(cls) -> "_HelperThread | None":
        with suppress(IndexError):
            return cls._idle.pop()
        with suppress(IndexError):
            return cls(cls._unstarted.pop())
        return None

    def begin(self, work: Callable[[], T]) -> Future[T]:
        """On another core: a scheduler may wake a thread on its waker's, and move it only milliseconds later."""
        if _current_core and self.is_alive():  # in a forked child, the id is that of the parent's thread
            with suppress(OSError):  # there may be no other, or a sandbox may forbid it
                os.sched_setaffinity(self.native_id or 0, os.sched_getaffinity(os.getpid()) - {_current_core()})
        call: Future[T] = Future()
        call.add_done_callback(lambda _: self._idle.append(self))  # also if it is withdrawn before this thread wakes
        self._calls.put((call, work))
        return call

    def run(self) -> None:
        while True:
            self._answer(*self._calls.get())

    def _answer(self, call: Future[T], work: Callable[[], T]) -> None:
        if not call.set_running_or_notify_cancel():
            return
        at_work.add(threading.get_ident())
        try:
            call.set_result(work())
        except BaseException as error:
            call.set_exception(error)
        finally:
            at_work.discard(threading.get_ident())


class _Supply(Generic[ItemT, T]):
    def __init__(self, work: Callable[[Iterator[ItemT]], T], items: Iterable[ItemT]) -> None:
        self._work = work
        self._items = enumerate(items)
        self._lock = threading.Lock()
        self.errors: dict[int, Exception] = {}  # by the number of the item

    def take_part(self, before_item: Callable[[int], None] = lambda _: None) -> list[T]:
        number = -1

        def own_items() -> Iterator[ItemT]:
            nonlocal number
            while not self.errors:
                with self._lock:
                    taken = next(self._items, None)
                if taken is None:
                    return
                number, item = taken
                before_item(number)
                yield item

        try:
            return [self._work(own_items())]
        except Exception as error:
            self.errors[number] = error
            return []


def share(work: Callable[[Iterator[ItemT]], T], items: Iterable[ItemT], count: int, patience: float = 0.0) -> list[T]:
    """Calls `work` on the caller and on each free core. Each of about `count` items goes to one of the calls, in order.

    After an error no more items are given out. The error that is raised is that of the earliest item.
    """
    supply = _Supply(work, items)
    with Helpers(supply.take_part, patience) as helpers:
        results = supply.take_part(lambda number: helpers.recruit(count - number - 1))
    try:
        if supply.errors:
            raise supply.errors[min(supply.errors)]
    finally:
        supply.errors.clear()  # their tracebacks refer to the supply
    return results + [result for own in helpers.results for result in own]


def each(function: Callable[[ItemT], T], items: Sequence[ItemT]) -> list[T]:
    """As `map`. Each call should take at least a few hundred microseconds, most of them in kernels."""
    if len(items) <= 1:
        return list(map(function, items))
    parts = share(lambda own: [(place, function(items[place])) for place in own], range(len(items)), len(items))
    results = {place: result for part in parts for place, result in part}
    return [results[place] for place in range(len(items))]
