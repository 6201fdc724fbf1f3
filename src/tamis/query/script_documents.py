"""Hands a view's columns and sources to scripts."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import FieldType, GeoPointField, NumbersField
from tamis.mapping.fields.numbers import LongField
from tamis.native import I64
from tamis.script.columns import settle, whole
from tamis.script.documents import FieldValues, GeoPoint
from tamis.script.moments import NANOS_PER_MILLI, ZonedDateTime
from tamis.segment.schema import ID
from tamis.view.view import View

ORDINAL_BITS = 40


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
        if not field.doc_values:
            raise IllegalArgumentError(
                f"Field [{name}] of type [{field.type}] has no doc values for a script to read. "
                "Please use a keyword field instead, or `params._source`."
            )
        column = self._view.column(field.name, self._docs)
        starts = None if column.is_single else column.starts
        if isinstance(field, NumbersField):
            return FieldValues(starts, *_numbers(field, column.values))
        segments = np.searchsorted(self._view.bases, self._docs, side="right") - 1
        return FieldValues(starts, segments.repeat(column.counts) << ORDINAL_BITS | column.values, self._terms(field))

    def _terms(self, field: FieldType) -> Callable[[Any], Any]:
        """A string is never a column: the documents part ways by their term."""

        @lru_cache(maxsize=4096)
        def term(code: int) -> Any:
            segment, ordinal = divmod(code, 1 << ORDINAL_BITS)
            [encoded] = self._view.terms_at(field.name, [self._view.bases[segment]], [ordinal])
            return encoded if field.type == "binary" else field.formatted(encoded)

        return lambda codes: term(int(settle(codes)))


def _numbers(field: NumbersField, encoded: I64) -> tuple[Any, Callable[[Any], Any]]:
    if isinstance(field, GeoPointField):
        return encoded, lambda codes: GeoPoint(*field.as_places(codes))
    if field.type == "date":
        return encoded, lambda millis: ZonedDateTime(whole(millis))
    if field.type == "date_nanos":
        return encoded, lambda nanos: ZonedDateTime(*divmod(whole(nanos), NANOS_PER_MILLI))
    is_exact = isinstance(field, LongField) and not field.bias
    return encoded if is_exact else field.as_doubles(encoded), lambda numbers: numbers
