"""Proxies on loopback that carry all traffic between nodes and to etcd, and can cut any of it in either direction."""

import asyncio
import struct
from contextlib import suppress

import msgspec

ETCD = "etcd"  # all its members, as one end of a link
GREETING_HEADER = struct.Struct("!4sHH")  # the transport's: magic, version, length


class Network:
    def __init__(self):
        self._cut = set()  # of (sender, receiver)
        self._resets = False
        self._healed = asyncio.Event()
        self._connections = {}  # the task that carries one -> its two ends

    def cut(self, links, resets):
        """A cut link either resets its connections, or holds their bytes back and delivers them when it heals."""
        self._cut, self._resets = set(links), resets
        self._healed.clear()
        for task, ends in self._connections.items():
            if self._must_reset(*ends):
                task.cancel()

    def heal(self):
        self._cut = set()
        self._healed.set()

    async def proxy(self, name, port, caller=None):
        """A listener that leads to `name` on `port`. Unless it is one caller's own, the greeting tells who calls."""

        async def accept(reader, writer):
            task = asyncio.current_task()
            self._connections[task] = (None, name)
            try:
                with suppress(OSError, EOFError, asyncio.CancelledError):
                    calling, greeting = (caller, b"") if caller else await _read_greeting(reader)
                    self._connections[task] = (calling, name)
                    if not self._must_reset(calling, name):
                        await self._carry(calling, name, port, greeting, reader, writer)
            finally:
                del self._connections[task]
                writer.close()

        return await asyncio.start_server(accept, "127.0.0.1", 0)

    async def close(self):
        for task in self._connections:
            task.cancel()
        await asyncio.gather(*self._connections)

    def _must_reset(self, one, other):
        return self._resets and bool({(one, other), (other, one)} & self._cut)

    async def _carry(self, caller, name, port, greeting, from_caller, to_caller):
        await self._until_open(caller, name)
        from_callee, to_callee = await asyncio.open_connection("127.0.0.1", port)
        to_callee.write(greeting)
        pumps = [
            asyncio.create_task(self._pump(caller, name, from_caller, to_callee)),
            asyncio.create_task(self._pump(name, caller, from_callee, to_caller)),
        ]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            to_callee.close()

    async def _pump(self, sender, receiver, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                await self._until_open(sender, receiver)
                writer.write(data)
                await writer.drain()
        await self._until_open(sender, receiver)  # news of a closed connection does not cross a cut either

    async def _until_open(self, sender, receiver):
        while (sender, receiver) in self._cut:
            await self._healed.wait()


def both_ways(one, others):
    return [link for other in others for link in ((one, other), (other, one))]


def port_of(listener):
    return listener.sockets[0].getsockname()[1]


async def _read_greeting(reader):
    header = await reader.readexactly(GREETING_HEADER.size)
    body = await reader.readexactly(GREETING_HEADER.unpack(header)[-1])
    return msgspec.msgpack.decode(body)["name"], header + body
