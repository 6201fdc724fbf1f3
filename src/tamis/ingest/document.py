"""A document on its way through pipelines, and what it shares with the others of its request."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError

if TYPE_CHECKING:
    from tamis.ingest.pipeline import Pipeline
    from tamis.ingest.tracing import Trace

METADATA = frozenset(("_index", "_id", "_routing", "_version", "_version_type", "_if_seq_no", "_if_primary_term"))
MAX_GROWTH = 64 << 20  # bytes that processors may make for one document, whether or not it keeps them
LARGE_VALUE = 16 << 10  # from this size on, a value counts against the request's memory
MAX_RUNAWAYS = 3  # each costs a thread a second or more
QUICK_SECONDS = 0.005


class Run:
    """One request's work on one thread."""

    def __init__(
        self,
        context: RequestContext,
        find_pipeline: Callable[[str], "Pipeline | None"],
        trace: "Trace | None" = None,
    ) -> None:
        self.context = context
        self.find_pipeline = find_pipeline
        self.trace = trace
        self.started = datetime.now(UTC)
        self.pipelines: list[str] = []  # those that are running, the outermost first
        self.runaways = 0  # patterns and scripts that have exceeded their limits

    @cached_property
    def timestamp(self) -> str:
        return f"{self.started:%Y-%m-%dT%H:%M:%S.%f}Z"

    @property
    def is_impatient(self) -> bool:
        """From then on, patterns and scripts get only QUICK_SECONDS each, so that ordinary documents still pass."""
        return self.runaways >= MAX_RUNAWAYS

    def check_patience(self, suspect: str) -> None:
        if self.is_impatient:
            raise IllegalArgumentError(
                f"{suspect} was given up, since [{MAX_RUNAWAYS}] of this request's had exceeded their limits"
            )


class Document:
    """`ctx` holds the source and the metadata side by side, as scripts see them, and only values that JSON has."""

    __slots__ = ("_growth", "_ingest", "ctx", "run")

    def __init__(self, ctx: dict[str, Any], run: Run) -> None:
        self.ctx = ctx
        self.run = run
        self._ingest: dict[str, Any] | None = None
        self._growth = 0

    @property
    def ingest(self) -> dict[str, Any]:
        """What users know as `_ingest`. Few documents need it."""
        if self._ingest is None:
            self._ingest = {"timestamp": self.run.timestamp}
        if self.run.pipelines:
            self._ingest["pipeline"] = self.run.pipelines[-1]
        else:
            self._ingest.pop("pipeline", None)
        return self._ingest

    def grow(self, size: int) -> None:
        """Call for whatever could multiply: a few processors that each double a field would fill any memory."""
        self._growth += size
        if self._growth > MAX_GROWTH:
            raise IllegalArgumentError(f"processors have made more than [{MAX_GROWTH >> 20}mb] for one document")
        if size >= LARGE_VALUE:
            self.run.context.reserve(size, "a value that a processor makes")

    def copy_of(self, value: Any) -> Any:
        if not isinstance(value, dict | list | str):
            return value
        encoded = msgspec.json.encode(value)
        self.grow(len(encoded))
        return msgspec.json.decode(encoded)


Step = Callable[[Document], None]


def check_source(source: Mapping[str, Any]) -> None:
    if not METADATA.isdisjoint(source):
        raise IllegalArgumentError(f"unexpected metadata [{', '.join(sorted(METADATA & source.keys()))}] in source")
