"""The segment file as a container: checksummed sections, then a footer that says what they are."""

import ctypes
import mmap
import os
import struct
import threading
import weakref
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any, Protocol

import google_crc32c
import msgspec
import numpy as np
from numpy.typing import NDArray

from tamis.errors import CorruptFileError, UnknownFormatError
from tamis.native import PADDING, Bytes

FORMAT_VERSION = 1
MAGIC = b"TAMISSEG"
VECTORS = "vectors"  # the section of a field that kernels never read
_TRAILER = struct.Struct("<III8s")  # the footer's size and CRC, the format version, MAGIC
_ALIGNMENT = 8
_WRITE_SIZE = 1 << 16  # smaller writes are gathered
_CHECKSUM_SIZE = 1 << 20

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64
_libc.munmap.argtypes = ctypes.c_ssize_t, ctypes.c_size_t


class Sink(Protocol):
    def write(self, data: bytes | memoryview, /) -> object: ...


class Section(msgspec.Struct, array_like=True, gc=False):
    offset: int
    size: int
    crc: int


class FieldEntry(msgspec.Struct, omit_defaults=True):
    sections: dict[str, Section]
    detail: int = 0
    term_count: int = 0
    longest_term: int = 0
    rows_with_terms: int = 0
    total_frequency: int = 0
    posting_count: int = 0
    range_index: bool = False
    keeps_repeats: bool = False
    dims: int = 0


class Footer(msgspec.Struct):
    row_count: int
    document_count: int
    sections: dict[str, Section]
    fields: dict[str, FieldEntry]
    compressed_best: bool = False


def _checksum(data: Bytes, crc: int = 0) -> int:
    """In pieces, since the library keeps the GIL."""
    while len(data) > _CHECKSUM_SIZE:
        crc, data = google_crc32c.extend(crc, data[:_CHECKSUM_SIZE]), data[_CHECKSUM_SIZE:]
    return int(google_crc32c.extend(crc, data))


class FileWriter:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._pending = bytearray()
        self._size = 0
        self._appending = threading.Lock()

    def section(self, array: NDArray[Any]) -> Section:
        if not len(array):
            return Section(self._size, 0, 0)
        data = array.view(np.uint8)
        self._write(data.data)
        return self._end_section(len(data), _checksum(data))

    def streamed_section(self, pieces: Iterable[Bytes]) -> Section:
        """Each piece is written before the next is asked for, so they may share a buffer."""
        offset, crc = self._size, 0
        for piece in pieces:
            crc = _checksum(piece, crc)
            self._write(piece.data)
        return self._end_section(self._size - offset, crc)

    def append(self, part: "FilePart", sections: Iterable[Section]) -> None:
        """Changes the offsets of the part's sections to those in this file. Several threads may call it at once."""
        with self._appending:
            for section in sections:
                section.offset += self._size
            self._write(part.content())

    def finish(self, footer: Footer) -> None:
        encoded = msgspec.msgpack.encode(footer)
        assert len(encoded) >= PADDING, "the footer is the last section's padding"
        self._pending += encoded + _TRAILER.pack(len(encoded), google_crc32c.value(encoded), FORMAT_VERSION, MAGIC)
        self._flush()

    def _end_section(self, size: int, crc: int) -> Section:
        section, padding = Section(self._size - size, size, crc), -size % _ALIGNMENT
        self._pending += bytes(padding)
        self._size += padding
        return section

    def _write(self, data: bytes | memoryview) -> None:
        self._size += len(data)
        if len(self._pending) + len(data) < _WRITE_SIZE:
            self._pending += data
        else:
            self._flush()
            self._sink.write(data)

    def _flush(self) -> None:
        if self._pending:
            self._sink.write(bytes(self._pending))
            self._pending.clear()


class FilePart(FileWriter):
    """Sections that are written apart, for a file to `append`."""

    def __init__(self) -> None:
        self._memory = BytesIO()
        super().__init__(self._memory)

    def content(self) -> bytes:
        self._flush()
        return self._memory.getvalue()


class FileReader:
    def __init__(self, path: Path, content: bytes | None = None) -> None:
        """With `content`, the path is only a name."""
        self.path = path
        self.data: Bytes = np.asarray(_Mapping(path)) if content is None else np.frombuffer(content, np.uint8)
        footer_end = len(self.data) - _TRAILER.size
        footer_size, crc, version, magic = _TRAILER.unpack_from(self.data.data, footer_end)
        if magic != MAGIC or not 0 < footer_size <= footer_end:
            raise CorruptFileError(path, "it does not end as a segment does")
        if version != FORMAT_VERSION:
            raise UnknownFormatError(path, version, FORMAT_VERSION)
        self.footer_offset = footer_end - footer_size
        footer = self.section(Section(self.footer_offset, footer_size, crc), "footer")
        self.footer = msgspec.msgpack.decode(footer.data, type=Footer)

    def section(self, section: Section, name: str, field: str | None = None) -> Bytes:
        """Kernels trust what they read, so this is the only way to a section's bytes."""
        data = self.data[section.offset : section.offset + section.size]
        if len(data) != section.size or _checksum(data) != section.crc:
            described = name if field is None else f"{name} of field [{field}]"
            raise CorruptFileError(self.path, f"the checksum of its {described} is wrong")
        return data

    def field_section(self, field: str, part: str) -> Bytes:
        return self.section(self.footer.fields[field].sections[part], part, field)


class _Mapping:
    """A read-only mapping that, unlike `mmap.mmap` before Python 3.13, does not keep a file descriptor."""

    def __init__(self, path: Path) -> None:
        try:
            file = path.open("rb", buffering=0)
        except FileNotFoundError:
            raise CorruptFileError(path, "it is missing") from None
        with file:
            size = os.fstat(file.fileno()).st_size
            if size < _TRAILER.size:
                raise CorruptFileError(path, "it is too short")
            address = _libc.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
        if address == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), path)
        weakref.finalize(self, _libc.munmap, address, size).atexit = False
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1", "version": 3}
