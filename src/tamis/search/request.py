"""A search as every shard receives it, read from the JSON body that users write."""

import math
import sys
import time
from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import Struct

from tamis.errors import IllegalArgumentError, ParsingError, ValidationError
from tamis.hits.fetch import WHOLE_SOURCE, FetchOptions
from tamis.hits.sort_clauses import SortClause, parse_sort
from tamis.mapping.fields.metadata import SOURCE
from tamis.mapping.parameters import show
from tamis.mapping.source import SourceFilter
from tamis.query.dsl.options import MAX_FLOAT32
from tamis.search.rescore import Rescore, parse_rescore
from tamis.settings import values

T = TypeVar("T")

MATCH_ALL: dict[str, Any] = {"match_all": {}}
COUNT_ALL = sys.maxsize
COUNT_NONE = -1
NO_STORED_FIELDS = "_none_"

# Elasticsearch knows these. Each is refused by name, unless its value asks for nothing.
_UNSUPPORTED_KEYS = {
    *("aggregations", "aggs", "collapse", "docvalue_fields", "ext", "fields", "highlight"),
    *("knn", "pit", "profile", "rank", "retriever", "runtime_mappings"),
    *("script_fields", "search_after", "slice", "stats", "suggest", "terminate_after"),
}
_FETCH_KEYS = {"_source", "stored_fields", "version", "seq_no_primary_term"}
_read_boost = values.number(0, MAX_FLOAT32)
_read_score = values.number(-MAX_FLOAT32, MAX_FLOAT32)
_read_integer = values.integer(-values.MAX_INT)


class SearchRequest(Struct, gc=False):
    query: Any  # as the user wrote it, since what it means depends on each index's mapping
    now_millis: int  # what `now` means in date math, on every shard
    offset: int = 0
    size: int = 10
    sort: tuple[SortClause, ...] = ()
    count_limit: int = 10_000  # matches are counted exactly up to here
    track_scores: bool = False
    timeout: float = math.inf  # seconds
    fetch: FetchOptions = FetchOptions()
    post_filter: Any = None
    min_score: float | None = None
    index_boosts: tuple[tuple[str, float], ...] = ()  # the first pattern that fits an index counts
    rescore: tuple[Rescore, ...] = ()
    explain: bool = False
    named_scores: bool = False  # `matched_queries` gives each name's score
    body_size: int = 0  # in bytes, where known: a measure of the work of reading the query

    @property
    def window(self) -> int:
        """How many of its best matches each shard has to offer."""
        return self.offset + self.size if self.size else 0


def parse_search(body: dict[str, Any], body_size: int = 0) -> SearchRequest:
    request = SearchRequest(body.get("query", MATCH_ALL), time.time_ns() // 1_000_000, body_size=body_size)
    for key, value in body.items():
        if key in _OPTIONS:
            attribute, read = _OPTIONS[key]
            setattr(request, attribute, read(key, value))
        elif key != "query" and key not in _FETCH_KEYS:
            _refuse(key, value)
    if not _FETCH_KEYS.isdisjoint(body):
        request.fetch = _parse_fetch(body)
    if request.rescore and request.sort:
        raise IllegalArgumentError("Cannot use [sort] option in conjunction with [rescore].")
    return request


def parse_count(body: dict[str, Any], body_size: int = 0) -> SearchRequest:
    for key in body:
        if key not in ("query", "min_score"):
            raise ParsingError(f"request does not support [{key}]")
    return parse_search({**body, "size": 0, "track_total_hits": True}, body_size)


def _refuse(key: str, value: Any) -> None:
    if key not in _UNSUPPORTED_KEYS:
        raise ParsingError(f"Unknown key for a {_token_name(value)} in [{key}].")
    if value and value not in ("false", "0"):
        raise IllegalArgumentError(f"[{key}] is not supported in a search")


def _token_name(value: Any) -> str:
    names = {dict: "START_OBJECT", list: "START_ARRAY", str: "VALUE_STRING", bool: "VALUE_BOOLEAN"}
    return "VALUE_NULL" if value is None else names.get(type(value), "VALUE_NUMBER")


def _parse_fetch(body: dict[str, Any]) -> FetchOptions:
    stored_fields = _names("stored_fields", body.get("stored_fields", []))
    if SOURCE in body:
        source = SourceFilter.parse(body[SOURCE])
    else:
        source = WHOLE_SOURCE if "stored_fields" not in body or SOURCE in stored_fields else None
    disabled = NO_STORED_FIELDS in stored_fields
    if disabled and len(stored_fields) > 1:
        raise IllegalArgumentError(f"cannot combine {NO_STORED_FIELDS} with other fields")
    if disabled and source is not None:
        raise ValidationError("[stored_fields] cannot be disabled if [_source] is requested")
    return FetchOptions(
        source,
        stored_fields,
        metadata=not disabled,
        version=_flag("version", body.get("version", False)),
        seq_no_primary_term=_flag("seq_no_primary_term", body.get("seq_no_primary_term", False)),
    )


def _spelled(key: str, value: Any, read: Callable[[str], T]) -> T:
    """Clients quote numbers and booleans, and in a URL everything is text."""
    try:
        return read(show(value))
    except ValueError as problem:
        raise IllegalArgumentError(f"Failed to parse value [{show(value)[:100]}] for [{key}]: {problem}") from None


def _flag(key: str, value: Any) -> bool:
    return value if type(value) is bool else _spelled(key, value, values.boolean)


def _count(key: str, value: Any) -> int:
    if type(value) is float and value.is_integer():
        value = int(value)
    count = value if type(value) is int and value <= values.MAX_INT else _spelled(key, value, _read_integer)
    if count < 0:
        raise IllegalArgumentError(f"[{key}] parameter cannot be negative, found [{count}]")
    return count


def _count_limit(key: str, value: Any) -> int:
    if value is True or value == "true":
        return COUNT_ALL
    if value is False or value in ("false", -1, "-1"):
        return COUNT_NONE
    limit = _count(key, value)
    return COUNT_ALL if limit == values.MAX_INT else limit


def _index_boosts(key: str, value: Any) -> tuple[tuple[str, float], ...]:
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict) for entry in entries):
        raise ParsingError(f"[{key}] takes a list of objects that each give an index its boost")
    return tuple((name, _spelled(key, boost, _read_boost)) for entry in entries for name, boost in entry.items())


def _names(key: str, value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ParsingError(f"[{key}] takes field names, not [{show(value)[:100]}]")
    return tuple(names)


# For each key of a body, the attribute of the request that it sets, and how it is read.
_OPTIONS: dict[str, tuple[str, Callable[[str, Any], Any]]] = {
    "explain": ("explain", _flag),
    "from": ("offset", _count),
    "indices_boost": ("index_boosts", _index_boosts),
    "min_score": ("min_score", lambda key, value: _spelled(key, value, _read_score)),
    "post_filter": ("post_filter", lambda _, value: value),
    "rescore": ("rescore", lambda _, value: parse_rescore(value)),
    "size": ("size", _count),
    "sort": ("sort", lambda _, value: parse_sort(value)),
    "timeout": ("timeout", lambda key, value: _spelled(key, value, values.duration)),
    "track_scores": ("track_scores", _flag),
    "track_total_hits": ("count_limit", _count_limit),
}
