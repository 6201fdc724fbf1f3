"""Reads request bodies within the node's limits on size, speed and bytes in flight."""

import asyncio
import math
import zlib

from aiohttp import StreamReader, web
from aiohttp.http import HttpProcessingError

from tamis.errors import IllegalArgumentError, MemoryBudgetError, ParseError
from tamis.node.node import Node
from tamis.server.inflation import Inflater
from tamis.server.replies import PIECE_BYTES
from tamis.settings.values import format_byte_size, format_duration

SMALL_BODY = 16 << 10  # never refused for the sake of others, so that searches and settings get past a flood of bulks


class BodyTooLargeError(IllegalArgumentError):
    type = "content_too_long_exception"
    status = 413

    def __init__(self, limit: int) -> None:
        super().__init__(f"the request body is larger than [http.max_content_length], [{format_byte_size(limit)}]")


class BodyTimeoutError(IllegalArgumentError):
    type = "timeout_exception"
    status = 408

    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"less than [{format_byte_size(PIECE_BYTES)}] of the request body came within [http.read_timeout], "
            f"[{format_duration(seconds)}]"
        )


class BodyReader:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._loop = asyncio.get_running_loop()
        self._usage = node.http_usage

    async def read(self, request: web.BaseRequest) -> bytes:
        """The whole body, inflated. It counts as in flight until `release`."""
        stream = request.content
        encoding = request.headers.get("content-encoding", "").lower()
        inflater = None if encoding in ("", "identity") else Inflater(encoding)
        chunks = []
        size = 0
        piece_end, piece_begun = 0, 0.0
        try:
            if not stream.is_eof():
                await self._invite(request)
            while not stream.at_eof():
                if not (received := stream.read_nowait()):
                    if stream.total_bytes >= piece_end:
                        piece_end, piece_begun = stream.total_bytes + PIECE_BYTES, self._loop.time()
                    received = await self._wait_for_more(stream, piece_begun)
                for chunk in inflater.feed(received) if inflater else (received,):
                    self._check(max(size + len(chunk), stream.total_bytes), len(chunk))
                    chunks.append(chunk)
                    size += len(chunk)
                    self._usage.body_bytes += len(chunk)
            if inflater and stream.total_bytes:
                inflater.finish()
        except BaseException as problem:
            self._usage.body_bytes -= size
            if isinstance(problem, web.RequestPayloadError | HttpProcessingError | ConnectionError | zlib.error):
                raise ParseError(f"cannot read the request body: {' '.join(str(problem).split())}") from None
            raise
        return b"".join(chunks)

    def release(self, body: bytes) -> None:
        self._usage.body_bytes -= len(body)

    async def _invite(self, request: web.BaseRequest) -> None:
        """Refuses by the announced length, before the client sends it."""
        announced = int(request.headers.get("content-length", 0))
        self._check(announced, announced)
        if request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _check(self, size: int, added: int) -> None:
        settings = self._node.settings
        if size > settings.max_content_length:
            raise BodyTooLargeError(settings.max_content_length)
        if size > SMALL_BODY and self._usage.body_bytes + added > settings.inflight_requests_limit:
            self._usage.refused_bodies += 1
            limit = format_byte_size(settings.inflight_requests_limit)
            raise MemoryBudgetError(
                f"request bodies in flight would exceed [network.breaker.inflight_requests.limit], [{limit}]",
                durability="TRANSIENT",
            )

    async def _wait_for_more(self, stream: StreamReader, since: float) -> bytes:
        seconds = self._node.settings.read_timeout
        if seconds == math.inf:
            return await stream.readany()
        alarm = self._loop.call_at(since + seconds, lambda: stream.set_exception(BodyTimeoutError(seconds)))
        try:
            return await stream.readany()
        finally:
            alarm.cancel()
