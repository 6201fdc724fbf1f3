"""Queries on the range types."""

import numpy as np

from tamis.mapping.fields import FieldType, NumbersField
from tamis.mapping.fields.ranges import END_SIZE, RangeField
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Bool, ConstantScore, Deferred, Demand, NumberRange, Query, TermRange

Span = tuple[int, int]  # both ends are included


def ranges_that(field: RangeField, relation: str, low: int, high: int) -> Query:
    """Those that intersect, lie within or contain the given range."""
    least, greatest = field.ends
    lows, highs = {
        "intersects": ((least, high), (low, greatest)),
        "within": ((low, greatest), (least, high)),
        "contains": ((least, low), (high, greatest)),
    }[relation]
    return RangesWith(field, lows, highs)


class RangesWith(Deferred):
    """Any range whose ends lie in these spans. Scores its boost."""

    field: RangeField
    lows: Span
    highs: Span

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        ends = [self._end_in(self.field.low, self.lows), self._end_in(self.field.high, self.highs)]
        if searcher.view.is_single_valued(self.field.name):
            return ConstantScore(Bool(filter=ends), boost=demand.boost)

        def with_both_ends_in_one_range(batch: Matches) -> Matches:
            column = searcher.view.column(self.field.name, batch.docs)
            terms = searcher.view.terms_of(self.field.name, batch.docs.repeat(column.counts), column.values)
            pairs = terms.data[: terms.offsets[-1]].view(f"S{END_SIZE}").reshape(-1, 2)
            least, greatest = (
                np.array(list(map(self.field.in_column, each))) for each in zip(self.lows, self.highs, strict=True)
            )
            fits = np.logical_and.reduce((least <= pairs) & (pairs <= greatest), axis=1)
            return batch._replace(docs=batch.docs[column.reduce(np.logical_or, fits, False)])

        found = searcher.collect(Bool(filter=[*ends, *demand.within]), False, with_both_ends_in_one_range)
        return exactly(found.docs, demand.boost)

    def _end_in(self, part: FieldType, span: Span) -> Query:
        first, last = map(self.field.in_part, span)
        return (
            NumberRange(part.name, first, last)
            if isinstance(part, NumbersField)
            else TermRange(part.name, first, last + b"\0")
        )
