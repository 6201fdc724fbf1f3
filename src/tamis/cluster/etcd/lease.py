"""A node's lease. It is renewed on a thread of its own, where a busy event loop cannot starve it."""

import asyncio
import secrets
import threading
import time
from contextlib import aclosing, suppress

import msgspec

from tamis.cluster.etcd.gateway import Gateway
from tamis.errors import TamisError
from tamis.settings import NodeSettings

RENEWALS_PER_TTL = 8
HUNG_SECONDS = 30  # a node whose loop has stood still for this long is no use to the others


class _Remainder(msgspec.Struct):
    TTL: int = 0  # seconds; -1 once the lease is gone


class Lease:
    """The node chooses the id, so that a lost lease is granted again as the same one, though without its keys."""

    def __init__(self, settings: NodeSettings) -> None:
        self.id = 1 + secrets.randbits(62)
        self.seconds = settings.etcd_lease_ttl
        self._settings = settings
        self._node_loop = asyncio.get_running_loop()
        self._node_seen_at = time.monotonic()
        self._ending = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._keep()), name="tamis-lease", daemon=True)
        self._thread.start()

    async def end(self) -> None:
        """Revokes it, if etcd answers."""
        self._ending.set()
        await asyncio.to_thread(self._thread.join)

    async def _keep(self) -> None:
        async with aclosing(Gateway(self._settings)) as gateway:
            while True:
                self._node_loop.call_soon_threadsafe(self._see_node)
                if time.monotonic() - self._node_seen_at < HUNG_SECONDS:
                    await self._renew(gateway)
                if self._ending.wait(self.seconds / RENEWALS_PER_TTL):  # nothing else runs on this loop
                    break
            await self._revoke(gateway)

    async def _renew(self, gateway: Gateway) -> None:
        for _ in self._settings.etcd_endpoints:
            with suppress(TamisError):  # whoever follows the keys reports outages
                # Asking first keeps a node that can send but not hear from holding its lease for ever.
                if (await gateway.call("lease/timetolive", {"ID": self.id}, _Remainder)).TTL < 0:
                    await gateway.call("lease/grant", {"ID": self.id, "TTL": round(self.seconds)}, object)
                else:
                    await gateway.call("lease/keepalive", {"ID": self.id}, object)
                return

    async def _revoke(self, gateway: Gateway) -> None:
        for _ in self._settings.etcd_endpoints:
            with suppress(TamisError):
                await gateway.call("lease/revoke", {"ID": self.id}, object)
                return

    def _see_node(self) -> None:
        self._node_seen_at = time.monotonic()
