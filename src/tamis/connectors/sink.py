"""Where every connector puts its documents: batched `_bulk` requests, a few at a time."""

import random
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, Self

import msgspec

from tamis.connectors.client import Client, RefusedError, ServerError, explain, index_path

BATCH_BYTES = 4 << 20
BATCH_WRITES = 10_000
REQUESTS_IN_FLIGHT = 2
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 5.0
PATIENCE_SECONDS = 300.0


class Write(msgspec.Struct, gc=False):
    origin: str
    line: int
    source: bytes  # a JSON object on one line
    id: str | None = None


class Rejection(msgspec.Struct, gc=False):
    origin: str
    line: int | None
    reason: str

    def __str__(self) -> str:
        return f"{self.origin}:{self.line}: {self.reason}" if self.line else f"{self.origin}: {self.reason}"


@dataclass
class Tally:
    written: int = 0
    replaced: int = 0  # those of the written that took the place of a document with the same id
    rejected: int = 0


class _Outcome(msgspec.Struct, gc=False):
    status: int
    error: dict[str, Any] | None = None


class _Item(msgspec.Struct, gc=False):
    index: _Outcome


class _Reply(msgspec.Struct):
    errors: bool
    items: list[_Item]


@dataclass
class _Request:
    writes: list[Write]
    ids: set[str]
    outcomes: Future[list[_Outcome]]


class Sink:
    """Writes to one id reach the index in the order they were added. Callbacks run on the caller's thread."""

    def __init__(
        self,
        client: Client,
        index: str,
        on_rejection: Callable[[Rejection], None],
        on_progress: Callable[[Tally], None],
    ) -> None:
        self.tally = Tally()
        self._client = client
        self._path = f"{index_path(index)}/_bulk"
        self._on_rejection = on_rejection
        self._on_progress = on_progress
        self._batch: list[Write] = []
        self._batch_bytes = 0
        self._in_flight: deque[_Request] = deque()
        self._senders = ThreadPoolExecutor(REQUESTS_IN_FLIGHT)
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._senders.shutdown()

    def add(self, write: Write) -> None:
        size = len(write.source)
        if self._batch_bytes + size > BATCH_BYTES or len(self._batch) == BATCH_WRITES:
            self._dispatch()
        self._batch.append(write)
        self._batch_bytes += size

    def reject(self, rejection: Rejection) -> None:
        self.tally.rejected += 1
        self._on_rejection(rejection)

    def flush(self) -> None:
        """Returns once every write added so far is acknowledged or rejected."""
        self._dispatch()
        while self._in_flight:
            self._settle_oldest()

    def _dispatch(self) -> None:
        writes, self._batch, self._batch_bytes = self._batch, [], 0
        if not writes:
            return
        body = _encode(writes)
        ids = {write.id for write in writes if write.id is not None}
        while len(self._in_flight) == REQUESTS_IN_FLIGHT or any(ids & request.ids for request in self._in_flight):
            self._settle_oldest()
        self._in_flight.append(_Request(writes, ids, self._senders.submit(self._deliver, writes, body)))

    def _settle_oldest(self) -> None:
        request = self._in_flight.popleft()
        outcomes = request.outcomes.result()
        statuses = [outcome.status for outcome in outcomes]
        replaced = statuses.count(HTTPStatus.OK.value)
        written = statuses.count(HTTPStatus.CREATED.value) + replaced
        self.tally.written += written
        self.tally.replaced += replaced
        if written < len(outcomes):
            for write, outcome in zip(request.writes, outcomes, strict=True):
                if outcome.error:
                    self.reject(Rejection(write.origin, write.line, explain(outcome.error)))
        self._on_progress(self.tally)

    def _deliver(self, writes: list[Write], body: bytes) -> list[_Outcome]:
        """The final outcome of each write, trying again for as long as the server says that it is busy."""
        reply = self._post(body, len(writes))
        outcomes = [item.index for item in reply.items]
        deadline = time.monotonic() + PATIENCE_SECONDS
        pause = FIRST_PAUSE_SECONDS
        while reply.errors and (places := _to_repeat(writes, outcomes)):
            if self._closed.wait(pause * random.uniform(0.5, 1)) or time.monotonic() > deadline:
                raise ServerError(f"the server keeps refusing writes: {explain(outcomes[places[0]].error or {})}")
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
            reply = self._post(_encode([writes[place] for place in places]), len(places))
            for place, item in zip(places, reply.items, strict=True):
                outcomes[place] = item.index
        return outcomes

    def _post(self, body: bytes, write_count: int) -> _Reply:
        try:
            return msgspec.json.decode(self._client.send("POST", self._path, body), type=_Reply)
        except RefusedError as refusal:
            if refusal.http_status not in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.REQUEST_ENTITY_TOO_LARGE):
                raise
            outcome = _Outcome(refusal.http_status, {"reason": refusal.reason})
            return _Reply(errors=True, items=[_Item(outcome)] * write_count)


def _encode(writes: list[Write]) -> bytes:
    encode = msgspec.json.encode
    return b"".join(
        [
            b'{"index":{}}\n%b\n' % write.source
            if write.id is None
            else b'{"index":{"_id":%b}}\n%b\n' % (encode(write.id), write.source)
            for write in writes
        ]
    )


def _to_repeat(writes: list[Write], outcomes: list[_Outcome]) -> list[int]:
    """The places of the writes that got a 429, and of later writes to their ids, which they must not overtake."""
    places = []
    delayed_ids = set()
    for place, (write, outcome) in enumerate(zip(writes, outcomes, strict=True)):
        if outcome.status == HTTPStatus.TOO_MANY_REQUESTS or write.id in delayed_ids:
            places.append(place)
            if write.id is not None:
                delayed_ids.add(write.id)
    return places
