"""Spaces batches out, so that documents are written at a given rate."""

import math
import time

from tamis.cluster.patience import patience
from tamis.cluster.store import Pulse

MAX_PAUSE_SECONDS = 3600.0


class Throttle:
    def __init__(self, rate: float) -> None:
        self.rate = rate  # documents a second, which may be infinite
        self.waited = 0.0  # seconds; a pause that a new rate cuts short counts from then on
        self._due = -math.inf
        self._hurried = Pulse()

    @property
    def seconds_left(self) -> float:
        return max(self._due - time.monotonic(), 0.0)

    def spend(self, documents: int) -> None:
        """Call as a batch begins: the time that it takes is part of its pause."""
        self._due = time.monotonic() + min(documents / self.rate, MAX_PAUSE_SECONDS)

    def change(self, rate: float) -> None:
        """A lower rate holds from the next batch on, since the scroll is kept alive only for the pause under way."""
        if rate > self.rate:
            self._due = time.monotonic() + self.seconds_left * self.rate / rate
            self._hurried.notify()
        self.rate = rate

    def release(self) -> None:
        self._due = -math.inf
        self._hurried.notify()

    async def wait(self) -> None:
        while pause := self.seconds_left:
            async with patience(pause):
                await self._hurried.next()
                continue
            self.waited += pause
            return
