"""What recent requests have written, so that one that is tried again writes nothing twice.

A sender says with each request which of its earlier ones are over, so little more is kept than those in flight.
"""

from collections.abc import Iterator
from itertools import count, repeat

import msgspec

from tamis.errors import CancelledError
from tamis.shard.log_file import Outline
from tamis.shard.operations import Operations, Outcome, RequestId, WriteResult

SENDER_SECONDS = 3600.0  # after its last write, a sender is taken to be gone


class Applied(msgspec.Struct, array_like=True, gc=False):
    """One record of the log, without its documents."""

    primary_term: int
    first_seq_no: int
    positions: list[int]
    versions: list[int]
    outcomes: list[Outcome] | None

    def results(self) -> Iterator[tuple[int, WriteResult]]:
        created: Outcome = "created"
        outcomes, seq_nos = self.outcomes or repeat(created), count(self.first_seq_no)
        results = map(WriteResult, outcomes, self.versions, seq_nos, repeat(self.primary_term))
        return zip(self.positions, results, strict=True)


class Sender(msgspec.Struct, array_like=True):
    oldest_open: int
    heard_at: float  # seconds since the epoch
    applied: dict[int, list[Applied]]  # by the request's number

    def up_to(self, seq_no: int) -> "Sender":
        applied = {number: [run for run in runs if run.first_seq_no <= seq_no] for number, runs in self.applied.items()}
        return Sender(self.oldest_open, self.heard_at, applied)


class Requests:
    def __init__(self, saved: dict[str, Sender]) -> None:
        self._senders = saved

    def __bool__(self) -> bool:
        return bool(self._senders)

    def record(self, operations: Operations | Outline) -> None:
        if (origin := operations.origin) is None:
            return
        request = origin.request
        sender = self._senders.get(request.sender) or self._senders.setdefault(request.sender, Sender(0, 0, {}))
        sender.heard_at = operations.time
        if request.oldest_open > sender.oldest_open:
            sender.oldest_open = request.oldest_open  # first, for `recall`, which takes no lock
            sender.applied = {number: runs for number, runs in sender.applied.items() if number >= sender.oldest_open}
        stamp = operations.primary_term, operations.first_seq_no
        run = Applied(*stamp, origin.positions, operations.versions, origin.outcomes)
        sender.applied.setdefault(request.number, []).append(run)

    def recall(self, request: RequestId) -> dict[int, WriteResult]:
        """What earlier attempts wrote, by position in the request."""
        if (sender := self._senders.get(request.sender)) is None:
            return {}
        runs = sender.applied.get(request.number, ())
        if request.number < sender.oldest_open:
            raise CancelledError("the request arrived after its sender had finished with it")
        return {position: result for run in runs for position, result in run.results()}

    def up_to(self, seq_no: int) -> dict[str, Sender]:
        """Operations above a commit may yet be dropped, and their requests must then be applied anew."""
        return {name: sender.up_to(seq_no) for name, sender in self._senders.items()}

    def forget(self, now: float) -> None:
        heard_since = now - SENDER_SECONDS
        self._senders = {name: sender for name, sender in self._senders.items() if sender.heard_at >= heard_since}
