"""The values of a field, and the value that stands in where a doc has none."""

from typing import Any

import numpy as np
from msgspec import structs

from tamis.aggs.rows import Rows
from tamis.aggs.values.base import Values, double_codes, occurring
from tamis.aggs.values.dictionaries import FieldTerms, ListedTerms, PrefixedTerms, WithTerm
from tamis.aggs.values.reading import ColumnReader
from tamis.aggs.values.run_counts import TermWalker, count_between, count_terms, find_extremes
from tamis.aggs.values.shape import TERMS, Kind, Shape
from tamis.context import RequestContext
from tamis.mapping.dates.gregorian import NANOS_PER_MILLI
from tamis.mapping.fields import FieldType, NumbersField
from tamis.mapping.fields.boolean import TRUE
from tamis.mapping.fields.keywords import FlattenedKey
from tamis.mapping.fields.ranges import END_SIZE, RangeField
from tamis.native import F64, I64
from tamis.segment.columns import CHUNK_ROWS
from tamis.view.view import View

# What it costs to count a term's postings in a segment, in units of reading and counting one row.
WHOLE_SEGMENT_COST = 12
PARTIAL_SEGMENT_COST = 100
ROWS_PER_COUNTED_NUMBER = 64


class Unmapped(Values):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if shape.kind in TERMS:
            self.dictionary = ListedTerms([])


class StoredNumbers(Values):
    def __init__(self, shape: Shape, field: NumbersField, view: View, context: RequestContext) -> None:
        super().__init__(shape)
        self._field = field
        self._context = context
        self._reader = ColumnReader.of(view, field.name)
        self.is_complete = self._reader.is_complete
        self.holds_codes = field.type == "double" or not (shape.kind is Kind.DOUBLE or field.type == "date_nanos")
        low, high = self.extent = self._reader.extent
        if low <= high and not self.holds_codes:
            self.extent = tuple(self._as_codes(np.array([low, high])).tolist())

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, encoded = self._reader.read(rows, self._context)
        return places, encoded if self.holds_codes else self._as_codes(encoded)

    def read_doubles(self, rows: Rows) -> tuple[I64 | None, F64]:
        if self.shape.kind is not Kind.DOUBLE:
            return super().read_doubles(rows)
        places, encoded = self._reader.read(rows, self._context)
        return places, self._field.as_doubles(encoded)

    def count_run(self, run: range) -> tuple[I64, I64] | None:
        least, greatest = self._reader.extent
        if (greatest - least) * ROWS_PER_COUNTED_NUMBER > min(len(run), CHUNK_ROWS):
            return None
        return occurring(self.count_between(run, least + np.arange(greatest - least + 1)), least)

    def count_between(self, run: range, starts: I64) -> I64 | None:
        if not (self._reader.has_range_index and self.holds_codes):
            return None
        counts = np.zeros(len(starts), np.int64)
        count_between(self._reader.segments, self._reader.fields, run.start, run.stop, starts, counts)
        return counts

    def extremes(self, run: range) -> I64 | None:
        if not self._reader.has_range_index:
            return None
        encoded = np.array(find_extremes(self._reader.segments, self._reader.fields, run.start, run.stop))
        return encoded if self.holds_codes else self._as_codes(encoded)

    def _as_codes(self, encoded: I64) -> I64:
        if self.shape.kind is Kind.DOUBLE:
            return double_codes(self._field.as_doubles(encoded))
        return encoded // NANOS_PER_MILLI


