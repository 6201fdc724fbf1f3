"""What an ingest node is asked, and what it answers. Operations go by their positions in the request."""

from msgspec import Struct

from tamis.errors import TamisError
from tamis.ingest.stats import Usage
from tamis.node.operations import Operation


class Choice(Struct, frozen=True, gc=False):
    first: str | None  # the request's, or else the index's default
    final: str | None


class Group(Struct):
    choice: Choice
    operations: dict[int, Operation]


class Ingested(Struct):
    operations: dict[int, Operation] = {}  # as the pipelines have left them
    # Those that now go to another index, whose final pipeline they have yet to pass. If true, its default one too.
    moved: dict[int, bool] = {}
    dropped: list[int] = []
    errors: dict[int, TamisError] = {}
    usage: dict[str, Usage] = {}  # by pipeline

    def absorb(self, other: "Ingested") -> None:
        """Takes the outcomes of other operations."""
        self.operations |= other.operations
        self.moved |= other.moved
        self.dropped += other.dropped
        self.errors |= other.errors
