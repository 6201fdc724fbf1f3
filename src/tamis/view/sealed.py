"""The envelope of every small file in a shard's folder: what it is, its format version and a checksum."""

import struct
from dataclasses import dataclass
from pathlib import Path

import google_crc32c

from tamis.errors import CorruptFileError, UnknownFormatError

_HEADER = struct.Struct("<8sII")  # magic, format version, CRC-32C of the content
HEADER_SIZE = _HEADER.size


@dataclass(frozen=True)
class SealedFormat:
    magic: bytes
    version: int

    def seal(self, content: bytes) -> bytes:
        return _HEADER.pack(self.magic, self.version, google_crc32c.value(content)) + content

    def unseal(self, sealed: bytes, path: Path) -> bytes:
        if len(sealed) < HEADER_SIZE or not sealed.startswith(self.magic):
            raise CorruptFileError(path, f"it does not start with the header [{self.magic.decode()}]")
        _, version, checksum = _HEADER.unpack_from(sealed)
        if version != self.version:
            raise UnknownFormatError(path, version, self.version)
        content = sealed[HEADER_SIZE:]
        if google_crc32c.value(content) != checksum:
            raise CorruptFileError(path, "its checksum does not match")
        return content

    def read(self, path: Path) -> bytes:
        return self.unseal(path.read_bytes(), path)
