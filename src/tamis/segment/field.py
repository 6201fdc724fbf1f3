"""One field of one segment: its structures together, as kernels read them."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from tamis.native import I64, PADDING, U64, Array, Bytes, Strings, Struct, brief_entry_point, reinterpret
from tamis.segment.bitmap import flags_of
from tamis.segment.columns import Chunk, Column
from tamis.segment.encoding import Output, put_bytes, written
from tamis.segment.file import FileReader
from tamis.segment.terms import TermFinder, Terms, term_at

_TERM_PARTS = "term_blocks", "term_keys", "term_offsets", "term_filter", "term_traits"
_PARTS = "column_chunks", *_TERM_PARTS, "postings", "norms", "present", "column"  # as `_point_at_parts` takes them
_ABSENT = np.zeros(0, np.uint8)


class Field(Struct):
    """All zeros stands for a field that the segment lacks."""

    row_count: int
    detail: int
    terms: Terms
    postings: Bytes
    norms: Bytes
    column: Column
    present: U64  # the rows that have a value; empty if all do


def read_field(file: FileReader, name: str) -> Field:
    entry = file.footer.fields.get(name)
    if entry is None:
        return Field()
    sections = entry.sections
    chunks, *parts = [file.section(sections[part], part, name) if part in sections else _ABSENT for part in _PARTS]
    field = Field(file.footer.row_count, entry.detail)
    field.keep_alive(file.data)
    chunk_table = cast("Array[Chunk]", np.frombuffer(chunks, Chunk.dtype))
    _point_at_parts(field, entry.term_count, entry.longest_term, chunk_table, *parts)
    return field


@brief_entry_point
def _point_at_parts(
    field: Field,
    term_count: int,
    longest_term: int,
    column_chunks: Array[Chunk],
    term_blocks: Bytes,
    term_keys: Bytes,
    term_offsets: Bytes,
    term_filter: Bytes,
    term_traits: Bytes,
    postings: Bytes,
    norms: Bytes,
    present: Bytes,
    column: Bytes,
) -> None:
    """A kernel, since Python is far slower to set members."""
    terms = field.terms
    terms.count, terms.longest, terms.blocks = term_count, longest_term, term_blocks
    terms.block_keys, terms.block_offsets = reinterpret(term_keys, np.uint64), reinterpret(term_offsets, np.int64)
    terms.filter, terms.traits = reinterpret(term_filter, np.uint64), reinterpret(term_traits, np.uint64)
    field.postings, field.norms, field.present = postings, norms, reinterpret(present, np.uint64)
    field.column.chunks, field.column.data = column_chunks, column


def presence(field: Field) -> NDArray[np.bool_]:
    """For each row, whether it has a value."""
    return flags_of(field.present, field.row_count) if len(field.present) else np.ones(field.row_count, np.bool_)


class TermReader(Struct):
    finder: TermFinder
    output: Output


def terms_at(fields: Array[Field], segments: I64, ordinals: I64) -> Strings:
    """The term that each ordinal stands for, in the field at that place of `fields`."""
    reader, offsets = TermReader(), np.zeros(len(ordinals) + 1, np.int64)
    offsets[1:] = ordinals
    _read_terms(reader, fields, segments, offsets[1:])
    return Strings(np.frombuffer(written(reader.output).tobytes() + bytes(PADDING), np.uint8), offsets)


@brief_entry_point
def _read_terms(reader: TermReader, fields: Array[Field], segments: I64, ordinals: I64) -> None:
    """Replaces each ordinal by where its term ends in the output."""
    for index in range(len(ordinals)):
        put_bytes(reader.output, term_at(reader.finder, fields[segments[index]].terms, ordinals[index]))
        ordinals[index] = reader.output.size
