"""A reader of the change stream that keeps its own copy of the tables."""

from tamis.connectors.mysql import Change, ChangeStream, Database, Dropped, Notice, Progress, SnapshotStart
from tests.mysql.server import PASSWORD


class Follower:
    def __init__(self, sql, tables=(), **options):
        self.groups = {}
        database = Database(sql.url, PASSWORD)
        self._open = lambda bookmark: ChangeStream(database, tables, bookmark, once=True, **options)
        self.bookmark = None
        self.catch_up()

    def catch_up(self):
        self.changes, self.snapshots, self.notices = [], [], []
        for event in self._open(self.bookmark):
            match event:
                case SnapshotStart(group):
                    self.snapshots.append(group.name)
                    self.groups[group.name] = {}
                case Change(table, _, key, before, after):
                    self.changes.append(event)
                    if before:
                        self.groups[table].pop(tuple(map(before.get, key)), None)
                    if after:
                        self.groups[table][tuple(map(after.get, key))] = after
                case Dropped(group):
                    del self.groups[group]
                case Progress(bookmark):
                    self.bookmark = bookmark
                case Notice(message):
                    self.notices.append(message)
        return self

    def rows(self, table):
        return tuple(tuple(row.values()) for _, row in sorted(self.groups[table].items()))
