"""Counts the open connections, and ends those on which a request's head has stalled."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Any

from aiohttp import web

from tamis.node.node import Node

IDLE_SECONDS = 3600  # between requests; a client's pool does not expect its connections to be closed soon


class Connection(web.RequestHandler):
    """By itself, aiohttp waits as long for the rest of a request's head as it does on an idle connection."""

    is_surplus = False  # it came when `http.max_connections` were open
    task: asyncio.Task[Any] | None = None  # of the request under way
    _awaits_head = True  # of the first request, or of one that has begun to arrive
    _is_overdue = False

    def data_received(self, data: bytes) -> None:
        if data and self.task is None:
            self._awaits_head = True
        super().data_received(data)

    def begin_request(self) -> None:
        self.task = asyncio.current_task()
        self._awaits_head = self._is_overdue = False

    def has_stalled(self) -> bool:
        """Whether it still awaits the head that it did when last asked."""
        was_overdue, self._is_overdue = self._is_overdue, self._awaits_head
        return was_overdue


class Server(web.Server):
    def __init__(
        self, node: Node, handle: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]], **options: Any
    ) -> None:
        super().__init__(handle)
        self._node = node
        self._options = options
        self._open: dict[Connection, asyncio.Transport] = {}

    def __call__(self) -> Connection:
        return Connection(self, loop=asyncio.get_running_loop(), keepalive_timeout=IDLE_SECONDS, **self._options)

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        assert isinstance(handler, Connection)
        handler.is_surplus = len(self._open) >= self._node.settings.max_connections
        self._open[handler] = transport
        self._node.http_usage.open += 1
        self._node.http_usage.opened += 1
        super().connection_made(handler, transport)

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        assert isinstance(handler, Connection)
        del self._open[handler]
        self._node.http_usage.open -= 1
        if handler.task is not None:
            self._node.tasks.cancel_within(handler.task)
        super().connection_lost(handler, exc)

    async def end_stalled(self) -> None:
        """One check of all connections now and then costs less than a timer for each request."""
        while (seconds := self._node.settings.read_timeout) < math.inf:
            await asyncio.sleep(seconds)
            for connection, transport in list(self._open.items()):
                if connection.has_stalled():
                    transport.abort()
