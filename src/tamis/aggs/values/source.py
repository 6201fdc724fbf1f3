"""An aggregation's `field`, `script`, `missing`, `value_type`, `format` and `time_zone`."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tamis.aggs.feed import Feed, Shard
from tamis.aggs.options import Parameters
from tamis.aggs.values.base import Values
from tamis.aggs.values.dictionaries import FieldTerms
from tamis.aggs.values.reading import ColumnReader
from tamis.aggs.values.shape import ANY, DATES, GEO, KEYS, NUMERIC, RANGES, TERMS, Kind, Shape
from tamis.aggs.values.stored import StoredBooleans, StoredNumbers, StoredRanges, StoredTerms, Unmapped, WithMissing
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.mapping.dates import date_format, parse_zone
from tamis.mapping.decimal_format import format_decimal
from tamis.mapping.fields import DateField, FieldType, GeoPointField, NumbersField, NumericField, StringField, TextField
from tamis.mapping.fields.metadata import INDEX
from tamis.mapping.fields.numbers import LongField
from tamis.mapping.fields.ranges import RangeField
from tamis.mapping.mapping import Mapping
from tamis.script import parse_script
from tamis.script.contexts import AGGREGATION
from tamis.segment.schema import ID
from tamis.view.view import View

if TYPE_CHECKING:
    from tamis.aggs.base import Node

__all__ = ["ANY", "GEO", "KEYS", "NUMERIC", "Kind", "Source", "SourceOptions"]

MOST_ROWS_TO_PREPARE_BRIEFLY = 10_000
FEW_VALUES_PER_ROW = 4

_FIELD_KINDS = {
    "unsigned_long": Kind.UNSIGNED_LONG,
    "boolean": Kind.BOOLEAN,
    "ip": Kind.IP,
    "binary": Kind.BINARY,
    "geo_point": Kind.GEO_POINT,
    "date_range": Kind.DATE_RANGE,
}
_FAMILY_KINDS = (
    (LongField, Kind.LONG),
    (NumericField, Kind.DOUBLE),
    (DateField, Kind.DATE),
    (StringField, Kind.KEYWORD),
    (RangeField, Kind.RANGE),
)
_VALUE_TYPES = {
    **dict.fromkeys(("long", "integer", "short", "byte"), Kind.LONG),
    **dict.fromkeys(("double", "float", "number", "numeric"), Kind.DOUBLE),
    **{kind.value: kind for kind in (Kind.UNSIGNED_LONG, Kind.DATE, Kind.BOOLEAN, Kind.IP, Kind.GEO_POINT)},
    "string": Kind.KEYWORD,
}


class SourceOptions(Parameters, kw_only=True):
    field: str | None = None
    script: Any = None
    missing: Any = None
    value_type: str | None = None
    format: str | None = None
    time_zone: str | int | None = None


class Source:
    shape: Shape  # on the coordinator, what the shards have in common

    def __init__(self, node: "Node", options: SourceOptions, kinds: Sequence[Kind]) -> None:
        if options.field is None and options.script is None:
            raise IllegalArgumentError("Required one of fields [field, script], but none were specified. ")
        if options.value_type is not None and options.value_type not in _VALUE_TYPES:
            raise MalformedContentError(f"[{node.type}] Unknown value type [{options.value_type}]")
        self.field = options.field
        self.missing = options.missing
        self.script = None if options.script is None else parse_script(options.script)
        self.time_zone = f"{options.time_zone:+03}" if isinstance(options.time_zone, int) else options.time_zone
        if self.time_zone is not None:
            parse_zone(self.time_zone)
        self._type = node.type
        self._format = options.format
        self._kinds = kinds
        self._hint = _VALUE_TYPES.get(options.value_type or "")
        self.needs_hashes = False
        self._shapes: dict[Mapping, Shape] = {}
        node.sources.append(self)

    def on(self, feed: Feed) -> Values:
        return feed.memo(self, lambda: self._values(feed))

    def values_per_row_on(self, view: View) -> float:
        """At least 1. It is infinite unless reading can begin at once, and will give each row only a few."""
        field = view.mapping.field(self.field or "")
        if field is None:
            return 1
        if isinstance(field, RangeField) or not self._is_prepared(view, field):
            return math.inf
        count = ColumnReader.of(view, field.name).values_per_row
        return max(count, 1) if count <= FEW_VALUES_PER_ROW else math.inf

    def _is_prepared(self, view: View, field: FieldType) -> bool:
        """The first use of a column checks it and numbers its terms, and the first need of a hash hashes them all."""
        if view.row_count <= MOST_ROWS_TO_PREPARE_BRIEFLY:
            return True
        derived = view.derived_for(field.name)
        terms: FieldTerms | None = derived.get((FieldTerms, field.name))
        lacks_hashes = self.needs_hashes and terms is not None and not terms.are_hashed
        return (ColumnReader, field.name) in derived and not lacks_hashes

    def uses_scores(self, shard: Shard) -> bool:
        return self.script is not None and shard.searcher.script(self.script, AGGREGATION).uses_score

    def shape_on(self, shard: Shard) -> Shape:
        """Raises if the shard's mapping does not suit the aggregation."""
        shape = self._shape_in(shard.scope.mapping)
        if self.missing is not None and shape.kind in (Kind.LONG, Kind.UNSIGNED_LONG):
            return WithMissing(Unmapped(shape), self._missing_key(shape, shard)).shape
        return shape

    def _shape_in(self, mapping: Mapping) -> Shape:
        if mapping not in self._shapes:
            self._shapes[mapping] = self._present_shape(mapping)
        return self._shapes[mapping]

    def _present_shape(self, mapping: Mapping) -> Shape:
        field = None if self.field is None else mapping.field(self.field)
        if field is None:
            kind = self._hint or self._kinds[0]
            if kind not in self._kinds or (self.script and kind in GEO):
                what = "script" if self.field is None else "unmapped field"
                raise IllegalArgumentError(
                    f"{what} with value source type [{kind.value}] is not supported for aggregation [{self._type}]"
                )
            return self._formatted(kind, None, is_mapped=self.field is None)
        kind = self._kind_of(field)
        if self.script is not None and kind in (Kind.LONG, Kind.UNSIGNED_LONG, Kind.BOOLEAN):
            kind = self._hint if self._hint in NUMERIC else Kind.DOUBLE
        if self._format is not None and kind not in (*NUMERIC, *RANGES):
            field.check_format(self._format)
        if self.time_zone is not None and kind not in DATES and self._kinds[0] is not Kind.DATE:
            raise IllegalArgumentError(
                f"Field [{field.name}] of type [{field.type}] does not support custom time zones"
            )
        dated = field.low if isinstance(field, RangeField) else field
        return self._formatted(kind, dated.pattern if isinstance(dated, DateField) else None, is_mapped=True)

    def _formatted(self, kind: Kind, mapped_pattern: str | None, is_mapped: bool) -> Shape:
        pattern = self._format if kind in (*NUMERIC, *RANGES) else None
        if pattern is not None:
            date_format(pattern) if kind in DATES else format_decimal(0, pattern)
        return Shape(kind, is_mapped, pattern or mapped_pattern, self.time_zone)

    def _kind_of(self, field: FieldType) -> Kind:
        kind = _FIELD_KINDS.get(field.type) or _family_kind(field)
        if not (field.has_column if isinstance(field, RangeField) else field.doc_values or field.name == INDEX):
            raise IllegalArgumentError(_without_column(field))
        is_unreadable = kind in RANGES and Kind.KEYWORD not in self._kinds and field.type == "ip_range"
        if kind is None or kind not in self._kinds or is_unreadable or (self.script and kind in (*GEO, *RANGES)):
            raise IllegalArgumentError(
                f"Field [{self.field}] of type [{field.type}] is not supported for aggregation [{self._type}]"
            )
        return kind

    def _values(self, feed: Feed) -> Values:
        shape = self._shape_in(feed.view.mapping)
        field = None if self.field is None else feed.view.mapping.field(self.field)
        values = Unmapped(shape) if field is None else self._stored(field, shape, feed)
        if self.script is not None and shape.is_mapped:
            from tamis.aggs.values.scripted import scripted  # the language takes a moment to import

            script = feed.searcher.script(self.script, AGGREGATION)
            values = scripted(shape, script, feed, None if field is None else values)
        return values if self.missing is None else WithMissing(values, self._missing_key(shape, feed.shard))

    def _stored(self, field: FieldType, shape: Shape, feed: Feed) -> Values:
        if self.script is not None:
            shape = Shape(self._kind_of(field))
        if field.name == INDEX:
            return WithMissing(Unmapped(shape), feed.shard.scope.index_name.encode())
        if isinstance(field, NumbersField):
            return StoredNumbers(shape, field, feed.view, feed.context)
        if isinstance(field, RangeField):
            return StoredRanges(shape, field, feed.view, feed.context)
        return (StoredTerms if shape.kind in TERMS else StoredBooleans)(shape, field, feed.view, feed.context)

    def _missing_key(self, shape: Shape, shard: Shard) -> Any:
        if shape.kind in RANGES:
            raise IllegalArgumentError("Can't apply missing values on a range field")
        if shape.kind is Kind.GEO_POINT:
            return GeoPointField("missing", {}, shard.scope.mapping.tree.environment).encode(self.missing)
        return shape.parse(self.missing, shard.scope.now_millis)


def _family_kind(field: FieldType) -> Kind | None:
    return next((kind for family, kind in _FAMILY_KINDS if isinstance(field, family)), None)


def _without_column(field: FieldType) -> str:
    if isinstance(field, TextField):
        return (
            f"Fielddata is disabled on [{field.name}]. Text fields are not optimised for operations that require "
            "per-document field data like aggregations and sorting, so these operations are disabled by default. "
            f"Please use a keyword field instead. Alternatively, set fielddata=true on [{field.name}] in order to load "
            "field data by uninverting the inverted index. Note that this can use significant memory."
        )
    if field.name == ID:
        return "Fielddata access on the _id field is disallowed. Please use a keyword field instead."
    return (
        f"Can't load fielddata on [{field.name}] because fielddata is unsupported on fields of type [{field.type}]. "
        "Use doc values instead."
    )
