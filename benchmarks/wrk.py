"""A saturating load from wrk, which leaves nearly all of the CPU to the server."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.connection import BenchmarkError

CONNECTIONS = 8
SCRIPT = r"""
local requests, sent = {}, 0
function init(arguments)
  for each in io.open(arguments[1], "rb"):read("*a"):gmatch("%Z+") do requests[#requests + 1] = each end
end
function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end
function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("answered %d in %d with %d failed", summary.requests, summary.duration, failed))
end
"""


class Saturation(NamedTuple):
    requests: int
    seconds: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def saturate(url: str, requests: list[bytes], seconds: int, connections: int = CONNECTIONS) -> Saturation:
    """Goes round the encoded requests. Each connection sends its next as soon as it has an answer."""
    if not shutil.which("wrk"):
        raise BenchmarkError("throughput is measured with wrk, which is not installed")
    with tempfile.TemporaryDirectory() as folder:
        script, listing = Path(folder, "script.lua"), Path(folder, "requests")
        script.write_text(SCRIPT)
        listing.write_bytes(b"\0".join(requests))
        options = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "60"]
        output = subprocess.check_output(["wrk", *options, "-s", script, url, "--", listing], text=True)
    answered, microseconds, failed = map(int, re.findall(r"answered (\d+) in (\d+) with (\d+) failed", output)[0])
    if failed or not answered:
        raise BenchmarkError(f"{url} answered {answered:,} requests from wrk, and {failed:,} failed")
    return Saturation(answered, microseconds / 1e6)
