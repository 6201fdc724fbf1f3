"""What a segment is told about a field. Field types reduce to three kinds: terms, numbers and vectors."""

from enum import IntEnum

from msgspec import Struct

from tamis.analysis.analyzer import Analyzer


class Detail(IntEnum):
    """What a field's postings record."""

    NONE = 0
    DOCS = 1
    FREQS = 2
    POSITIONS = 3


class TermsSpec(Struct, frozen=True):
    """Byte strings. With no analyzer each value is one term. A column needs one term for each value."""

    name: str
    detail: Detail
    norms: bool = False
    column: bool = False
    analyzer: Analyzer | None = None
    position_gap: int = 100
    keeps_repeats: bool = False  # in a row of the column, as numbers always do


class NumbersSpec(Struct, frozen=True):
    """int64 values whose order is the field's order. They always form a column."""

    name: str
    range_index: bool = True


class VectorsSpec(Struct, frozen=True):
    """The bytes of some float32s: as many in each value, and at most one value in a row."""

    name: str


FieldSpec = TermsSpec | NumbersSpec | VectorsSpec

# The builder writes these itself: the first two as terms, the others as numbers.
ID = "_id"
ROUTING = "_routing"
SEQ_NO = "_seq_no"
PRIMARY_TERM = "_primary_term"
VERSION = "_version"
