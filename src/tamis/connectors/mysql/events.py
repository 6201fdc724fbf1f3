"""What a change stream yields."""

from typing import Any, Literal

import msgspec

from tamis.connectors.mysql.binlog import Position
from tamis.connectors.mysql.schema import Group

Row = dict[str, Any]


class Copy(msgspec.Struct, frozen=True):
    """What the reader has been told of a group of tables."""

    tables: tuple[str, ...]
    fingerprint: str
    since: int | None  # the number of its snapshot's position, or None if it must be read again

    def outdated(self) -> "Copy":
        return msgspec.structs.replace(self, since=None)


class Bookmark(msgspec.Struct, frozen=True):
    """A place to go on from. `msgspec.json` can store it."""

    position: Position | None = None
    copies: dict[str, Copy] = {}
    database: str | None = None  # its name, since its address may change


class Change(msgspec.Struct, gc=False, tag="change"):
    table: str
    action: Literal["read", "insert", "update", "delete"]  # a snapshot's rows are read
    key: tuple[str, ...]  # the fields that identify a row
    before: Row | None
    after: Row | None
    version: int  # the same throughout a transaction, and higher in later ones until the next snapshot


class SnapshotStart(msgspec.Struct):
    """Every row of these tables follows, in place of all that was said of them. A snapshot may start over."""

    group: Group


class SnapshotEnd(msgspec.Struct, tag="snapshot_end"):
    group: str


class Dropped(msgspec.Struct, tag="dropped"):
    """None of the group's tables exists any more."""

    group: str


class Progress(msgspec.Struct):
    """Follows every transaction and snapshot, and comes many times a second while nothing happens."""

    bookmark: Bookmark
    as_of: float  # all that was committed before this Unix time has been yielded


class Notice(msgspec.Struct):
    message: str


Event = Change | SnapshotStart | SnapshotEnd | Dropped | Progress | Notice
