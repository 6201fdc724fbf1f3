"""What a connector hands to the sink, and what it hears back."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import msgspec

LONGEST_ID_BYTES = 512


class Write(msgspec.Struct, gc=False):
    origin: str  # with `line`, names the write in messages
    line: int | None
    source: bytes  # a JSON object on one line; a delete has none
    id: str | None = None
    action: Literal["index", "create", "delete"] = "index"
    index: str | None = None  # in place of the sink's
    routing: str | None = None
    version: int | None = None  # the write is skipped if the document has a higher one
    pipeline: str | None = None
    replayed: bool = False  # an earlier run may have delivered it

    def substitute(self, reason: str) -> "Write | None":
        """What to send instead if the server refuses this write. It is called on a sending thread."""
        return None


def fitted_id(name: str) -> str:
    """A path or URL as an id. One that is too long keeps its beginning and ends in a hash of the whole."""
    encoded = name.encode()
    if len(encoded) <= LONGEST_ID_BYTES:
        return name
    digest = hashlib.sha256(encoded).hexdigest()
    return f"{encoded[: LONGEST_ID_BYTES - len(digest) - 1].decode(errors='ignore')}~{digest}"


class Rejection(msgspec.Struct, gc=False):
    origin: str
    line: int | None
    reason: str
    index: str | None = None  # if the write named one

    def __str__(self) -> str:
        return f"{self.origin}:{self.line}: {self.reason}" if self.line else f"{self.origin}: {self.reason}"


@dataclass
class Tally:
    written: int = 0
    replaced: int = 0  # those of the written that took the place of a document with the same id
    substituted: int = 0  # ids whose write was refused and gave way to a substitute
    deleted: int = 0  # whether or not the document was there
    skipped: int = 0  # creates of what exists, and writes older than their document
    rejected: int = 0

    def add(self, other: "Tally") -> None:
        for name, count in vars(other).items():
            setattr(self, name, getattr(self, name) + count)
