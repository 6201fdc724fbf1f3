"""Times `tamis ship --once` on a corpus of JSON lines, and measures the shipper's memory."""

import os
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, Popen
from typing import NamedTuple

from benchmarks.connection import BenchmarkError, Connection

STREAM = "logs-benchmark-shipping"
LEAST_LINES_PER_SECOND = 50_000
MOST_MEGABYTES = 150


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def ship(url: str, log: Path, lines: int, state: Path) -> Run:
    """From the start of the process until its end, when every line is searchable."""
    command = ["tamis", "ship", str(log), "--index", STREAM, "--format", "json", "--once"]
    started = time.perf_counter()
    process = Popen([sys.executable, "-m", *command, "--url", url, "--state", str(state)], stdout=DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    node = Connection(url)
    stored = node.call("GET", f"/{STREAM}/_count")["count"]
    node.call("DELETE", f"/_data_stream/{STREAM}")
    if status or stored != lines:
        raise BenchmarkError(f"the shipper ended with status {status}, and {stored:,} of {lines:,} lines are stored")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def shipping(url: str, corpus_folder: Path, /, *, documents: int = 1_000_000, trials: int = 3) -> int:
    with tempfile.TemporaryDirectory(prefix="tamis-shipping-") as folder:
        log = Path(folder, "app.log")
        with (corpus_folder / "docs.ndjson").open("rb") as corpus, log.open("wb") as copy:
            lines = sum(bool(copy.write(line)) for line in islice(corpus, documents))
        runs = [ship(url, log, lines, Path(folder, f"{trial}.json")) for trial in range(trials)]
    rate = lines / median(run.seconds for run in runs)
    own_rate = lines / median(run.cpu_seconds for run in runs)
    megabytes = max(run.megabytes for run in runs)
    print(f"{rate:,.0f} lines/s; {own_rate:,.0f} per second of the shipper's CPU; at most {megabytes:.0f} MB")
    return 0 if rate >= LEAST_LINES_PER_SECOND and megabytes < MOST_MEGABYTES else 1
