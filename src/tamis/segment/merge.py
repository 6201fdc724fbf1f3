"""Merges segments into one, without their deleted documents.

It streams: stored source goes through a run of blocks at a time, columns a chunk at a time, and postings a term at a
time. What stays in memory is a few bytes for each row, and the term dictionary of the field being written; and if rows
are reordered, that field's column.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from tamis.errors import CancelledError
from tamis.native import F32, I32, I64, U64
from tamis.segment.bitmap import bitmap_of, flags_of
from tamis.segment.columns import read_chunk
from tamis.segment.fetching import Fetcher
from tamis.segment.field import presence
from tamis.segment.field_writer import FieldWriter, IndexWriter
from tamis.segment.file import FieldEntry, FileWriter, Footer, Sink
from tamis.segment.merge_terms import DELETED, Reordering, TermSource, write_merged
from tamis.segment.packing import Packed
from tamis.segment.reader import Segment
from tamis.segment.schema import Detail
from tamis.segment.stored import Documents, Run, compress, write_stored
from tamis.segment.terms import new_cursor

# Copying blocks would keep the tiny ones of tiny segments for ever.
LEAST_DOCUMENTS_TO_COPY = 256
DOCUMENTS_TO_REORDER = VECTORS_TO_COPY = 1024  # at a time


class _Input(NamedTuple):
    segment: Segment
    survives: NDArray[np.bool_]
    new_rows: I32  # DELETED for the others
    surviving_rows: slice | I32  # of the merged segment


def merge_segments(
    out: Sink,
    segments: Sequence[Segment],
    deletions: Sequence[U64 | None],
    should_stop: Callable[[], bool],
    places: I32 | None = None,
    compresses_best: bool = False,
) -> None:
    """Rows keep their order, unless `places` gives each survivor's. Raises CancelledError at `should_stop`."""
    _Merge(out, segments, deletions, should_stop, places, compresses_best).run()


