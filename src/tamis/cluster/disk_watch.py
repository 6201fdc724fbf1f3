"""Asks the nodes how full their disks are."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable

from tamis.cluster.allocation.disks import DiskUsage
from tamis.cluster.records import NodeRecord
from tamis.cluster.transport import Transport, action
from tamis.errors import TamisError

TIMEOUT_SECONDS = 15.0

logger = logging.getLogger(__name__)


class DiskWatch:
    def __init__(self, transport: Transport, measure_own: Callable[[], Awaitable[DiskUsage]]) -> None:
        self.measure_own = measure_own
        self._transport = transport
        transport.serve(self)

    async def measure(self, nodes: Iterable[NodeRecord]) -> dict[str, DiskUsage]:
        """By node id. A node that does not answer is left out."""
        usage: dict[str, DiskUsage] = {}

        async def ask(node: NodeRecord) -> None:
            try:
                usage[node.id] = await self._transport.call(node.id, _measure, None, time.monotonic() + TIMEOUT_SECONDS)
            except TamisError as problem:
                logger.info("Could not measure the disk of [%s]: %s", node.name, problem.reason)

        await asyncio.gather(*map(ask, nodes))
        return usage


@action()
async def _measure(watch: DiskWatch, _question: None) -> DiskUsage:
    return await watch.measure_own()
