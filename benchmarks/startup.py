"""How soon a node answers, with and without compiled kernels, and how much memory it holds when idle."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.connection import BenchmarkError, Connection
from benchmarks.figures import Measure
from benchmarks.processes import resident_megabytes
from benchmarks.report import publish_measures

TAMIS = (sys.executable, "-m", "tamis")
WARM_STARTS = 3
IDLE_SECONDS = 3
PATIENCE_SECONDS = 300


class _Start(NamedTuple):
    seconds_to_answer: float
    seconds_to_search: float
    idle_megabytes: float


def startup(*, json: Path | None = None) -> int:
    """Time this checkout's first and later starts, and measure its idle memory."""
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data")
        environment = os.environ | {"TAMIS_CACHE_DIR": str(Path(folder, "kernels"))}
        cold = _start(data, environment)
        subprocess.run([*TAMIS, "warm"], env=environment, stdout=sys.stderr, check=True)
        starts = [_start(data, environment) for _ in range(WARM_STARTS)]
    warm = _Start(*map(median, zip(*starts, strict=True)))
    measures = [
        Measure("first start, to the first search (s)", cold.seconds_to_search, 45),
        Measure("later start, to the first answer (s)", warm.seconds_to_answer, 2),
        Measure("later start, to the first search (s)", warm.seconds_to_search, 2),
        Measure("idle memory (MB)", warm.idle_megabytes, 250),
    ]
    return publish_measures("Start-up", measures, json)


def _start(data: Path, environment: dict[str, str]) -> _Start:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    started = time.perf_counter()
    with _node(data, port, environment) as node, closing(_connect(node, port)) as connection:
        connection.call("GET", "/")
        seconds_to_answer = time.perf_counter() - started
        connection.call("PUT", "/books/_doc/1?refresh=true", {"title": "Moby Dick", "year": 1851})
        reply = connection.call("POST", "/books/_search", {"query": {"match": {"title": "moby"}}})
        seconds_to_search = time.perf_counter() - started
        if [hit["_id"] for hit in reply["hits"]["hits"]] != ["1"]:
            raise BenchmarkError(f"the first search gave {reply}")
        time.sleep(IDLE_SECONDS)
        return _Start(seconds_to_answer, seconds_to_search, resident_megabytes(node.pid))


@contextmanager
def _node(data: Path, port: int, environment: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    command = [*TAMIS, "serve", "--data", str(data), "--port", str(port)]
    with subprocess.Popen(command, env=environment, stdout=sys.stderr) as node:
        try:
            yield node
        finally:
            node.terminate()


def _connect(node: subprocess.Popen[bytes], port: int) -> Connection:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while node.poll() is None and time.monotonic() < deadline:
        try:
            return Connection(f"http://127.0.0.1:{port}")
        except ConnectionRefusedError:
            time.sleep(0.01)
    raise BenchmarkError("the node did not start")
