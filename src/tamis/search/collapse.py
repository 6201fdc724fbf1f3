"""Collapsing: only the best hit of each value of a field."""

from collections.abc import Callable
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.hits.fields import column_values
from tamis.hits.top_sorted import SortedDocs
from tamis.mapping.fields import FieldType, GeoPointField, NumbersField, TextField
from tamis.mapping.mapping import Mapping
from tamis.query.tree import Bool, Exists, NumberSet, Query, TermSet
from tamis.view.view import View

HITS_PER_GROUP = 4  # ranked in each round, for each group that is still needed
MOST_HITS_A_ROUND = 10_000


def collapsible_field(mapping: Mapping, name: str) -> FieldType:
    field = mapping.field(name)
    if field is None:
        raise IllegalArgumentError(f"no mapping found for `{name}` in order to collapse on")
    if isinstance(field, TextField | GeoPointField):
        raise IllegalArgumentError(f"collapse is not supported for the field [{name}] of the type [{field.type}]")
    if not field.doc_values:
        raise IllegalArgumentError(f"cannot collapse on field `{name}` without `doc_values`")
    return field


def top_groups(
    view: View, field: FieldType, query: Query, size: int, rank: Callable[[Query, int], SortedDocs]
) -> tuple[SortedDocs, list[Any]]:
    """The best hit of each of the best groups, and each one's encoded value, or None for documents that have none.

    Each round ranks the query without the groups found so far, so a large group is not read to its end.
    """
    leaders: dict[Any, tuple[int, float | None, Any]] = {}
    wanted = size * HITS_PER_GROUP
    first = top = rank(query, wanted)
    while True:
        for place, values in enumerate(column_values(view, top.docs, field)):
            if len(values) > 1:
                raise IllegalArgumentError(f"failed to collapse on [{field.name}], the field must be single valued")
            if len(leaders) < size:
                leader = top.docs[place], top.scores and top.scores[place], top.values and top.values[place]
                leaders.setdefault(values[0] if values else None, leader)  # type: ignore[arg-type]
        if len(leaders) == size or len(top.docs) < wanted or top.stopped:
            break
        found = [value for value in leaders if value is not None]
        in_found = NumberSet(field.name, found) if isinstance(field, NumbersField) else TermSet(field.name, found)
        has_value = [Exists(field.name)] if None in leaders else []
        wanted = min(wanted * 2, MOST_HITS_A_ROUND)
        top = rank(Bool(must=[query], filter=has_value, must_not=[in_found]), wanted)
    docs, scores, values = (list(column) for column in zip(*leaders.values(), strict=True)) if leaders else ([], [], [])
    ranked = SortedDocs(first.total, docs, first.scores and scores, first.values and values, top.stopped)
    return ranked, list(leaders)
