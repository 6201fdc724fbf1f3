"""An event loop on a thread of its own, which other threads may borrow while it sleeps.

Handing a search to the loop's thread and back takes as long as the search does.
"""

import asyncio
import selectors
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import Context
from typing import Any, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class _Sleep(selectors.DefaultSelector):
    """Whoever runs the loop's callbacks holds the baton. The loop's own thread lets go of it only here."""

    def __init__(self) -> None:
        super().__init__()
        self.baton = threading.RLock()  # which knows its holder
        self.is_asleep = False

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.is_asleep = timeout != 0
        self.baton.release()
        try:
            return super().select(timeout)
        finally:
            self.is_asleep = False  # first, or borrowers could keep the baton among themselves
            self.baton.acquire()


class LendingLoop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._sleep = _Sleep()
        self._borrowed: deque[asyncio.Handle] | None = None  # what the borrower has scheduled, and will run
        super().__init__(self._sleep)
        self.set_debug(False)  # which would check each call's thread

    def run_forever(self) -> None:
        with self._sleep.baton:
            super().run_forever()

    @property
    def is_held_here(self) -> bool:
        """If so, as in a signal's handler that has interrupted a borrower, waiting for the loop would never end."""
        return bool(self._sleep.baton._is_owned())  # type: ignore[attr-defined]

    def begin_here(self, begin: Callable[[], Coroutine[Any, Any, T]]) -> asyncio.Task[T] | None:
        """Runs a task on this thread until it first waits. None if the loop, or this thread's own, is busy.

        Ctrl-C can interrupt the task anywhere until then, so it must change nothing. Tasks that it starts are left to
        the loop, whose thread would end if they passed an interrupt on to it.
        """
        if not self._sleep.is_asleep or asyncio._get_running_loop() is not None or self.is_held_here:
            return None
        with self._sleep.baton:
            if not self._sleep.is_asleep:
                return None
            ready: deque[asyncio.Handle] = deque()
            task = None
            try:
                self._borrowed = ready
                asyncio._set_running_loop(self)
                task = self.create_task(begin())
                ready.popleft()._run()
                if task.done():
                    _run_all(ready)
                return task
            finally:
                self._borrowed = None
                asyncio._set_running_loop(None)
                if task is not None and task.done() and not task.cancelled():
                    task.exception()  # or an interrupt would be logged as well as raised
                if ready:
                    self.call_soon_threadsafe(_run_all, ready)

    def call_soon(
        self, callback: Callable[[*Arguments], object], *arguments: *Arguments, context: Context | None = None
    ) -> asyncio.Handle:
        if self._borrowed is None:
            return super().call_soon(callback, *arguments, context=context)
        self._borrowed.append(handle := asyncio.Handle(callback, arguments, self, context))
        return handle

    def call_at(
        self,
        when: float,
        callback: Callable[[*Arguments], object],
        *arguments: *Arguments,
        context: Context | None = None,
    ) -> asyncio.TimerHandle:
        if self._borrowed is not None:
            self.call_soon_threadsafe(int)  # wakes the loop, which may have meant to sleep for longer
        return super().call_at(when, callback, *arguments, context=context)


def _run_all(ready: deque[asyncio.Handle]) -> None:
    while ready:
        if not (handle := ready.popleft()).cancelled():
            handle._run()
