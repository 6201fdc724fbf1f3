"""A disk that writes real files, remembers what was synced, and can show what a power cut might leave."""

import errno
import os
from dataclasses import dataclass

from tamis.shard.disk import Disk

SECTOR = 64  # small, so that small files tear in many places
NEEDS_SPACE = ("create", "write", "rename")


class UnsyncedDisk(Disk):
    """For tests that lose no power: fsync only costs them time."""

    def sync(self, descriptor):
        pass

    def sync_folder(self, path):
        pass


@dataclass(eq=False)
class Inode:
    content: bytes = b""
    synced: bytes = b""
    is_overwritten: bool = False

    def after_power_loss(self, random):
        """Each unsynced sector is written, or zeros, or another file's old bytes. The size is any since the sync."""
        if self.is_overwritten:
            return random.choice([self.synced, self.content])
        kept = min(len(self.content), len(self.synced))
        size = random.choice([kept, len(self.content), random.randint(kept, len(self.content))])
        start = self._old_or_new_sectors(kept, random)
        if size == kept:
            return start + self.synced[kept:]
        tail = [self.content[start : min(start + SECTOR, size)] for start in range(kept, size, SECTOR)]
        intact = random.choice([1, 0.9, 0.3])
        spoil = random.choice([bytes, random.randbytes])
        return start + b"".join(part if random.random() < intact else spoil(len(part)) for part in tail)

    def _old_or_new_sectors(self, size, random):
        """A log writes its records over zeros that it has synced."""
        old, new = self.synced[:size], self.content[:size]
        if old == new:
            return old
        return b"".join(random.choice([old, new, new])[at : at + SECTOR] for at in range(0, size, SECTOR))


class SimulatedDisk(Disk):
    """Covers one folder. `before` is called with the name of each operation, and may raise."""

    def __init__(self, folder):
        self.before = lambda operation: None
        self.operations = []
        self.full = False
        self.descriptors = {}
        self._folder = folder
        self._names = {}
        self._synced_names = {}
        self._unsynced_changes = []  # each is atomic: {name: its inode, or None if removed}

    def lose_power(self, target, random):
        """Writes to `target` one state in which the folder could be found. The simulation itself carries on."""
        names = dict(self._synced_names)
        survival = random.choice([0, 0.5, 1])
        for change in self._unsynced_changes:
            if random.random() < survival:
                names.update(change)
        target.mkdir()
        for name, inode in names.items():
            if inode is not None:
                (target / name).write_bytes(inode.after_power_loss(random))
        return target

    def create(self, path):
        self._start("create")
        descriptor = super().create(path)
        self.descriptors[descriptor] = Inode()
        self._change({path.name: self.descriptors[descriptor]})
        return descriptor

    def open(self, path):
        descriptor = super().open(path)
        self.descriptors[descriptor] = self._names[path.name]
        return descriptor

    def close(self, descriptor):
        del self.descriptors[descriptor]
        super().close(descriptor)

    def write(self, descriptor, data, offset):
        try:
            self._start("write")
        except OSError:
            self._write(descriptor, data[: len(data) // 2], offset)
            raise
        return self._write(descriptor, data, offset)

    def overwrite(self, descriptor, data):
        self._start("overwrite")
        self.descriptors[descriptor].is_overwritten = True
        self._write(descriptor, data, 0)

    def truncate(self, descriptor, size):
        self._start("truncate")
        self.descriptors[descriptor].content = self.descriptors[descriptor].content[:size]
        super().truncate(descriptor, size)

    def sync(self, descriptor):
        inode = self.descriptors[descriptor]
        content = inode.content
        self._start("sync")
        inode.synced = content

    def sync_folder(self, path):
        self._start("sync_folder")
        if path == self._folder:
            self._synced_names, self._unsynced_changes = dict(self._names), []

    def rename(self, source, target):
        self._start("rename")
        self._change({source.name: None, target.name: self._names[source.name]})
        super().rename(source, target)

    def remove(self, path):
        self._start("remove")
        self._change({path.name: None})
        super().remove(path)

    def _start(self, operation):
        self.operations.append(operation)
        self.before(operation)
        if self.full and operation in NEEDS_SPACE:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def _write(self, descriptor, data, offset):
        inode = self.descriptors[descriptor]
        inode.content = inode.content[:offset] + bytes(data) + inode.content[offset + len(data) :]
        return super().write(descriptor, data, offset)

    def _change(self, change):
        self._names.update(change)
        self._unsynced_changes.append(change)
