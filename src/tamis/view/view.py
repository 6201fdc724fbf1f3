"""What a search sees: some segments, their deletions and a mapping, none of which will ever change."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tamis.mapping.mapping import Mapping
from tamis.native import I64, U64, Array, Strings
from tamis.segment.field import Field, terms_at
from tamis.segment.reader import Segment
from tamis.segment.schema import ID, PRIMARY_TERM, SEQ_NO, VERSION
from tamis.segment.stored import StoredDocument
from tamis.view.columns import ColumnValues, read_column
from tamis.view.lookup import IdFinder, SegmentRows, find_ids


class View:
    """A *doc* numbers a row across the view: it is `bases[segment] + row`."""

    def __init__(self, segments: Sequence[Segment], deletions: Sequence[U64 | None], mapping: Mapping) -> None:
        self.segments = tuple(segments)
        self.deletions = tuple(deletions)
        self.mapping = mapping
        *self.bases, self.row_count = accumulate((segment.row_count for segment in segments), initial=0)
        self.derived: dict[Any, Any] = {}  # for higher layers: what they work out from a view lives as long as it
        self._fields: dict[str, Array[Field]] = {}

    def with_mapping(self, mapping: Mapping) -> "View":
        return View(self.segments, self.deletions, mapping)

    @cached_property
    def document_count(self) -> int:
        return sum(map(Segment.live_documents, self.segments, self.deletions))

    @cached_property
    def field_names(self) -> frozenset[str]:
        return frozenset().union(*(segment.field_entries for segment in self.segments))

    @cached_property
    def rows(self) -> Array[SegmentRows]:
        return SegmentRows.table(
            [
                SegmentRows(base, segment.row_count, segment.live_documents(deleted), segment.live_roots(deleted))
                for base, segment, deleted in zip(self.bases, self.segments, self.deletions, strict=True)
            ]
        )

    def field(self, name: str) -> Array[Field]:
        """The field in each segment."""
        if name not in self._fields:
            self._fields.setdefault(name, Field.table([segment.field(name) for segment in self.segments]))
        return self._fields[name]

    def find(self, ids: Sequence[str]) -> I64:
        """The live doc of each id, or -1."""
        docs = np.empty(len(ids), np.int64)
        find_ids(self.rows, self.field(ID), Strings.of(list(map(str.encode, ids))), IdFinder(), docs)
        return docs

    def locate(self, doc: int) -> tuple[int, int]:
        """The segment's index and the row."""
        index = bisect_right(self.bases, doc) - 1
        return index, doc - self.bases[index]

    def stored(self, docs: Sequence[int]) -> list[StoredDocument]:
        bases, segments = self.bases, self.segments
        indexes = [bisect_right(bases, doc) - 1 for doc in docs]
        return [segments[index].document(doc - bases[index]) for index, doc in zip(indexes, docs, strict=True)]

    def column(self, name: str, docs: I64) -> ColumnValues:
        return read_column(self.rows, self.field(name), docs)

    def versions(self, docs: Sequence[int] | I64) -> list[tuple[int, int, int]]:
        """The version, sequence number and primary term of each doc."""
        wanted = np.asarray(docs, np.int64)
        columns = (self.column(name, wanted).values.tolist() for name in (VERSION, SEQ_NO, PRIMARY_TERM))
        return list(zip(*columns, strict=True))

    def terms_at(self, name: str, docs: Sequence[int], ordinals: Sequence[int]) -> list[bytes]:
        """The term that each ordinal stands for in its doc's segment."""
        return terms_at(self.field(name), [bisect_right(self.bases, doc) - 1 for doc in docs], ordinals)

    def column_terms(self, name: str, docs: Sequence[int]) -> list[list[bytes]] | None:
        """Each doc's terms, or None if no segment has the field."""
        if name not in self.field_names:
            return None
        wanted = np.asarray(docs, np.int64)
        column = self.column(name, wanted)
        terms = self.terms_at(name, wanted.repeat(column.counts).tolist(), column.values.tolist())
        return [terms[start:end] for start, end in pairwise(column.starts.tolist())]
