"""The sort clauses whose values are computed for each match: sums and averages, distances, and scripts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.geo import METRES_PER_UNIT, arc_distance, plane_distance
from tamis.hits.criteria import ENDS, FLOAT_ENDS, STRING, Criterion, by_column, check_has_column, encode_value, key_of
from tamis.hits.nested_sort import Nesting
from tamis.hits.sort_clauses import FIRST, LAST, SortClause
from tamis.hits.top_sorted import SortValue
from tamis.mapping.fields import DateField, FieldType, GeoPointField, NumbersField
from tamis.mapping.fields.base import MAX_INT64
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.mapping import Mapping
from tamis.mapping.parameters import show
from tamis.native import I64
from tamis.query.dsl.options import Parameters, read_choice, read_options
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher
from tamis.script import contexts, parse_script
from tamis.view.columns import ColumnValues

MAX_ORIGINS = 1024
MAX_WHOLE_DOUBLE = float(MAX_INT64 - 1023)  # the greatest that is an int64


class Values(NamedTuple):
    values: NDArray[Any]  # of each match
    has_value: NDArray[np.bool_]


class ComputedCriterion(Criterion):
    """Its raw values are numbers as users know them, or terms."""

    needs_scores = False
    ends = FLOAT_ENDS
    nesting: Nesting | None = None

    def compute(self, searcher: Searcher, matches: Matches) -> Values:
        raise NotImplementedError

    def column(self, searcher: Searcher, name: str, docs: I64) -> ColumnValues:
        return self.nesting.column(searcher, name, docs) if self.nesting else searcher.view.column(name, docs)

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        missing = self.shown_if_missing(self.ends)
        return [missing if raw is None else FLOAT_ENDS[raw > 0] if abs(raw) == np.inf else raw for raw in column]

    def raw(self, shown: Any) -> SortValue:
        if shown is None or show(shown) == show(self.shown_if_missing(self.ends)):
            return None
        return shown if type(shown) is int else float(shown if shown in FLOAT_ENDS else read_number(shown))


def combine(column: ColumnValues, numbers: NDArray[Any], mode: str) -> NDArray[Any]:
    """One number for each doc, from those that are aligned with the column's values. Integers stay integers."""
    if column.is_single:
        return numbers
    if mode in ("min", "max"):
        return column.reduce(np.minimum if mode == "min" else np.maximum, numbers, 0)
    if mode == "sum":
        return column.reduce(np.add, numbers, 0)
    counts, starts = column.counts, column.starts[:-1]
    if mode == "avg":
        return _quotient(column.reduce(np.add, numbers, 0), np.maximum(counts, 1))
    ordered = np.append(numbers[np.lexsort((numbers, np.arange(len(counts)).repeat(counts)))], numbers.dtype.type(0))
    return _quotient(ordered[starts + np.maximum(counts - 1, 0) // 2] + ordered[starts + counts // 2], 2)


def _quotient(totals: NDArray[Any], counts: I64 | int) -> NDArray[Any]:
    quotient: NDArray[Any] = (totals + counts // 2) // counts if totals.dtype.kind == "i" else totals / counts
    return quotient


class ByCombination(ComputedCriterion):
    """A number that no column holds: of several values, of nested objects, or of another `numeric_type`."""

    def __init__(self, clause: SortClause, field: NumbersField, shown_as: FieldType) -> None:
        super().__init__(key_of(clause))
        self._field, self._clause, self._shown_as = field, clause, shown_as
        self.ends = ENDS[clause.numeric_type or field.type]
        self._is_whole = FLOAT_ENDS not in (self.ends, ENDS[field.type]) and field.type != "unsigned_long"
        self._missing = (
            None if clause.missing in (FIRST, LAST) else shown_as.sort_value(encode_value(shown_as, clause.missing))
        )

    def compute(self, searcher: Searcher, matches: Matches) -> Values:
        column = self.column(searcher, self._field.name, matches.docs)
        numbers: NDArray[Any] = column.values if self._is_whole else self._field.as_doubles(column.values)
        if ENDS[self._field.type] is FLOAT_ENDS and self.ends is not FLOAT_ENDS:
            numbers = numbers.clip(-MAX_WHOLE_DOUBLE, MAX_WHOLE_DOUBLE).astype(np.int64)
        elif isinstance(self._field, DateField) and isinstance(self._shown_as, DateField) and self._is_whole:
            numbers = in_resolution(numbers, self._field, self._shown_as)
        values, has_value = combine(column, numbers, self._clause.mode), column.counts > 0
        if self._shown_as.type in ("float", "half_float"):
            values = values.astype(np.float32).astype(str).astype(np.float64)
        if self._missing is None:
            return Values(values, has_value)
        return Values(np.where(has_value, values, self._missing), np.ones_like(has_value))

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        shown, pattern = super().shown(column), self._clause.format
        return [
            self._shown_as.formatted(raw, pattern) if pattern and raw is not None else each
            for raw, each in zip(column, shown, strict=True)
        ]

    def raw(self, shown: Any) -> SortValue:
        pattern = self._clause.format
        if pattern and isinstance(shown, str) and isinstance(self._shown_as, DateField):
            return self._shown_as.parse(shown, pattern)
        return super().raw(shown)


def in_resolution(dates: I64, given: DateField, wanted: DateField) -> I64:
    if given.nanos_per_unit <= wanted.nanos_per_unit:
        return dates // (wanted.nanos_per_unit // given.nanos_per_unit)
    if len(dates) and not 0 <= dates.min() <= dates.max() <= MAX_INT64 // given.nanos_per_unit:
        raise IllegalArgumentError(f"[{given.name}] has dates outside 1970 to 2262, which nanoseconds cannot count")
    return dates * given.nanos_per_unit


class ByNestedTerm(ComputedCriterion):
    """The least or greatest term of a document's nested objects."""

    def __init__(self, clause: SortClause, field: FieldType) -> None:
        self._plain, self._name, self._mode = by_column(clause, field), field.name, clause.mode
        super().__init__(key_of(clause))
        self.type = self._plain.type

    def compute(self, searcher: Searcher, matches: Matches) -> Values:
        column = self.column(searcher, self._name, matches.docs)
        has_value, missing = column.counts > 0, self._plain.key.missing
        ordinals = combine(column, column.values, self._mode)[has_value]
        terms = np.array([missing or b""] * len(has_value), object)
        terms[has_value] = np.array(
            searcher.view.terms_of(self._name, matches.docs[has_value], ordinals).to_list(), object
        )
        return Values(terms, has_value | (missing is not None))

    def comparable(self, column: Sequence[Any]) -> Sequence[SortValue]:
        return self._plain.comparable(column)

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return self._plain.shown(column)

    def raw(self, shown: Any) -> SortValue:
        return self._plain.raw(shown)


class _DistanceOptions(Parameters):
    unit: str = "m"
    distance_type: str = "arc"
    ignore_unmapped: bool = False
    validation_method: str = "strict"


class ByDistance(ComputedCriterion):
    """A document with no point is infinitely far."""

    def __init__(self, clause: SortClause, mapping: Mapping) -> None:
        super().__init__(key_of(clause))
        given = msgspec.json.decode(clause.parameters)
        names = [key for key in given if key not in _DistanceOptions.__struct_fields__]
        if len(names) != 1:
            raise ParsingError(f"[_geo_distance] takes one field with its points, not [{', '.join(names)}]")
        points = given.pop(names[0])
        options = read_options("_geo_distance", given, _DistanceOptions)
        if clause.mode == "sum":
            raise IllegalArgumentError("sort_mode [sum] isn't supported for sorting by geo distance")
        if options.unit not in METRES_PER_UNIT:
            raise IllegalArgumentError(f"No distance unit match [{options.unit}]")
        field = mapping.field(names[0]) or (options.ignore_unmapped and mapping.stand_in(names[0], "geo_point"))
        if not isinstance(field, GeoPointField):
            raise IllegalArgumentError(f"failed to find mapper for [{names[0]}] for geo distance based sort")
        check_has_column(field)
        is_one_point = not isinstance(points, list) or (points and isinstance(points[0], int | float))
        if not is_one_point and not 0 < len(points) <= MAX_ORIGINS:
            raise IllegalArgumentError(f"[_geo_distance] takes from 1 to [{MAX_ORIGINS}] points")
        wraps = (
            read_choice("validation_method", options.validation_method, ("strict", "coerce", "ignore_malformed"))
            != "strict"
        )
        self.field, self.mode, self.metres_per_unit = field, clause.mode, METRES_PER_UNIT[options.unit]
        self.origins = [field.read_place(point, wraps) for point in ([points] if is_one_point else points)]
        self.is_arc = read_choice("distance_type", options.distance_type, ("arc", "plane")) == "arc"

    @property
    def is_nearest_first(self) -> bool:
        """Whether the best matches are those in a circle."""
        is_plain = self.is_arc and len(self.origins) == 1 and not self.nesting
        return is_plain and self.mode == "min" and not self.key.descending

    def compute(self, searcher: Searcher, matches: Matches) -> Values:
        column = self.column(searcher, self.field.name, matches.docs)
        places, measure = self.field.as_places(column.values), arc_distance if self.is_arc else plane_distance
        searcher.context.reserve(8 * len(column.values) * len(self.origins), "sorting by distance")
        distances = np.array([measure(*origin, *places) for origin in self.origins]).T.ravel()
        by_pair = ColumnValues(
            column.starts * len(self.origins), column.values, column.is_single and len(self.origins) == 1
        )
        return Values(combine(by_pair, distances / self.metres_per_unit, self.mode), column.counts > 0)


class _ScriptOptions(Parameters):
    script: Any
    type: str


class ByScript(ComputedCriterion):
    needs_scores = True

    def __init__(self, clause: SortClause) -> None:
        super().__init__(key_of(clause))
        options = read_options("_script", msgspec.json.decode(clause.parameters), _ScriptOptions)
        self._script, self._mode = parse_script(options.script), clause.mode
        self.type = read_choice("type", options.type, ("number", STRING))

    def compute(self, searcher: Searcher, matches: Matches) -> Values:
        if self.nesting is None:
            return self._run(searcher, matches)
        level, objects = self.nesting.objects(searcher, matches.docs)
        values, has_value = self._run(level, Matches(objects.docs, matches.scores.repeat(np.diff(objects.starts))))
        column = ColumnValues(*objects.only(has_value), is_single=False)
        if self.type != STRING:
            return Values(combine(column, values[has_value], self._mode), column.counts > 0)
        extreme = np.maximum if self._mode == "max" else np.minimum
        return Values(column.reduce(extreme, values[has_value], b""), column.counts > 0)

    def _run(self, searcher: Searcher, matches: Matches) -> Values:
        if self.type != STRING:
            values = searcher.script(self._script, contexts.NUMBER_SORT).column(*matches)
            return Values(values, ~np.isnan(values))
        texts = searcher.script(self._script, contexts.STRING_SORT).values(*matches)
        has_value = np.array([text is not None for text in texts], np.bool_)
        return Values(np.array([show(text).encode() for text in texts], object), has_value)

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return (
            [None if raw is None else raw.decode() for raw in column] if self.type == STRING else super().shown(column)
        )

    def raw(self, shown: Any) -> SortValue:
        return show(shown).encode() if self.type == STRING and shown is not None else super().raw(shown)
