"""aiohttp's low-level server in front of the API. If a client goes away, its search stops; all else runs on."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any

from aiohttp import HttpVersion10, web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.http import HttpProcessingError

from tamis.api.elastic.app import ElasticApi, Reply, error_reply
from tamis.errors import TamisError
from tamis.node.node import Node
from tamis.server.bodies import BodyReader
from tamis.server.browsers import BrowserGuard

logger = logging.getLogger(__name__)
SHUTDOWN_GRACE_SECONDS = 3
READ_BUFFER_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 10
BACKLOG = 1024


@asynccontextmanager
async def serving(node: Node, listener: socket.socket) -> AsyncIterator[None]:
    """Serves while the block runs, then lets the requests under way finish."""
    on_loopback = ip_address(listener.getsockname()[0]).is_loopback
    if not on_loopback:
        logger.warning("Anyone who can reach %s can read and change all data: it has no sign-in", node.http_address)
    logger.addFilter(_is_not_a_clients_fault)
    server = _Server(
        _Gateway(node, on_loopback),
        logger=logger,
        access_log=None,
        auto_decompress=False,
        read_bufsize=READ_BUFFER_BYTES,
        max_line_size=MAX_LINE_BYTES,
    )
    accepting = await asyncio.get_running_loop().create_server(server, sock=listener, backlog=BACKLOG)
    try:
        yield
    finally:
        accepting.close()
        server.pre_shutdown()
        await server.shutdown(SHUTDOWN_GRACE_SECONDS)


class _Gateway:
    def __init__(self, node: Node, on_loopback: bool) -> None:
        self._api = ElasticApi(node)
        self._guard = BrowserGuard(node.settings, on_loopback)
        self._bodies = BodyReader(node)
        self._tasks = node.tasks
        self._last_handlers: dict[web.RequestHandler, asyncio.Task[Any] | None] = {}  # by connection

    def abandon(self, connection: web.RequestHandler) -> None:
        if handler := self._last_handlers.pop(connection, None):
            self._tasks.cancel_within(handler)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        method, headers = request.method, request.headers
        try:
            self._guard.check(method, headers)
            body = b"" if request.content.at_eof() else await self._bodies.read(request)
        except TamisError as refusal:
            return _Prepared(error_reply(refusal), keep_alive=False)
        if request.transport is not None:
            self._last_handlers[request.protocol] = asyncio.current_task()
        try:
            return _Prepared(await self._api.handle(method, request.raw_path, headers, body), request.keep_alive)
        finally:
            self._bodies.release(body)


class _Server(web.Server):
    def __init__(self, gateway: _Gateway, **options: Any) -> None:
        super().__init__(gateway.handle, **options)
        self._gateway = gateway

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        self._gateway.abandon(handler)
        super().connection_lost(handler, exc)


class _Prepared(web.StreamResponse):
    """A reply sent in one write under a cached head, where `web.Response` would build its headers each time."""

    def __init__(self, reply: Reply, keep_alive: bool) -> None:
        super().__init__(status=reply.status)
        self._reply = reply
        self._stays_open = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._stays_open

    async def prepare(self, request: web.BaseRequest) -> AbstractStreamWriter:
        reply = self._reply
        head = _head(reply.status, tuple(reply.headers.items()), self._stays_open, request.version == HttpVersion10)
        body = b"" if request.method == "HEAD" else reply.body
        writer = request.writer
        await writer.write(b"%bContent-Length: %d\r\n\r\n%b" % (head, len(reply.body), body))
        return writer

    async def write_eof(self, data: bytes = b"") -> None:
        """`prepare` has written everything."""


@lru_cache(maxsize=128)
def _head(status: int, headers: tuple[tuple[str, str], ...], keep_alive: bool, old_client: bool) -> bytes:
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {value}" for name, value in headers)]
    assert all(line.isprintable() for line in lines), "header values are percent-encoded by their handlers"
    if old_client or not keep_alive:
        lines.append("Connection: keep-alive" if keep_alive else "Connection: close")
    return "".join(f"{line}\r\n" for line in lines).encode()


def _is_not_a_clients_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, which has had its 400."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | TamisError | ConnectionError)
