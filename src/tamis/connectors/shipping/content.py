"""An open log file, read by offset whether or not it is gzipped."""

import gzip
import os
import re
import zlib
from pathlib import Path
from typing import NamedTuple, Self

from tamis.connectors.files.source import GZIP_MAGIC

READ_BYTES = 1 << 18
OTHER_COMPRESSION = re.compile(rb"\x28\xb5\x2f\xfd|\xfd7zXZ|BZh\d1AY&SY|PK\x03\x04|\x04\x22\x4d\x18")
WIDE_TEXT = re.compile(rb"\xff\xfe|\xfe\xff|(?:[^\0]\0){4}|(?:\0[^\0]){4}")

Inode = tuple[int, int]
Stamp = tuple[int, int]


class Entry(NamedTuple):
    """A file as it was seen in its folder."""

    path: Path
    inode: Inode
    stamp: Stamp  # the size and the time of the last change, in nanoseconds

    @classmethod
    def of(cls, path: Path, status: os.stat_result) -> Self:
        return cls(path, (status.st_dev, status.st_ino), (status.st_size, status.st_mtime_ns))

    @property
    def modified(self) -> float:
        return self.stamp[1] / 1e9


class Content:
    def __init__(self, entry: Entry) -> None:
        self._path = entry.path
        self._file = entry.path.open("rb", buffering=0)
        if self.entry().inode != entry.inode:
            self.close()
            raise FileNotFoundError(entry.path)
        compressed = os.pread(self._file.fileno(), len(GZIP_MAGIC), 0) == GZIP_MAGIC
        self._gzip = gzip.GzipFile(fileobj=self._file) if compressed else None
        self.cut_short = False  # the latest read met the end of gzip data that is not whole
        self._window = b""  # the latest unpacked bytes, since gzip can only go back by starting over

    @property
    def compressed(self) -> bool:
        return self._gzip is not None

    def entry(self) -> Entry:
        return Entry.of(self._path, os.fstat(self._file.fileno()))

    def is_deleted(self) -> bool:
        return not os.fstat(self._file.fileno()).st_nlink

    def close(self) -> None:
        self._file.close()

    def head(self, length: int) -> bytes:
        head = self.read(0, length)
        if OTHER_COMPRESSION.match(head):
            raise OSError("it is compressed, but not with gzip; unpack it and pipe it in")
        if WIDE_TEXT.match(head):
            raise OSError("it is in UTF-16 or UTF-32; convert it with iconv and pipe it in")
        return head

    def read(self, offset: int, length: int) -> bytes:
        if self._gzip is None:
            return os.pread(self._file.fileno(), length, offset)
        if self.cut_short or offset < self._gzip.tell() - len(self._window):
            self._file.seek(0)
            self._gzip, self._window, self.cut_short = gzip.GzipFile(fileobj=self._file), b"", False
        try:
            while self._gzip.tell() < offset + length and (more := self._gzip.read1(READ_BYTES)):
                self._window = self._from(offset, self._gzip.tell() - len(more)) + more
        except EOFError:
            self.cut_short = True
        except zlib.error as error:
            raise OSError(f"the gzip data is damaged ({error})") from None
        return self._from(offset, self._gzip.tell())[:length]

    def _from(self, offset: int, window_end: int) -> bytes:
        return self._window[max(0, offset - window_end + len(self._window)) :]
