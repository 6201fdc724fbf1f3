"""The head of a reply."""

from functools import lru_cache
from http import HTTPStatus

from tamis.api.router import Reply

PIECE_BYTES = 256 << 10  # that a client must send or take within `http.read_timeout`


def encode_head(reply: Reply, keep_alive: bool, version: str = "1.1") -> bytes:
    start = _up_to_length(reply.status, tuple(reply.headers.items()), keep_alive, version)
    return b"%b%d\r\n\r\n" % (start, len(reply.body))


@lru_cache(maxsize=128)
def _up_to_length(status: int, headers: tuple[tuple[str, str], ...], keep_alive: bool, version: str) -> bytes:
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", *(f"{name}: {value}" for name, value in headers)]
    assert all(line.isprintable() for line in lines), "header values are percent-encoded by their handlers"
    lines.append("X-Content-Type-Options: nosniff")
    if version != "1.1" or not keep_alive:
        lines.append("Connection: keep-alive" if keep_alive else "Connection: close")
    return "\r\n".join([*lines, "Content-Length: "]).encode()
