"""Reads the `sort` of a search body."""

from typing import Any

from msgspec import Struct

from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.mapping.parameters import show

SCORE = "_score"
DOC = "_doc"
FIRST = "_first"
LAST = "_last"
MAX_SORT_CLAUSES = 1024

_FIELD_OPTIONS = {"order", "missing", "mode", "unmapped_type", "format", "numeric_type"}
_UNSUPPORTED_SORTS = {"_script", "_geo_distance", "_shard_doc"}
_UNSUPPORTED_MODES = {"sum", "avg", "median"}


class SortClause(Struct, frozen=True, gc=False):
    field: str
    descending: bool
    use_max: bool  # which of a document's several values stands for it
    missing: str | int = LAST  # where documents with no value go, or the value that they take
    unmapped_type: str | None = None
    format: str | None = None
    numeric_type: str | None = None


_BY_RELEVANCE = (SortClause(SCORE, descending=True, use_max=True),)


def parse_sort(body: Any) -> tuple[SortClause, ...]:
    """Empty for the default order, best score first."""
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
    parsed = tuple(clauses)
    return () if parsed == _BY_RELEVANCE else parsed


def _parse_clause(field: str, options: Any) -> SortClause:
    if field in _UNSUPPORTED_SORTS:
        raise IllegalArgumentError(f"sorting by [{field}] is not supported")
    if type(options) is not dict:
        options = {"order": options}
    _check_options(field, options)
    descending = _choice(options, "order", ("asc", "desc"), "desc" if field == SCORE else "asc") == "desc"
    if options.keys() <= {"order"}:
        return SortClause(field, descending, descending)
    missing = options.get("missing", LAST)
    return SortClause(
        field,
        descending,
        use_max=_choice(options, "mode", ("min", "max"), "max" if descending else "min") == "max",
        missing=missing if type(missing) is int else show(missing),
        unmapped_type=options.get("unmapped_type"),
        format=options.get("format"),
        numeric_type=_choice(options, "numeric_type", ("long", "double", "date"), None),
    )


def _check_options(field: str, options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name == "nested" or (name == "mode" and str(value).lower() in _UNSUPPORTED_MODES):
            raise IllegalArgumentError(f"[field_sort] [{name}] of [{value}] is not supported")
        if name not in _FIELD_OPTIONS or (field == SCORE and name != "order"):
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
