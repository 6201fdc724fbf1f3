"""What a process and all its descendants use of the machine."""

from contextlib import suppress
from pathlib import Path

import psutil

PRIVATE_KINDS = ("Pss_Anon", "Pss_Shmem", "SwapPss")


def private_megabytes(pid: int) -> float:
    """All but mapped files, which the kernel may drop at will. A page that they share counts once. Linux only."""
    kibibytes = 0
    for process in _family(pid):
        with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
            kibibytes += sum(int(line.split()[1]) for line in lines if line.startswith(PRIVATE_KINDS))
    return kibibytes * 1024 / 1e6


def resident_megabytes(pid: int) -> float:
    return float(sum(process.memory_info().rss for process in _family(pid)) / 1e6)


def cpu_seconds(pid: int) -> float:
    spent = (process.cpu_times() for process in _family(pid))
    return sum(times.user + times.system + times.children_user + times.children_system for times in spent)


def _family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]
