"""An open segment file."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tamis.native import I32, I64, U64, Bytes
from tamis.segment.bitmap import bitmap_of, cardinality, flags_of
from tamis.segment.field import Field, presence, read_field
from tamis.segment.file import VECTORS, FileReader
from tamis.segment.stored import StoredReader, shared
from tamis.segment.vectors import Vectors

T = TypeVar("T")


class Segment:
    """Immutable, and safe to share between threads. Each part's checksum is verified when it is first used.

    Deletions are not the segment's own: they are a bitmap beside it, in which a set bit is a deleted row.
    """

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self._file = FileReader(path, content)
        self._fields: dict[str, Field] = {}
        self.derived: dict[Any, Any] = {}  # for higher layers: what they work out from it lives as long as it
        self.path = path
        self.size = len(self._file.data)
        self.row_count = self._file.footer.row_count
        self.document_count = self._file.footer.document_count
        self.sections = self._file.footer.sections  # other than its fields'
        self.field_entries = self._file.footer.fields
        self.compressed_best = self._file.footer.compressed_best

    @property
    def content(self) -> memoryview:
        """The whole file, unverified."""
        return self._file.data.data

    def field(self, name: str) -> Field:
        if name not in self._fields:
            self._fields.setdefault(name, read_field(self._file, name))
        return self._fields[name]

    def vector_count(self, name: str) -> int:
        entry = self.field_entries.get(name)
        return entry.sections[VECTORS].size // (entry.dims * np.float32().nbytes) if entry and entry.dims else 0

    def vectors(self, name: str) -> Vectors:
        """Of a field that the segment has."""

        def read() -> Vectors:
            matrix = self._file.field_section(name, VECTORS).view(np.float32).reshape(-1, self.field_entries[name].dims)
            return Vectors(matrix, np.flatnonzero(presence(self.field(name))))

        return self.derive((Vectors, name), read)

    def derive(self, key: Any, work_out: Callable[[], T]) -> T:
        if key not in self.derived:
            self.derived.setdefault(key, work_out())
        found: T = self.derived[key]
        return found

    @cached_property
    def roots(self) -> U64:
        """The rows that are documents rather than nested objects."""
        if self.row_count == self.document_count:
            return bitmap_of(np.ones(self.row_count, np.bool_))
        return self._section("roots").view(np.uint64)

    @cached_property
    def root_rows(self) -> I64:
        return np.flatnonzero(flags_of(self.roots, self.row_count))

    @cached_property
    def dictionary(self) -> bytes | None:
        return shared(self._section("stored_dictionary").tobytes()) or None

    @cached_property
    def stored_offsets(self) -> I64:
        return self._section("stored_offsets").view(np.int64)

    @cached_property
    def stored_firsts(self) -> I32:
        return self._section("stored_firsts").view(np.int32)

    @property
    def unverified_blocks(self) -> Bytes:
        section = self.sections["stored_blocks"]
        return self._file.data[section.offset : section.offset + section.size]

    @cached_property
    def stored_reader(self) -> StoredReader:
        return StoredReader(self._section("stored_blocks"), self.stored_offsets, self.stored_firsts, self.dictionary)

    def with_deleted(self, deletions: U64 | None, root_rows: I64) -> U64:
        """New deletions that also hold these documents, with their nested objects."""
        deleted = np.zeros(self.row_count, np.bool_)
        deleted[root_rows] = True
        if self.row_count > self.document_count:
            deleted = np.repeat(deleted[self.root_rows], np.diff(self.root_rows, append=self.row_count))
        return bitmap_of(deleted) if deletions is None else bitmap_of(deleted) | deletions

    def live_roots(self, deletions: U64 | None) -> U64:
        return self.roots if deletions is None else self.roots & ~deletions

    def live_documents(self, deletions: U64 | None) -> int:
        return self.document_count if deletions is None else cardinality(self.live_roots(deletions))

    def warm(self) -> None:
        """Opens every part now, so that no search waits for a checksum."""
        _ = self.stored_reader
        for name in self.field_entries:
            self.field(name)

    def verify(self) -> None:
        """Checks every checksum now."""
        for name in self._file.footer.sections:
            self._section(name)
        for name, entry in self.field_entries.items():
            for part in entry.sections:
                self._file.field_section(name, part)

    def _section(self, name: str) -> Bytes:
        return self._file.section(self._file.footer.sections[name], name)
