"""Servers that a benchmark starts itself, to time their starts."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.connection import BenchmarkError, Connection

TAMIS = (sys.executable, "-m", "tamis")
PATIENCE_SECONDS = 300
POLL_SECONDS = 0.01


class Launch(NamedTuple):
    """A command that runs a server in the foreground, and where that will listen."""

    command: Sequence[str]
    url: str

    @contextmanager
    def running(self, ending: signal.Signals, environment: Mapping[str, str] | None = None) -> Iterator[int]:
        """Gives its process id once it answers. All its processes get the signal `ending`."""
        if self._answers("/"):
            raise BenchmarkError(f"a server is already running at {self.url}")
        with subprocess.Popen(self.command, env=environment, stdout=sys.stderr, process_group=0) as process:
            try:
                self.wait_for("/", process)
                yield process.pid
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, ending)

    def wait_for(self, path: str, process: subprocess.Popen[bytes] | None = None) -> None:
        started = time.monotonic()
        while not self._answers(path):
            waited = time.monotonic() - started
            if waited > PATIENCE_SECONDS or (process and process.poll() is not None):
                raise BenchmarkError(f"{self.url}{path} was never answered")
            time.sleep(max(POLL_SECONDS, waited / 100))  # or the asking would slow a long start

    def _answers(self, path: str) -> bool:
        with suppress(ConnectionError, BenchmarkError), closing(Connection(self.url)) as connection:
            connection.call("GET", path)
            return True
        return False


def tamis_node(data: Path) -> Launch:
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    return Launch([*TAMIS, "serve", "--data", str(data), "--port", str(port)], f"http://127.0.0.1:{port}")
