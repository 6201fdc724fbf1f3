"""Documents on their way into a segment: scanned and validated, but not yet analysed.

A segment numbers its *rows* from 0. A document takes one row, followed by one for each of its nested objects.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from tamis.native import I32, I64, Array, Bytes, Int32, Struct
from tamis.segment.packing import Packed
from tamis.segment.schema import FieldSpec


class Value(Struct):
    document: Int32
    child: Int32  # 0 for the root, then nested objects in the order in which they open
    field: Int32  # an index into the batch's fields, or -1 for a value to skip
    length: Int32  # of a term's text
    number: int  # the value itself, or where a term's text starts


@dataclass(slots=True)
class DocumentBatch:
    fields: Sequence[FieldSpec]
    values: Array[Value]  # in any order, but a field's values within one row keep theirs
    text: Bytes
    row_counts: I32  # for each document

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.text.nbytes + self.row_counts.nbytes


@dataclass(slots=True)
class Additions:
    """The documents of a batch that go into the segment. All other members are aligned with `chosen`, which ascends."""

    batch: DocumentBatch
    chosen: I32
    documents: Packed
    seq_nos: I64
    primary_terms: I64
    versions: I64
