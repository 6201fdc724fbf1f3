"""One authenticated connection, on which one node asks many questions at once and the other answers in any order.

frame = length of the body (u32), kind (u8), call number (u64), length of the name (u8), action's name, body
"""

import asyncio
import itertools
import struct
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, cast

from tamis.cluster.transport import codec
from tamis.cluster.transport.actions import ACTIONS, Action, Answer, Question
from tamis.cluster.transport.errors import MessageTooLargeError, NodeUnreachableError
from tamis.errors import TamisError, as_tamis_error

MAX_MESSAGE_BYTES = 1 << 30
MAX_UNANSWERED_BYTES = 128 << 20  # of questions; past this no more are read, which makes their sender wait
HEARTBEAT_SECONDS = 1.0
MAX_SILENT_HEARTBEATS = 10  # counted rather than timed, so that a stall of our own is not blamed on the peer
_HEADER = struct.Struct("!IBQB")
_MAX_JOINED_BYTES = 16 << 10  # one TLS record; a longer body is not worth copying behind its header


class Kind(IntEnum):
    QUESTION = 0
    ANSWER = 1
    ERROR = 2
    CANCEL = 3
    DROPPED = 4  # the action ended without an answer
    HEARTBEAT = 5


@dataclass(slots=True)
class Traffic:
    """Of all of a node's connections. Bytes are counted before TLS adds to them."""

    incoming_open: int = 0
    outgoing_opened: int = 0
    received_messages: int = 0
    received_bytes: int = 0
    sent_messages: int = 0
    sent_bytes: int = 0


class Connection(asyncio.Protocol):
    """Frames, flow control and heartbeats, which are the same at both ends."""

    _transport: asyncio.Transport
    _heartbeat: asyncio.TimerHandle
    gives_up = True  # on a peer that has fallen silent

    def __init__(self, peer_name: str, traffic: Traffic) -> None:
        self.peer_name = peer_name
        self._traffic = traffic
        self.closed = asyncio.Event()
        self._problem = ""  # why it closed
        self._received = bytearray()
        self._unsent = bytearray()
        self._silent_heartbeats = 0
        self._is_reading = True
        self._writable = asyncio.Event()
        self._writable.set()

    def close(self, problem: str) -> None:
        if not self.closed.is_set():
            self._problem = problem
            self.closed.set()
            self._writable.set()
            self._heartbeat.cancel()
            self._transport.abort()
            self._abandon_calls()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._beat()

    def connection_lost(self, error: Exception | None) -> None:
        self.close(str(error or "") or "the connection was closed")

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        self._silent_heartbeats = 0
        self._traffic.received_bytes += len(data)
        received = self._received
        received += data
        while len(received) >= _HEADER.size:
            length, kind, number, name_length = _HEADER.unpack_from(received)
            if length > MAX_MESSAGE_BYTES:
                self.close(f"it sent a message of [{length}] bytes")
                break
            start = _HEADER.size + name_length
            if len(received) < start + length:
                break
            name, body = received[_HEADER.size : start].decode(), received[start : start + length]
            del received[: start + length]
            self._traffic.received_messages += 1
            self._handle(kind, number, name, body)

    def _send(self, kind: Kind, number: int = 0, body: bytes = b"", name: bytes = b"") -> None:
        if len(body) > MAX_MESSAGE_BYTES:
            raise MessageTooLargeError(len(body), MAX_MESSAGE_BYTES)
        head = _HEADER.pack(len(body), kind, number, len(name)) + name
        self._traffic.sent_messages += 1
        self._traffic.sent_bytes += len(head) + len(body)
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._flush)
        self._unsent += head
        if len(body) <= _MAX_JOINED_BYTES:
            self._unsent += body
        else:
            self._flush(body)

    def _flush(self, long_body: bytes = b"") -> None:
        """The short messages of one turn of the loop share a TLS record and a system call."""
        parts = [part for part in (bytes(self._unsent), long_body) if part]
        self._unsent.clear()
        if parts and not self.closed.is_set() and not self._transport.is_closing():
            self._transport.writelines(parts)

    def _beat(self) -> None:
        self._heartbeat = asyncio.get_running_loop().call_later(HEARTBEAT_SECONDS, self._beat)
        self._silent_heartbeats += self._is_reading and self.gives_up
        if self._silent_heartbeats > MAX_SILENT_HEARTBEATS:
            self.close(f"it has been silent for [{MAX_SILENT_HEARTBEATS * HEARTBEAT_SECONDS:g}s]")
        else:
            self._send(Kind.HEARTBEAT)

    def _handle(self, kind: int, number: int, name: str, body: bytearray) -> None:
        raise NotImplementedError

    def _abandon_calls(self) -> None:
        raise NotImplementedError


