"""What every operation knows about the request that it serves."""

import asyncio
import math
import time
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from tamis.errors import CancelledError, MemoryBudgetError

DEFAULT_MEMORY_BUDGET = 512 << 20
_NO_SCRIPTS: Mapping[str, Any] = MappingProxyType({})


class RequestContext:
    """Who asks, until when, and how much memory the answer may take."""

    __slots__ = ("deadline", "held", "memory_left", "principal", "queries", "stop_flag", "stored_scripts", "visits")

    def __init__(
        self, principal: str | None = None, deadline: float = math.inf, memory_budget: int = DEFAULT_MEMORY_BUDGET
    ) -> None:
        self.principal = principal
        self.deadline = deadline  # on the clock of time.monotonic
        self.memory_left = memory_budget
        self.stop_flag = bytearray(1)  # a buffer, so that kernels can poll it without the GIL
        self.stored_scripts: Mapping[str, Any] = _NO_SCRIPTS  # as they were when this node took the work up
        self.held: dict[object, Any] = {}  # what shards keep from one phase of the request to the next
        self.queries: dict[object, Any] = {}  # as one shard has read them, for the others of its index
        self.visits: dict[tuple[str, Any], str] = {}  # by node and shard, the names under which other nodes keep theirs

    @property
    def expired(self) -> bool:
        return time.monotonic() > self.deadline

    def stop(self) -> None:
        """Ends the request's kernels early: as a timeout if the deadline has passed, else as a cancellation."""
        self.stop_flag[0] = 1

    def stop_after(self, seconds: float) -> asyncio.TimerHandle | None:
        """Brings the deadline forward and has it stop the kernels. The caller cancels the timer, if there is one."""
        if seconds == math.inf and self.deadline == math.inf:
            return None
        now = time.monotonic()
        self.deadline = min(self.deadline, now + seconds)
        return asyncio.get_running_loop().call_later(max(self.deadline - now, 0), self._time_out)

    def _time_out(self) -> None:
        self.deadline = -math.inf  # the loop's clock is coarse, and a stop before the deadline would be a cancellation
        self.stop()

    @property
    def timed_out(self) -> bool:
        """The search takes no more matches, though it still fetches those that it has."""
        return bool(self.stop_flag[0]) and self.expired

    def for_fetching(self) -> "RequestContext":
        """One that a timeout has not stopped."""
        if not self.timed_out:
            return self
        context = RequestContext(self.principal, memory_budget=self.memory_left)
        context.stored_scripts = self.stored_scripts
        return context

    def raise_if_cancelled(self) -> None:
        if self.stop_flag[0] and not self.expired:
            raise CancelledError("the request was cancelled")

    def must_stop(self) -> bool:
        """For loops in Python: true after a timeout. A cancellation raises."""
        self.raise_if_cancelled()
        return self.timed_out

    def reserve(self, size: int, purpose: str) -> None:
        """Call before allocating `size` bytes on a user's say-so."""
        if size > self.memory_left:
            raise MemoryBudgetError(
                f"{purpose} would take [{size}] bytes, but the request has only [{self.memory_left}] left"
            )
        self.memory_left -= size

    def release(self, size: int) -> None:
        self.memory_left += size
