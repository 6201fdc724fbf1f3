"""A node's own copy of the cluster state, saved before the node acts on it."""

import logging

import msgspec

from tamis.cluster.founding import BOOKMARK_KEY
from tamis.cluster.records import MASTER_KEY, ClusterRecord, Record
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.state import ClusterState
from tamis.cluster.store import Changes, Entry, Values
from tamis.errors import TamisError

logger = logging.getLogger(__name__)
NODES = "nodes/"


class Bookmark(Record, frozen=True):
    """How far the node has followed its cluster."""

    cluster_name: str
    endpoints: tuple[str, ...] = ()  # of the etcd that it was in
    epoch: int = 0  # none: the node has never been in a cluster
    revision: int = 0  # etcd's
    witnessed: int = 0  # the revision of this node's witness key
    node_id: str = ""  # from which a repair restores the folder's identity


class Memory:
    def __init__(self, file: SqliteStore, cluster_name: str) -> None:
        self._file = file
        self._unsaved: dict[str, bytes | None] = {}
        self.values = {key: entry.value for key, entry in file.mirror.entries.items()}
        saved = self.values.pop(BOOKMARK_KEY, None)
        self.bookmark = msgspec.json.decode(saved, type=Bookmark) if saved else Bookmark(cluster_name=cluster_name)

    @property
    def cluster_uuid(self) -> str | None:
        identity = self.values.get(ClusterRecord(uuid="").key)
        return None if identity is None else msgspec.json.decode(identity, type=ClusterRecord).uuid

    @property
    def lasting(self) -> dict[str, bytes]:
        """All but what nodes hold under their leases."""
        return {key: value for key, value in self.values.items() if not key.startswith((NODES, MASTER_KEY))}

    def state(self) -> ClusterState:
        return ClusterState().after(Changes(1, {key: Entry(value, 1) for key, value in self.values.items()}))

    async def save(self, bookmark: Bookmark, values: Values) -> None:
        """A full disk does not take the node out of its cluster: what is unsaved goes with the next change."""
        self.bookmark = bookmark
        for key, value in values.items():
            if value == self.values.get(key):
                continue
            self._unsaved[key] = value
            if value is None:
                del self.values[key]
            else:
                self.values[key] = value
        saving = self._unsaved | {BOOKMARK_KEY: msgspec.json.encode(bookmark)}
        try:
            await self._file.compare_and_swap({}, saving)
        except TamisError as problem:
            logger.warning("Could not save the cluster state: %s", problem)
        else:
            self._unsaved = dict(self._unsaved.items() - saving.items())
