"""A file to load, opened as text whether or not it is gzipped."""

import gzip
import io
import json
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TextIO

from tamis.connectors.writes import LONGEST_ID_BYTES, Rejection, Write
from tamis.errors import BadRequestError

LONGEST_DOCUMENT = 100 << 20  # a node's default limit on a request
GZIP_MAGIC = b"\x1f\x8b"
JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
TABLE_SUFFIXES = {".csv", ".tsv"}
BINARY_SUFFIXES = {".xlsx", ".xls", ".ods", ".parquet", ".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst"}
UNDECODABLE = "the text is not in the expected encoding; name the right one, as in --encoding windows-1252"


class InputError(BadRequestError):
    """A file that cannot be read, or whose meaning is in doubt."""

    def __init__(self, origin: str, line: int | None, problem: str) -> None:
        self.rejection = Rejection(origin, line, problem)
        super().__init__(str(self.rejection))


class Source:
    """It can be read several times: a pipe is first copied into the folder `spool`."""

    def __init__(self, path: Path, encoding: str | None, spool: Path) -> None:
        self.name = "standard input" if path == Path("-") else str(path)
        self._suffix = suffix_of(path)
        if self._suffix in BINARY_SUFFIXES:
            raise self.error(None, f"{self._suffix} files are not read; save or unpack it as CSV or JSON")
        self._encoding = encoding
        self._file: IO[bytes] | None = None
        with self._explained():
            self._path = _rereadable(path, spool)
            self.size = self._path.stat().st_size

    @property
    def position(self) -> int:
        """The bytes of the file that the latest reading has passed."""
        if self._file is None:
            return 0
        return self.size if self._file.closed else self._file.tell()

    def holds_json(self) -> bool:
        if self._suffix in JSON_SUFFIXES | TABLE_SUFFIXES:
            return self._suffix in JSON_SUFFIXES
        with self.open() as text:
            return text.read(1024).lstrip().startswith(("{", "["))

    @contextmanager
    def open_bytes(self) -> Iterator[gzip.GzipFile | io.BufferedReader]:
        with self._explained(), self._path.open("rb") as file:
            self._file = file
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """Bytes that do not decode become lone surrogates, so that a reader can name their line."""
        with self.open_bytes() as stream:
            encoding = self._encoding or json.detect_encoding(stream.peek(4))  # goes by the byte-order mark
            try:
                text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            except (LookupError, ValueError):
                raise self.error(None, f"[{encoding}] is not a known text encoding") from None
            with text:
                yield text

    def lines(self, text: TextIO) -> Iterator[str]:
        while line := text.readline(LONGEST_DOCUMENT):
            if len(line) == LONGEST_DOCUMENT:
                raise self.error(None, f"a line is longer than {LONGEST_DOCUMENT >> 20} MB")
            yield line

    def error(self, line: int | None, problem: str) -> InputError:
        return InputError(self.name, line, problem)

    def identified(self, line: int, document: bytes, id: str) -> Write | Rejection:
        """A server refuses a whole request for one bad id, so such an id must not be sent."""
        if not id:
            return Rejection(self.name, line, "the field named by --id is missing or empty")
        if len(id.encode()) > LONGEST_ID_BYTES:
            return Rejection(self.name, line, f"the id is longer than {LONGEST_ID_BYTES} bytes")
        return Write(self.name, line, document, id)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.error(None, f"the gzip data is damaged or cut short ({error})") from None
        except OSError as error:
            raise self.error(None, error.strerror or str(error)) from None
        except UnicodeError:
            raise self.error(None, UNDECODABLE) from None


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _rereadable(path: Path, spool: Path) -> Path:
    if path == Path("-"):
        return _copy(sys.stdin.buffer, spool)
    if path.is_file():
        return path
    with path.open("rb") as pipe:
        return _copy(pipe, spool)


def _copy(pipe: IO[bytes], folder: Path) -> Path:
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as copy:
        shutil.copyfileobj(pipe, copy)
    return Path(copy.name)
