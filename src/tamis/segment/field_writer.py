"""Puts one field's structures into a segment file. Building and merging both end here."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from tamis.native import F32, I32, I64, Bytes, Struct, kernel
from tamis.segment.bitmap import WORD_ROWS, bitmap_of, cardinality
from tamis.segment.columns import CHUNK_ROWS, Chunk, ColumnWriter, write_chunk
from tamis.segment.encoding import written
from tamis.segment.file import VECTORS, FieldEntry, FileWriter
from tamis.segment.postings import PostingsWriter, write_postings
from tamis.segment.schema import ID, Detail
from tamis.segment.terms import BLOCK_TERMS, FILTER_TERMS_PER_WORD, TermsWriter, add_term
from tamis.segment.traits import TRAITS

ROUND_BYTES = 1 << 20  # of postings; then a kernel returns, so that they can go to the file
LEAST_TERMS_TO_SIFT = 256
_NO_VALUES: tuple[I32, I64] = np.zeros(0, np.int32), np.zeros(0, np.int64)


class IndexWriter(Struct):
    """Writes a field's terms and their postings, in rounds."""

    terms: TermsWriter
    postings: PostingsWriter
    has_postings: bool
    bytes_before_round: int


@kernel
def begin_round(writer: IndexWriter) -> None:
    writer.bytes_before_round += writer.postings.output.size
    writer.postings.output.size = 0


@kernel
def round_is_full(writer: IndexWriter) -> bool:
    return writer.postings.output.size >= ROUND_BYTES


@kernel
def write_term(writer: IndexWriter, term: Bytes, doc_freq: int) -> None:
    """The term's postings are waiting in `writer.postings`."""
    output = writer.postings.output
    start = output.size
    if writer.has_postings:
        write_postings(writer.postings, doc_freq)
    add_term(writer.terms, term, writer.bytes_before_round + start, output.size - start)


class FieldWriter:
    def __init__(self, file: FileWriter, name: str, row_count: int) -> None:
        self.entry = FieldEntry({})
        self._file = file
        self._name = name
        self._row_count = row_count

    def write_index(self, detail: Detail, norms: Bytes, write_round: Callable[[IndexWriter], bool]) -> None:
        """`write_round` writes some terms, and tells whether more are left."""
        rows_with_terms = np.zeros(-(-self._row_count // WORD_ROWS), np.uint64)
        bloom_filter = np.zeros(self._row_count // FILTER_TERMS_PER_WORD + 1 if self._name == ID else 0, np.uint64)
        postings = PostingsWriter(
            norms=norms,
            row_count=self._row_count,
            has_frequencies=detail >= Detail.FREQS,
            has_positions=detail >= Detail.POSITIONS,
            rows_with_terms=rows_with_terms,
        )
        writer = IndexWriter(TermsWriter(filter=bloom_filter), postings, detail >= Detail.DOCS)

        def rounds() -> Iterator[Bytes]:
            has_more = True
            while has_more:
                has_more = write_round(writer)
                yield written(writer.postings.output)

        entry, file = self.entry, self._file
        entry.sections["postings"] = file.streamed_section(rounds())
        terms = writer.terms
        block_count = -(-terms.count // BLOCK_TERMS)
        entry.sections.update(
            term_blocks=file.section(written(terms.blocks)),
            term_keys=file.section(terms.block_keys[:block_count]),
            term_offsets=file.section(terms.block_offsets[:block_count]),
            term_filter=file.section(bloom_filter),
            norms=file.section(norms),
        )
        if terms.count >= LEAST_TERMS_TO_SIFT and not len(bloom_filter):
            entry.sections["term_traits"] = file.section(terms.traits[: -(-terms.count // WORD_ROWS) * TRAITS])
        entry.detail, entry.term_count, entry.longest_term = int(detail), terms.count, terms.longest
        totals = writer.postings
        entry.total_frequency, entry.posting_count = totals.total_frequency, totals.posting_count
        entry.rows_with_terms = cardinality(rows_with_terms)

    def write_column(self, pieces: Iterable[tuple[I32, I64]], range_index: bool, keeps_repeats: bool) -> None:
        """Each piece is rows and their values; the rows ascend throughout. Call after `write_index`, if at all."""
        writer = ColumnWriter(keeps_duplicates=keeps_repeats, has_range_index=range_index)
        chunks = []

        def encoded() -> Iterator[Bytes]:
            for first_row, rows, values in _by_chunk(pieces, self._row_count):
                chunks.append(Chunk())
                write_chunk(writer, chunks[-1], rows - first_row, values, min(CHUNK_ROWS, self._row_count - first_row))
                yield written(writer.output)

        self.entry.sections["column"] = self._file.streamed_section(encoded())
        self.entry.sections["column_chunks"] = self._file.section(Chunk.table(chunks))
        self.entry.range_index, self.entry.keeps_repeats = range_index, keeps_repeats

    def write_vectors(self, pieces: Iterable[F32], dims: int) -> None:
        """In the order of their rows."""
        self.entry.sections[VECTORS] = self._file.streamed_section(piece.ravel() for piece in pieces)
        self.entry.dims = dims

    def write_presence(self, has_value: NDArray[np.bool_]) -> None:
        if np.count_nonzero(has_value) < len(has_value):
            self.entry.sections["present"] = self._file.section(bitmap_of(has_value))


def _by_chunk(pieces: Iterable[tuple[I32, I64]], row_count: int) -> Iterator[tuple[int, I32, I64]]:
    """Cuts pieces anew at the edges of chunks."""
    unread = iter(pieces)
    rows, values = _NO_VALUES
    for first_row in range(0, row_count, CHUNK_ROWS):
        end_row = first_row + CHUNK_ROWS
        while (not len(rows) or rows.item(-1) < end_row) and (piece := next(unread, None)):
            rows, values = (
                (np.concatenate((rows, piece[0])), np.concatenate((values, piece[1]))) if len(rows) else piece
            )
        if end_row >= row_count:
            yield first_row, rows, values
        else:
            cut = rows.searchsorted(np.int32(end_row))
            yield first_row, rows[:cut], values[:cut]
            rows, values = rows[cut:], values[cut:]
