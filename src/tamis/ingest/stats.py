"""How many documents a pipeline or a processor has seen."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any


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

    def absorb(self, other: "Tally") -> None:
        self.add(other.count, other.failed, other.seconds)

    def take(self) -> "Tally":
        """Moves the figures to a new one. What other threads add meanwhile stays."""
        taken = Tally(self.count, self.failed, seconds=self.seconds)
        self.add(-taken.count, -taken.failed, -taken.seconds)
        return taken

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


@dataclass(slots=True)
class Usage:
    """Of a pipeline and its processors."""

    tally: Tally = field(default_factory=Tally)
    labels: list[tuple[str, str]] = field(default_factory=list)  # each processor's name and type
    processors: list[Tally] = field(default_factory=list)

    def absorb(self, other: "Usage") -> None:
        """The processors' figures start anew if the pipeline now has others."""
        self.tally.absorb(other.tally)
        if other.labels != self.labels:
            self.labels, self.processors = other.labels, [Tally() for _ in other.labels]
        for mine, theirs in zip(self.processors, other.processors, strict=True):
            mine.absorb(theirs)

    def shown(self) -> dict[str, Any]:
        labelled = zip(self.labels, self.processors, strict=True)
        processors = [{name: {"type": kind, "stats": tally.shown()}} for (name, kind), tally in labelled]
        return {**self.tally.shown(), "processors": processors}
