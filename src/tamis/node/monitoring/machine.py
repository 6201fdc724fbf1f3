"""What the operating system knows about this machine, this process and the data folder's disk."""

import os
import resource
import shutil
import threading
import time
from pathlib import Path

import psutil

from tamis.node.monitoring.figures import Figures, millis

LEAST_CPU_INTERVAL = 1.0  # seconds; the system counts in ticks, of which a shorter one has too few


class _CpuShare:
    """Of all the processors' time since it was last read, or at first since the start."""

    def __init__(self) -> None:
        self._busy = self._total = 0.0
        self._percent = 0

    def percent(self, busy: float, total: float) -> int:
        if total - self._total >= LEAST_CPU_INTERVAL * (os.cpu_count() or 1):
            self._percent = min(round(100 * (busy - self._busy) / (total - self._total)), 100)
            self._busy, self._total = busy, total
        return self._percent


def _machine_times() -> tuple[float, float]:
    times = psutil.cpu_times()._asdict()
    total = sum(seconds for kind, seconds in times.items() if not kind.startswith("guest"))  # those are in `user` too
    return total - times["idle"] - times.get("iowait", 0), total


_MACHINE_CPU, _PROCESS_CPU = _CpuShare(), _CpuShare()


def os_figures() -> Figures:
    memory, swap = psutil.virtual_memory(), psutil.swap_memory()
    loads = {span: round(load, 2) for span, load in zip(("1m", "5m", "15m"), os.getloadavg(), strict=True)}
    return {
        "cpu": {"percent": _MACHINE_CPU.percent(*_machine_times()), "load_average": loads},
        "mem": memory_figures(memory.total, memory.available),
        "swap": {"total_in_bytes": swap.total, "free_in_bytes": swap.free, "used_in_bytes": swap.used},
    }


def memory_figures(total: int, free: int) -> Figures:
    free_percent = round(100 * free / max(total, 1))
    sizes = {"total_in_bytes": total, "free_in_bytes": free, "used_in_bytes": total - free}
    return sizes | {"free_percent": free_percent, "used_percent": 100 - free_percent}


def process_figures(workers_cpu_seconds: float) -> Figures:
    cpu_seconds, processors = time.process_time() + workers_cpu_seconds, os.cpu_count() or 1
    percent = _PROCESS_CPU.percent(cpu_seconds, (time.time() - psutil.Process().create_time()) * processors)
    return {
        "id": os.getpid(),
        "max_file_descriptors": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        "cpu": {"percent": percent, "total_in_millis": millis(cpu_seconds)},
        **process_holdings(),
    }


def process_holdings() -> Figures:
    process = psutil.Process()
    memory = process.memory_info()
    return {
        "open_file_descriptors": process.num_fds(),
        "threads": threading.active_count(),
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
