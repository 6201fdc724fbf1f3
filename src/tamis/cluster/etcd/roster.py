"""Which nodes this node takes to be in the cluster.

They are those with a key in etcd, and itself. But an outage of etcd can end every lease at once, so for a grace period
after one, a node whose key has gone is spared: it has one lease's time to come back.
"""

import asyncio
import time
from collections.abc import Iterable, Mapping

import msgspec

from tamis.cluster.etcd.encoding import STATE
from tamis.cluster.etcd.keyspace import PROBE_SECONDS, Keyspace
from tamis.cluster.etcd.memory import NODES
from tamis.cluster.patience import patience
from tamis.cluster.records import MASTER_KEY, Election, NodeRecord
from tamis.cluster.store import Changes, Entry, Mirror
from tamis.errors import IllegalArgumentError


class Roster:
    def __init__(self, keys: Keyspace, published: Mirror, own: NodeRecord, lease_seconds: float) -> None:
        self.spared: set[str] = set()
        self._keys = keys
        self._published = published
        self._own = own
        self._lease_seconds = lease_seconds
        self._grace_ends = 0.0
        self._is_registered = False
        published.entries[own.key] = Entry(msgspec.json.encode(own), 1)

    @property
    def grace_left(self) -> float:
        return max(self._grace_ends - time.monotonic(), 0)

    def begin_grace(self) -> None:
        self._grace_ends = time.monotonic() + self._lease_seconds

    def filtered(self, entries: Mapping[str, Entry | None]) -> dict[str, Entry | None]:
        """Those of the changes that may be published."""
        if self._own.key in entries:
            own = entries[self._own.key]
            if own is None and self._is_registered:
                self.begin_grace()  # what has cost this node its lease may have hit the others too
            self._is_registered = own is not None and own.value == self._published.entries[self._own.key].value
        self.spared -= entries.keys()
        if self.grace_left:
            gone = (key for key, entry in entries.items() if entry is None and key.startswith(NODES))
            self.spared.update(key for key in gone if key in self._published.entries and key != self._own.key)
        return {key: entry for key, entry in entries.items() if key not in self.spared and key != self._own.key}

    def give_up(self, keys: Iterable[str]) -> None:
        if lost := self.spared.intersection(keys):
            self.spared -= lost
            self._published.publish(Changes(self._published.revision, dict.fromkeys(lost)))

    async def replace_predecessor(self) -> None:
        """Clears the keys of this folder's last run, if that crashed within a lease's time."""
        keys, own_key = self._keys, STATE + self._own.key
        value, revision = keys.value(own_key), keys.revision_of(own_key)
        if value is None:
            return
        earlier = msgspec.json.decode(value, type=NodeRecord)
        if earlier.transport_address == self._own.transport_address or await _refuses_connections(earlier):
            election = Election(node=earlier.id, incarnation=earlier.incarnation)
            for key, held in ((STATE + MASTER_KEY, msgspec.json.encode(election)), (own_key, value)):
                if keys.value(key) == held:
                    await keys.swap({key: keys.revision_of(key)}, {key: None})
        async with patience(self._lease_seconds + 2 * PROBE_SECONDS):
            await keys.wait_for(lambda: keys.revision_of(own_key) != revision)
            return
        raise IllegalArgumentError(
            f"the node [{earlier.name}] at [{earlier.transport_address}] is running with the same id [{earlier.id}]: "
            "a data folder must not be copied to a second node"
        )


async def _refuses_connections(node: NodeRecord) -> bool:
    port = int(str(node.transport_address).rpartition(":")[2])
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(node.host, port), PROBE_SECONDS)
    except OSError as problem:
        return isinstance(problem, ConnectionRefusedError)
    writer.close()
    return False
