"""What the operating system knows about this machine, this process and the data folder's disk."""

import os
import resource
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from tamis.node.monitoring.figures import Figures, millis

LEAST_CPU_INTERVAL = 1.0  # seconds; the system counts in ticks, of which a shorter one has too few


class _CpuShare:
    """Of all the processors' time since it was last read, or at first since the start."""

    def __init__(self, read_busy_and_total: Callable[[], tuple[float, float]]) -> None:
        self._read = read_busy_and_total
        self._busy = self._total = 0.0
        self._percent = 0

    def percent(self) -> int:
        busy, total = self._read()
        if total - self._total >= LEAST_CPU_INTERVAL * (os.cpu_count() or 1):
            self._percent = min(round(100 * (busy - self._busy) / (total - self._total)), 100)
            self._busy, self._total = busy, total
        return self._percent


def _machine_times() -> tuple[float, float]:
    times = psutil.cpu_times()._asdict()
    total = sum(seconds for kind, seconds in times.items() if not kind.startswith("guest"))  # those are in `user` too
    return total - times["idle"] - times.get("iowait", 0), total


def _process_times() -> tuple[float, float]:
    return time.process_time(), (time.time() - psutil.Process().create_time()) * (os.cpu_count() or 1)


_MACHINE_CPU, _PROCESS_CPU = _CpuShare(_machine_times), _CpuShare(_process_times)


def os_figures() -> Figures:
    memory, swap = psutil.virtual_memory(), psutil.swap_memory()
    loads = {span: round(load, 2) for span, load in zip(("1m", "5m", "15m"), os.getloadavg(), strict=True)}
    return {
        "cpu": {"percent": _MACHINE_CPU.percent(), "load_average": loads},
        "mem": memory_figures(memory.total, memory.available),
        "swap": {"total_in_bytes": swap.total, "free_in_bytes": swap.free, "used_in_bytes": swap.used},
    }


def memory_figures(total: int, free: int) -> Figures:
    free_percent = round(100 * free / max(total, 1))
    sizes = {"total_in_bytes": total, "free_in_bytes": free, "used_in_bytes": total - free}
    return sizes | {"free_percent": free_percent, "used_percent": 100 - free_percent}


def process_figures() -> Figures:
    process = psutil.Process()
    memory = process.memory_info()
    return {
        "id": process.pid,
        "open_file_descriptors": process.num_fds(),
        "max_file_descriptors": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        "threads": threading.active_count(),
        "cpu": {"percent": _PROCESS_CPU.percent(), "total_in_millis": millis(time.process_time())},
        "mem": {"total_virtual_in_bytes": memory.vms, "resident_in_bytes": memory.rss},
    }


def disk_figures(path: Path) -> Figures:
    total, used, available = shutil.disk_usage(path)
    space = {"total_in_bytes": total, "free_in_bytes": total - used, "available_in_bytes": available}
    path = path.resolve()
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    place = {"path": str(path)}
    if mount := max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None):
        place |= {"mount": f"{mount.mountpoint} ({mount.device})", "type": mount.fstype}
    return {"total": space, "data": [place | space]}


def thread_cpu_seconds() -> dict[int, float]:
    """By native id."""
    return {thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()}
