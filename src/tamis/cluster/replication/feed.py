"""The primary's end of one replica: brings it up to date from wherever it is, and keeps it so."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tamis.cluster.replication import actions
from tamis.cluster.replication.messages import BrokenLinkError, Entries, Greeting, Link, Manifests, Parcel
from tamis.cluster.replication.shipments import Shipment, parcels
from tamis.cluster.shard_record import Cause
from tamis.cluster.store import Pulse
from tamis.cluster.transport import NodeUnreachableError
from tamis.errors import CorruptFileError, TamisError
from tamis.shard.commit import Commit
from tamis.shard.errors import ShardUnavailableError
from tamis.shard.log_file import Entry
from tamis.shard.mirror import Holdings
from tamis.shard.terms import StaleTermError

if TYPE_CHECKING:
    from tamis.cluster.replication.primary import Primary

BATCH_BYTES = 4 << 20
MAX_QUEUED_BYTES = 16 << 20  # for a replica that writes do not wait for; it reads the rest from the log
APPEND_SECONDS = 30.0  # for a replica whose node answers, but whose disk does not
RECONNECT_SECONDS = 0.5

logger = logging.getLogger(__name__)


class Feed:
    """Once the replica `is_counted`, nothing is acknowledged without it until the record has dropped it.

    A feed that fails asks for that, and meanwhile tries again: the cluster state may be what is out of reach.
    """

    def __init__(self, primary: "Primary", node: str, incarnation: str, is_counted: bool) -> None:
        self.node = node
        self.incarnation = incarnation
        self.is_counted = is_counted
        self.link: Link | None = None
        self.received = self.durable = -1  # sequence numbers
        self.excused = -1  # what was written before it was counted, and so holds nothing up
        self.shown = -1  # the number of the shipment that it has installed
        self.visible = -1  # the last operation that it shows
        self.promised_at = -math.inf  # when the last message was sent that it has answered
        self.lease_until = -math.inf  # of what it was lent
        self.shipment_changed = Pulse()

        self._wake = Pulse()
        self._primary, self._site, self._shard = primary, primary.site, primary.shard
        self._files: set[str] = set()
        self._queue: deque[Entry] = deque()
        self._queued_bytes = 0
        self._queue_floor = -1  # every entry above it passes through the queue
        self._sent_mapping: bytes | None = None
        self._wanted_durable = -1
        self._wanted_promise_at = -math.inf
        self._removal: asyncio.Future[None] | None = None
        self._is_closed = False
        self._task = asyncio.create_task(self._run())

    def close(self) -> None:
        self._is_closed = True  # a task group that is already failing swallows the cancellation
        self._task.cancel()
        self._withdraw_removal()

    def enqueue(self, entry: Entry) -> None:
        if entry.last_seq_no <= self._queue_floor:
            return
        self._queue.append(entry)
        self._queued_bytes += len(entry.operations)
        if self._queued_bytes > MAX_QUEUED_BYTES and not (self.is_counted and self.link):
            self._restart_queue(entry.last_seq_no)
        self._wake.notify()

    def want_durable(self, seq_no: int) -> None:
        if seq_no > max(self.durable, self._wanted_durable):
            self._wanted_durable = seq_no
            self._wake.notify()

    def want_promise(self, since: float) -> None:
        if since > max(self.promised_at, self._wanted_promise_at):
            self._wanted_promise_at = since
            self._wake.notify()

    async def _run(self) -> None:
        while not self._is_closed:
            failure = None
            try:
                await self._converse()
            except* StaleTermError:
                self._primary.close()
            except* Exception as failures:
                failure = failures.exceptions[0]
            self.link = None
            if failure is not None:
                await self._ask_for_removal(failure)
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _converse(self) -> None:
        if not self.is_counted:
            await self._primary.progress.wait_for(lambda: self._primary.is_serving)
        link = self._primary.new_link()
        revision = 0 if self.is_counted else self._site.state.revisions[self._primary.record.key]
        greeting = Greeting(link, self._primary.node, self._shard.terms, revision)
        holdings = await self._site.transport.call(self.node, actions.greet, greeting)
        if self.is_counted and holdings.max_seq_no < max(self.durable, self._shard.built_seq_no):
            raise TamisError("the copy lacks operations that every in-sync copy must have")
        self.link, self._files, self._sent_mapping, self.shown = link, holdings.files, None, -1
        self._restart_queue(self._shard.max_seq_no)
        self._note_received(holdings.max_seq_no, holdings.max_seq_no)
        if self._is_beyond_log(holdings):
            await self._send_commit(link)
        self._withdraw_removal()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._send_log(link))
            tasks.create_task(self._send_files(link, holdings.checkpoint))
            if self.node not in self._primary.record.in_sync:
                await self._primary.admit(self)

    def _is_beyond_log(self, holdings: Holdings) -> bool:
        """An empty copy takes files rather than the log, since it needs the files in any case."""
        is_empty = holdings.max_seq_no < 0 <= self._shard.built_seq_no
        return is_empty or holdings.max_seq_no + 1 < self._shard.first_logged_seq_no

    async def _ask_for_removal(self, error: Exception) -> None:
        if isinstance(error, NodeUnreachableError) and self.node in self._primary.record.in_sync:
            await self._site.isolation.rule_out()
        if self._is_closed:
            return
        if isinstance(error, CorruptFileError):
            self._primary.report_damage(error)
        if self._removal is None or self._removal.done():
            unexpected = None if isinstance(error, TamisError) else error
            logger.info("The copy of %s on [%s] failed: %s", self._shard.id, self.node, error, exc_info=unexpected)
            is_passing = isinstance(error, NodeUnreachableError | ShardUnavailableError)
            cause = Cause.NODE_UNREACHABLE if is_passing else Cause.ALLOCATION_FAILED
            self._removal = self._primary.remove(self, cause, str(error))

    def _withdraw_removal(self) -> None:
        if self._removal is not None:
            self._removal.cancel()
        self._removal = None

    # The log

    async def _send_log(self, link: Link) -> None:
        while True:
            if self.received < self._queue_floor:
                await self._send_logged(link, self._shard.read_log(self.received, self._queue_floor))
            elif self._queue or self.durable < self._wanted_durable <= self.received:
                await self._append(link, _take_batch(self._dequeue()))
            elif self.promised_at < self._wanted_promise_at:
                await self._ask_for_promise(link)
            else:
                await self._wake.next()

    async def _send_logged(self, link: Link, logged: Iterator[Entry]) -> None:
        while entries := await self._site.file_threads.run(_take_batch, logged):
            if not self.is_counted:
                await self._site.outgoing.pace(sum(len(entry.operations) for entry in entries))
            await self._append(link, entries)

    async def _append(self, link: Link, entries: list[Entry]) -> None:
        received = entries[-1].last_seq_no if entries else self.received
        sync = self._shard.settings.sync_on_request or self.durable < self._wanted_durable
        message, sent_at = Entries(link, list(map(self._abridged, entries)), sync), time.monotonic()
        durable = await self._site.transport.call(self.node, actions.append, message, sent_at + APPEND_SECONDS)
        self.promised_at = sent_at
        self._note_received(received, durable)

    async def _ask_for_promise(self, link: Link) -> None:
        sent_at = time.monotonic()
        answer = await self._site.batches.ask(self.node, actions.promise, link)
        if answer is not True:
            raise answer or BrokenLinkError(link)
        self.promised_at = sent_at
        self._primary.progress.notify()

    def _abridged(self, entry: Entry) -> Entry:
        if entry.mapping is None or entry.mapping == self._sent_mapping:
            return entry.with_mapping(None)
        self._sent_mapping = entry.mapping
        return entry

    def _dequeue(self) -> Iterator[Entry]:
        while self._queue:
            entry = self._queue.popleft()
            self._queued_bytes -= len(entry.operations)
            if entry.last_seq_no > self.received:
                yield entry

    def _restart_queue(self, floor: int) -> None:
        self._queue.clear()
        self._queued_bytes, self._queue_floor = 0, floor

    def _note_received(self, received: int, durable: int) -> None:
        self.received, self.durable = received, durable
        self._primary.review()

    # The files

    async def _send_commit(self, link: Link) -> None:
        assert not self.is_counted, "the log reaches every in-sync copy"
        published = self._shard.published
        built, commit = await self._site.file_threads.run(self._shard.snapshot)
        await self._ship(link, Shipment(0, built, published), commit)
        self._note_received(commit.manifest.checkpoint, commit.manifest.checkpoint)

    async def _send_files(self, link: Link, installed_checkpoint: int) -> None:
        """A replica may have installed more from an earlier primary than this one has yet built."""
        primary, shard = self._primary, self._shard
        await primary.progress.wait_for(lambda: primary.is_serving)
        while True:
            await self.shipment_changed.wait_for(
                lambda: self.shown < primary.shipment().number and shard.built_seq_no >= installed_checkpoint
            )
            shipment = primary.shipment()
            await self._await_received(shipment.checkpoint)
            await self._ship(link, shipment)
            del shipment  # it keeps removed files on the disk

    async def _await_received(self, seq_no: int) -> None:
        await self._primary.progress.wait_for(lambda: self.received >= seq_no)

    async def _ship(self, link: Link, shipment: Shipment, commit: Commit | None = None) -> None:
        site, plan = self._site, None
        if self.shown < 0 and not self.is_counted:
            plan = shipment.plan(self._files)
            await site.file_threads.run(shipment.verify, self._files)
        revision = site.state.revisions.get(f"indices/{self._shard.id.index}", 0)
        manifests = Manifests(shipment.built.manifest, shipment.published.manifest, revision, commit)
        for chunks, is_last in parcels(shipment.files(self._files)):
            throttled = 0 if self.is_counted else await site.outgoing.pace(sum(len(chunk.data) for chunk in chunks))
            parcel = Parcel(link, plan, throttled, chunks, manifests if is_last else None)
            await site.transport.call(self.node, actions.deliver, parcel)
            plan = None
        self._files, self.shown = shipment.names(), shipment.number
        self.visible = shipment.published.manifest.checkpoint
        self._primary.progress.notify()


def _take_batch(entries: Iterator[Entry]) -> list[Entry]:
    batch, size = [], 0
    for entry in entries:
        batch.append(entry)
        if (size := size + len(entry.operations)) >= BATCH_BYTES:
            break
    return batch
