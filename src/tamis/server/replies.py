"""Sends replies, and gives up on a client that does not read its own."""

from functools import lru_cache
from http import HTTPStatus

from aiohttp import HttpVersion10, web
from aiohttp.abc import AbstractStreamWriter

from tamis.api.router import Reply
from tamis.cluster.patience import patience
from tamis.node.node import Node

PIECE_BYTES = 256 << 10  # that a client must send or take within `http.read_timeout`


class Prepared(web.StreamResponse):
    """A reply sent in one write under a cached head, where `web.Response` would build its headers each time."""

    def __init__(self, node: Node, reply: Reply, keep_alive: bool) -> None:
        super().__init__(status=reply.status)
        self._node = node
        self._reply = reply
        self._stays_open = keep_alive

    @property
    def keep_alive(self) -> bool:
        return self._stays_open

    async def prepare(self, request: web.BaseRequest) -> AbstractStreamWriter:
        reply = self._reply
        head = _head(reply.status, tuple(reply.headers.items()), self._stays_open, request.version == HttpVersion10)
        body = b"" if request.method == "HEAD" else reply.body
        first = b"%bContent-Length: %d\r\n\r\n%b" % (head, len(reply.body), body[:PIECE_BYTES])
        try:
            await self._send(request, first)
            if len(body) > PIECE_BYTES:
                with self._node.memory.holding(len(body)):
                    for start in range(PIECE_BYTES, len(body), PIECE_BYTES):
                        await self._send(request, body[start : start + PIECE_BYTES])
        finally:
            del self._reply  # aiohttp keeps this object until the connection's next request
        return request.writer

    async def write_eof(self, data: bytes = b"") -> None:
        """`prepare` has written everything."""

    async def _send(self, request: web.BaseRequest, piece: bytes) -> None:
        transport = request.transport
        if transport is None or transport.is_closing():
            raise ConnectionResetError
        transport.write(piece)
        if request.protocol.writing_paused:
            async with patience(self._node.settings.read_timeout):
                await request.writer.drain()
                return
            transport.abort()
            raise ConnectionResetError


@lru_cache(maxsize=128)
def _head(status: int, headers: tuple[tuple[str, str], ...], keep_alive: bool, old_client: bool) -> bytes:
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {value}" for name, value in headers)]
    assert all(line.isprintable() for line in lines), "header values are percent-encoded by their handlers"
    lines.append("X-Content-Type-Options: nosniff")
    if old_client or not keep_alive:
        lines.append("Connection: keep-alive" if keep_alive else "Connection: close")
    return "".join(f"{line}\r\n" for line in lines).encode()
