"""Accepts connections. uvloop's own server takes one in each turn of the loop, which a busy node has too few of."""

import asyncio
import logging
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

logger = logging.getLogger(__name__)

BACKLOG = 4096
CONNECTIONS_PER_TURN = 256
PAUSE_SECONDS = 1.0


class Acceptor:
    def __init__(self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: dict[str, Any]) -> None:
        self._listener = listener
        self._protocol = protocol
        self._tls = tls
        self._loop = asyncio.get_running_loop()
        self._handshakes: set[asyncio.Task[None]] = set()
        self._resumption: asyncio.TimerHandle | None = None
        listener.setblocking(False)
        listener.listen(BACKLOG)
        self._resume()

    def close(self) -> None:
        self._loop.remove_reader(self._listener)
        self._listener.close()
        for pending in (*self._handshakes, self._resumption):
            if pending is not None:
                pending.cancel()

    def _resume(self) -> None:
        self._loop.add_reader(self._listener, self._accept)

    def _accept(self) -> None:
        for _ in range(CONNECTIONS_PER_TURN):
            try:
                connection, _ = self._listener.accept()
            except (BlockingIOError, ConnectionAbortedError):
                return
            except OSError as problem:  # such as too many open files
                logger.warning("Could not accept a connection: %s", problem)
                self._loop.remove_reader(self._listener)
                self._resumption = self._loop.call_later(PAUSE_SECONDS, self._resume)
                return
            handshake = self._loop.create_task(self._connect(connection))
            self._handshakes.add(handshake)
            handshake.add_done_callback(self._handshakes.discard)

    async def _connect(self, connection: socket.socket) -> None:
        with suppress(OSError):  # the client has left, stalled or spoken no TLS
            await self._loop.connect_accepted_socket(self._protocol, connection, **self._tls)