class Outgoing(Connection):
    def __init__(self, peer_name: str, traffic: Traffic) -> None:
        super().__init__(peer_name, traffic)
        self._numbers = itertools.count()
        self._waiting: dict[int, asyncio.Future[tuple[int, bytearray] | None]] = {}
        self._turn = asyncio.Lock()  # keeps calls in order while they wait for room

    async def call(self, action: Action[Question, Answer], question: Question) -> Answer:
        number = next(self._numbers)
        async with self._turn:
            await self._writable.wait()
            if self.closed.is_set():
                raise NodeUnreachableError(self.peer_name, self._problem, maybe_delivered=False)
            self._send(Kind.QUESTION, number, codec.encode(question), action.name.encode())
        waiting = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            reply = await waiting
        except asyncio.CancelledError:
            self._send(Kind.CANCEL, number)
            raise
        finally:
            del self._waiting[number]
        if reply is None:
            raise NodeUnreachableError(self.peer_name, self._problem, maybe_delivered=True)
        kind, body = reply
        if kind == Kind.DROPPED:
            raise NodeUnreachableError(self.peer_name, "it dropped the call", maybe_delivered=True)
        if kind == Kind.ERROR:
            raise codec.decoder(TamisError).decode(body)
        return cast(Answer, codec.decoder(action.signature.answer).decode(body))

    def _handle(self, kind: int, number: int, name: str, body: bytearray) -> None:
        waiting = None if kind == Kind.HEARTBEAT else self._waiting.get(number)
        if waiting is not None and not waiting.done():
            waiting.set_result((kind, body))

    def _abandon_calls(self) -> None:
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(None)


class Incoming(Connection):
    def __init__(
        self,
        peer_name: str,
        traffic: Traffic,
        run: Callable[[Action[Any, Any], Any], Awaitable[Any]],
        tasks: set[asyncio.Task[None]],
    ) -> None:
        """Adds its tasks to `tasks` for as long as they run, since they can outlast it."""
        super().__init__(peer_name, traffic)
        self._run = run
        self._tasks = tasks
        self._cancellable: dict[int, asyncio.Task[None]] = {}
        self._unanswered_bytes = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._traffic.incoming_open += 1
        super().connection_made(transport)

    def _handle(self, kind: int, number: int, name: str, body: bytearray) -> None:
        if kind == Kind.CANCEL and number in self._cancellable:
            _cancel_once_begun(self._cancellable[number])
        elif kind == Kind.QUESTION and name in ACTIONS:
            self._start(ACTIONS[name], number, body)
        elif kind == Kind.QUESTION:
            self._send(Kind.ERROR, number, codec.encode(TamisError(f"this release has no action [{name}]")))

    def _start(self, action: Action[Any, Any], number: int, body: bytearray) -> None:
        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            self._cancellable.pop(number, None)
            self._account(-len(body))
            if task.cancelled() or task.exception():  # its caller must not wait for ever
                self._send(Kind.DROPPED, number)

        task = asyncio.get_running_loop().create_task(self._answer(action, number, body))
        task.add_done_callback(finish)
        self._tasks.add(task)
        if action.cancellable:
            self._cancellable[number] = task
        self._account(len(body))

    async def _answer(self, action: Action[Any, Any], number: int, body: bytearray) -> None:
        try:
            answer = await self._run(action, codec.decoder(action.signature.question).decode(body))
            await self._writable.wait()
            self._send(Kind.ANSWER, number, codec.encode(answer))
        except Exception as error:
            self._send(Kind.ERROR, number, codec.encode(as_tamis_error(error)))

    def _account(self, change: int) -> None:
        self._unanswered_bytes += change
        has_room = self._unanswered_bytes < MAX_UNANSWERED_BYTES
        if has_room != self._is_reading and not self.closed.is_set():
            self._is_reading = has_room
            (self._transport.resume_reading if has_room else self._transport.pause_reading)()

    def _abandon_calls(self) -> None:
        self._traffic.incoming_open -= 1
        for task in self._cancellable.values():
            _cancel_once_begun(task)


def _cancel_once_begun(task: asyncio.Task[None]) -> None:
    """The action decides what its cancellation stops, even if that has come together with the question."""
    task.get_loop().call_soon(task.cancel)
