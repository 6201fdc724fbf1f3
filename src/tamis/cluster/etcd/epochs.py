"""What happens when etcd is wiped, or restored from a backup.

A node can tell, because etcd then lacks a revision that the node has seen, or has another lineage than before. It marks
the epoch as rebuilding. That stops all changes of state, as an outage would, and every node reports what it holds. Once
all in-sync copies are reported, the node that remembers the newest state writes it back as the next epoch, each shard
going to its most advanced copy.

A node on an empty folder cannot tell, and founds a new cluster. Until something is put into that, it gives way.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto

import msgspec

from tamis.cluster.etcd.encoding import STATE, to_etcd
from tamis.cluster.etcd.journal import HEAD, Journal
from tamis.cluster.etcd.keyspace import COMPLAINT_SECONDS, RETRY_SECONDS, Keyspace
from tamis.cluster.etcd.memory import Memory
from tamis.cluster.founding import CLUSTER_KEYS, NOWHERE, Holdings, newest_copies
from tamis.cluster.records import ClusterRecord, Record
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.store import ABSENT, Values
from tamis.shard.standing import Standing

logger = logging.getLogger(__name__)

EPOCH, WITNESS, REPORTS = "epoch", "witness/", "reports/"
STRAGGLER_SECONDS = 3.0  # how long a rebuild waits for the members that only coordinate


class Epoch(Record, frozen=True):
    cluster_uuid: str
    number: int
    rebuilding: bool = False


class Report(Record, frozen=True):
    newness: tuple[bool, int, int]  # of the node's state: whether etcd lacks some of it, its epoch, its revision
    standings: dict[str, Standing]  # of its in-sync copies, by the shards' keys
    lost_nodes: tuple[str, ...]  # that the operator has given up


class Verdict(Enum):
    SOUND = auto()
    EMPTY = auto()  # and this node has never been in a cluster
    BEHIND = auto()
    REBUILDING = auto()
    FOREIGN = auto()


class Epochs:
    def __init__(
        self,
        keys: Keyspace,
        journal: Journal,
        memory: Memory,
        node_id: str,
        lease: int,
        holdings: Holdings,
        endpoints: Iterable[str],
    ) -> None:
        self.endpoints = tuple(endpoints)
        self._keys = keys
        self._journal = journal
        self._memory = memory
        self._node_id = node_id
        self._lease = lease
        self._holdings = holdings
        self.has_reported = False

    @property
    def current(self) -> Epoch | None:
        value = self._keys.value(EPOCH)
        return None if value is None else msgspec.json.decode(value, type=Epoch)

    @property
    def is_member(self) -> bool:
        """Whether this node has been in the cluster that etcd holds."""
        epoch = self.current
        return bool(self._memory.bookmark.epoch and epoch and epoch.cluster_uuid == self._memory.cluster_uuid)

    def judge(self) -> Verdict:
        epoch = self.current
        if epoch is None:
            return Verdict.BEHIND if self._memory.bookmark.epoch else Verdict.EMPTY
        if epoch.cluster_uuid != self._memory.cluster_uuid and self._is_bound(epoch):
            return Verdict.BEHIND if self._was_supplanted(epoch) else Verdict.FOREIGN
        if epoch.rebuilding:
            return Verdict.REBUILDING
        # A node that was cut off ever since the backup misses nothing, but the others may have gone on without it.
        may_be_behind = self._keys.was_restored and epoch.number == self._memory.bookmark.epoch
        return Verdict.BEHIND if may_be_behind or self._is_behind(epoch) else Verdict.SOUND

    @property
    def proof(self) -> dict[str, bytes]:
        """Only this node writes the key, so a restored etcd, which reuses revisions, cannot catch up on it."""
        return {WITNESS + self._node_id: b""}

    @property
    def witnessed(self) -> int:
        return self._keys.revision_of(WITNESS + self._node_id)

    async def witness(self, gate: Callable[[], bool]) -> None:
        await self._keys.swap({EPOCH: self._keys.revision_of(EPOCH)}, self.proof, gate)

    async def found(self) -> None:
        state = self._memory.state()
        added = self._holdings.founding(state)
        (identity,) = (record for record in (*state.cluster.values(), *added) if isinstance(record, ClusterRecord))
        values = {**self._memory.lasting, **Edit(put=added).values}
        if await self._begin(Epoch(identity.uuid, 1), values, ABSENT):
            logger.info("Founded the cluster [%s]", self._memory.bookmark.cluster_name)

    async def call_for_reports(self) -> None:
        epoch = Epoch(str(self._memory.cluster_uuid), self.current.number if self.current else 0, rebuilding=True)
        logger.warning("etcd has been wiped or restored from a backup: rebuilding the cluster state from the nodes")
        unchanged = {key: self._keys.revision_of(key) for key in ([EPOCH] if self.is_member else [EPOCH, HEAD])}
        await self._journal.commit(unchanged, {EPOCH: msgspec.json.encode(epoch)})

    async def rebuild(self) -> None:
        """Takes this node's part, and returns when the epoch has changed."""
        epoch, unchanged = self.current, {EPOCH: self._keys.revision_of(EPOCH)}
        assert epoch is not None
        state, bookmark = self._memory.state(), self._memory.bookmark
        newness = (self._is_behind(epoch), bookmark.epoch, bookmark.revision)
        own = Report(newness, await self._holdings.standings(state), self._holdings.lost_nodes)
        key, encoded = REPORTS + self._node_id, msgspec.json.encode(own)
        began = complain_at = time.monotonic()
        while self._keys.matches(unchanged):
            if self._keys.value(key) != encoded:
                await self._keys.swap(unchanged, {key: encoded}, leases={key: self._lease})
            self.has_reported = True
            self._keys.pulse.notify()
            reports, now = self._reports(), time.monotonic()
            awaited = _awaited(state, reports, with_stragglers=now < began + STRAGGLER_SECONDS)
            if awaited and now > complain_at + STRAGGLER_SECONDS:
                complain_at = now + COMPLAINT_SECONDS
                names = (state.nodes[node].name if node in state.nodes else node for node in awaited)
                logger.warning("The rebuild waits for the nodes %s; see [gateway.lost_nodes]", sorted(names))
            newest = max(reports, key=lambda node: (reports[node].newness, node), default=None)
            if not awaited and newest == self._node_id and self._journal.is_clear:
                number = 1 + max(epoch.number, *(report.newness[1] for report in reports.values()))
                values = {**self._memory.lasting, **_given_to_newest_copies(state, reports).values}
                if await self._begin(Epoch(epoch.cluster_uuid, number), values, unchanged[EPOCH]):
                    logger.warning("Rebuilt the cluster state from %d nodes, as epoch %d", len(reports), number)
            else:
                await asyncio.sleep(RETRY_SECONDS)

    def warn_of_revivals(self) -> None:
        """A node that no other remembered has missed the rebuild, and may know better."""
        for uuid in self._memory.state().tombstones:
            if (
                f"{STATE}shards/{uuid}/0" in self._keys.entries
                and f"{STATE}tombstones/{uuid}" not in self._keys.entries
            ):
                logger.error("The index with the id [%s] was deleted, but the rebuilt cluster has it again", uuid)

    async def _begin(self, epoch: Epoch, values: Values, instead_of: int) -> bool:
        stale = dict.fromkeys([*self._keys.under(STATE), *self._keys.under(REPORTS), *self._keys.under(WITNESS)])
        return await self._journal.commit(
            {EPOCH: instead_of}, stale | to_etcd(values) | {EPOCH: msgspec.json.encode(epoch)}
        )

    def _reports(self) -> dict[str, Report]:
        return {
            key.removeprefix(REPORTS): msgspec.json.decode(self._keys.entries[key].value, type=Report)
            for key in self._keys.under(REPORTS)
        }

    def _is_bound(self, other: Epoch) -> bool:
        """A folder belongs to its own cluster, even one of a single node, unless that is blank and has given way."""
        has_given_way = other.rebuilding or other.number > self._memory.bookmark.epoch
        return not (has_given_way and _is_blank(self._memory.values))

    def _was_supplanted(self, other: Epoch) -> bool:
        """Whether this node's own etcd has been wiped, and a blank cluster founded in it."""
        is_same_etcd = not set(self.endpoints).isdisjoint(self._memory.bookmark.endpoints)
        if not is_same_etcd or other.rebuilding or _is_blank(self._memory.values):
            return False
        return _is_blank(key.removeprefix(STATE) for key in self._keys.under(STATE))

    def _is_behind(self, epoch: Epoch) -> bool:
        bookmark = self._memory.bookmark
        if epoch.number != bookmark.epoch:
            return epoch.number < bookmark.epoch
        return self._keys.revision_of(HEAD) < bookmark.revision or self.witnessed < bookmark.witnessed


def _is_blank(keys: Iterable[str]) -> bool:
    return all(key.startswith(CLUSTER_KEYS) for key in keys)


def _awaited(state: ClusterState, reports: Mapping[str, Report], with_stragglers: bool) -> set[str]:
    """The holders of copies, and the last members: any of them may know a newer state."""
    needed = {node for shard in state.shards.values() for node in shard.in_sync}
    needed |= {node.id for node in state.nodes.values() if with_stragglers or {"data", "master"} & set(node.roles)}
    lost = {node for report in reports.values() for node in report.lost_nodes}
    lost |= {node.id for node in state.nodes.values() if node.name in lost}
    return needed - reports.keys() - lost - {NOWHERE}


def _given_to_newest_copies(state: ClusterState, reports: Mapping[str, Report]) -> Edit:
    records = []
    for shard in state.shards.values():
        copies = {
            node: report.standings[shard.key] for node, report in reports.items() if shard.key in report.standings
        }
        records.append(newest_copies(shard, copies))
    return Edit(put=records)
