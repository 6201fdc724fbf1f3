"""One field of one segment: its structures together, as kernels read them."""

import numpy as np

from tamis.native import U64, Bytes, Struct
from tamis.segment.columns import Chunk, Column
from tamis.segment.file import FileReader
from tamis.segment.terms import Terms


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
    parts = {part: file.section(section, f"{part} of field [{name}]") for part, section in entry.sections.items()}
    field = Field(row_count=file.footer.row_count, detail=entry.detail)
    if "term_blocks" in parts:
        keys, offsets = parts["term_keys"].view(np.uint64), parts["term_offsets"].view(np.int64)
        bloom_filter = parts["term_filter"].view(np.uint64)
        field.terms = Terms(parts["term_blocks"], keys, offsets, bloom_filter, entry.term_count, entry.longest_term)
        field.postings, field.norms = parts["postings"], parts["norms"]
    if "column" in parts:
        field.column = Column(parts["column_chunks"].view(Chunk.dtype), parts["column"])
    if "present" in parts:
        field.present = parts["present"].view(np.uint64)
    return field
