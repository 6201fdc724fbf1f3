"""Compiles every kernel ahead of its first use, on all cores."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from filelock import FileLock, Timeout

from tamis.native.compiler import ENTRY_POINTS, EntryPoint

MAX_HELPER_PROCESSES = 3


def warm(report: Callable[[str], None] = lambda _: None) -> None:
    """Loads all kernels, first compiling those that are not cached. `report` gets a line for each step of that."""
    _import_kernel_modules()
    if missing := [entry for entry in ENTRY_POINTS if not entry.cache_path.exists()]:
        report(f"Compiling {len(missing)} kernels into {missing[0].cache_path.parent}. This happens only once.")
        helper_count = min((os.cpu_count() or 1) - 1, len(missing) - 1, MAX_HELPER_PROCESSES)
        helpers = [subprocess.Popen([sys.executable, "-P", "-m", __name__]) for _ in range(helper_count)]
        try:
            _compile_unclaimed(missing, report)
            for entry in missing:
                with _claim(entry):
                    entry.load()
        finally:
            for helper in helpers:
                helper.kill()
                helper.wait()
    for entry in ENTRY_POINTS:
        entry.load()


def _import_kernel_modules() -> None:
    package = Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py")):
        if re.search(rb"entry_point\ndef ", path.read_bytes()):
            import_module(".".join(path.relative_to(package.parent).with_suffix("").parts))


def _claim(entry: EntryPoint) -> FileLock:
    return FileLock(entry.cache_path.with_name(f"{entry.name}.lock"))


def _compile_unclaimed(entries: list[EntryPoint], report: Callable[[str], None]) -> None:
    for entry in entries:
        with suppress(Timeout), _claim(entry).acquire(blocking=False):
            if not entry.cache_path.exists():
                done = sum(other.cache_path.exists() for other in entries)
                report(f"[{done}/{len(entries)}] {entry.name.removeprefix('tamis.')}")
                entry.load()


if __name__ == "__main__":
    _import_kernel_modules()
    # Neighbours share inner kernels, so starting from the far end compiles fewer of them twice.
    _compile_unclaimed(ENTRY_POINTS[::-1], lambda _: None)
