"""A real `tamis serve` process on a free port of loopback."""

import re
import subprocess
import sys
import time

START_SECONDS = 300  # a first start compiles the kernels
STOP_SECONDS = 60


class Server:
    """Its output goes to the file `log`, beside the data folder. After a restart `url` has another port."""

    def __init__(self, data, settings=None):
        self.data = data
        self.log = data.with_name(f"{data.name}.log")
        self._overrides = [word for name, value in (settings or {}).items() for word in ("-E", f"{name}={value}")]

    def start(self):
        command = [sys.executable, "-m", "tamis", "serve", "--data", self.data, "--port", "0", *self._overrides]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not (announced := re.search(r" at (http://\S+)\n", self.log.read_text())):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the server did not start:\n{self.log.read_text()}")
            time.sleep(0.05)
        self.url = announced[1]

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
