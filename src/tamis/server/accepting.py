"""Accepts connections. uvloop's own server takes one in each turn of the loop, which a busy node has too few of."""

import asyncio
import logging
import socket
from collections.abc import Callable

logger = logging.getLogger(__name__)

BACKLOG = 4096
CONNECTIONS_PER_TURN = 256
PAUSE_SECONDS = 1.0


class Acceptor:
    def __init__(self, listener: socket.socket, admit: Callable[[socket.socket], None]) -> None:
        self._listener = listener
        self._admit = admit
        self._loop = asyncio.get_running_loop()
        self._resumption: asyncio.TimerHandle | None = None
        listener.setblocking(False)
        listener.listen(BACKLOG)
        self._resume()

    def close(self) -> None:
        self._loop.remove_reader(self._listener)
        self._listener.close()
        if self._resumption is not None:
            self._resumption.cancel()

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
            self._admit(connection)
