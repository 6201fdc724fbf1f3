"""The rows of a MySQL or MariaDB database and their changes, as an iterator or as indices."""

from tamis.connectors.mysql.database import Database, DatabaseError
from tamis.connectors.mysql.events import Bookmark, Change, Dropped, Event, Notice, Progress, SnapshotEnd, SnapshotStart
from tamis.connectors.mysql.rules import Rule, Rules
from tamis.connectors.mysql.stream import ChangeStream

__all__ = [
    "Bookmark",
    "Change",
    "ChangeStream",
    "Database",
    "DatabaseError",
    "Dropped",
    "Event",
    "Notice",
    "Progress",
    "Rule",
    "Rules",
    "SnapshotEnd",
    "SnapshotStart",
]
