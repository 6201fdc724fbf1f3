"""Fits sort clauses to one index's mapping.

A sort value has three forms. The *raw* one is what the index stores. The *comparable* one means the same in every
index, so that a `long` here and a `double` there merge in order. The *shown* one goes into the reply.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from tamis.errors import IllegalArgumentError, QueryShardError
from tamis.hits.scores import shortest_decimals
from tamis.hits.sort_clauses import DOC, FIRST, LAST, SCORE, SortClause
from tamis.hits.top_sorted import SortKey, comparable
from tamis.mapping.fields import (
    BooleanField,
    DateField,
    FieldType,
    GeoPointField,
    NumbersField,
    NumericField,
    TextField,
)
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.mapping.fields.metadata import INDEX
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.mapping import Mapping

SortValue = int | float | bytes | None  # None where a document has no value
NUMBER, STRING = "number", "string"
CACHED_SORTS = 64

# Elasticsearch shows a missing number as the end of its type's range at which the document sorts.
_INT32_ENDS = (-(1 << 31), (1 << 31) - 1)
_FLOAT_ENDS = ("-Infinity", "Infinity")
_ENDS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("long", "date"), (MIN_INT64, MAX_INT64)),
    **dict.fromkeys(("integer", "short", "byte", "boolean"), _INT32_ENDS),
    **dict.fromkeys(("double", "float", "half_float", "scaled_float"), _FLOAT_ENDS),
    "unsigned_long": (0, (1 << 64) - 1),
}


class Sorter:
    """The clauses of one search, for one index."""

    def __init__(self, clauses: Sequence[SortClause], mapping: Mapping, index_name: str) -> None:
        self._criteria = [_criterion(clause, mapping, index_name) for clause in clauses]
        self.keys = [criterion.key for criterion in self._criteria]
        self.types = tuple(criterion.type for criterion in self._criteria)

    def comparable(self, rows: Sequence[tuple[SortValue, ...]]) -> list[tuple[SortValue, ...]]:
        columns = zip(self._criteria, zip(*rows, strict=True), strict=False)
        return list(zip(*[criterion.comparable(column) for criterion, column in columns], strict=True))

    def shown(self, rows: Sequence[tuple[SortValue, ...]]) -> list[tuple[Any, ...]]:
        columns = zip(self._criteria, zip(*rows, strict=True), strict=False)
        return list(zip(*[criterion.shown(column) for criterion, column in columns], strict=True))


@lru_cache(maxsize=CACHED_SORTS)
def sorter_for(clauses: tuple[SortClause, ...], mapping: Mapping, index_name: str) -> Sorter:
    return Sorter(clauses, mapping, index_name)


@lru_cache(maxsize=CACHED_SORTS)
def merge_order(clauses: tuple[SortClause, ...]) -> Callable[[tuple[SortValue, ...]], Any]:
    """A key for Python's sorting that puts rows of comparable values best first."""
    keys = [_key(clause) for clause in clauses]
    return lambda values: comparable(values, keys)


class _Criterion:
    """Converts a column of raw values. Those of `_doc` are right as they are."""

    type = NUMBER

    def __init__(self, key: SortKey) -> None:
        self.key = key

    def comparable(self, column: Sequence[Any]) -> Sequence[SortValue]:
        return column

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return column


class _ByScore(_Criterion):
    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return shortest_decimals(column)


class _ByString(_Criterion):
    type = STRING

    def __init__(self, key: SortKey, field: FieldType) -> None:
        super().__init__(key)
        self._field = field

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return [None if raw is None else self._field.sort_value(raw) for raw in column]


class _ByNumber(_Criterion):
    def __init__(self, key: SortKey, field: FieldType, clause: SortClause) -> None:
        super().__init__(key)
        self._decode = field.sort_value
        self._show: Callable[[Any], Any] = field.sort_value
        lowest, highest = _ENDS[clause.numeric_type or field.type]
        self._shown_if_missing = lowest if key.descending != key.missing_first else highest
        if clause.numeric_type == "double":
            self._show = lambda raw: float(field.sort_value(raw))
        if clause.format is not None:
            field.formatted(0, clause.format)  # refuses a bad format even if nothing matches
            self._show = lambda raw: field.formatted(raw, clause.format)

    def comparable(self, column: Sequence[Any]) -> Sequence[SortValue]:
        return [None if raw is None else self._decode(raw) for raw in column]

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return [self._shown_if_missing if raw is None else self._show(raw) for raw in column]


def _key(clause: SortClause, missing: int | bytes | None = None) -> SortKey:
    return SortKey(clause.field, clause.descending, clause.use_max, missing, clause.missing == FIRST)


def _criterion(clause: SortClause, mapping: Mapping, index_name: str) -> _Criterion:
    if clause.field == SCORE:
        return _ByScore(_key(clause))
    if clause.field == DOC:
        return _Criterion(_key(clause))
    field = mapping.field(clause.field) or _stand_in(clause, mapping)
    if field.name == INDEX:
        return _ByString(_key(clause, index_name.encode()), field)  # no document stores it, so all take this value
    _check_sortable(field)
    _check_options(field, clause)
    key = _key(clause, None if clause.missing in (FIRST, LAST) else _encode_missing(field, clause.missing))
    return _ByNumber(key, field, clause) if isinstance(field, NumbersField | BooleanField) else _ByString(key, field)


def _stand_in(clause: SortClause, mapping: Mapping) -> FieldType:
    if clause.unmapped_type is None:
        raise QueryShardError(f"No mapping found for [{clause.field}] in order to sort on")
    return mapping.stand_in(clause.field, clause.unmapped_type)


def _check_sortable(field: FieldType) -> None:
    if isinstance(field, GeoPointField):
        raise IllegalArgumentError(
            "can't sort on geo_point field without using specific sorting feature, like geo_distance"
        )
    if isinstance(field, TextField):
        raise IllegalArgumentError(
            f"Fielddata is disabled on [{field.name}]. Text fields are not optimised for operations that require "
            "per-document field data like aggregations and sorting. Please use a keyword field instead."
        )
    if field.is_metadata and not field.doc_values:
        raise IllegalArgumentError(f"Fielddata access on the {field.name} field is disallowed")
    if not field.doc_values:
        raise IllegalArgumentError(
            f"Can't load fielddata on [{field.name}] because fielddata is unsupported on fields of type "
            f"[{field.type}]. Use doc values instead."
        )


def _check_options(field: FieldType, clause: SortClause) -> None:
    if clause.format is not None and not isinstance(field, DateField):
        raise IllegalArgumentError(f"Field [{field.name}] of type [{field.type}] does not support custom formats")
    if clause.numeric_type is None:
        return
    if not isinstance(field, NumbersField):
        raise QueryShardError(f"[numeric_type] option cannot be set on a non-numeric field, got {field.type}")
    if clause.numeric_type != "double" and _ENDS[field.type] is _FLOAT_ENDS:
        raise IllegalArgumentError(
            f"[numeric_type] [{clause.numeric_type}] is not supported on [{field.name}] of type [{field.type}]; "
            "leave it out, as numbers of different types are compared exactly"
        )


def _encode_missing(field: FieldType, missing: str | int) -> int | bytes | None:
    if type(missing) is int and field.type in ("date", "integer", "short", "byte"):
        return min(max(missing, MIN_INT64), MAX_INT64)  # it need not fit the field, and for a date it is milliseconds
    if type(missing) is int and isinstance(field, BooleanField):
        return field.encode(missing > 0)
    return field.encode_number(read_number(missing)) if isinstance(field, NumericField) else field.encode(missing)
