"""What callers ask of a shard, and what it answers. All of it can be sent between nodes."""

from collections.abc import Sequence
from typing import Literal

import msgspec

VersionType = Literal["internal", "external", "external_gte"]
Outcome = Literal["created", "updated", "deleted", "not_found"]


class ShardId(msgspec.Struct, frozen=True):
    index: str
    index_uuid: str
    number: int

    def __str__(self) -> str:
        return f"[{self.index}][{self.number}]"

    def error_details(self) -> dict[str, str]:
        return {"index_uuid": self.index_uuid, "shard": str(self.number), "index": self.index}


class RequestId(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The same in every attempt at one request's writes to one shard."""

    sender: str  # one run of the node that took the request
    number: int
    oldest_open: int  # the sender will never again try a request with a lower number


class Condition(msgspec.Struct, frozen=True, gc=False):
    """What must hold of a document for a write to it to go ahead."""

    if_seq_no: int | None = None
    if_primary_term: int | None = None
    version: int | None = None  # an external version, which the document takes
    version_type: VersionType = "internal"


class Write(msgspec.Struct, array_like=True, gc=False):
    """Indexes a document or, without a source, deletes it."""

    id: str
    source: bytes | None
    routing: str | None = None
    create: bool = False  # refuse to replace a live document
    generated_id: bool = False  # the id was just made up, so nothing needs looking up
    condition: Condition | None = None


class WriteResult(msgspec.Struct, tag=True, array_like=True, gc=False):
    result: Outcome
    version: int
    seq_no: int
    primary_term: int


class Document(msgspec.Struct, gc=False):
    id: str
    routing: str | None
    source: bytes  # as stored: `mapping.source` gives what users may see of it
    version: int
    seq_no: int
    primary_term: int


class Origin(msgspec.Struct, array_like=True, gc=False):
    """Which of a request's writes some operations are."""

    request: RequestId
    positions: list[int]
    outcomes: list[Outcome] | None = None  # None: each created a document

    def narrowed_to(self, results: Sequence[object]) -> "Origin":
        """Leaves out the writes that were refused."""
        paired = zip(self.positions, results, strict=True)
        accepted = {position: result.result for position, result in paired if isinstance(result, WriteResult)}
        return Origin(self.request, list(accepted), list(accepted.values()))


class Operations(msgspec.Struct, array_like=True, gc=False):
    """Writes that passed their checks, with consecutive sequence numbers. The lists have one entry for each."""

    primary_term: int
    first_seq_no: int
    time: float  # seconds since the epoch
    ids: list[str]
    routings: list[str | None]
    sources: list[bytes | None]  # None: a delete
    versions: list[int]
    origin: Origin | None = None  # of the whole; a part has none

    @property
    def last_seq_no(self) -> int:
        return self.first_seq_no + len(self.ids) - 1

    @property
    def seq_nos(self) -> range:
        return range(self.first_seq_no, self.first_seq_no + len(self.ids))

    def __getitem__(self, part: slice) -> "Operations":
        columns = self.ids[part], self.routings[part], self.sources[part], self.versions[part]
        return Operations(self.primary_term, self.seq_nos[part].start, self.time, *columns)

    def between(self, floor: int, ceiling: int) -> "Operations":
        """Those above `floor` and up to `ceiling`."""
        return self[max(floor + 1 - self.first_seq_no, 0) : min(ceiling, self.last_seq_no) + 1 - self.first_seq_no]

    def document(self, position: int) -> Document | None:
        source = self.sources[position]
        if source is None:
            return None
        id_, routing, version = self.ids[position], self.routings[position], self.versions[position]
        return Document(id_, routing, source, version, self.first_seq_no + position, self.primary_term)
