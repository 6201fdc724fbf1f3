"""One sort clause, fitted to an index's mapping.

A sort value has three forms. The *raw* one is what the index stores, or what was computed. The *comparable* one means
the same in every index, so that a `long` here and a `double` there merge in order. The *shown* one goes into the
reply, and comes back in `search_after`.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tamis.errors import IllegalArgumentError, QueryShardError
from tamis.hits.scores import shortest_decimals
from tamis.hits.sort_clauses import DOC, FIRST, LAST, SortClause
from tamis.hits.top_sorted import SortKey, SortValue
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
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.mapping import Mapping
from tamis.mapping.parameters import show

NUMBER, STRING = "number", "string"

# Elasticsearch shows a missing number as the end of its type's range at which the document sorts.
_INT32_ENDS = (-(1 << 31), (1 << 31) - 1)
FLOAT_ENDS = ("-Infinity", "Infinity")
ENDS: dict[str, tuple[Any, Any]] = {
    **dict.fromkeys(("long", "date", "date_nanos"), (MIN_INT64, MAX_INT64)),
    **dict.fromkeys(("integer", "short", "byte", "boolean", "token_count"), _INT32_ENDS),
    **dict.fromkeys(("double", "float", "half_float", "scaled_float"), FLOAT_ENDS),
    "unsigned_long": (0, (1 << 64) - 1),
}


def key_of(clause: SortClause, missing: int | bytes | None = None) -> SortKey:
    return SortKey(clause.field, clause.descending, clause.mode == "max", missing, clause.missing == FIRST)


class Criterion:
    """Converts columns of raw values."""

    type = NUMBER

    def __init__(self, key: SortKey) -> None:
        self.key = key

    def comparable(self, column: Sequence[Any]) -> Sequence[SortValue]:
        return column

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return column

    def raw(self, shown: Any) -> SortValue:
        raise NotImplementedError

    def shown_if_missing(self, ends: tuple[Any, Any]) -> Any:
        return ends[self.key.descending == self.key.missing_first]


class ByScore(Criterion):
    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return shortest_decimals(column)

    def raw(self, shown: Any) -> SortValue:
        return float(read_number(shown))


class ByDoc(Criterion):
    """With a `first` that is its shard's own, the value is unique across shards."""

    def __init__(self, clause: SortClause, first: int = 0) -> None:
        super().__init__(key_of(clause)._replace(field=DOC))
        self._first = first

    def comparable(self, column: Sequence[Any]) -> Sequence[SortValue]:
        return [self._first + doc for doc in column]

    shown = comparable

    def raw(self, shown: Any) -> SortValue:
        return _clamped(int(read_number(shown)) - self._first)


class ByString(Criterion):
    type = STRING

    def __init__(self, key: SortKey, field: FieldType) -> None:
        super().__init__(key)
        self._field = field

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return [None if raw is None else self._field.sort_value(raw) for raw in column]

    def raw(self, shown: Any) -> SortValue:
        return None if shown is None else self._field.encode(shown)


class ByNumber(Criterion):
    def __init__(self, key: SortKey, field: FieldType, clause: SortClause) -> None:
        super().__init__(key)
        self._field, self._format = field, clause.format
        self._show: Callable[[Any], Any] = field.sort_value
        self._shown_if_missing = self.shown_if_missing(ENDS[clause.numeric_type or field.type])
        if clause.numeric_type == "double":
            self._show = lambda raw: float(field.sort_value(raw))
        if clause.format is not None:
            field.formatted(0, clause.format)  # refuses a bad format even if nothing matches
            self._show = lambda raw: field.formatted(raw, clause.format)

    def comparable(self, column: Sequence[Any]) -> Sequence[SortValue]:
        return [None if raw is None else self._field.sort_value(raw) for raw in column]

    def shown(self, column: Sequence[Any]) -> Sequence[Any]:
        return [self._shown_if_missing if raw is None else self._show(raw) for raw in column]

    def raw(self, shown: Any) -> SortValue:
        if shown is None or (self.key.missing is None and show(shown) == show(self._shown_if_missing)):
            return None
        if self._format is not None and isinstance(self._field, DateField):
            return self._field.parse(show(shown), self._format)
        return encode_value(self._field, shown)


def column_key(clause: SortClause, field: FieldType) -> SortKey:
    missing = None if clause.missing in (FIRST, LAST) else encode_value(field, clause.missing)
    return key_of(clause, missing)._replace(field=field.name)


def by_column(clause: SortClause, field: FieldType) -> Criterion:
    key = column_key(clause, field)
    return ByNumber(key, field, clause) if isinstance(field, NumbersField | BooleanField) else ByString(key, field)


def sortable_field(clause: SortClause, mapping: Mapping) -> FieldType:
    field = mapping.field(clause.field)
    if field is None:
        if clause.unmapped_type is None:
            raise QueryShardError(f"No mapping found for [{clause.field}] in order to sort on")
        field = mapping.stand_in(clause.field, clause.unmapped_type)
    if isinstance(field, GeoPointField):
        raise IllegalArgumentError(
            "can't sort on geo_point field without using specific sorting feature, like geo_distance"
        )
    check_has_column(field)
    _check_options(field, clause)
    return field


def check_has_column(field: FieldType) -> None:
    if field.doc_values:
        return
    if isinstance(field, TextField):
        raise IllegalArgumentError(
            f"Fielddata is disabled on [{field.name}]. Text fields are not optimised for operations that require "
            "per-document field data like aggregations and sorting. Please use a keyword field instead."
        )
    if field.is_metadata:
        raise IllegalArgumentError(f"Fielddata access on the {field.name} field is disallowed")
    raise IllegalArgumentError(
        f"Can't load fielddata on [{field.name}] because fielddata is unsupported on fields of type "
        f"[{field.type}]. Use doc values instead."
    )


def _check_options(field: FieldType, clause: SortClause) -> None:
    if clause.format is not None and not isinstance(field, DateField):
        raise IllegalArgumentError(f"Field [{field.name}] of type [{field.type}] does not support custom formats")
    if clause.mode not in ("min", "max") and not isinstance(field, NumbersField):
        raise QueryShardError("we only support AVG, MEDIAN and SUM on number based fields")
    if clause.numeric_type is None:
        return
    if not isinstance(field, NumbersField):
        raise QueryShardError(f"[numeric_type] option cannot be set on a non-numeric field, got {field.type}")


def encode_value(field: FieldType, value: Any) -> int | bytes | None:
    """A `missing` or `search_after` value."""
    if type(value) is int and field.type in ("date", "date_nanos", "token_count", "integer", "short", "byte"):
        return _clamped(value)  # it need not fit the field, and for a date it is the encoded value
    if type(value) is int and isinstance(field, BooleanField):
        return field.encode(value > 0)
    return field.encode_number(read_number(value)) if isinstance(field, NumericField) else field.encode(value)


def _clamped(number: int) -> int:
    return min(max(number, MIN_INT64), MAX_INT64)
