"""How soon a node answers, with and without compiled kernels, and how much memory it holds when idle."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from signal import SIGTERM
from statistics import median
from typing import NamedTuple

from benchmarks.connection import BenchmarkError, Connection
from benchmarks.figures import Measure
from benchmarks.launching import TAMIS, tamis_node
from benchmarks.processes import resident_megabytes
from benchmarks.report import publish_measures

WARM_STARTS = 3
IDLE_SECONDS = 3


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
    node = tamis_node(data)
    started = time.perf_counter()
    with node.running(SIGTERM, environment) as pid, closing(Connection(node.url)) as connection:
        seconds_to_answer = time.perf_counter() - started
        connection.call("PUT", "/books/_doc/1?refresh=true", {"title": "Moby Dick", "year": 1851})
        reply = connection.call("POST", "/books/_search", {"query": {"match": {"title": "moby"}}})
        seconds_to_search = time.perf_counter() - started
        if [hit["_id"] for hit in reply["hits"]["hits"]] != ["1"]:
            raise BenchmarkError(f"the first search gave {reply}")
        time.sleep(IDLE_SECONDS)
        return _Start(seconds_to_answer, seconds_to_search, resident_megabytes(pid))
