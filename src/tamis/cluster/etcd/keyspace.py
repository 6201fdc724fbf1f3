"""One cluster's keys in etcd: mirrored by a watch, and changed by transactions that wait out its failures."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any
from urllib.parse import quote

import msgspec

from tamis.cluster.etcd.gateway import EtcdRefusalError, Gateway
from tamis.cluster.etcd.lineage import Header, Lineage, read_header, read_lineage
from tamis.cluster.store import Changes, Entry, Mirror, Pulse, StoreUnavailableError, Values
from tamis.errors import TamisError

logger = logging.getLogger(__name__)

PROBE_SECONDS = 1.0
RETRY_SECONDS = 0.2
LISTING_SECONDS = 30.0
COMPLAINT_SECONDS = 10.0
NO_LEASE = 0


class _KeyValue(msgspec.Struct):
    key: bytes
    mod_revision: int
    value: bytes = b""


class _Range(msgspec.Struct):
    header: Header
    kvs: list[_KeyValue] = []


class _Event(msgspec.Struct):
    kv: _KeyValue
    type: str = "PUT"


class _Watched(msgspec.Struct):
    events: list[_Event] = []
    canceled: bool = False  # as when the revisions that it has yet to send were compacted


class _Outcome(msgspec.Struct):
    header: Header
    succeeded: bool = False


class Keyspace(Mirror):
    """`absorb` is told which keys have changed, before anyone who waits for them."""

    def __init__(
        self, gateway: Gateway, cluster_name: str, absorb: Callable[[Collection[str]], Awaitable[None]]
    ) -> None:
        super().__init__({})
        self.lost_at: float | None = time.monotonic()  # since when etcd has been out of reach
        self.problem: TamisError | None = None  # and why
        self.was_restored = False  # since the store last cleared this
        self._lineage: Lineage | None = None
        self._gateway = gateway
        self._absorb = absorb
        self._absorbing = False
        self._listed_at = 0.0  # when the last listing was asked for
        self._prefix = f"/tamis/{quote(cluster_name, safe='')}/".encode()
        self._everything = {"key": self._prefix, "range_end": self._prefix[:-1] + b"0"}  # "0" follows "/"
        self.pulse = Pulse()

    def value(self, key: str) -> bytes | None:
        return self.entries[key].value if key in self.entries else None

    def under(self, prefix: str) -> list[str]:
        return [key for key in self.entries if key.startswith(prefix)]

    async def wait_for(self, condition: Callable[[], object]) -> None:
        """Until the mirror is up to date and the condition holds."""
        await self.pulse.wait_for(lambda: self.lost_at is None and not self._absorbing and condition())

    async def swap(
        self,
        expected: Mapping[str, int],
        values: Values,
        gate: Callable[[], bool] = lambda: True,
        leases: Mapping[str, int] = {},
    ) -> bool:
        """One transaction, tried until its outcome is in the mirror. It is sent only while `gate` holds."""
        request = {
            "compare": [{"key": self._full(k), "target": "MOD", "mod_revision": r} for k, r in expected.items()],
            "success": [self._operation(key, value, leases.get(key, NO_LEASE)) for key, value in values.items()],
        }
        maybe_written = False
        while True:
            await self.wait_for(gate)
            if not self.matches(expected):
                return maybe_written and all(self.value(key) == value for key, value in values.items())
            try:
                if await self._transact(request, values):
                    return True
            except StoreUnavailableError:
                maybe_written = True
                await asyncio.sleep(RETRY_SECONDS)

    async def compact(self, revision: int) -> None:
        await self._gateway.call("kv/compaction", {"revision": revision}, object)

    async def follow(self) -> None:
        """Lists and watches, and starts again after any failure. That also covers compaction and a restored etcd."""
        complain_at = 0.0
        while True:
            try:
                await self._list()
                await self._watch_while_answered()
            except TamisError as problem:
                self.problem, now = problem, time.monotonic()
                self.lost_at = self.lost_at or now
                self.pulse.notify()
                if now >= max(complain_at, self.lost_at + PROBE_SECONDS):
                    logger.warning("Waiting for etcd: %s", problem)
                    complain_at = now + COMPLAINT_SECONDS
                await asyncio.sleep(PROBE_SECONDS if isinstance(problem, EtcdRefusalError) else RETRY_SECONDS)

    async def _transact(self, request: Mapping[str, Any], values: Values) -> bool:
        before = self.revision
        outcome = await self._gateway.call("kv/txn", request, _Outcome)
        answered_at = time.monotonic()

        def is_mirrored() -> bool:
            if not outcome.succeeded:
                return self.revision != before
            # Deleting only what is absent makes no revision.
            is_done = all(value is None and key not in self.entries for key, value in values.items())
            return is_done or self.revision >= outcome.header.revision

        await self.wait_for(lambda: is_mirrored() or self._listed_at > answered_at)  # a restored etcd may never have it
        return outcome.succeeded

    async def _list(self) -> None:
        lineage = await read_lineage(self._gateway, self._prefix)  # first: it finds a member that answers in good time
        self.was_restored |= self._lineage is not None and not lineage.continues(self._lineage)
        self._lineage = lineage
        asked_at = time.monotonic()
        listing = await self._gateway.call("kv/range", self._everything, _Range, LISTING_SECONDS)
        self._listed_at = asked_at
        entries = {self._short(kv): Entry(kv.value, kv.mod_revision) for kv in listing.kvs}
        await self._take(Changes(listing.header.revision, self.changes_to(entries)))

    async def _watch_while_answered(self) -> None:
        watching = asyncio.create_task(self._watch())
        endpoint, checked = self._gateway.endpoint, self.revision
        try:
            while not (await asyncio.wait([watching], timeout=PROBE_SECONDS))[0]:
                latest = (await read_header(self._gateway, self._prefix)).revision
                if self._gateway.endpoint != endpoint:
                    raise StoreUnavailableError(f"etcd at [{endpoint}] has failed a call")
                if latest > max(checked, self.revision) and not self._absorbing:
                    await self._check_watch()
                    checked = latest
            await watching
        finally:
            watching.cancel()
            await asyncio.gather(watching, return_exceptions=True)

    async def _watch(self) -> None:
        request = {"create_request": self._everything | {"start_revision": self.revision + 1}}
        async for messages in self._gateway.stream("watch", request, _Watched):
            if any(message.canceled for message in messages):
                raise StoreUnavailableError("etcd has cancelled the watch")
            if events := [event for message in messages for event in message.events]:
                entries = {
                    self._short(event.kv): Entry(event.kv.value, event.kv.mod_revision) if event.type == "PUT" else None
                    for event in events
                }
                await self._take(Changes(events[-1].kv.mod_revision, entries))

    async def _check_watch(self) -> None:
        """etcd is ahead of the mirror. Either other programs write to it, or a firewall has dropped the watch."""
        before = self.revision
        await asyncio.sleep(PROBE_SECONDS)
        if self.revision == before:
            newer = self._everything | {"min_mod_revision": before + 1, "keys_only": True, "limit": 1}
            if (await self._gateway.call("kv/range", newer, _Range)).kvs and self.revision == before:
                raise StoreUnavailableError("the watch of etcd has stalled")

    async def _take(self, changes: Changes) -> None:
        self._absorbing = True
        self.publish(changes)
        await self._absorb(changes.entries.keys())
        self._absorbing, self.lost_at, self.problem = False, None, None
        self.pulse.notify()

    def _operation(self, key: str, value: bytes | None, lease: int) -> dict[str, Any]:
        if value is None:
            return {"request_delete_range": {"key": self._full(key)}}
        return {"request_put": {"key": self._full(key), "value": value, "lease": lease}}

    def _full(self, key: str) -> bytes:
        return self._prefix + key.encode()

    def _short(self, kv: _KeyValue) -> str:
        return kv.key.removeprefix(self._prefix).decode()
