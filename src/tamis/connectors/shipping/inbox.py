"""Inputs that cannot be read again: standard input and a syslog port. Threads read them into a bounded inbox."""

import itertools
import os
import re
import secrets
import select
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase

from tamis.connectors.files.source import GZIP_MAGIC
from tamis.connectors.shipping.events import HOLD_SECONDS, PIECE_BYTES, Cutter, Piece
from tamis.errors import IllegalArgumentError

INBOX_BYTES = 8 << 20
PIECE_OVERHEAD_BYTES = 400
LONGEST_DATAGRAM = 1 << 16
UDP_BUFFER_BYTES = 4 << 20
MOST_CONNECTIONS = 500
LENGTH_PREFIX = re.compile(rb"[1-9]\d{0,8} <")


class Inbox:
    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._bytes = 0
        self._changed = threading.Condition()

    def put(self, piece: Piece, size: int) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < INBOX_BYTES)
            self._pieces.append(piece)
            self._bytes += size + PIECE_OVERHEAD_BYTES
            self._changed.notify_all()

    def take(self, timeout: float) -> list[Piece]:
        with self._changed:
            self._changed.wait_for(lambda: self._pieces, timeout)
            pieces, self._pieces, self._bytes = self._pieces, [], 0
            self._changed.notify_all()
        return pieces


def read_pipe(descriptor: int, inbox: Inbox, cutter: Cutter, stopping: threading.Event) -> None:
    """Until its end, or until `stopping`; what has been read by then is all handed on."""
    token, unread, offset, ended = secrets.token_hex(8), b"", 0, False
    while not ended:
        idle = not select.select([descriptor], [], [], HOLD_SECONDS)[0]
        more = b"" if idle else os.read(descriptor, PIECE_BYTES)
        ended = stopping.is_set() or not (idle or more)
        unread += more
        if not offset and unread.startswith(GZIP_MAGIC):
            raise IllegalArgumentError("standard input is gzipped; name the file, or pipe it through zcat")
        while length := cutter.ready(unread, idle=idle, ended=ended):
            inbox.put(Piece(None, token, cutter.events(unread[:length], offset)), length)
            unread, offset = unread[length:], offset + length


@contextmanager
def syslog_port(address: str, inbox: Inbox) -> Iterator[str]:
    """Listens on UDP and TCP at `[HOST:]PORT`, and gives the address that it got."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]") or "127.0.0.1"
    if not port.isdecimal() or int(port) >= 1 << 16:
        raise IllegalArgumentError(f"--syslog takes PORT or HOST:PORT, not [{address}]")
    token, numbers = secrets.token_hex(8), itertools.count()
    seats = threading.Semaphore(MOST_CONNECTIONS)

    def receive(message: bytes) -> None:
        if message := message.rstrip(b"\0\r\n"):
            inbox.put(Piece(None, token, [(next(numbers), message)]), len(message))

    class Stream(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if seats.acquire(blocking=False):
                with suppress(OSError):
                    for message in _frames(self.rfile):
                        receive(message)
                seats.release()

    class Datagram(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            receive(self.request[0])

    family = socket.AF_INET6 if ":" in host else socket.AF_INET

    class Tcp(socketserver.ThreadingTCPServer):
        address_family, allow_reuse_address, daemon_threads, request_queue_size = family, True, True, 128

    class Udp(socketserver.UDPServer):
        address_family, max_packet_size = family, LONGEST_DATAGRAM

    try:
        tcp = Tcp((host, int(port)), Stream)
        udp = Udp((host, tcp.server_address[1]), Datagram)
    except OSError as error:
        raise IllegalArgumentError(f"cannot listen on [{host}:{port}]: {error.strerror}") from None
    udp.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER_BYTES)
    for server in (tcp, udp):
        threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"{host}:{tcp.server_address[1]}"


def _frames(stream: BufferedIOBase) -> Iterator[bytes]:
    """RFC 6587: each message either follows its length or ends with a line break."""
    while start := stream.read(1):
        while start.rstrip(b" ").isdigit() and len(start) <= 10 and (following := stream.read(1)):
            start += following
        if LENGTH_PREFIX.fullmatch(start):
            message, left = b"<", int(start[:-2]) - 1
            while left and (part := stream.read(min(left, LONGEST_DATAGRAM))):
                yield message + part
                message, left = b"", left - len(part)
        else:
            yield start if start.endswith(b"\n") else start + stream.readline(LONGEST_DATAGRAM)
