"""Serves a connection's requests one after the other, in one task, and ends the connections that stall."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

from tamis.api.elastic.app import error_reply
from tamis.api.router import Reply
from tamis.cluster.patience import patience
from tamis.node.node import Node
from tamis.server.parsing import HttpRequest, RequestParser
from tamis.server.replies import PIECE_BYTES, encode_head

IDLE_SECONDS = 3600  # between requests; a client's pool does not expect its connections to be closed soon
LINGER_SECONDS = 10  # for a client that has been refused to finish sending
READ_AHEAD_BYTES = 1 << 20

Handler = Callable[["Connection", HttpRequest], Awaitable[Reply]]


class Server:
    """The open connections of a process. Called, it makes one."""

    def __init__(self, node: Node, handle: Handler) -> None:
        self.node = node
        self.handle = handle
        self.connections: set[Connection] = set()  # also those whose clients have gone, while their writes go on
        self.is_closing = False

    def __call__(self) -> "Connection":
        return Connection(self)

    async def end_stalled(self) -> None:
        """One check of all connections now and then costs less than a timer for each request."""
        while True:
            await asyncio.sleep(min(self.node.settings.read_timeout, IDLE_SECONDS))
            now = time.monotonic()
            for connection in self.connections:
                if connection.deadline < now:
                    connection.transport.abort()

    async def close(self, grace_seconds: float) -> None:
        """Lets the requests under way finish."""
        self.is_closing = True
        for connection in self.connections:
            if connection.deadline < math.inf:
                connection.transport.close()
        if self.connections:
            _, late = await asyncio.wait([each.task for each in self.connections], timeout=grace_seconds)
            for task in late:
                task.cancel()
            await asyncio.gather(*late, return_exceptions=True)


class Connection(asyncio.Protocol):
    transport: asyncio.Transport
    task: asyncio.Task[None]
    is_surplus: bool  # it came when `http.max_connections` were open

    def __init__(self, server: Server) -> None:
        self._server = server
        self._node = server.node
        self._loop = asyncio.get_running_loop()
        self.deadline = time.monotonic() + self._node.settings.read_timeout  # for the next head; none during a request
        self._parser = RequestParser()
        self._received: deque[bytes] = deque()
        self._received_bytes = 0
        self._can_write = True
        self._is_lost = False
        self._change: asyncio.Future[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        usage = self._node.http_usage
        self.transport = cast(asyncio.Transport, transport)
        self.is_surplus = usage.open >= self._node.settings.max_connections
        usage.open += 1
        usage.opened += 1
        self.task = self._loop.create_task(self._serve())
        self._server.connections.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_lost = True
        self._node.http_usage.open -= 1
        self._node.tasks.cancel_within(self.task)
        self._wake()

    def data_received(self, data: bytes) -> None:
        self._received.append(data)
        self._received_bytes += len(data)
        if self._received_bytes > READ_AHEAD_BYTES:
            self.transport.pause_reading()
        self._wake()

    def pause_writing(self) -> None:
        self._can_write = False

    def resume_writing(self) -> None:
        self._can_write = True
        self._wake()

    async def read_more(self, deadline: float) -> None:
        """Of the body of the request under way. Raises TimeoutError if nothing comes by the deadline."""
        if self._parser.error:
            raise self._parser.error
        if not self._received:
            alarm = None if deadline == math.inf else self._loop.call_later(deadline - time.monotonic(), self._wake)
            await self._next_change()
            if alarm is not None:
                alarm.cancel()
        if self._received:
            self._parser.feed(self._take())
        elif time.monotonic() >= deadline:
            raise TimeoutError

    def write(self, data: bytes) -> None:
        if self.transport.is_closing():
            raise ConnectionResetError
        self.transport.write(data)

    async def _serve(self) -> None:
        try:
            with suppress(ConnectionError):
                await self._answer_requests()
                if self._parser.error or self._parser.is_within_request:
                    await self._linger()
        finally:
            self.transport.close()
            self._server.connections.remove(self)

    async def _answer_requests(self) -> None:
        parser = self._parser
        while not self._server.is_closing:
            if parser.ready:
                self.deadline = math.inf
                if not await self._answer(parser.ready.popleft()):
                    return
                self.deadline = time.monotonic() + IDLE_SECONDS
            elif parser.error:
                reply = error_reply(parser.error)
                await self._send(encode_head(reply, keep_alive=False), reply.body)
                return
            elif self._received:
                parser.feed(self._take())
            else:
                if parser.is_within_request:
                    self.deadline = min(self.deadline, time.monotonic() + self._node.settings.read_timeout)
                await self._next_change()

    async def _answer(self, request: HttpRequest) -> bool:
        """Returns whether the connection stays open."""
        started = time.monotonic()
        reply = await self._server.handle(self, request)
        self._node.http_usage.note_reply(reply.status, time.monotonic() - started)
        keep_alive = request.keep_alive and request.is_complete and not self._server.is_closing
        await self._send(
            encode_head(reply, keep_alive, request.version), b"" if request.method == "HEAD" else reply.body
        )
        return keep_alive

    async def _send(self, head: bytes, body: bytes) -> None:
        self.write(head + body[:PIECE_BYTES])
        if len(body) > PIECE_BYTES or not self._can_write:
            with self._node.memory.holding(len(body)):
                for start in range(PIECE_BYTES, len(body), PIECE_BYTES):
                    await self._drain()
                    self.write(body[start : start + PIECE_BYTES])
                await self._drain()

    async def _drain(self) -> None:
        """Gives up on a client that does not read its reply."""
        async with patience(self._node.settings.read_timeout):
            while not self._can_write:
                await self._next_change()
            return
        self.transport.abort()
        raise ConnectionResetError

    async def _linger(self) -> None:
        """Closing with data unread would reset the connection, and the client might never see why it was refused."""
        self.deadline = time.monotonic() + LINGER_SECONDS
        if self.transport.can_write_eof() and not self.transport.is_closing():
            self.transport.write_eof()
        async with patience(LINGER_SECONDS):
            while not self._server.is_closing:
                while self._received:
                    self._take()
                await self._next_change()

    def _take(self) -> bytes:
        data = self._received.popleft()
        if self._received_bytes > READ_AHEAD_BYTES >= self._received_bytes - len(data) and not self._is_lost:
            self.transport.resume_reading()
        self._received_bytes -= len(data)
        return data

    def _next_change(self) -> asyncio.Future[None]:
        if self._is_lost:
            raise ConnectionResetError
        self._change = self._loop.create_future()
        return self._change

    def _wake(self) -> None:
        if self._change is not None and not self._change.done():
            self._change.set_result(None)
