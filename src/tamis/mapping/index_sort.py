"""The `index.sort.*` settings: the order in which each segment keeps its documents."""

from collections.abc import Callable
from typing import NamedTuple

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import ConstantKeywordField, FieldType, GeoPointField, TextField
from tamis.mapping.fields.keywords import FlattenedField
from tamis.settings import IndexSettings


class IndexSortKey(NamedTuple):
    field: str
    descending: bool
    by_greatest: bool  # of a document's values
    missing_first: bool


def read_index_sort(settings: IndexSettings, field_named: Callable[[str], FieldType | None]) -> list[IndexSortKey]:
    """`field_named` knows the indexed fields outside nested objects."""
    names = settings.sort_fields
    orders = _choices("order", settings.sort_orders, names, ("asc", "desc")) or ["asc"] * len(names)
    modes = _choices("mode", settings.sort_modes, names, ("min", "max"))
    missing = _choices("missing", settings.sort_missing, names, ("_last", "_first")) or ["_last"] * len(names)
    for name in names:
        field = field_named(name)
        if field is None:
            raise IllegalArgumentError(f"unknown index sort field:[{name}]")
        if isinstance(field, TextField | GeoPointField | ConstantKeywordField | FlattenedField):
            raise IllegalArgumentError(f"invalid index sort field:[{name}]")
        if not field.doc_values:
            raise IllegalArgumentError(f"docvalues not found for index sort field:[{name}]")
    return [
        IndexSortKey(name, order == "desc", mode in ("max", "desc"), place == "_first")
        for name, order, mode, place in zip(names, orders, modes or orders, missing, strict=True)
    ]


def _choices(key: str, given: list[str], names: list[str], allowed: tuple[str, ...]) -> list[str]:
    if given and len(given) != len(names):
        raise IllegalArgumentError(f"index.sort.field:{names} index.sort.{key}:{given}, size mismatch")
    if unknown := [choice for choice in given if choice.lower() not in allowed]:
        raise IllegalArgumentError(f"Illegal sort {key}:[{unknown[0]}], must be one of [{', '.join(allowed)}]")
    return [choice.lower() for choice in given]
