"""The master's loop: plan on the latest state, commit, and again. It never waits for a node or a recovery."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec

from tamis.cluster.allocation import housekeeping
from tamis.cluster.allocation.disks import DiskUsage
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.planner import plan
from tamis.cluster.disk_watch import DiskWatch
from tamis.cluster.patience import patience
from tamis.cluster.records import Record
from tamis.cluster.service import Cluster, Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.store import Pulse
from tamis.cluster.transport import Transport, action
from tamis.errors import TamisError
from tamis.settings import NodeSettings

T = TypeVar("T")

BATCH_SIZE = 100  # records; etcd takes 128 operations in a transaction
BATCHES_AT_ONCE = 16  # so that a round takes about one trip to the store, and a new index waits no longer for the next
RETRY_SECONDS = 0.5
BRIEF_SECONDS = 0.002  # a plan that takes longer is followed by a rest
LONGEST_REST_SECONDS = 0.1

logger = logging.getLogger(__name__)


class PendingTask(msgspec.Struct, frozen=True):
    """A batch of records that the master has planned and not yet committed."""

    source: str
    since: float  # seconds since 1970


class Progress(msgspec.Struct, frozen=True):
    revision: int = 0
    pending: list[PendingTask] = []


class Master:
    """Every node has one, through which it hears from the elected one. Only that one runs `lead`."""

    def __init__(
        self, cluster: Cluster, transport: Transport, disks: DiskWatch, settings: Callable[[], NodeSettings]
    ) -> None:
        self.pending: deque[PendingTask] = deque()
        self._cluster = cluster
        self._transport = transport
        self._disks = disks
        self._settings = settings
        self._usage: dict[str, DiskUsage] = {}
        self._planned = ClusterState()  # what the last round began with
        self._round_ended = Pulse()
        transport.serve(self)

    async def lead(self) -> None:
        """Runs until it is cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                prompt = asyncio.Event()
                tasks.create_task(self._watch_state(prompt))
                tasks.create_task(self._watch_disks(prompt))
                await self._allocate(prompt)
        finally:
            self._round_ended.notify()

    async def catch_up(self, timeout: float) -> Progress | None:
        """Waits for the master to act on all that this node knows, and for this node to see what it did."""
        async with patience(timeout):
            while True:
                state = self._cluster.state
                if state.master is not None:
                    with suppress(TamisError):
                        progress = await self._transport.call(state.master, _reach, state.revision)
                        await self.applied(progress.revision)
                        return progress
                await self._cluster.wait_for_change(state)
        return None

    async def acknowledge(self, timeout: float) -> bool:
        """Whether, in time, the master has acted on this node's changes and every node has applied them."""
        deadline = time.monotonic() + timeout
        return await self.catch_up(timeout) is not None and await self.all_apply(deadline - time.monotonic())

    async def all_apply(self, timeout: float) -> bool:
        """Whether, in time, every node that stays in the cluster has come as far as this one."""
        state, deadline = self._cluster.state, time.monotonic() + timeout

        async def applies(node: str) -> bool:
            with suppress(TamisError):
                await self._transport.call(node, _apply, state.revision, deadline)
                return True
            return node not in self._cluster.state.nodes

        return all(await asyncio.gather(*map(applies, state.nodes)))

    async def pending_tasks(self, timeout: float) -> list[PendingTask]:
        master = self._cluster.state.master
        if master is None:
            raise MasterNotDiscoveredError
        return await self._transport.call(master, _list_pending, None, time.monotonic() + timeout)

    async def applied(self, revision: int) -> None:
        await self._cluster.wait_for(lambda: self._cluster.state.revision >= revision)

    async def acted_on(self, revision: int) -> Progress:
        await self.applied(revision)
        cluster, asked = self._cluster, self._cluster.state

        def has_acted() -> bool:
            return self._planned is asked or self._planned is cluster.state or self._planned.revision > asked.revision

        await self._round_ended.wait_for(lambda: has_acted() or not cluster.is_master_in(cluster.state))
        return Progress(self._cluster.state.revision, list(self.pending))

    async def _allocate(self, prompt: asyncio.Event) -> None:
        since = time.time()
        layout: Layout | None = None
        judged_usage = self._usage
        while True:
            prompt.clear()
            state, usage, began = self._cluster.state, self._usage, time.monotonic()
            try:
                settings = self._settings()
                layout = layout.following(state, settings, usage) if layout else Layout(state, settings, usage, since)
                records, next_due = plan(layout, time.time())
                indices = list(housekeeping.changed_indices(layout, disks_are_fresh=usage is not judged_usage))
                edits = list(_batches([*records, *indices], housekeeping.remains(layout)))
                spent = time.monotonic() - began
                await self._commit(state, edits)
                judged_usage = usage
            except Exception as problem:
                logger.warning("Could not allocate shards: %s", problem, exc_info=not isinstance(problem, TamisError))
                layout, spent, next_due = None, 0, time.time() + RETRY_SECONDS
            self._planned = state
            self._round_ended.notify()
            if spent > BRIEF_SECONDS:  # the loop also serves requests, and what comes meanwhile is planned together
                await asyncio.sleep(min(3 * spent, LONGEST_REST_SECONDS))
            async with patience(next_due - time.time()):
                await prompt.wait()

    async def _commit(self, state: ClusterState, edits: list[Edit]) -> None:
        """A batch that loses a race is planned again on the state that beat it."""
        now, newest = time.time(), 0
        self.pending.extend(PendingTask(f"allocation of [{len(e.put) + len(e.delete)}] records", now) for e in edits)
        try:
            for wave in _in_groups(edits, BATCHES_AT_ONCE):
                for revision in await asyncio.gather(*(self._cluster.commit(state, edit) for edit in wave)):
                    newest = max(newest, revision or 0)
                    self.pending.popleft()
        finally:
            self.pending.clear()
        await self.applied(newest)

    async def _watch_state(self, prompt: asyncio.Event) -> None:
        while True:
            prompt.set()
            await self._cluster.wait_for_change(self._cluster.state)

    async def _watch_disks(self, prompt: asyncio.Event) -> None:
        while True:
            state = self._cluster.state
            measured = await self._disks.measure(node for node in state.nodes.values() if node.holds_data)
            self._usage = {node: usage for node, usage in (self._usage | measured).items() if node in state.nodes}
            prompt.set()
            async with patience(max(self._settings().info_update_interval, 1)):
                await self._nodes_or_settings_change(state)

    async def _nodes_or_settings_change(self, since: ClusterState) -> None:
        def parts(state: ClusterState) -> object:
            return state.nodes, state.cluster, state.transient

        await self._cluster.wait_for(lambda: parts(self._cluster.state) != parts(since))


class MasterNotDiscoveredError(TamisError):
    type = "master_not_discovered_exception"
    status = 503

    def __init__(self) -> None:
        super().__init__("the cluster has no master")


def _batches(put: Sequence[Record], delete: Sequence[Record]) -> Iterator[Edit]:
    yield from (Edit(put=batch, as_master=True) for batch in _in_groups(put, BATCH_SIZE))
    yield from (Edit(delete=batch, as_master=True) for batch in _in_groups(delete, BATCH_SIZE))


def _in_groups(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@action(cancellable=True)
async def _reach(master: Master, revision: int) -> Progress:
    return await master.acted_on(revision)


@action(cancellable=True)
async def _apply(master: Master, revision: int) -> None:
    await master.applied(revision)


@action()
async def _list_pending(master: Master, _question: None) -> list[PendingTask]:
    return list(master.pending)
