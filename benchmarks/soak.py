"""A mixed load at twice what a node can serve: does memory stay flat, are all errors 429s, is every write kept?"""

import asyncio
import itertools
import random
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
import psutil
import uvloop

from benchmarks.connection import Connection, encode_request
from benchmarks.processes import private_megabytes
from benchmarks.report import say
from tests.servers import Server

OVERLOAD = 2
MIX = {"search": 60, "get": 25, "write": 10, "bulk": 5}
BULK_DOCUMENTS = 100
FIRST_DOCUMENTS = 50_000
CALIBRATING_CONNECTIONS = 32
MAX_CONNECTIONS = 8000  # under the node's `http.max_connections`
TICK_SECONDS = 0.01
SAMPLES = 20
MOST_GROWTH = 1.15  # of the peak memory, from the second quarter of the run to the last
WORDS = [f"w{number}" for number in range(2000)]
PROPERTIES = {"serial": {"type": "long"}, "text": {"type": "text"}, "price": {"type": "integer"}}

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Call(NamedTuple):
    kind: str
    request: bytes
    serials: range = range(0)  # of the documents that it writes


class _Item(msgspec.Struct):
    status: int


class _BulkReply(msgspec.Struct):
    items: list[dict[str, _Item]]


class Traffic:
    """Requests that cost the node much more than they cost to send. Each document is written once."""

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._next_serial = 0
        self._sources = [msgspec.json.encode({"text": self._words(20), "price": n})[1:] for n in range(1000)]
        self._searches = [encode_request("POST", "/soak/_search", self._search()) for _ in range(1000)]
        self._kinds = itertools.cycle(self._random.choices(list(MIX), list(MIX.values()), k=10_000))

    def next(self) -> Call:
        kind = next(self._kinds)
        if kind == "search":
            return Call(kind, self._random.choice(self._searches))
        if kind == "get":
            return Call(kind, encode_request("GET", f"/soak/_doc/{self._random.randrange(FIRST_DOCUMENTS)}"))
        if kind == "write":
            [serial] = serials = self._take(1)
            return Call(kind, encode_request("PUT", f"/soak/_doc/{serial}", self._source(serial)), serials)
        return self.bulk()

    def bulk(self) -> Call:
        serials = self._take(BULK_DOCUMENTS)
        body = b"".join(b'{"index":{"_id":"%d"}}\n%b\n' % (serial, self._source(serial)) for serial in serials)
        return Call("bulk", encode_request("POST", "/soak/_bulk", body), serials)

    def _take(self, count: int) -> range:
        self._next_serial += count
        return range(self._next_serial - count, self._next_serial)

    def _source(self, serial: int) -> bytes:
        return b'{"serial":%d,%b' % (serial, self._sources[serial % len(self._sources)])

    def _words(self, count: int) -> str:
        return " ".join(WORDS[int(len(WORDS) ** self._random.random()) - 1] for _ in range(count))

    def _search(self) -> dict[str, object]:
        """One in five is too large to run on the event loop."""
        shapes: list[dict[str, object]] = [{}, {}, {}, {"sort": "price"}, {"size": 150}]
        return {"query": {"match": {"text": self._words(3)}}, **self._random.choice(shapes)}


class Load:
    def __init__(self, url: str, traffic: Traffic) -> None:
        self.traffic = traffic
        self.outcomes: Counter[tuple[str, str]] = Counter()  # by kind, and status or failure
        self.acknowledged: list[range] = []
        self.unsent = 0  # for want of a connection
        self._port = urlsplit(url).port
        self._idle: list[Stream] = []

    async def calibrate(self, seconds: float) -> float:
        """The requests a second that the node serves to clients who wait for their answers."""

        async def keep_busy() -> None:
            while time.monotonic() < started + seconds:
                await self.send(self.traffic.next())

        self.outcomes.clear()
        started = time.monotonic()
        await asyncio.gather(*(keep_busy() for _ in range(CALIBRATING_CONNECTIONS)))
        return self.outcomes.total() / (time.monotonic() - started)

    async def offer(self, rate: float, seconds: float) -> None:
        """Sends at that rate whether or not answers come."""
        self.outcomes.clear()
        under_way: set[asyncio.Task[None]] = set()
        started, offered = time.monotonic(), 0
        while (elapsed := time.monotonic() - started) < seconds:
            due = int(rate * elapsed) - offered
            sendable = min(due, MAX_CONNECTIONS - len(under_way))
            offered += due
            self.unsent += due - sendable
            for _ in range(sendable):
                under_way.add(task := asyncio.create_task(self.send(self.traffic.next())))
                task.add_done_callback(under_way.discard)
            await asyncio.sleep(TICK_SECONDS)
        await asyncio.gather(*under_way)

    async def send(self, call: Call) -> None:
        try:
            status, body = await self._exchange(call.request)
        except (OSError, EOFError) as problem:
            self.outcomes[call.kind, type(problem).__name__] += 1
            return
        if status < HTTPStatus.MULTIPLE_CHOICES and call.kind == "bulk" and b'"errors":false' not in body[:64]:
            statuses = [item["index"].status for item in msgspec.json.decode(body, type=_BulkReply).items]
            written = (
                serial for serial, each in zip(call.serials, statuses, strict=True) if each == HTTPStatus.CREATED
            )
            self.acknowledged += [range(serial, serial + 1) for serial in written]
            status = max(statuses)
        elif status < HTTPStatus.MULTIPLE_CHOICES and call.serials:
            self.acknowledged.append(call.serials)
        self.outcomes[call.kind, str(status)] += 1

    def close(self) -> None:
        for _, writer in self._idle:
            writer.close()

    async def _exchange(self, request: bytes) -> tuple[int, bytes]:
        reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        writer.write(request)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(head.rpartition(b"Content-Length:")[2]))
        if b"Connection: close" in head:
            writer.close()
        else:
            self._idle.append((reader, writer))
        return int(head[9:12]), body


