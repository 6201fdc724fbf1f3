"""Where every connector puts its documents: batched `_bulk` requests, a few at a time."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

from tamis.connectors.client import Client, index_path
from tamis.connectors.delivery import Delivery, Witness
from tamis.connectors.patience import Patience
from tamis.connectors.writes import Rejection, Tally, Write

BATCH_BYTES = 4 << 20
BATCH_WRITES = 10_000
REQUESTS_IN_FLIGHT = 2
LINGER_SECONDS = 0.02


@dataclass
class _Batch:
    delivery: Delivery
    ids: set[str]
    marks: list[Callable[[], None]]
    done: Future[None]


class Sink:
    """Writes to one id reach the index in the order they were added.

    One thread uses a sink, and the callbacks run on it. After any error, the sink must only be closed.
    """

    def __init__(
        self,
        client: Client,
        index: str | None,
        on_rejection: Callable[[Rejection], None],
        on_progress: Callable[[Tally], None] = lambda tally: None,
        *,
        patience: Patience | None = None,
        witness: Witness | None = None,
    ) -> None:
        self.tally = Tally()
        self._client = client
        self._path = "/_bulk" if index is None else f"{index_path(index)}/_bulk"
        self._on_rejection = on_rejection
        self._on_progress = on_progress
        self._patience = patience or Patience()
        self._witness = witness
        self._writes: list[Write] = []
        self._marks: list[Callable[[], None]] = []
        self._bytes = 0
        self._first_added = 0.0
        self._in_flight: deque[_Batch] = deque()
        self._senders = ThreadPoolExecutor(REQUESTS_IN_FLIGHT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._in_flight:
            self._patience.exhausted.set()
        self._senders.shutdown()

    def add(self, write: Write) -> None:
        """Blocks while the server is behind."""
        size = len(write.source)
        if self._bytes + size > BATCH_BYTES or len(self._writes) == BATCH_WRITES:
            self._dispatch()
        if not self._writes:
            self._first_added = time.monotonic()
        self._writes.append(write)
        self._bytes += size

    def reject(self, rejection: Rejection) -> None:
        self.tally.rejected += 1
        self._on_rejection(rejection)

    def mark(self, reached: Callable[[], None]) -> None:
        """Calls `reached` once every write added so far is acknowledged or rejected. Marks are reached in order."""
        if self._writes:
            self._marks.append(reached)
        elif self._in_flight:
            self._in_flight[-1].marks.append(reached)
        else:
            reached()

    def tick(self) -> None:
        """Takes in the answers that have come, and sends writes that have lingered. It never waits for the server."""
        while self._in_flight and self._in_flight[0].done.done():
            self._settle_oldest()
        if not self._in_flight and time.monotonic() - self._first_added >= LINGER_SECONDS:
            self._dispatch()

    def flush(self) -> None:
        """Returns once every write added so far is acknowledged or rejected."""
        self._dispatch()
        while self._in_flight:
            self._settle_oldest()

    def _dispatch(self) -> None:
        if not self._writes:
            return
        ids = {write.id for write in self._writes if write.id is not None}
        while len(self._in_flight) == REQUESTS_IN_FLIGHT or any(ids & batch.ids for batch in self._in_flight):
            self._settle_oldest()
        delivery = Delivery(self._client, self._path, self._patience, self._witness, self._writes)
        self._in_flight.append(_Batch(delivery, ids, self._marks, self._senders.submit(delivery.run)))
        self._writes, self._marks, self._bytes = [], [], 0

    def _settle_oldest(self) -> None:
        batch = self._in_flight[0]
        batch.done.result()
        self._in_flight.popleft()
        self.tally.add(batch.delivery.tally)
        for rejection in batch.delivery.rejections:
            self.reject(rejection)
        for reached in batch.marks:
            reached()
        self._on_progress(self.tally)
