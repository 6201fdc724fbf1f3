"""What an ingest node is asked, and what it answers. Operations go by their positions in the request."""

from msgspec import Struct

from tamis.errors import TamisError
from tamis.node.ingest.choice import Choice
from tamis.node.operations import Operation


class Group(Struct):
    choice: Choice
    operations: dict[int, Operation]


class Ingested(Struct):
    operations: dict[int, Operation] = {}  # as the pipelines have left them
    # Those that now go to another index, whose final pipeline they have yet to pass. If true, its default one too.
    moved: dict[int, bool] = {}
    dropped: list[int] = []
    errors: dict[int, TamisError] = {}
