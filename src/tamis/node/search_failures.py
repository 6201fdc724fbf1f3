"""How a search reports the shards that could not answer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tamis.errors import TamisError


class SearchFailure(NamedTuple):
    index_name: str
    number: int
    node_id: str | None  # None: the shard has no copy
    error: TamisError

    def describe(self) -> dict[str, Any]:
        return {"shard": self.number, "index": self.index_name, "node": self.node_id, "reason": self.error.describe()}


def distinct_failures(failures: Sequence[SearchFailure]) -> list[SearchFailure]:
    """One for each cause in each index."""
    by_cause: dict[tuple[str, str], SearchFailure] = {}
    for failure in sorted(failures, key=lambda failure: (failure.index_name, failure.number)):
        by_cause.setdefault((failure.index_name, failure.error.reason), failure)
    return list(by_cause.values())


class SearchPhaseError(TamisError):
    """Its status is that of its gravest failure, which is also its cause."""

    type = "search_phase_execution_exception"

    def __init__(self, reason: str, phase: str, failures: Sequence[SearchFailure]) -> None:
        self.failures = distinct_failures(failures)
        described = [failure.describe() for failure in self.failures]
        super().__init__(reason, phase=phase, grouped=True, failed_shards=described)
        self.gravest = max((failure.error for failure in self.failures), key=lambda error: error.status)
        self.__cause__ = self.gravest
        self.status = self.gravest.status  # type: ignore[misc]

    def root_causes(self) -> list[dict[str, Any]]:
        return [cause for failure in self.failures for cause in failure.error.root_causes()]


class SearchTimeoutError(TamisError):
    type = "search_timeout_exception"
    status = 504

    def __init__(self) -> None:
        super().__init__("Time exceeded")
