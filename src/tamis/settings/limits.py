"""The operating system's limits on this process."""

import math
import resource
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Allowance(NamedTuple):
    cores: float
    memory: float  # in bytes


def allowance(root: Path = Path("/")) -> Allowance:
    """What a container or a service may use: the tightest limits of its control group (v2) and of those above it."""
    cores = memory = math.inf
    with suppress(OSError):
        group = Path((root / "proc/self/cgroup").read_text().rpartition("0::/")[2].strip())
        for folder in (root / "sys/fs/cgroup" / each for each in (group, *group.parents)):
            with suppress(OSError, ValueError):  # there is no limit, or it is `max`
                quota, period = map(int, (folder / "cpu.max").read_text().split())
                cores = min(cores, quota / period)
            with suppress(OSError, ValueError):
                memory = min(memory, int((folder / "memory.max").read_text()))
    return Allowance(cores, memory)


def allow_many_open_files() -> None:
    with suppress(ValueError, OSError):  # macOS refuses a limit that it calls unlimited
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