def soak(*, seconds: float = 600, seed: int = 0) -> int:
    """The exit status is 1 if the node grows, errs or loses a write."""
    _, most_files = psutil.Process().rlimit(psutil.RLIMIT_NOFILE)
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (most_files, most_files))
    with TemporaryDirectory(prefix="tamis-soak-") as folder, Server(Path(folder, "node")) as server:
        with closing(Connection(server.url)) as connection:
            connection.call("PUT", "/soak", {"mappings": {"properties": PROPERTIES}})
        load = Load(server.url, Traffic(seed))
        memory = uvloop.run(_overload(load, server.process.pid, seconds))
        say("Killing the node, and counting what it has kept")
        server.kill()
        server.start()
        missing = _count_missing(server.url, load.acknowledged)

    for (kind, outcome), count in sorted(load.outcomes.items()):
        print(f"{kind:8}{outcome:>24}{count:12,}")
    errors = sum(count for (_, outcome), count in load.outcomes.items() if outcome not in ("200", "201", "429"))
    quarter = SAMPLES // 4
    growth = max(memory[-quarter:]) / max(memory[quarter : 2 * quarter])
    print(f"Sent {load.outcomes.total() / seconds:,.0f} requests a second; {load.unsent:,} found no connection free.")
    print(f"Errors other than 429: {errors:,}")
    print(f"Acknowledged documents: {sum(map(len, load.acknowledged)):,}, of which missing: {missing:,}")
    print(f"Peak memory in the last quarter over that in the second: {growth:.2f} (at most {MOST_GROWTH})")
    return 1 if errors or missing or growth > MOST_GROWTH else 0


async def _overload(load: Load, pid: int, seconds: float) -> list[float]:
    """Returns the node's peak memory in each stretch of the run."""
    with closing(load):
        for _ in range(FIRST_DOCUMENTS // BULK_DOCUMENTS):
            await load.send(load.traffic.bulk())
        await load.calibrate(min(seconds / 10, 5))  # warms the node up
        capacity = await load.calibrate(min(seconds / 4, 15))
        print(f"The node serves {capacity:,.0f} requests a second. Offering {OVERLOAD} times as many.")
        _, memory = await asyncio.gather(load.offer(OVERLOAD * capacity, seconds), _watch(load, pid, seconds))
    return memory


async def _watch(load: Load, pid: int, seconds: float) -> list[float]:
    print(f"{'second':>8}{'own MB':>10}{'served':>12}{'429':>12}", flush=True)
    peaks, started = [], time.monotonic()
    for stretch in range(1, SAMPLES + 1):
        readings = [private_megabytes(pid)]
        while time.monotonic() < started + seconds * stretch / SAMPLES:
            await asyncio.sleep(0.5)
            readings.append(private_megabytes(pid))
        peaks.append(max(readings))
        refused = sum(count for (_, outcome), count in load.outcomes.items() if outcome == "429")
        print(
            f"{time.monotonic() - started:8.0f}{peaks[-1]:10.0f}{load.outcomes.total() - refused:12,}{refused:12,}",
            flush=True,
        )
    return peaks


def _count_missing(url: str, acknowledged: list[range]) -> int:
    """A serial number is its document's id, so a run of them is whole if it has as many documents as numbers."""
    with closing(Connection(url)) as connection:
        connection.call("GET", "/_cluster/health?wait_for_status=yellow&timeout=10m")
        connection.call("POST", "/soak/_refresh")

        def count(run: range) -> int:
            query = {"range": {"serial": {"gte": run.start, "lt": run.stop}}}
            return int(connection.call("POST", "/soak/_count", {"query": query})["count"])

        return sum(len(run) - count(run) for run in _joined(acknowledged))


def _joined(runs: list[range]) -> Iterator[range]:
    current = range(0)
    for run in sorted(runs, key=lambda run: run.start):
        if run.start != current.stop:
            yield current
        current = range(current.start if run.start == current.stop else run.start, run.stop)
    yield current
