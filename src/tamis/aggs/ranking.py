"""The best rows of every owner at once, by score or by a search's `sort`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter

import numpy as np

from tamis.aggs.feed import Feed
from tamis.aggs.rows import Rows
from tamis.aggs.streams import Stream
from tamis.aggs.tally import best_of_each, contenders, first_of_each, ranked
from tamis.aggs.values.base import Values, double_codes
from tamis.aggs.values.reading import ColumnReader
from tamis.aggs.values.shape import Kind, Shape
from tamis.aggs.values.stored import StoredTerms, WithMissing
from tamis.hits.computed_criteria import ComputedCriterion
from tamis.hits.criteria import Criterion
from tamis.hits.sort_clauses import DOC, SCORE
from tamis.hits.top_sorted import SortKey
from tamis.mapping.fields import NumbersField
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.native import I64
from tamis.query.matches import Matches

BYTES_PER_CANDIDATE = 64
BYTES_PER_COMPUTED_VALUE = 80

Merited = tuple[Rows, Sequence[I64]]  # each row's merits, in order of importance; higher is better


def best_rows(feed: Feed, stream: Stream[Merited], size: int) -> Rows:
    """By owner, and then best first. Of rows that tie, the least doc is best."""

    def narrow(batches: Iterator[Merited]) -> list[Merited]:
        parts: list[Merited] = []
        for rows, merits in batches:
            places = _contenders(feed.owner_count, rows, merits, size)
            feed.reserve(len(places) * BYTES_PER_CANDIDATE)
            parts.append((rows.take(places), [merit[places] for merit in merits]))
        return parts

    parts = list(chain(*feed.shared(narrow, stream))) if size else []
    rows = Rows.joined([rows for rows, _ in parts])
    merits = [np.concatenate(columns) for columns in zip(*(merits for _, merits in parts), strict=True)]
    return rows.take(_in_order(rows, merits, size))


def _contenders(owner_count: int, rows: Rows, merits: Sequence[I64], size: int) -> I64:
    if len(merits) == 1:
        return best_of_each(owner_count, rows.owners, merits[0], rows.docs, size)
    places = contenders(owner_count, rows.owners, merits[0], size)
    return places[_in_order(rows.take(places), [merit[places] for merit in merits], size)]


def _in_order(rows: Rows, merits: Sequence[I64], size: int) -> I64:
    order = np.lexsort([rows.docs, *(~merit for merit in reversed(merits)), rows.owners])
    return order[first_of_each(rows.owners[order], size)]


def score_merits(rows: Rows) -> I64:
    return double_codes(rows.scores.astype(np.float64))


def sort_merits(feed: Feed, criteria: Sequence[Criterion]) -> Stream[Merited]:
    """Computed values can be compared only within a batch, so they make the feed one."""
    is_computed = any(isinstance(criterion, ComputedCriterion) for criterion in criteria)
    stream = Stream.of(feed.whole()) if is_computed else feed
    readers = [(_reader_for(feed, criterion), criterion.key.descending) for criterion in criteria]
    return stream.map(lambda rows: (rows, [read(rows) if descends else ~read(rows) for read, descends in readers]))


def _reader_for(feed: Feed, criterion: Criterion) -> Callable[[Rows], I64]:
    """Of numbers that ascend with the values. A runtime field is worked out here, before threads share the reading."""
    key = criterion.key
    absent = MAX_INT64 if key.descending == key.missing_first else MIN_INT64
    if isinstance(criterion, ComputedCriterion):
        return partial(_computed_numbers, feed, criterion, absent)
    if key.field in (SCORE, DOC):
        return score_merits if key.field == SCORE else attrgetter("docs")
    return _stored_reader(feed, key, key.missing if isinstance(key.missing, int) else absent)


def _stored_reader(feed: Feed, key: SortKey, absent: int) -> Callable[[Rows], I64]:
    field = feed.view.mapping.field(key.field)
    if isinstance(field, NumbersField) and (reader := ColumnReader.of(feed.view, key.field)).is_complete:
        return lambda rows: reader.read(rows, feed.context)[1]
    terms: Values | None = None
    if field is not None and not isinstance(field, NumbersField):
        terms = StoredTerms(Shape(Kind.KEYWORD), field, feed.view, feed.context)
        terms = terms if key.missing is None else WithMissing(terms, key.missing)

    def read(rows: Rows) -> I64:
        column = feed.view.column(key.field, rows.docs) if terms is None else terms.column(rows)
        return column.reduce(np.maximum if key.use_max else np.minimum, column.values, absent)

    return read


def _computed_numbers(feed: Feed, criterion: ComputedCriterion, absent: int, rows: Rows) -> I64:
    feed.reserve(len(rows) * BYTES_PER_COMPUTED_VALUE)
    matches, places = as_matches(rows)
    values, has_value = criterion.compute(feed.searcher, matches)
    numbers = np.full(len(values), absent)
    numbers[has_value] = ranked(values[has_value])[1]
    return numbers[places]


def as_matches(rows: Rows) -> tuple[Matches, I64]:
    """Their different docs, and each row's place among those."""
    docs, firsts, places = np.unique(rows.docs, return_index=True, return_inverse=True)
    return Matches(docs, rows.take(firsts).scores), places
