"""Takes one slice from its source to the bulk path, and reads each batch while it writes the one before."""

import asyncio
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tamis.context import RequestContext
from tamis.errors import TamisError, VersionConflictError
from tamis.hits.fetch import Hit
from tamis.node.node import Node
from tamis.node.operations import Operation, WriteOptions
from tamis.node.reindexing.changes import Change
from tamis.node.reindexing.sources import Page, Read, Source
from tamis.node.reindexing.throttle import Throttle
from tamis.node.writing import write

T = TypeVar("T")

BACKOFF_SECONDS = (0.05, 0.1, 0.2, 0.5, 1, 2, 4, 8, 15, 30, 60)  # after each refusal by a busy node

_OUTCOMES = ("updated", "created", "deleted")
_COUNTS = ("total", *_OUTCOMES, "batches", "version_conflicts", "noops")


@dataclass(frozen=True)
class Plan:
    source: Source
    change: Change
    max_docs: int | None  # documents that are written; conflicts and no-ops do not count
    proceeds: bool  # after a version conflict
    rate: float  # documents a second
    keep_alive: float  # seconds
    write_options: WriteOptions


class Worker:
    def __init__(self, node: Node, plan: Plan, slice_id: int | None) -> None:
        self.counts: Counter[str] = Counter()
        self.throttle = Throttle(plan.rate)
        self.failures: list[dict[str, Any]] = []  # a batch that has any is the last
        self.written_indices: set[str] = set()
        self.cancelled_because: str | None = None
        self.has_ended = False
        self._node = node
        self._plan = plan
        self._slice_id = slice_id
        self._cancelled = asyncio.get_running_loop().create_future()

    def status(self) -> dict[str, Any]:
        return ({} if self._slice_id is None else {"slice_id": self._slice_id}) | summarize([self])

    def cancel(self, reason: str) -> None:
        """A bulk that has been sent is seen through, so that the counts say what was written."""
        if not self._cancelled.done():
            self.cancelled_because = reason
            self._cancelled.set_result(None)
            self.throttle.release()

    def rethrottle(self, rate: float) -> None:
        self.throttle.change(rate)

    async def run(self) -> None:
        try:
            async with self._plan.source.scroll(self._node, self._plan.keep_alive) as read:
                await self._work_through(read)
        finally:
            self.has_ended = True
            self.throttle.release()

    @property
    def _room(self) -> int | None:
        """How many more documents may be written."""
        if self.failures or self._cancelled.done():
            return 0
        limit = self._plan.max_docs
        return None if limit is None else limit - sum(self.counts[outcome] for outcome in _OUTCOMES)

    async def _work_through(self, read: Read) -> None:
        reading = asyncio.create_task(self._read(read))
        try:
            while self._room != 0:
                await self.throttle.wait()
                await asyncio.wait((reading, self._cancelled), return_when=asyncio.FIRST_COMPLETED)
                if self._cancelled.done():
                    return
                hits, total = reading.result()
                self.counts["total"] = self.counts["total"] or min(total, self._plan.max_docs or total)
                if not hits:
                    return
                self.throttle.spend(len(hits))
                reading = asyncio.create_task(self._read(read))
                while hits and (room := self._room) != 0:
                    await self._write(hits[:room])
                    hits = hits[room or len(hits) :]
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _read(self, read: Read) -> Page:
        return await self._insist("search", lambda: read(self._plan.keep_alive + self.throttle.seconds_left))

    async def _write(self, hits: list[Hit]) -> None:
        change, pool = self._plan.change, self._node.pools.write
        with self._node.new_context() as context:
            if change.script is None:
                operations = change.operations(hits, context)
            else:
                operations = await self._insist("bulk", lambda: pool.run(change.operations, hits, context))
            self.counts.update(batches=1, noops=len(hits) - len(operations))
            pauses = iter(BACKOFF_SECONDS)
            while refused := await self._send(context, operations):
                operations = [operation for operation, _ in refused]
                if not await self._back_off("bulk", pauses):
                    for operation, error in refused:
                        self._note_failure(operation, error)
                    return

    async def _insist(self, kind: str, attempt: Callable[[], Awaitable[T]]) -> T:
        pauses = iter(BACKOFF_SECONDS)
        while True:
            try:
                return await attempt()
            except TamisError as error:
                if not (_is_busy(error) and await self._back_off(kind, pauses)):
                    raise

    async def _back_off(self, kind: str, pauses: Iterator[float]) -> bool:
        """Whether to try again."""
        if (pause := next(pauses, None)) is None:
            return False
        self.counts[f"{kind}_retries"] += 1
        await asyncio.wait((self._cancelled,), timeout=pause)
        return not self._cancelled.done()

    async def _send(self, context: RequestContext, operations: list[Operation]) -> list[tuple[Operation, TamisError]]:
        """Returns those that a busy node has refused."""
        written = await write(self._node, context, operations, self._plan.write_options)
        self.written_indices |= {receipt.index for receipt in written.receipts.values()}
        outcomes = Counter(each.result for each in written.results.values() if not isinstance(each, TamisError))
        self.counts.update(created=outcomes["created"], updated=outcomes["updated"], noops=outcomes["noop"])
        self.counts.update(deleted=outcomes["deleted"] + outcomes["not_found"])
        refused = []
        for position, operation in enumerate(operations if outcomes.total() < len(operations) else ()):
            if isinstance(error := written.results[position], TamisError):
                if _is_busy(error):
                    refused.append((operation, error))
                else:
                    self._note_failure(operation, error)
        return refused

    def _note_failure(self, operation: Operation, error: TamisError) -> None:
        is_conflict = isinstance(error, VersionConflictError)
        self.counts["version_conflicts"] += is_conflict
        if not (is_conflict and self._plan.proceeds):
            place = {"index": operation.target.index, "id": operation.id}
            self.failures.append(place | {"cause": error.describe(), "status": error.status})


def summarize(workers: Sequence[Worker]) -> dict[str, Any]:
    """The status of some workers together."""
    counts = sum((worker.counts for worker in workers), Counter[str]())
    running = [worker.throttle for worker in workers if not worker.has_ended]
    rate = sum(throttle.rate for throttle in running or [worker.throttle for worker in workers])
    reason = next((worker.cancelled_because for worker in workers if worker.cancelled_because), None)
    return {
        **{name: counts[name] for name in _COUNTS},
        "retries": {"bulk": counts["bulk_retries"], "search": counts["search_retries"]},
        "throttled_millis": int(sum(worker.throttle.waited for worker in workers) * 1000),
        "requests_per_second": -1.0 if rate == math.inf else rate,
        **({"canceled": reason} if reason else {}),
        "throttled_until_millis": int(min((throttle.seconds_left for throttle in running), default=0) * 1000),
    }


def _is_busy(error: TamisError) -> bool:
    """Not every 429 passes: a batch may be too large for any node, or a disk full."""
    causes = error.root_causes()
    return any(
        "rejected_execution" in str(cause.get("type")) or cause.get("durability") == "TRANSIENT" for cause in causes
    )
