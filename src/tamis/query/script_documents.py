"""Hands a view's columns and sources to scripts."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import msgspec
import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.dates.gregorian import NANOS_PER_MILLI
from tamis.mapping.fields import DenseVectorField, FieldType, GeoPointField, NumbersField
from tamis.mapping.fields.numbers import LongField
from tamis.native import I64
from tamis.query.vectors.script_vectors import vector_values
from tamis.script.columns import settle, whole
from tamis.script.documents import FieldValues, GeoPoint
from tamis.script.moments import ZonedDateTime
from tamis.segment.schema import ID
from tamis.view.arrays import sorted_distinct
from tamis.view.view import View


class ViewDocuments:
    def __init__(self, view: View, docs: I64) -> None:
        self._view = view
        self._docs = docs
        self._fields: dict[str, FieldValues] = {}

    def __len__(self) -> int:
        return len(self._docs)

    def has_field(self, name: str) -> bool:
        return self._view.mapping.field(name) is not None

    def field(self, name: str) -> FieldValues:
        if name not in self._fields:
            self._fields[name] = self._read(name)
        return self._fields[name]

    def source(self, row: int) -> dict[str, Any]:
        [document] = self._view.stored([int(self._docs[row])])
        source: dict[str, Any] = msgspec.json.decode(self._view.mapping.source.visible(document.source) or b"{}")
        return source

    def _read(self, name: str) -> FieldValues:
        field = self._view.mapping.field(name)
        if field is None:
            raise IllegalArgumentError(f"No field found for [{name}] in mapping")
        if field.name == ID:
            return FieldValues(None, self._docs, lambda doc: self._view.stored([int(settle(doc))])[0].id)
        if isinstance(field, DenseVectorField):
            return vector_values(self._view, field, self._docs)
        if not field.shows_column:
            raise IllegalArgumentError(
                f"Field [{name}] of type [{field.type}] has no doc values for a script to read. "
                "Please use a keyword field instead, or `params._source`."
            )
        column = self._view.column(field.name, self._docs)
        starts = None if column.is_single else column.starts
        if isinstance(field, NumbersField):
            return FieldValues(starts, *_numbers(field, column.values))
        segments = np.searchsorted(self._view.bases, self._docs, side="right") - 1
        codes = column.values * len(self._view.segments) + segments.repeat(column.counts)
        terms = cache(partial(self._terms, field, codes))
        # A string is never a column: the documents part ways by their term.
        return FieldValues(starts, codes, lambda code: terms()[int(settle(code))])

    def _terms(self, field: FieldType, codes: I64) -> dict[int, Any]:
        distinct = np.flatnonzero(np.bincount(codes)) if codes.max() < len(codes) else sorted_distinct(codes)
        ordinals, segments = divmod(distinct, len(self._view.segments))
        terms = self._view.terms_at(field.name, np.take(self._view.bases, segments).tolist(), ordinals.tolist())
        return dict(
            zip(distinct.tolist(), terms if field.type == "binary" else map(field.formatted, terms), strict=True)
        )


def _numbers(field: NumbersField, encoded: I64) -> tuple[Any, Callable[[Any], Any]]:
    if isinstance(field, GeoPointField):
        return encoded, lambda codes: GeoPoint(*field.as_places(codes))
    if field.type == "date":
        return encoded, lambda millis: ZonedDateTime(whole(millis))
    if field.type == "date_nanos":
        return encoded, lambda nanos: ZonedDateTime(*divmod(whole(nanos), NANOS_PER_MILLI))
    if isinstance(field, LongField):  # as in Java, an unsigned long past the greatest long wraps around
        return (encoded.view(np.uint64) + np.uint64(field.bias)).view(np.int64) if field.bias else encoded, _unchanged
    return field.as_doubles(encoded), _unchanged


def _unchanged(numbers: Any) -> Any:
    return numbers
