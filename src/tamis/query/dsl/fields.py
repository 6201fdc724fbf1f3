"""The `fields` of a query that searches several: names or `*` patterns, each perhaps with a `^boost`."""

import re
from collections.abc import Sequence

from tamis.errors import ParsingError
from tamis.mapping.fields import FieldType
from tamis.mapping.mapping import Mapping
from tamis.query.dsl.leaves import is_searchable
from tamis.query.limits import MAX_CLAUSES, TooManyClausesError

EVERY_FIELD = "*"
BOOST = re.compile(r"\s*(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*")

WeightedFields = list[tuple[FieldType, float]]


def resolve_fields(patterns: Sequence[str] | str, mapping: Mapping, suffix: str = "") -> WeightedFields:
    """Leaves out unmapped names. A field gives way to the one whose name adds `suffix` to its own, if that exists."""
    boosts: dict[FieldType, float] = {}
    for pattern, boost in _read_boosts(patterns).items():
        for field in mapping.matching(pattern):
            if "*" not in pattern or is_searchable(field):
                chosen = (mapping.field(field.name + suffix) or field) if suffix else field
                boosts[chosen] = boosts.get(chosen, 1.0) * boost
    return list(boosts.items())


def has_every_field(patterns: Sequence[str] | str) -> bool:
    """Such a query is lenient by default, since no text suits fields of every type."""
    return EVERY_FIELD in _read_boosts(patterns)


def _read_boosts(patterns: Sequence[str] | str) -> dict[str, float]:
    if isinstance(patterns, str):
        patterns = [patterns]
    if len(patterns) > MAX_CLAUSES:
        raise TooManyClausesError
    boosts = {}
    for entry in patterns:
        pattern, caret, boost = entry.partition("^")
        if caret and not BOOST.fullmatch(boost):
            raise ParsingError(f"the boost of field [{entry}] must be a number that is not negative")
        boosts[pattern] = float(boost) if caret else 1.0
    return boosts
