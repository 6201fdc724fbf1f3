"""One field of one segment: its structures together, as kernels read them."""

import numpy as np
from numpy.typing import NDArray

from tamis.native import I64, PADDING, U64, Array, Bytes, Strings, Struct, brief_entry_point
from tamis.segment.bitmap import flags_of
from tamis.segment.columns import Chunk, Column
from tamis.segment.encoding import Output, put_bytes, written
from tamis.segment.file import VECTORS, FileReader
from tamis.segment.terms import TermFinder, Terms, term_at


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
    parts = {part: file.field_section(name, part) for part in entry.sections if part != VECTORS}
    field = Field(row_count=file.footer.row_count, detail=entry.detail)
    if "term_blocks" in parts:
        keys, offsets = parts["term_keys"].view(np.uint64), parts["term_offsets"].view(np.int64)
        bloom_filter = parts["term_filter"].view(np.uint64)
        terms = Terms(parts["term_blocks"], keys, offsets, bloom_filter, entry.term_count, entry.longest_term)
        if "term_traits" in parts:
            terms.traits = parts["term_traits"].view(np.uint64)
        field.terms = terms
        field.postings, field.norms = parts["postings"], parts["norms"]
    if "column" in parts:
        field.column = Column(parts["column_chunks"].view(Chunk.dtype), parts["column"])
    if "present" in parts:
        field.present = parts["present"].view(np.uint64)
    return field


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
