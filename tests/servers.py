"""A real `tamis serve` process on a free port of loopback."""

import os
import re
import subprocess
import sys
import time

import pytest

START_SECONDS = 300  # a first start compiles the kernels
STOP_SECONDS = 60
ANNOUNCEMENT = re.compile(rb" serves .* at (https?://\S+)\n")


def missing(what):
    """Skips a test that needs something that this machine lacks. CI must lack nothing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


class Server:
    """Its output goes to the file `log`, beside the data folder. Unless given, the port changes at a restart."""

    def __init__(self, data, settings=None, module="tamis", port=0):
        self.data = data
        self.url = None
        self._module = module
        self.log = data.with_name(f"{data.name}.log")
        self._overrides = [word for name, value in (settings or {}).items() for word in ("-E", f"{name}={value}")]
        self._port = ["--port", str(port)]

    def start(self):
        command = [sys.executable, "-m", self._module, "serve", "--data", self.data, *self._port, *self._overrides]
        with self.log.open("ab") as log:
            earlier_runs = log.tell()
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not (announced := ANNOUNCEMENT.search(self.log.read_bytes(), earlier_runs)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")
            time.sleep(0.05)
        self.url = announced[1].decode()

    def stop(self):
        """By SIGTERM. Returns the exit status."""
        self.process.terminate()
        try:
            return self.process.wait(STOP_SECONDS)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
