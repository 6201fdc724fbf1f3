"""What a search sees: some segments, their deletions and a mapping, none of which will ever change."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tamis.mapping.mapping import Mapping
from tamis.mapping.tree import ROOT
from tamis.native import I64, U64, Array, Strings
from tamis.segment.bitmap import cardinality
from tamis.segment.fetching import Fetcher
from tamis.segment.field import Field, terms_at
from tamis.segment.graphs import Graphs
from tamis.segment.reader import Segment
from tamis.segment.schema import ID, PRIMARY_TERM, SEQ_NO, VERSION
from tamis.segment.stored import StoredDocument
from tamis.view.arrays import sorted_distinct
from tamis.view.blocks import Groups, find_holders, level_rows, objects_inside
from tamis.view.by_id import IdReader
from tamis.view.columns import ColumnValues, Extent, extent_of, read_column, read_versions
from tamis.view.lookup import IdFinder, SegmentRows, find_ids


class View:
    """A *doc* numbers a row across the view: it is `bases[segment] + row`.

    Queries match the rows of one *level*: the documents, or in a view from `at` the nested objects at a path.
    """

    def __init__(
        self,
        segments: Sequence[Segment],
        deletions: Sequence[U64 | None],
        mapping: Mapping,
        graphs: Sequence[Graphs | None] = (),
    ) -> None:
        self.segments = tuple(segments)
        self.deletions = tuple(deletions)
        self.graphs = tuple(graphs) or (None,) * len(segments)
        self.mapping = mapping
        *self.bases, self.row_count = accumulate((segment.row_count for segment in segments), initial=0)
        self.derived: dict[Any, Any] = {}  # for higher layers: what they work out from a view lives as long as it
        self.path = ROOT
        self._fields: dict[str, Array[Field]] = {}
        self._levels: dict[str, tuple[Array[SegmentRows], dict[Any, Any]]] = {}  # each one's `rows` and `derived`

    def with_mapping(self, mapping: Mapping) -> "View":
        return View(self.segments, self.deletions, mapping, self.graphs)

    def only(self, docs: I64) -> "View":
        """As if all but these ascending documents were deleted."""
        by_segment = zip(self.segments, self.bases, np.split(docs, docs.searchsorted(self.bases[1:])), strict=False)
        deletions = [~segment.with_deleted(None, kept - base) for segment, base, kept in by_segment]
        return View(self.segments, deletions, self.mapping, self.graphs)

    @cached_property
    def document_count(self) -> int:
        return sum(map(Segment.live_documents, self.segments, self.deletions))

    @cached_property
    def size(self) -> int:
        """Of its segments' files."""
        return sum(segment.size for segment in self.segments)

    @cached_property
    def field_names(self) -> frozenset[str]:
        return frozenset().union(*(segment.field_entries for segment in self.segments))

    @cached_property
    def rows(self) -> Array[SegmentRows]:
        return self._rows_at(self.path)

    def _rows_at(self, path: str) -> Array[SegmentRows]:
        parts = zip(self.bases, self.segments, self.deletions, strict=True)
        return SegmentRows.table([level_rows(*part, path) for part in parts])

    def at(self, path: str) -> "View":
        if path == self.path:
            return self
        self._levels.setdefault(self.path, (self.rows, self.derived))
        if path not in self._levels:
            self._levels.setdefault(path, (self._rows_at(path), {}))
        level = object.__new__(type(self))  # `copy` takes several times as long
        vars(level).update(vars(self))
        level.path, (level.rows, level.derived) = path, self._levels[path]
        return level

    def holders(self, objects: Sequence[int] | I64) -> I64:
        """The doc of this level that each nested object lies in."""
        docs = np.array(objects, np.int64)
        find_holders(self.rows, docs)
        return docs

    def objects_inside(self, docs: I64, path: str) -> Groups:
        return objects_inside(self.rows, self.at(path).rows, docs)

    def nested_places(self, docs: Sequence[int]) -> list[list[tuple[str, int]]]:
        """The way from each nested object's document down to it: paths, each from the one before, and offsets."""
        places: list[list[tuple[str, int]]] = [[] for _ in docs]
        outer = self.at(ROOT)
        for path in reversed(self.mapping.tree.nested_paths(self.path)):
            siblings = outer.objects_inside(outer.holders(docs), path).split()
            step, outer = path.removeprefix(f"{outer.path}."), self.at(path)
            for place, group, own in zip(places, siblings, outer.holders(docs), strict=False):
                place.append((step, int(group.searchsorted(own))))
        return places

    def field(self, name: str) -> Array[Field]:
        """The field in each segment."""
        if name not in self._fields:
            mapped = self.mapping.field(name)
            fields = [mapped.in_segment(segment) if mapped else segment.field(name) for segment in self.segments]
            self._fields.setdefault(name, Field.table(fields))
        return self._fields[name]

    def term_count(self, name: str) -> int:
        """The sizes of the field's dictionaries together."""
        return sum(segment.field_entries[name].term_count for segment in self.segments if name in segment.field_entries)

    def derived_for(self, name: str) -> dict[Any, Any]:
        """Where to keep what is worked out from that field alone."""
        return self.derived

    def find(self, ids: Sequence[str]) -> I64:
        """The live doc of each id, or -1."""
        return self.find_encoded(Strings.of_texts(ids))

    def find_terms(self, name: str) -> tuple[I64, I64]:
        """The same for all the terms of a field of ids, by segment and ordinal, after each segment's start."""
        counts = self.field(name)["terms"]["count"]
        firsts, segments = np.cumsum(counts) - counts, np.arange(len(counts)).repeat(counts)
        return firsts, self.find_encoded(
            terms_at(self.field(name), segments, np.arange(len(segments)) - firsts[segments])
        )

    def find_encoded(self, ids: Strings) -> I64:
        docs = np.empty(len(ids), np.int64)
        find_ids(self.rows, self.field(ID), ids, IdFinder(), docs)
        return docs

    def locate(self, doc: int) -> tuple[int, int]:
        """The segment's index and the row."""
        index = bisect_right(self.bases, doc) - 1
        return index, doc - self.bases[index]

    def stored(self, docs: Sequence[int]) -> list[StoredDocument]:
        """The source of a nested object is that of its document, with nothing left in it but the object."""
        return self._stored_objects(docs) if self.path else self._fetcher.read(docs)

    @cached_property
    def _fetcher(self) -> Fetcher:
        return Fetcher(self.segments)

    @cached_property
    def by_id(self) -> IdReader:
        return IdReader(self, self._fetcher)

    def _stored_objects(self, docs: Sequence[int]) -> list[StoredDocument]:
        policy, root = self.mapping.source, self.at(ROOT)
        owners = root.holders(docs)
        holders = sorted_distinct(owners)
        places = holders.searchsorted(owners)
        wholes, objects = root.stored(holders.tolist()), root.objects_inside(holders, self.path)
        readers = [policy.of_objects(whole.source, self.path) for whole in wholes]
        numbers = objects.docs.searchsorted(docs) - objects.starts[places]
        return [
            StoredDocument(wholes[place].id, wholes[place].routing, readers[place](number))
            for place, number in zip(places.tolist(), numbers.tolist(), strict=True)
        ]

    def is_single_valued(self, name: str) -> bool:
        """Whether no row has several values in the column."""

        def in_segment(segment: Segment) -> bool:
            field = segment.field(name)
            holders = cardinality(field.present) if len(field.present) else field.row_count
            return bool(field.column.chunks["value_count"].sum() <= holders)

        return all(segment.derive((View, name), partial(in_segment, segment)) for segment in self.segments)

    def extent(self, name: str) -> Extent:
        """Of a stored column."""
        if (Extent, name) not in self.derived:
            self.derived[Extent, name] = extent_of([segment.field(name).column.chunks for segment in self.segments])
        extent: Extent = self.derived[Extent, name]
        return extent

    def column(self, name: str, docs: I64) -> ColumnValues:
        return read_column(self.rows, self.field(name), docs)

    def versions(self, docs: Sequence[int] | I64) -> list[tuple[int, int, int]]:
        """The version, sequence number and primary term of each doc."""
        wanted = self.at(ROOT).holders(docs) if self.path else np.asarray(docs, np.int64)
        numbers = np.empty(3 * len(wanted), np.int64)
        read_versions(self.rows, self.field(VERSION), self.field(SEQ_NO), self.field(PRIMARY_TERM), wanted, numbers)
        each = iter(numbers.tolist())
        return list(zip(each, each, each, strict=True))

    def terms_at(self, name: str, docs: Sequence[int], ordinals: Sequence[int]) -> list[bytes]:
        """The term that each ordinal stands for in its doc's segment."""
        return self.terms_of(name, np.array(docs, np.int64), np.array(ordinals, np.int64)).to_list()

    def terms_of(self, name: str, docs: I64, ordinals: I64) -> Strings:
        return terms_at(self.field(name), self.rows["base"].searchsorted(docs, "right") - 1, ordinals)

    def column_terms(self, name: str, docs: Sequence[int]) -> list[list[bytes]]:
        wanted = np.asarray(docs, np.int64)
        column = self.column(name, wanted)
        terms = self.terms_of(name, wanted.repeat(column.counts), column.values).to_list()
        return [terms[start:end] for start, end in pairwise(column.starts.tolist())]
