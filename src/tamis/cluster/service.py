"""A node's window on the cluster: it follows the store, and changes it by compare-and-swap."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tamis.cluster.patience import patience
from tamis.cluster.records import MASTER_KEY, Record, new_id
from tamis.cluster.state import ClusterState
from tamis.cluster.store import ABSENT, Changes, Pulse, Store
from tamis.errors import TamisError

logger = logging.getLogger(__name__)


class NotMasterError(TamisError):
    type = "not_master_exception"
    status = 503


class Edit(NamedTuple):
    """One transaction. It succeeds only if none of its keys has changed since the state that it was derived from."""

    put: Sequence[Record] = ()
    delete: Sequence[Record] = ()
    as_master: bool = False  # and only if this node has been the master ever since

    @property
    def values(self) -> dict[str, bytes | None]:
        deleted: dict[str, bytes | None] = {record.key: None for record in self.delete}
        return deleted | {record.key: msgspec.json.encode(record) for record in self.put}


class Cluster:
    """`apply` brings the node in line with a new state. Only then does that become `state`."""

    def __init__(self, store: Store, apply: Callable[[ClusterState], Awaitable[None]]) -> None:
        self.state = ClusterState()
        self.incarnation = new_id()
        self.on_state: Callable[[ClusterState], None] = lambda _: None  # called before anyone can act on it
        self._store = store
        self._apply = apply
        self._applying = asyncio.Lock()
        self._applied = Pulse()
        self._updating = asyncio.Lock()  # this node's edits queue rather than fail each other's swaps
        self._follower: asyncio.Task[None] | None = None

    def is_master_in(self, state: ClusterState) -> bool:
        return state.master is not None and state.election[""].incarnation == self.incarnation

    async def start(self) -> None:
        """Returns once the present state is applied."""
        watch = self._store.watch()
        await self.advance(await anext(watch))
        self._follower = asyncio.create_task(self._follow(watch))

    async def stop(self) -> None:
        if self._follower is not None:
            async with self._applying:  # never in the middle of applying a state
                self._follower.cancel()
            with suppress(asyncio.CancelledError):
                await self._follower

    async def update(self, derive: Callable[[ClusterState], Edit]) -> None:
        """Commits the edit, derived anew as often as it loses a race, and returns once this node has applied it."""
        async with self._updating:
            await self.update_unqueued(derive)

    async def update_unqueued(self, derive: Callable[[ClusterState], Edit]) -> None:
        """For a caller that makes one edit at a time, to keys of its own: users' edits need not wait for it."""
        while not await self._attempt(self.state, derive(self.state)):
            pass

    async def commit(self, state: ClusterState, edit: Edit) -> int | None:
        """One attempt that does not wait to be applied. Returns the new revision, or None if it lost a race."""
        values = edit.values
        expected = {key: state.revisions.get(key, ABSENT) for key in values}
        if edit.as_master:
            if not self.is_master_in(state):
                raise NotMasterError("this node is no longer the master")
            expected[MASTER_KEY] = state.revisions[MASTER_KEY]
        return await self._store.compare_and_swap(expected, values)

    async def wait_for(self, condition: Callable[[], bool]) -> None:
        """The condition is tried now and after each new state."""
        await self._applied.wait_for(condition)

    async def reach(self, revision: int, seconds: float) -> bool:
        """Whether that revision is applied within that time."""
        async with patience(seconds):
            await self.wait_for(lambda: self.state.revision >= revision)
        return self.state.revision >= revision

    async def wait_for_change(self, state: ClusterState) -> None:
        """Nodes can leave without a new revision."""
        await self.wait_for(lambda: self.state is not state)

    async def _attempt(self, state: ClusterState, edit: Edit) -> bool:
        if not edit.put and not edit.delete:
            return True
        revision = await self.commit(state, edit)
        if revision is None:
            await self.wait_for_change(state)
            return False
        await self.wait_for(lambda: self.state.revision >= revision)
        return True

    async def _follow(self, watch: AsyncIterator[Changes]) -> None:
        try:
            async for changes in watch:
                await self.advance(changes)
        except Exception:  # such as a record from a later release
            logger.critical("This node cannot read the cluster state, and follows it no further", exc_info=True)

    async def advance(self, changes: Changes) -> None:
        async with self._applying:
            state = self.state.after(changes)
            try:
                await self._apply(state)
            except Exception:
                logger.exception("Could not apply revision %d of the cluster state", state.revision)
            self.state = state
            self.on_state(state)
            self._applied.notify()
