"""Turns the bytes of a connection into requests, with llhttp."""

from collections import deque

import httptools
from msgspec import Struct

from tamis.errors import ParseError

MAX_TARGET_BYTES = 16 << 10
MAX_HEAD_BYTES = 64 << 10


class InvalidHttpError(ParseError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"the request is not valid HTTP: {cause}")


class HttpRequest(Struct, gc=False):
    method: str
    target: str  # the path and query, as sent
    headers: dict[str, str]  # by their names in lower case
    version: str
    keep_alive: bool
    unread: list[bytes]  # of the body
    is_complete: bool = False  # the last of the body has come


class RequestParser:
    """A request is `ready` once its head has come. The `on_` methods are llhttp's callbacks."""

    def __init__(self) -> None:
        self.ready: deque[HttpRequest] = deque()
        self.error: InvalidHttpError | None = None  # in what follows the requests that are ready
        self.is_within_request = False
        self._pending_bytes = 0  # fed since the last head or piece of a body ended
        self._parser = httptools.HttpRequestParser(self)
        self._target = b""
        self._headers: dict[str, str] = {}
        self._request: HttpRequest

    def feed(self, data: bytes) -> None:
        self._pending_bytes += len(data)
        while not self.error:
            try:
                self._parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._decline_upgrade() + data[upgrade.args[0] :]
            except httptools.HttpParserError as problem:
                self.error = InvalidHttpError(problem.__context__ or problem)
        if self._pending_bytes > MAX_HEAD_BYTES:
            self.error = InvalidHttpError(f"its head is longer than [{MAX_HEAD_BYTES}] bytes")

    def on_message_begin(self) -> None:
        self.is_within_request = True

    def on_url(self, part: bytes) -> None:
        self._target += part
        if len(self._target) > MAX_TARGET_BYTES:
            raise ValueError(f"its URL is longer than [{MAX_TARGET_BYTES}] bytes")

    def on_header(self, name: bytes, value: bytes) -> None:
        key, text = name.decode().lower(), value.decode(errors="replace").strip()
        self._headers[key] = f"{self._headers[key]}, {text}" if key in self._headers else text

    def on_headers_complete(self) -> None:
        parser = self._parser
        method, version = parser.get_method().decode(), parser.get_http_version()
        self._request = HttpRequest(
            method, self._target.decode(), self._headers, version, parser.should_keep_alive(), []
        )
        self.ready.append(self._request)
        self._target, self._headers, self._pending_bytes = b"", {}, 0

    def on_body(self, part: bytes) -> None:
        self._request.unread.append(part)
        self._pending_bytes = 0

    def on_message_complete(self) -> None:
        self._request.is_complete, self.is_within_request = True, False
        self._headers, self._pending_bytes = {}, 0  # trailers are dropped

    def _decline_upgrade(self) -> bytes:
        """Java's client offers HTTP/2 by default. The parser then skips the body, so it must read this head anew."""
        request = self.ready.pop()
        if request.headers.pop("upgrade", None) is None:
            self.error = InvalidHttpError(f"[{request.method}] is not supported")
        fields = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
        self._parser = httptools.HttpRequestParser(self)
        return f"{request.method} {request.target} HTTP/{request.version}\r\n{fields}\r\n".encode()
