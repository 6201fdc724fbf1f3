"""What two clusters say to each other in a search. It is JSON, around questions and answers as nodes encode them."""

from msgspec import Struct

from tamis.node.search import SearchOptions

OPEN_PATH = "/_remote/_search/open"
ASK_PATH = "/_remote/_search/ask"
CLOSE_PATH = "/_remote/_search/close"


class Opening(Struct):
    protocol: int
    cluster: str  # as the one who asks calls it
    names: list[str]
    ignore_unavailable: bool
    allow_no_indices: bool
    expand_wildcards: frozenset[str]
    options: SearchOptions


class Ticket(Struct):
    """Says which node hosts the search, so any node can pass a call on: there may be a load balancer in between."""

    node_id: str
    secret: str


class Opened(Struct):
    ticket: Ticket
    shards: list[tuple[str, int]]  # by place: an index, under the cluster's name, and a number


class Round(Struct):
    """One phase's questions, each with the places that it is for."""

    ticket: Ticket
    action: str
    seconds_left: float | None
    questions: list[tuple[bytes, list[int]]]


class Answers(Struct):
    outcomes: bytes  # by place
    holders: dict[int, str | None]
