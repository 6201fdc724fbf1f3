"""The `inner_hits` of a collapsed search: as in Elasticsearch, one more search for each group."""

from collections.abc import Awaitable, Callable
from typing import Any

from msgspec.structs import replace

from tamis.api.elastic.search_replies import hits_section
from tamis.errors import ParsingError
from tamis.hits.fetch import Hit
from tamis.node.search import SearchResult
from tamis.search.inner_hits import parse_inner_search
from tamis.search.request import SearchRequest


async def expand_groups(
    wanted: SearchRequest,
    hits: list[Hit],
    search: Callable[[SearchRequest], Awaitable[SearchResult]],
    window_limit: int,
    total_as_int: bool,
) -> None:
    assert wanted.collapse is not None
    field, definitions = wanted.collapse.field, wanted.collapse.inner_hits
    for definition in definitions if isinstance(definitions, list) else [definitions]:
        name, inner = str(definition.get("name", field)), _read_inner(definition, window_limit)
        inner = replace(inner, query=wanted.query, now_millis=wanted.now_millis, min_score=wanted.min_score)
        inner.is_global = wanted.is_global
        for hit in hits:
            [value] = (hit.fields or {})[field]
            in_group = (
                {"bool": {"must_not": {"exists": {"field": field}}}} if value is None else {"term": {field: value}}
            )
            result = await search(
                replace(inner, post_filter={"bool": {"filter": [in_group, *filter(None, [wanted.post_filter])]}})
            )
            hit.inner_hits = (hit.inner_hits or {}) | {name: {"hits": hits_section(result, inner, total_as_int)}}


def _read_inner(definition: dict[str, Any], window_limit: int) -> SearchRequest:
    inner = parse_inner_search(definition, window_limit, "collapse")
    if inner.collapse and inner.collapse.inner_hits:
        raise ParsingError("the second level of [collapse] cannot have [inner_hits]")
    return inner
