"""Makes a change that one node has acknowledged hold on whichever node is asked next.

Every node follows the store by itself, a moment apart. So the node that made the change tells the others its revision,
and they hold new requests back until they have applied it. Hearing is quick even on a node that is slow to apply.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from tamis.cluster.service import Cluster
from tamis.cluster.transport import NodeUnreachableError, Transport, action

TELLING_SECONDS = 1.0  # after which a node that has not heard is left to find out from the store
CATCHING_UP_SECONDS = 5.0  # after which a node that is cut off from the store serves with what it knows


class Announcements:
    def __init__(self, cluster: Cluster, transport: Transport) -> None:
        self._cluster = cluster
        self._transport = transport
        self._revision = 0  # the latest that was announced and may not be applied yet
        self._awaited_until = 0.0
        self.on_note: Callable[[int], None] = lambda _: None
        transport.serve(self)

    @property
    def is_behind(self) -> bool:
        return self._cluster.state.revision < self._revision

    async def announce(self) -> None:
        """Tells every node how far this one has come."""
        state = self._cluster.state
        deadline = time.monotonic() + TELLING_SECONDS

        async def tell(node_id: str) -> None:
            with suppress(NodeUnreachableError):
                await self._transport.call(node_id, _hear, state.revision, deadline)

        await asyncio.gather(*map(tell, state.nodes))

    async def catch_up(self) -> None:
        """Call before serving a request, if `is_behind`."""
        revision = self._revision
        if not await self._cluster.reach(revision, self._awaited_until - time.monotonic()):
            self._revision = 0

    def note(self, revision: int) -> None:
        if revision > max(self._revision, self._cluster.state.revision):
            self._revision, self._awaited_until = revision, time.monotonic() + CATCHING_UP_SECONDS
            self.on_note(revision)


@action()
async def _hear(announcements: Announcements, revision: int) -> None:
    announcements.note(revision)
