"""Every system call by which a shard changes its files. Tests override them to lose power and to fill the disk."""

import os
import sys
from pathlib import Path

from tamis import durable

if sys.platform == "darwin":
    import fcntl


class Disk:
    def make_folder(self, path: Path) -> None:
        path.mkdir(exist_ok=True)

    def create(self, path: Path) -> int:
        return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)

    def open(self, path: Path) -> int:
        return os.open(path, os.O_WRONLY)

    def close(self, descriptor: int) -> None:
        os.close(descriptor)

    def write(self, descriptor: int, data: memoryview, offset: int) -> int:
        """May write only the start of `data`: returns how many bytes."""
        return os.pwrite(descriptor, data, offset)

    def overwrite(self, descriptor: int, data: bytes) -> None:
        """Replaces the start of a file by less than a sector, which a disk writes whole or not at all."""
        os.pwrite(descriptor, data, 0)

    def truncate(self, descriptor: int, size: int) -> None:
        os.ftruncate(descriptor, size)

    def sync(self, descriptor: int) -> None:
        if sys.platform == "darwin":
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # fsync leaves the bytes in the drive's cache there
        else:
            os.fdatasync(descriptor)

    def sync_folder(self, path: Path) -> None:
        durable.sync(path)

    def link(self, source: Path, target: Path) -> None:
        target.hardlink_to(source)

    def rename(self, source: Path, target: Path) -> None:
        source.replace(target)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
