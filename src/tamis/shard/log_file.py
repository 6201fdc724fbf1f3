"""The bytes of one log file: a sealed header, then records that each hold a run of operations."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import google_crc32c
import msgspec
import numpy as np

from tamis.errors import CorruptFileError
from tamis.shard.operations import Operations, Origin
from tamis.view.sealed import HEADER_SIZE, SealedFormat

_FORMAT = SealedFormat(b"TamisLog", version=1)
FILE_HEADER = _FORMAT.seal(b"")

_MARKER = b"\xffRec"  # no UTF-8 text holds 0xFF, so a document cannot pose as a record
_RECORD_HEADER = struct.Struct("<4sQI")  # marker, size of the body, CRC-32C of the body


class Entry(msgspec.Struct, array_like=True, gc=False):
    """Operations as the primary encoded them, once for its own log and those of all its replicas."""

    first_seq_no: int
    last_seq_no: int
    mapping: bytes | None  # the one that accepted the documents, which a later one may not; None: as before
    operations: memoryview  # which is decoded without a copy

    @staticmethod
    def of(operations: Operations, mapping: bytes | None) -> "Entry":
        encoded = memoryview(_encoder.encode(operations))
        return Entry(operations.first_seq_no, operations.last_seq_no, mapping, encoded)

    def with_mapping(self, mapping: bytes | None) -> "Entry":
        return Entry(self.first_seq_no, self.last_seq_no, mapping, self.operations)

    def decode(self) -> Operations:
        return _operations_decoder.decode(self.operations)

    def outline(self) -> "Outline":
        return _outline_decoder.decode(self.operations)


class Outline(msgspec.Struct, array_like=True, gc=False):
    """`Operations` whose documents are skipped rather than decoded."""

    primary_term: int
    first_seq_no: int
    time: float
    ids: msgspec.Raw
    routings: msgspec.Raw
    sources: msgspec.Raw
    versions: list[int]
    origin: Origin | None

    @property
    def may_delete(self) -> bool:
        return self.origin is None or not {"deleted", "not_found"}.isdisjoint(self.origin.outcomes or ())


class Record(msgspec.Struct, array_like=True, gc=False):
    durable_seq_no: int  # how far this copy's log was synced when this was written
    entry: Entry

    def encode(self) -> memoryview:
        encoded = bytearray(_RECORD_HEADER.size)
        _encoder.encode_into(self, encoded, _RECORD_HEADER.size)
        body = np.frombuffer(encoded, np.uint8, offset=_RECORD_HEADER.size)  # the checksum takes no memoryview
        _RECORD_HEADER.pack_into(encoded, 0, _MARKER, len(body), google_crc32c.value(body))
        return memoryview(encoded)


_encoder = msgspec.msgpack.Encoder()
_decoder = msgspec.msgpack.Decoder(Record)
_operations_decoder = msgspec.msgpack.Decoder(Operations)
_outline_decoder = msgspec.msgpack.Decoder(Outline)


class ReadEntry(NamedTuple):
    entry: Entry
    end: int  # its offset in the file


def read_entries(path: Path, first_seq_no: int) -> Iterator[ReadEntry]:
    """Yields the file's entries, up to its end or its torn tail."""
    size = path.stat().st_size
    with path.open("rb") as file:
        _FORMAT.unseal(file.read(HEADER_SIZE), path)
        start, next_seq_no = HEADER_SIZE, first_seq_no
        while (record := _read_record(file, start, size)) is not None:
            if record.entry.first_seq_no != next_seq_no:
                raise CorruptFileError(path, f"operation [{next_seq_no}] is not at byte [{start}], where it belongs")
            start, next_seq_no = file.tell(), record.entry.last_seq_no + 1
            yield ReadEntry(record.entry, start)

        # Unsynced pages reach the disk in any order, so a sound record may follow a torn one. It proves damage
        # only if it was written after the unreadable one had been synced.
        if any(later.durable_seq_no >= next_seq_no for later in _records_after(file, start, size)):
            raise CorruptFileError(path, f"the record at byte [{start}] cannot be read")


def surviving_entries(path: Path) -> Iterator[Entry]:
    """All that can still be read in a file that may be damaged anywhere."""
    with path.open("rb") as file:
        yield from (record.entry for record in _records_after(file, 0, path.stat().st_size))


def _read_record(file: BinaryIO, start: int, file_size: int) -> Record | None:
    room = file_size - start - _RECORD_HEADER.size
    if room < 0:
        return None
    file.seek(start)
    marker, size, checksum = _RECORD_HEADER.unpack(file.read(_RECORD_HEADER.size))
    if marker != _MARKER or not 0 < size <= room:
        return None
    body = file.read(size)
    return _decoder.decode(body) if google_crc32c.value(body) == checksum else None


def _records_after(file: BinaryIO, start: int, file_size: int) -> Iterator[Record]:
    file.seek(start)
    rest = file.read()
    found = 0
    while (found := rest.find(_MARKER, found + 1)) >= 0:
        if (record := _read_record(file, start + found, file_size)) is not None:
            yield record
