"""Reads the `sort` of a search body."""

from typing import Any

import msgspec
from msgspec import Struct

from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.mapping.parameters import show

SCORE = "_score"
DOC = "_doc"
SHARD_DOC = "_shard_doc"
SCRIPT = "_script"
GEO_DISTANCE = "_geo_distance"
FIRST = "_first"
LAST = "_last"
MAX_SORT_CLAUSES = 1024

MODES = ("min", "max", "sum", "avg", "median")
_FIELD_OPTIONS = {"order", "missing", "mode", "unmapped_type", "format", "numeric_type"}


class SortClause(Struct, frozen=True, gc=False):
    field: str
    descending: bool
    mode: str  # how a document's several values become one
    missing: str | int = LAST  # where documents with no value go, or the value that they take
    unmapped_type: str | None = None
    format: str | None = None
    numeric_type: str | None = None
    parameters: bytes = b""  # of a sort by script or distance; as JSON, so that the clause can be hashed
    nested: bytes = b""  # JSON too


BY_RELEVANCE = (SortClause(SCORE, descending=True, mode="max"),)
BY_SHARD_DOC = SortClause(SHARD_DOC, descending=False, mode="min")


def parse_sort(body: Any) -> tuple[SortClause, ...]:
    clauses: list[SortClause] = []
    for entry in body if type(body) is list else [body]:
        if type(entry) is str:
            clauses.append(_parse_clause(entry, {}))
        elif type(entry) is dict:
            clauses += [_parse_clause(field, options) for field, options in entry.items()]
        else:
            raise IllegalArgumentError(
                "malformed sort format, within the sort array, an object, or an actual string are allowed"
            )
    if len(clauses) > MAX_SORT_CLAUSES:
        raise IllegalArgumentError(f"a sort may have [{MAX_SORT_CLAUSES}] clauses, but this one has [{len(clauses)}]")
    return tuple(clauses)


def _parse_clause(field: str, options: Any) -> SortClause:
    if type(options) is not dict:
        options = {"order": options}
    parameters = nested = b""
    if "nested" in options and field not in (SCORE, DOC, SHARD_DOC):
        options = dict(options)
        nested = msgspec.json.encode(options.pop("nested"))
    if field in (SCRIPT, GEO_DISTANCE):
        parameters = msgspec.json.encode({key: options[key] for key in options if key not in ("order", "mode")})
        options = {key: options[key] for key in ("order", "mode") if key in options}
    _check_options(field, options)
    descending = _choice(options, "order", ("asc", "desc"), "desc" if field == SCORE else "asc") == "desc"
    mode = _choice(options, "mode", MODES, None) or ("max" if descending else "min")
    missing = options.get(
        "missing", FIRST if descending and field == GEO_DISTANCE else LAST
    )  # no point: infinitely far
    return SortClause(
        field,
        descending,
        mode,
        missing if type(missing) is int else show(missing),
        options.get("unmapped_type"),
        options.get("format"),
        _choice(options, "numeric_type", ("long", "double", "date", "date_nanos"), None),
        parameters,
        nested,
    )


def _check_options(field: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _FIELD_OPTIONS or (field in (SCORE, DOC, SHARD_DOC) and name != "order"):
            raise MalformedContentError(f"[field_sort] unknown field [{name}]")
        if not isinstance(value, (str, int, float) if name == "missing" else str):
            raise MalformedContentError(f"[field_sort] failed to parse field [{name}]: unexpected value [{value}]")


def _choice(options: dict[str, Any], name: str, allowed: tuple[str, ...], default: str | None) -> str | None:
    if name not in options:
        return default
    chosen: str = options[name].lower()
    if chosen not in allowed:
        raise MalformedContentError(
            f"[field_sort] failed to parse field [{name}]: [{options[name]}] is not one of [{', '.join(allowed)}]"
        )
    return chosen
