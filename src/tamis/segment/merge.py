"""Merges segments into one, without their deleted documents.

It streams: stored source goes through a run of blocks at a time, columns a chunk at a time, and postings a term at a
time. What stays in memory is a few bytes for each row, and the term dictionary of the field being written; and if rows
are reordered, that field's column.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from tamis.errors import CancelledError
from tamis.native import F32, I32, I64, PADDING, U64, Array
from tamis.segment.bitmap import bitmap_of, empty_bitmap, flags_of
from tamis.segment.fetching import Fetcher
from tamis.segment.field_writer import GROUP_SIZE, FieldWriter, IndexWriter, in_groups
from tamis.segment.file import FieldEntry, FileWriter, Footer, Sink
from tamis.segment.merge_rows import PIECE_VALUES, choose_piece, merge_presence, read_piece
from tamis.segment.merge_terms import DELETED, Reordering, Source, begin_terms, write_merged
from tamis.segment.packing import Packed
from tamis.segment.reader import Segment
from tamis.segment.stored import Documents, Run, compress, write_stored

# Copying blocks would keep the tiny ones of tiny segments for ever.
LEAST_DOCUMENTS_TO_COPY = 256
DOCUMENTS_TO_REORDER = VECTORS_TO_COPY = 1024  # at a time


class _Input(NamedTuple):
    segment: Segment
    survives: NDArray[np.bool_]
    new_rows: I32  # DELETED for the others
    template: Source  # has the new rows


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
            self._inputs.append(_Input(segment, survives, new_rows, Source(new_rows=new_rows)))

    def run(self) -> None:
        names = dict.fromkeys(name for source in self._inputs for name in source.segment.field_entries)
        entries: dict[str, FieldEntry] = {}
        for group in in_groups(names, lambda _: self._row_count, GROUP_SIZE):
            entries |= self._write_fields(group)
        largest_first = sorted((source.segment for source in self._inputs), key=lambda segment: -segment.size)
        dictionary = next((segment.dictionary for segment in largest_first if segment.dictionary), None)
        runs = self._reordered_runs(dictionary) if self._is_reordered else self._stored_runs(dictionary)
        sections = write_stored(self._file, runs, dictionary)
        is_root = np.zeros(self._row_count, np.bool_)
        for segment, survives, new_rows, _ in self._inputs:
            is_root[new_rows[survives]] = flags_of(segment.roots, segment.row_count)[survives]
        if not is_root.all():
            sections["roots"] = self._file.section(bitmap_of(is_root))
        self._file.finish(
            Footer(self._row_count, int(np.count_nonzero(is_root)), sections, entries, self._compresses_best)
        )

    def _stop_if_asked(self) -> None:
        if self._should_stop():
            raise CancelledError("the merge was cancelled")

    def _write_fields(self, names: list[str]) -> dict[str, FieldEntry]:
        writer, reordering = FieldWriter(self._file, self._row_count), Reordering(is_needed=self._is_reordered)
        return {name: self._write_field(writer, reordering, name) for name in names}

    def _write_field(self, writer: FieldWriter, reordering: Reordering, name: str) -> FieldEntry:
        inputs = [source for source in self._inputs if name in source.segment.field_entries]
        entries = [source.segment.field_entries[name] for source in inputs]
        for source in inputs:
            source.template.field = source.segment.field(name)
        sources, first = Source.table([source.template for source in inputs]), entries[0]
        has_index = "postings" in first.sections
        # A mapping update can turn norms off.
        has_norms = has_index and all(entry.sections["norms"].size for entry in entries)
        present, norms = empty_bitmap(self._row_count), np.zeros(self._row_count if has_norms else 0, np.uint8)
        merged = writer.begin(name, present, merge_presence(sources, present, norms))
        if has_index:
            new_ordinals = np.empty(sum(entry.term_count for entry in entries), np.int32)  # the column needs them too
            buffers = np.empty(sum(entry.longest_term + PADDING for entry in entries), np.uint8)
            begin_terms(sources, new_ordinals, buffers)
            writer.write_index(first.detail, norms, partial(self._write_round, sources, reordering))
        if "column" in first.sections:
            pieces = self._column_pieces(sources)
            in_order = [_in_row_order(pieces)] if self._is_reordered else pieces
            writer.write_column(in_order, first.range_index, first.keeps_repeats)
        if first.dims:
            writer.write_vectors(self._vector_pieces(name, inputs, first.dims), first.dims)
        return merged

    def _write_round(self, sources: Array[Source], reordering: Reordering, writer: IndexWriter) -> bool:
        self._stop_if_asked()
        return write_merged(writer, sources, reordering)

    def _column_pieces(self, sources: Array[Source]) -> Iterator[tuple[I32, I64]]:
        count = PIECE_VALUES
        while count >= PIECE_VALUES:
            self._stop_if_asked()
            count = choose_piece(sources)
            rows, values = np.empty(count, np.int32), np.empty(count, np.int64)
            kept = read_piece(sources, rows, values)
            yield rows[:kept], values[:kept]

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
