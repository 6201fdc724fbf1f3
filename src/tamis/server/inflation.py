"""Inflates request bodies, and notices one that is cut short."""

import zlib
from collections.abc import Iterator

from tamis.errors import IllegalArgumentError

ENCODINGS = ("gzip", "x-gzip", "deflate")
GZIP_OR_ZLIB_HEADER = 32 + zlib.MAX_WBITS
PIECE_BYTES = 1 << 20


class Inflater:
    def __init__(self, encoding: str) -> None:
        if encoding not in ENCODINGS:
            raise IllegalArgumentError(f"Content-Encoding [{encoding}] is not supported: use gzip or deflate")
        self._member = zlib.decompressobj(GZIP_OR_ZLIB_HEADER)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """In pieces, so that the caller can stop at its limit. Streams may follow one another."""
        while data:
            if self._member.eof:
                self._member = zlib.decompressobj(GZIP_OR_ZLIB_HEADER)
            yield self._member.decompress(data, PIECE_BYTES)
            data = self._member.unused_data or self._member.unconsumed_tail

    def finish(self) -> None:
        if not self._member.eof:
            raise zlib.error("the compressed data is cut short")
