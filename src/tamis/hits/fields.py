"""A hit's `fields`: values read from its source, or from columns, as the mapping understands them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.hits.criteria import check_has_column
from tamis.mapping.decimal_format import format_decimal
from tamis.mapping.fields import FieldType, NumbersField, NumericField
from tamis.mapping.fields.base import as_given
from tamis.mapping.mapping import Mapping
from tamis.mapping.source import read_value, values_at
from tamis.mapping.tree import ROOT, child_of
from tamis.query.dsl.options import Parameters, read_options
from tamis.segment.stored import StoredDocument
from tamis.view.view import View
from tamis.wildcards import matches

Fields = dict[str, list[Any]]


class WantedField(Parameters):
    field: str  # a name or a pattern
    format: str | None = None
    include_unmapped: bool = False


class _Chosen(NamedTuple):
    name: str  # perhaps an alias
    field: FieldType
    format: str | None


def parse_fields(key: str, value: Any) -> tuple[WantedField, ...]:
    if not isinstance(value, list) or not all(isinstance(entry, str | dict) for entry in value):
        raise ParsingError(f"[{key}] takes a list of field names or objects")
    return tuple(
        WantedField(field=entry) if isinstance(entry, str) else read_options(key, entry, WantedField) for entry in value
    )


def docvalue_fields(view: View, docs: Sequence[int], wanted: Sequence[WantedField]) -> list[Fields]:
    chosen = []
    for request in wanted:
        for name, field in view.mapping.named(request.field).items():
            if not field.shows_column and "*" not in request.field:
                check_has_column(field)
            if field.shows_column:
                chosen.append(_Chosen(name, field, None if request.format == "use_field_mapping" else request.format))
    limit = view.mapping.settings.max_docvalue_fields
    count = max(len(chosen), len(wanted))
    if count > limit:
        raise IllegalArgumentError(
            f"Trying to retrieve too many docvalue_fields. Must be less than or equal to: [{limit}] but was "
            f"[{count}]. This limit can be set by changing the [index.max_docvalue_fields_search] index level "
            "setting."
        )
    found: list[Fields] = [{} for _ in docs]
    for each in chosen:
        _add_column(view, docs, each, found)
    return found


def source_fields(
    view: View, index_name: str, docs: Sequence[int], documents: Sequence[StoredDocument], wanted: Sequence[WantedField]
) -> list[Fields]:
    mapping = view.mapping
    chosen = {
        name: _Chosen(name, field, each.format) for each in wanted for name, field in mapping.named(each.field).items()
    }
    unmapped = [request.field for request in wanted if request.include_unmapped]
    in_source = [each for each in chosen.values() if mapping.source.origins(each.field)]
    for each in in_source:
        if each.format is not None:
            each.field.check_format(each.format)  # a bad format is an error, though a bad value is not
    if not mapping.source.enabled and (unmapped or in_source):
        raise IllegalArgumentError(
            f"Unable to retrieve the requested [fields] since _source is disabled in the mappings for index "
            f"[{index_name}]"
        )
    found: list[Fields] = []
    for document in documents:
        source = read_value(mapping.source.visible(document.source) or b"{}")
        fields = _fields_of(mapping, source, ROOT, in_source, unmapped)
        own = {"_id": document.id, "_index": index_name, "_routing": document.routing}
        fields |= {name: [value] for name, value in own.items() if name in chosen and value is not None}
        found.append(fields)
    for each in chosen.values():
        if each.field.doc_values and not mapping.source.origins(each.field):
            _add_column(view, docs, each, found)
    return found


def _fields_of(mapping: Mapping, source: Any, level: str, chosen: Sequence[_Chosen], unmapped: Sequence[str]) -> Fields:
    """Of a document or a nested object, by names that start there. Nested objects inside keep their fields apart."""
    fields: Fields = {}
    prefix, depth = level and f"{level}.", len(mapping.tree.nested_paths(level))
    deeper: dict[str, list[_Chosen]] = {}
    for each in chosen:
        if inner_paths := mapping.tree.nested_paths(each.name)[::-1][depth:]:
            deeper.setdefault(inner_paths[0], []).append(each)
        else:
            paths = [path.removeprefix(prefix) for path in mapping.source.origins(each.field)]
            fields[each.name] = list(_in_source(source, each.field, paths, each.format))
    for path, value in _unmapped_values(mapping, source, level) if unmapped else ():
        if mapping.tree.is_nested(path):
            deeper.setdefault(path, [])
        elif any(matches(pattern, path) for pattern in unmapped):
            fields.setdefault(path, []).append(as_given(value))
    for path, inside in deeper.items():
        objects = values_at(source, path.removeprefix(prefix), is_whole_array=False)
        fields[path] = list(filter(None, (_fields_of(mapping, each, path, inside, unmapped) for each in objects)))
    return {name.removeprefix(prefix): values for name, values in fields.items() if values}


def column_values(view: View, docs: Sequence[int], field: FieldType) -> list[list[Any]]:
    """Each doc's encoded values."""
    if not isinstance(field, NumbersField):
        return view.column_terms(field.name, docs)
    column = view.column(field.name, np.array(docs, np.int64))
    numbers = column.values.tolist()
    return [numbers[start:end] for start, end in pairwise(column.starts.tolist())]


def _add_column(view: View, docs: Sequence[int], chosen: _Chosen, found: list[Fields]) -> None:
    name, field, pattern = chosen
    for fields, values in zip(found, column_values(view, docs, field), strict=True):
        if values:
            fields.setdefault(name, []).extend(_from_column(field, value, pattern) for value in values)


def _from_column(field: FieldType, encoded: Any, pattern: str | None) -> Any:
    if not isinstance(field, NumericField):
        return field.formatted(encoded, pattern)
    number = field.sort_value(encoded)
    if isinstance(number, float):  # a column shows a float32 as the double that it is
        number = field.as_doubles(np.array([encoded])).item()
    return number if pattern is None else format_decimal(number, pattern)


def _in_source(source: Any, field: FieldType, paths: Sequence[str], pattern: str | None) -> Iterator[Any]:
    for path in paths:
        for value in values_at(source, path, field.takes_objects):
            given = field.null_value if value is None else value
            with suppress(IllegalArgumentError):
                if given is not None and (shown := field.fetched_value(given, pattern)) is not None:
                    yield shown


def _unmapped_values(mapping: Mapping, value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Nested objects are given whole."""
    if mapping.field(path) is not None:
        return
    if isinstance(value, dict):
        for key, member in value.items():
            inner = child_of(path, key)
            yield from [(inner, member)] if mapping.tree.is_nested(inner) else _unmapped_values(mapping, member, inner)
    elif isinstance(value, list):
        for element in value:
            yield from _unmapped_values(mapping, element, path)
    elif value is not None:
        yield path, value
