"""A node's window on the cluster: it follows the store, and changes it by compare-and-swap."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tamis.cluster.state import ClusterState, Record
from tamis.cluster.store import ABSENT, Store

logger = logging.getLogger(__name__)


class Edit(NamedTuple):
    """One transaction. It succeeds only if none of its keys has changed since the state that it was derived from."""

    put: Sequence[Record] = ()
    delete: Sequence[Record] = ()


class Cluster:
    """`apply` brings the node in line with a new state. Only then does that become `state`."""

    def __init__(self, store: Store, apply: Callable[[ClusterState], Awaitable[None]]) -> None:
        self.state = ClusterState()
        self._store = store
        self._apply = apply
        self._applied = asyncio.Condition()
        self._updating = asyncio.Lock()  # this node's edits queue rather than fail each other's swaps
        self._follower: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Returns once the present state is applied."""
        self._follower = asyncio.create_task(self._follow())
        await self._reach((await self._store.read()).revision)

    async def stop(self) -> None:
        if self._follower is not None:
            async with self._applied:  # never in the middle of applying a state
                self._follower.cancel()
            with suppress(asyncio.CancelledError):
                await self._follower

    async def update(self, derive: Callable[[ClusterState], Edit]) -> None:
        """Commits the edit, derived anew as often as it loses a race, and returns once this node has applied it."""
        async with self._updating:
            while True:
                state = self.state
                edit = derive(state)
                if not edit.put and not edit.delete:
                    return
                revision = await self.commit(state, edit)
                await self._reach(revision or state.revision + 1)
                if revision is not None:
                    return

    async def commit(self, state: ClusterState, edit: Edit) -> int | None:
        """One attempt that waits for nothing, as `apply` needs. Returns the new revision, or None if it lost a race."""
        values: dict[str, bytes | None] = {record.key: None for record in edit.delete}
        values |= {record.key: msgspec.json.encode(record) for record in edit.put}
        return await self._store.compare_and_swap({key: state.revisions.get(key, ABSENT) for key in values}, values)

    async def wait_for(self, condition: Callable[[], bool]) -> None:
        """The condition is tried now and after each new state."""
        async with self._applied:
            await self._applied.wait_for(condition)

    async def _reach(self, revision: int) -> None:
        await self.wait_for(lambda: self.state.revision >= revision)

    async def _follow(self) -> None:
        async for changes in self._store.watch():
            async with self._applied:
                state = self.state.after(changes)
                try:
                    await self._apply(state)
                except Exception:
                    logger.exception("Could not apply revision %d of the cluster state", state.revision)
                self.state = state
                self._applied.notify_all()
