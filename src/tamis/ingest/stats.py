"""How many documents a pipeline or a processor has seen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(slots=True)
class Tally:
    count: int = 0
    failed: int = 0
    current: int = 0
    seconds: float = 0.0

    def add(self, count: int, failed: int, seconds: float) -> None:
        self.count += count
        self.failed += failed
        self.seconds += seconds

    @contextmanager
    def running(self, count: int) -> Iterator[None]:
        started = time.perf_counter()
        self.current += count
        try:
            yield
        finally:
            self.current -= count
            self.add(count, 0, time.perf_counter() - started)

    def shown(self) -> dict[str, int]:
        millis = int(self.seconds * 1000)
        return {"count": self.count, "time_in_millis": millis, "current": self.current, "failed": self.failed}
