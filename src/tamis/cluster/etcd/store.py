"""The store that a member of a cluster sees. Whatever happens to etcd, it shows the last sound state."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress

from msgspec.structs import replace

from tamis.cluster.etcd.encoding import STATE, from_etcd, to_etcd
from tamis.cluster.etcd.epochs import EPOCH, Epochs, Verdict
from tamis.cluster.etcd.gateway import EtcdRefusalError, Gateway, is_unguarded
from tamis.cluster.etcd.journal import HEAD, PENDING, Journal
from tamis.cluster.etcd.keyspace import PROBE_SECONDS, Keyspace
from tamis.cluster.etcd.lease import Lease
from tamis.cluster.etcd.memory import Memory
from tamis.cluster.etcd.roster import Roster
from tamis.cluster.founding import Holdings
from tamis.cluster.patience import patience
from tamis.cluster.records import MASTER_KEY, NodeRecord
from tamis.cluster.sqlite_store import SqliteStore
from tamis.cluster.store import ABSENT, Changes, Entry, Mirror, StoreUnavailableError, Values
from tamis.errors import TamisError
from tamis.settings import NodeSettings

logger = logging.getLogger(__name__)

EPOCH_SHIFT = 44  # a published revision is the epoch above etcd's revision, so that it never goes back
PATIENCE_SECONDS = 15.0  # how long into an outage an edit still waits for etcd
OUTAGE_SECONDS = 2.0  # a shorter break cannot have cost any node its lease
WITNESS_SECONDS = 0.5
QUICK_REBUILD_SECONDS = 1.0


class ForeignFolderError(TamisError):
    type = "illegal_state_exception"


class EtcdStore:
    def __init__(self, settings: NodeSettings, file: SqliteStore) -> None:
        self._settings = settings
        self._memory = Memory(file, settings.cluster_name)
        self._published = Mirror({})
        self._unpublished = {STATE + key for key in self._memory.values}  # keys of etcd that may have changed
        self._held: dict[str, bytes] = {}
        self._verdict: Verdict | None = None

    @asynccontextmanager
    async def joined(self, own: NodeRecord, holdings: Holdings) -> AsyncIterator[None]:
        """Waits for etcd, however long it is away, and raises if it or its cluster will not have this node."""
        if (name := self._memory.bookmark.cluster_name) != self._settings.cluster_name:
            raise self._foreign(f"[{name}], not [{self._settings.cluster_name}]")
        if is_unguarded(self._settings):
            logger.warning("Whoever can write to etcd can join the cluster: give it TLS, and a certificate or password")
        async with AsyncExitStack() as resources:
            gateway = await resources.enter_async_context(aclosing(Gateway(self._settings)))
            self._node_id, self._lease = own.id, Lease(self._settings)
            resources.push_async_callback(self._lease.end)
            self._keys = Keyspace(gateway, name, self._absorb)
            self._journal = Journal(self._keys, self._lease.id)
            self._epochs = Epochs(
                self._keys, self._journal, self._memory, own.id, self._lease.id, holdings, self._settings.etcd_endpoints
            )
            self._roster = Roster(self._keys, self._published, own, self._lease.seconds)
            duties = (self._keys.follow, self._mend_epoch, self._tidy, self._take_vacancies, self._witness)
            tasks = [asyncio.create_task(_forever(duty)) for duty in (*duties, self._end_grace, self._compact)]
            resources.push_async_callback(self._stop, tasks)
            await self._wait_for_admission()
            yield

    def watch(self) -> AsyncIterator[Changes]:
        return self._published.watch()

    async def compare_and_swap(self, expected: Mapping[str, int], values: Values) -> int | None:
        self._roster.give_up(values)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS - self._seconds_away()):
                return await self._swap(expected, to_etcd(values))
        except TimeoutError:
            cause = self._keys.problem or ("it is being rebuilt" if not self._is_sound() else "etcd is slow")
            raise StoreUnavailableError(f"the cluster state cannot be changed for now: {cause}") from None

    @asynccontextmanager
    async def hold(self, key: str, value: bytes) -> AsyncIterator[None]:
        """The key stays until the lease is revoked, when the node leaves."""
        self._held[key] = value
        self._keys.pulse.notify()
        try:
            async with patience(PROBE_SECONDS):
                await self._keys.wait_for(lambda: STATE + key in self._keys.entries or not self._is_sound())
            yield
        finally:
            del self._held[key]

    async def _wait_for_admission(self) -> None:
        keys = self._keys
        await keys.pulse.wait_for(lambda: keys.lost_at is None or isinstance(keys.problem, EtcdRefusalError))
        if keys.problem is not None:
            raise keys.problem
        await keys.wait_for(lambda: self._is_sound() or self._verdict is Verdict.FOREIGN or self._waits_for_others())
        async with patience(QUICK_REBUILD_SECONDS):
            await keys.wait_for(lambda: self._is_sound() or self._verdict is Verdict.FOREIGN)
        if self._verdict is Verdict.FOREIGN:
            raise self._foreign(f"with the id [{self._memory.cluster_uuid}], not the one in this etcd")
        if self._is_sound():
            await self._roster.replace_predecessor()
        else:  # it answers from what it remembers, as the nodes that kept running do
            self._unpublished |= {STATE + key for key in self._memory.values}
            revision = self._tagged(self._memory.bookmark.revision)
            self._publish(revision, {key: Entry(value, revision) for key, value in self._memory.lasting.items()})

    async def _swap(self, expected: Mapping[str, int], values: Values) -> int | None:
        keys = self._keys
        while True:
            await keys.wait_for(lambda: self._is_sound() and self._journal.is_clear)
            if not self._published.matches(expected):
                return None
            unchanged = {key: keys.revision_of(key) for key in (EPOCH, *(STATE + key for key in expected))}
            # With the proof, no restore can undo this edit without this node noticing.
            if await self._journal.commit(unchanged, {**values, **self._epochs.proof}, self._is_sound):
                await keys.wait_for(self._is_sound)
                if keys.revision_of(EPOCH) != unchanged[EPOCH]:
                    raise StoreUnavailableError("the cluster state was rebuilt while it was being changed")
                return self._published.revision

    async def _absorb(self, changed: Collection[str]) -> None:
        keys, before = self._keys, self._verdict
        self._unpublished.update(key for key in changed if key.startswith(STATE))
        self._verdict = self._epochs.judge()
        if before and self._verdict is Verdict.FOREIGN and before is not Verdict.FOREIGN:
            logger.error("etcd now holds another cluster of this name: serving from the last state")
        if before is Verdict.REBUILDING or (before and self._seconds_away() >= OUTAGE_SECONDS):
            self._roster.begin_grace()
        if not self._is_sound():
            return
        keys.was_restored = False
        epoch, bookmark = self._epochs.current, self._memory.bookmark
        assert epoch is not None
        if epoch.number != bookmark.epoch:
            self._epochs.warn_of_revivals()
            bookmark = replace(bookmark, epoch=epoch.number)
            self._unpublished.update(keys.under(STATE), (STATE + key for key in self._memory.values))
        bookmark = replace(bookmark, witnessed=self._epochs.witnessed, node_id=self._node_id)
        if not self._unpublished and bookmark.revision == keys.revision_of(HEAD):
            if bookmark != self._memory.bookmark:
                await self._memory.save(bookmark, {})
            return
        entries = {key.removeprefix(STATE): keys.entries.get(key) for key in self._unpublished}
        values = {key: entry and from_etcd(entry.value) for key, entry in entries.items()}
        await self._memory.save(
            replace(bookmark, revision=keys.revision_of(HEAD), endpoints=self._epochs.endpoints), values
        )
        self._unpublished.clear()
        self._publish(
            self._tagged(keys.revision_of(HEAD)),
            {
                key: entry and Entry(self._memory.values[key], self._tagged(entry.revision))
                for key, entry in entries.items()
            },
        )

    def _publish(self, revision: int, entries: Mapping[str, Entry | None]) -> None:
        self._published.publish(Changes(revision, self._roster.filtered(entries)))

    # Duties, each of which is repeated for as long as the node runs.

    async def _mend_epoch(self) -> None:
        def is_needed() -> bool:
            rebuilds = self._verdict is Verdict.REBUILDING and self._epochs.is_member
            return self._journal.is_clear and (rebuilds or self._verdict in (Verdict.EMPTY, Verdict.BEHIND))

        await self._keys.wait_for(is_needed)
        if self._verdict is Verdict.EMPTY:
            await self._epochs.found()
        elif self._verdict is Verdict.BEHIND:
            await self._epochs.call_for_reports()
        else:
            await self._epochs.rebuild()

    async def _tidy(self) -> None:
        await self._keys.wait_for(lambda: self._journal.is_abandoned)
        await self._journal.tidy()

    async def _take_vacancies(self) -> None:
        """In the order in which they were asked for: a node joins before it stands for election."""

        def vacant() -> list[str]:
            return [key for key in self._held if STATE + key not in self._keys.entries]

        await self._keys.wait_for(lambda: self._is_sound() and vacant())
        key = vacant()[0]
        expected = {STATE + key: ABSENT, EPOCH: self._keys.revision_of(EPOCH)}
        values = {STATE + key: self._held[key], HEAD: b""}
        await self._keys.swap(expected, values, self._is_sound, {STATE + key: self._lease.id})

    async def _witness(self) -> None:
        memory = self._memory
        await self._keys.wait_for(lambda: self._is_sound() and memory.bookmark.revision > memory.bookmark.witnessed)
        await self._epochs.witness(self._is_sound)
        await asyncio.sleep(WITNESS_SECONDS)

    async def _end_grace(self) -> None:
        await self._keys.wait_for(lambda: self._is_sound() and self._roster.spared)
        await asyncio.sleep(self._roster.grace_left)
        await self._keys.wait_for(self._is_sound)
        if not self._roster.grace_left:
            self._roster.give_up(list(self._roster.spared))

    async def _compact(self) -> None:
        """The master drops etcd's old history, which would otherwise grow until it hits etcd's quota."""
        revision, epoch = self._keys.revision, self._memory.bookmark.epoch
        await asyncio.sleep(self._settings.etcd_history)
        is_master = self._keys.value(STATE + MASTER_KEY) == self._held.get(MASTER_KEY, b"")
        if is_master and revision and epoch == self._memory.bookmark.epoch:
            with suppress(StoreUnavailableError):  # such as when another program has compacted further
                await self._keys.compact(revision)

    async def _stop(self, tasks: list[asyncio.Task[None]]) -> None:
        self._verdict = None  # no edit goes out once the others may have seen this node leave
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _is_sound(self) -> bool:
        return self._verdict is Verdict.SOUND and PENDING not in self._keys.entries

    def _waits_for_others(self) -> bool:
        return self._verdict is Verdict.REBUILDING and self._epochs.has_reported

    def _seconds_away(self) -> float:
        return 0 if self._keys.lost_at is None else time.monotonic() - self._keys.lost_at

    def _tagged(self, revision: int) -> int:
        return self._memory.bookmark.epoch << EPOCH_SHIFT | revision

    def _foreign(self, which: str) -> ForeignFolderError:
        return ForeignFolderError(
            f"the data folder [{self._settings.data_path}] belongs to another cluster, {which}. Start the node on an "
            "empty folder, or run `tamis detach` on this one to bring its indices along as dangling ones"
        )


async def _forever(duty: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await duty()
        except Exception as problem:
            logger.warning("%s", problem, exc_info=not isinstance(problem, TamisError))
            await asyncio.sleep(PROBE_SECONDS)
