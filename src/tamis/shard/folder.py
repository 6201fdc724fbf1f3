"""A shard's folder: writing files by name, and what each kind of I/O error means for the shard."""

import errno
import logging
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tamis.errors import CorruptFileError, TamisError
from tamis.shard.disk import Disk
from tamis.shard.errors import DiskFullError, ShardFailedError, StorageError

TEMPORARY_SUFFIX = ".tmp"

logger = logging.getLogger(__name__)


class Folder:
    """A failed write leaves the shard as it was. A failed fsync fails it, and the folder then refuses every change.

    The kernel may have dropped the bytes that it could not sync, so a second fsync could succeed without them.
    """

    def __init__(self, path: Path, disk: Disk) -> None:
        self.path = path
        self.disk = disk
        self.failure: str | None = None

    def fail(self, problem: str) -> ShardFailedError:
        if self.failure is None:
            self.failure = f"the shard in [{self.path}] has failed: {problem}"
            logger.error(self.failure)
        return ShardFailedError(self.failure)

    def raise_if_failed(self) -> None:
        if self.failure is not None:
            raise ShardFailedError(self.failure)

    def make(self) -> None:
        missing = [path for path in (self.path, *self.path.parents) if not path.exists()]
        try:
            for path in reversed(missing):
                self.disk.make_folder(path)
                self.disk.sync_folder(path.parent)
        except OSError as error:
            raise _write_error(self.path, error) from error

    def names(self, *suffixes: str) -> set[str]:
        return {name for name in os.listdir(self.path) if name.endswith(suffixes)}  # noqa: PTH208 (paths are slow)

    def open(self, name: str, size: int) -> "File":
        """For appending after the first `size` bytes."""
        self.raise_if_failed()
        path = self.path / name
        try:
            return File(self, path, self.disk.open(path), size)
        except OSError as error:
            raise _write_error(path, error) from error

    @contextmanager
    def creating(self, name: str) -> Iterator["File"]:
        """Writes a new file without syncing it. If the block raises, the file is removed."""
        self.raise_if_failed()
        path = self.path / name
        try:
            descriptor = self.disk.create(path)
        except OSError as error:
            raise _write_error(path, error) from error
        try:
            with closing(File(self, path, descriptor, size=0)) as file:
                yield file
        except BaseException:
            self.remove([name])
            raise

    def put(self, name: str, content: bytes | memoryview, *, durable: bool) -> None:
        """Makes the file appear whole or not at all."""
        temporary = secrets.token_hex(8) + TEMPORARY_SUFFIX
        with self.creating(temporary) as file:
            file.write(content)
            if durable:
                file.sync()
        try:
            self.disk.rename(self.path / temporary, self.path / name)
        except OSError as error:
            self.remove([temporary])
            raise _write_error(self.path / name, error) from error
        if durable:
            self.sync()

    def link(self, name: str, original: Path, content: memoryview) -> None:
        """Shares another folder's file. If that has gone, or the disk has no hard links, it writes the content."""
        try:
            self.disk.link(original, self.path / name)
        except OSError:
            self.put(name, content, durable=False)

    def sync_file(self, name: str) -> None:
        with closing(self.open(name, size=0)) as file:
            file.sync()

    def sync(self) -> None:
        """Makes the folder's list of names durable."""
        self.raise_if_failed()
        try:
            self.disk.sync_folder(self.path)
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):  # the fsync was never tried
                raise _write_error(self.path, error) from error
            raise self.fail(f"it could not be synced: {error.strerror}") from error

    def remove_durably(self, name: str) -> None:
        self.raise_if_failed()
        try:
            self.disk.remove(self.path / name)
        except OSError as error:
            raise _write_error(self.path / name, error) from error
        self.sync()

    def remove(self, names: Iterable[str]) -> None:
        """Never raises: a file that stays is swept away when the shard is next opened."""
        if self.failure is not None:
            return
        for name in names:
            try:
                self.disk.remove(self.path / name)
            except OSError as error:
                logger.warning("Cannot remove [%s]: %s", self.path / name, error.strerror)


class File:
    """A file that is open for writing."""

    def __init__(self, folder: Folder, path: Path, descriptor: int, size: int) -> None:
        self.size = size
        self._room_ends = 0
        self._folder = folder
        self._path = path
        self._descriptor = descriptor

    def write(self, data: bytes | memoryview) -> None:
        """Appends. If it raises, `size` is unchanged, but some bytes may stand after it."""
        self.size = self._write_at_end(data)

    @property
    def room(self) -> int:
        """How much can be appended without growing the file."""
        return max(self._room_ends - self.size, 0)

    def make_room(self, size: int) -> None:
        """Writes zeros after the end."""
        self._room_ends = self._write_at_end(bytes(size))

    def _write_at_end(self, data: bytes | memoryview) -> int:
        rest, offset = memoryview(data).cast("B"), self.size
        try:
            while rest:
                written = self._folder.disk.write(self._descriptor, rest, offset)
                rest, offset = rest[written:], offset + written
        except OSError as error:
            raise _write_error(self._path, error) from error
        return offset

    def overwrite(self, data: bytes) -> None:
        try:
            self._folder.disk.overwrite(self._descriptor, data)
        except OSError as error:
            raise _write_error(self._path, error) from error

    def trim(self) -> None:
        """Cuts off whatever stands after `size`."""
        self._room_ends = 0
        try:
            self._folder.disk.truncate(self._descriptor, self.size)
        except OSError as error:
            raise _write_error(self._path, error) from error

    def sync(self) -> None:
        self._folder.raise_if_failed()
        try:
            self._folder.disk.sync(self._descriptor)
        except OSError as error:
            raise self._folder.fail(f"[{self._path.name}] could not be synced: {error.strerror}") from error

    def close(self) -> None:
        self._folder.disk.close(self._descriptor)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Explains the errors of reading files in that folder."""
    try:
        yield
    except FileNotFoundError as missing:
        raise CorruptFileError(missing.filename, "it is missing") from None
    except OSError as error:
        raise StorageError(f"cannot read [{error.filename or path}]: {error.strerror}") from error


def _write_error(path: Path, error: OSError) -> TamisError:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return DiskFullError(f"the disk is full: cannot write [{path}]")
    return StorageError(f"cannot write [{path}]: {error.strerror}")