class StoredTerms(Values):
    def __init__(self, shape: Shape, field: FieldType, view: View, context: RequestContext) -> None:
        super().__init__(shape)
        self._context = context
        self.dictionary = self._terms = FieldTerms.of(view, field.name, context)
        self._reader = ColumnReader.of(view, field.name)  # second, since it is the sign that both are ready
        self.is_complete = self._reader.is_complete
        self.extent = 0, len(self._terms) - 1
        self._has_postings = field.type in ("keyword", "ip") and field.index and self._reader.has_postings
        self._terms_per_row = len(self._terms.segment_codes) / max(view.row_count, 1)
        self._row_count = view.row_count
        if isinstance(field, FlattenedKey):
            self.dictionary = PrefixedTerms(self._terms, field.term(""))

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        return self._reader.read(rows, self._context, self._terms)

    def distinct(self, rows: Rows) -> tuple[Rows, I64]:
        return self.codes(rows)

    def count_run(self, run: range) -> tuple[I64, I64] | None:
        cut_ends = (run.start > 0) + (run.stop < self._row_count)
        cost = WHOLE_SEGMENT_COST * self._terms_per_row * len(run) + PARTIAL_SEGMENT_COST * cut_ends * len(self._terms)
        if not self._has_postings or cost > len(run):
            return None
        reader, counts = self._reader, np.zeros(len(self._terms), np.int64)
        count_terms(TermWalker(), reader.segments, reader.fields, self._terms.segments, run.start, run.stop, counts)
        return occurring(counts)


class StoredBooleans(StoredTerms):
    def __init__(self, shape: Shape, field: FieldType, view: View, context: RequestContext) -> None:
        super().__init__(shape, field, view, context)
        self._are_all_true = self._terms.terms(np.arange(len(self._terms))) == [TRUE]
        self.dictionary, self.extent = None, (0, 1)

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, codes = super().read(rows)
        return places, codes + 1 if self._are_all_true else codes

    distinct = Values.distinct


class StoredRanges(StoredTerms):
    def __init__(self, shape: Shape, field: RangeField, view: View, context: RequestContext) -> None:
        super().__init__(shape, field, view, context)
        self.field = field

    def ends(self, codes: I64) -> tuple[I64, I64]:
        """As the field's `low` and `high` encode them. Only for ranges of numbers or dates."""
        words = self._terms.strings(codes).data[: len(codes) * 2 * END_SIZE].view(">u8").reshape(-1, 4)
        ends = words[:, 1::2].astype(np.uint64).view(np.int64) + self.field.ends[0]
        return ends[:, 0], ends[:, 1]


class WithMissing(Values):
    def __init__(self, present: Values, key: Any) -> None:
        """A key with a fraction turns integers into doubles."""
        self._present = present
        self._becomes_double = isinstance(key, float) and present.shape.kind in (Kind.LONG, Kind.UNSIGNED_LONG)
        super().__init__(structs.replace(present.shape, kind=Kind.DOUBLE) if self._becomes_double else present.shape)
        self.dictionary = present.dictionary
        [self._code], [is_known] = (part.tolist() for part in self.codes_of(np.fromiter([key], object, 1)))
        self._is_new_term = self.dictionary is not None and not is_known
        if self.dictionary is not None and self._is_new_term:
            self.dictionary = WithTerm(self.dictionary, key, self._code)
        if present.extent is None or self._becomes_double:
            self.extent = None
        elif present.extent[0] > present.extent[1]:
            self.extent = self._code, self._code
        else:
            self.extent = min(present.extent[0], self._code), max(present.extent[1] + self._is_new_term, self._code)
        self.is_complete = present.is_complete

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        places, codes = self._present.read(rows)
        if self._becomes_double:
            codes = double_codes(self._present.as_doubles(codes))
        elif self._is_new_term:
            codes = codes + (codes >= self._code)
        return with_default(len(rows), places, codes, self._code)


def with_default(row_count: int, places: I64 | None, codes: I64, default: int) -> tuple[I64 | None, I64]:
    """Takes and gives what `Values.read` does, with a code for each row that had none."""
    if places is None:
        return None, codes
    if (places[1:] > places[:-1]).all():
        filled = np.full(row_count, default)
        filled[places] = codes
        return None, filled
    lacking = np.flatnonzero(np.bincount(places, minlength=row_count) == 0)
    before = places.searchsorted(lacking)
    return np.insert(places, before, lacking), np.insert(codes, before, default)