class _Merge:
    def __init__(
        self,
        out: Sink,
        segments: Sequence[Segment],
        deletions: Sequence[U64 | None],
        should_stop: Callable[[], bool],
        places: I32 | None,
        compresses_best: bool,
    ) -> None:
        self._compresses_best = compresses_best
        self._is_reordered = places is not None
        self._file = FileWriter(out)
        self._should_stop = should_stop
        self._inputs: list[_Input] = []
        self._row_count = 0
        for segment, deleted in zip(segments, deletions, strict=True):
            rows = segment.row_count
            survives = np.ones(rows, np.bool_) if deleted is None else ~flags_of(deleted, rows)
            first, self._row_count = self._row_count, self._row_count + int(np.count_nonzero(survives))
            new_rows = np.full(rows, DELETED, np.int32)
            span = slice(first, self._row_count)
            new_rows[survives] = np.arange(first, self._row_count, dtype=np.int32) if places is None else places[span]
            self._inputs.append(_Input(segment, survives, new_rows, span if places is None else places[span]))

    def run(self) -> None:
        names = dict.fromkeys(name for source in self._inputs for name in source.segment.field_entries)
        entries = {name: self._write_field(name) for name in names}
        largest_first = sorted((source.segment for source in self._inputs), key=lambda segment: -segment.size)
        dictionary = next((segment.dictionary for segment in largest_first if segment.dictionary), None)
        runs = self._reordered_runs(dictionary) if self._is_reordered else self._stored_runs(dictionary)
        sections = write_stored(self._file, runs, dictionary)
        is_root = self._by_row(self._inputs, np.bool_, lambda segment: flags_of(segment.roots, segment.row_count))
        if not is_root.all():
            sections["roots"] = self._file.section(bitmap_of(is_root))
        self._file.finish(
            Footer(self._row_count, int(np.count_nonzero(is_root)), sections, entries, self._compresses_best)
        )

    def _stop_if_asked(self) -> None:
        if self._should_stop():
            raise CancelledError("the merge was cancelled")

    def _by_row(
        self, inputs: list[_Input], dtype: type[np.generic], read: Callable[[Segment], NDArray[np.generic]]
    ) -> NDArray[Any]:
        """Joins arrays of one item a row. Rows of other inputs get zero."""
        merged = np.zeros(self._row_count, dtype)
        for source in inputs:
            merged[source.surviving_rows] = read(source.segment)[source.survives]
        return merged

    def _write_field(self, name: str) -> FieldEntry:
        inputs = [source for source in self._inputs if name in source.segment.field_entries]
        entries = [source.segment.field_entries[name] for source in inputs]
        writer = FieldWriter(self._file, name, self._row_count)
        writer.write_presence(self._by_row(inputs, np.bool_, lambda segment: presence(segment.field(name))))
        new_ordinals = self._write_index(writer, name, inputs) if "postings" in entries[0].sections else None
        if "column" in entries[0].sections:
            pieces = self._column_pieces(name, inputs, new_ordinals)
            in_order = [_in_row_order(pieces)] if self._is_reordered else pieces
            writer.write_column(in_order, entries[0].range_index, entries[0].keeps_repeats)
        if dims := entries[0].dims:
            writer.write_vectors(self._vector_pieces(name, inputs, dims), dims)
        return writer.entry

    def _write_index(self, writer: FieldWriter, name: str, inputs: list[_Input]) -> list[I32]:
        """Returns, for each input, what its ordinals have become."""
        fields = [source.segment.field(name) for source in inputs]
        new_ordinals = [np.empty(field.terms.count, np.int32) for field in fields]
        sources = TermSource.table(
            [
                TermSource(field, source.new_rows, ordinals, new_cursor(field.terms))
                for field, source, ordinals in zip(fields, inputs, new_ordinals, strict=True)
            ]
        )
        norms = np.zeros(0, np.uint8)
        if all(len(field.norms) for field in fields):  # a mapping update can turn norms off
            norms = self._by_row(inputs, np.uint8, lambda segment: segment.field(name).norms)

        reordering = Reordering(is_needed=self._is_reordered)

        def write_round(index_writer: IndexWriter) -> bool:
            self._stop_if_asked()
            return write_merged(index_writer, sources, reordering)

        writer.write_index(Detail(fields[0].detail), norms, write_round)
        return new_ordinals

    def _column_pieces(
        self, name: str, inputs: list[_Input], new_ordinals: list[I32] | None
    ) -> Iterator[tuple[I32, I64]]:
        for index, source in enumerate(inputs):
            column = source.segment.field(name).column
            for number, count in enumerate(column.chunks["value_count"].tolist()):
                self._stop_if_asked()
                rows, values = np.empty(count, np.int32), np.empty(count, np.int64)
                read_chunk(column, number, rows, values)
                rows = source.new_rows[rows]
                if not (survives := rows != DELETED).all():
                    rows, values = rows[survives], values[survives]
                yield rows, new_ordinals[index][values].astype(np.int64) if new_ordinals else values

    def _vector_pieces(self, name: str, inputs: list[_Input], dims: int) -> Iterator[F32]:
        held = [source.segment.vectors(name) for source in inputs]
        origins = np.full((self._row_count, 2), DELETED, np.int32)  # of each row's vector: its input and ordinal
        for index, (source, vectors) in enumerate(zip(inputs, held, strict=True)):
            ordinals = np.flatnonzero(source.survives[vectors.rows])
            rows = source.new_rows[vectors.rows[ordinals]]
            origins[rows, 0], origins[rows, 1] = index, ordinals
        origins = origins[origins[:, 0] != DELETED]
        for first in range(0, len(origins), VECTORS_TO_COPY):
            self._stop_if_asked()
            indexes, ordinals = origins[first : first + VECTORS_TO_COPY].T
            piece = np.empty((len(indexes), dims), np.float32)
            for index in np.unique(indexes).tolist():
                piece[indexes == index] = held[index].matrix[ordinals[indexes == index]]
            yield piece

    def _stored_runs(self, dictionary: bytes | None) -> Iterator[Run]:
        pending = Documents([], [], [])  # gathered, so that small segments share blocks
        for segment, survives, _, _ in self._inputs:
            document_survives = survives[flags_of(segment.roots, segment.row_count)]
            is_small = segment.document_count < LEAST_DOCUMENTS_TO_COPY
            is_alike = segment.dictionary == dictionary and segment.compressed_best >= self._compresses_best
            for first, run in segment.stored_reader.runs():
                self._stop_if_asked()
                kept = document_survives[first : first + run.document_counts.sum()]
                can_copy = kept.all() and is_alike and not is_small
                if not can_copy:
                    pending.extend(*segment.stored_reader.decompress(run).only(kept.tolist()))
                if not is_small or len(pending.ids) >= LEAST_DOCUMENTS_TO_COPY:
                    yield from compress(Packed.of(*pending), dictionary, self._compresses_best)
                    pending = Documents([], [], [])
                if can_copy:
                    yield run
        yield from compress(Packed.of(*pending), dictionary, self._compresses_best)

    def _reordered_runs(self, dictionary: bytes | None) -> Iterator[Run]:
        origins, base = np.full(self._row_count, DELETED, np.int64), 0  # of each document: its row among the inputs'
        for segment, survives, new_rows, _ in self._inputs:
            rows = segment.root_rows[survives[segment.root_rows]]
            origins[new_rows[rows]], base = base + rows, base + segment.row_count
        origins, fetcher = origins[origins != DELETED], Fetcher([source.segment for source in self._inputs])
        for first in range(0, len(origins), DOCUMENTS_TO_REORDER):
            self._stop_if_asked()
            documents = map(astuple, fetcher.read(origins[first : first + DOCUMENTS_TO_REORDER]))
            yield from compress(Packed.of(*zip(*documents, strict=True)), dictionary, self._compresses_best)


def _in_row_order(pieces: Iterator[tuple[I32, I64]]) -> tuple[I32, I64]:
    rows, values = map(np.concatenate, zip(*pieces, strict=True))
    order = np.argsort(rows, kind="stable")
    return rows[order], values[order]
