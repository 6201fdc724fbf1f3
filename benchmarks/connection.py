"""HTTP/1.1 on a bare keep-alive socket. An ordinary client would take longer than the answers being timed."""

import socket
from typing import Any
from urllib.parse import urlsplit

import msgspec

TIMEOUT_SECONDS = 600


class BenchmarkError(Exception):
    pass


class StatusError(BenchmarkError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def encode_request(method: str, path: str, body: object = b"") -> bytes:
    content = body if isinstance(body, bytes) else msgspec.json.encode(body)
    head = f"{method} {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n"
    return f"{head}content-length: {len(content)}\r\n\r\n".encode() + content


class Connection:
    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        if address.scheme != "http" or not address.hostname:
            raise BenchmarkError(f"{url} must look like http://HOST:PORT")
        self.url = url
        self._socket = socket.create_connection((address.hostname, address.port or 80), TIMEOUT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._replies = self._socket.makefile("rb", 1 << 16)

    def close(self) -> None:
        self._replies.close()
        self._socket.close()

    def exchange(self, request: bytes) -> bytes:
        """The body of the reply, which must be a success."""
        self._socket.sendall(request)
        status_line = self._replies.readline()
        if not status_line:
            raise BenchmarkError(f"{self.url} closed the connection")
        length = None
        while header := self._replies.readline().rstrip():
            if header[:15].lower() == b"content-length:":
                length = int(header[15:])
        body = self._read_chunks() if length is None else self._replies.read(length)
        if (status := int(status_line[9:12])) >= 300:
            raise StatusError(f"{self.url} answered {status} {body[:500]!r} to {request[:500]!r}", status)
        return body

    def call(self, method: str, path: str, body: object = b"") -> Any:
        return msgspec.json.decode(self.exchange(encode_request(method, path, body)))

    def _read_chunks(self) -> bytes:
        chunks = []
        while size := int(self._replies.readline(), 16):
            chunks.append(self._replies.read(size))
            self._replies.readline()
        self._replies.readline()
        return b"".join(chunks)
