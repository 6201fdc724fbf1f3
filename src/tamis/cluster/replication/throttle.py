"""Holds all of a node's recoveries, together, to a rate that may change at any time."""

import asyncio
import math
import time

_LONGEST_SLEEP = 0.1  # so that a new rate takes effect at once


class Throttle:
    def __init__(self) -> None:
        self.bytes_per_second = math.inf
        self._turn = asyncio.Lock()
        self._passed_at = -math.inf

    async def pace(self, size: int) -> float:
        """Waits until that many more bytes may pass. Returns how many seconds that took."""
        if not size:
            return 0
        started = time.monotonic()
        async with self._turn:
            self._passed_at = max(self._passed_at, started - _LONGEST_SLEEP)  # idleness earns little credit
            while (left := (due := self._passed_at + size / self.bytes_per_second) - time.monotonic()) > 0:
                await asyncio.sleep(min(left, _LONGEST_SLEEP))
            self._passed_at = max(due, time.monotonic() - _LONGEST_SLEEP)
        return time.monotonic() - started
