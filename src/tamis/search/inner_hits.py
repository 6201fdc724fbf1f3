"""`inner_hits`: for each hit, a small search of its own among the objects or documents that a join found for it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.hits.fetch import HeavyFetchError, Hit, HitList
from tamis.query.joins import Join, Nested
from tamis.query.searcher import Searcher
from tamis.search.request import SearchRequest, parse_search

if TYPE_CHECKING:
    from tamis.search.phases import ShardSearch

INNER_SIZE = 3
FEW_OBJECTS = 200
_INNER_KEYS = {
    *("_source", "docvalue_fields", "explain", "fields", "from", "highlight", "script_fields", "seq_no_primary_term"),
    *("size", "sort", "stored_fields", "track_scores", "version"),
}


def parse_inner_search(
    definition: dict[str, Any], window_limit: int, *other_keys: str, kind: str = "inner_hits"
) -> SearchRequest:
    body = {key: value for key, value in definition.items() if key not in ("name", "ignore_unmapped")}
    if unknown := body.keys() - _INNER_KEYS - set(other_keys):
        raise ParsingError(f"[{kind}] unknown field [{min(unknown)}]")
    inner = parse_search({"size": INNER_SIZE, "track_total_hits": True} | body)
    if inner.offset + inner.size > window_limit:
        raise IllegalArgumentError(
            f"Inner result window is too large, from + size must be less than or equal to: [{window_limit}] but was "
            f"[{inner.offset + inner.size}]. This limit can be set by changing the [index.max_inner_result_window] "
            "index level setting."
        )
    return inner


def find_inner_hits(
    join: Join, inner: "ShardSearch", searcher: Searcher, docs: Sequence[int], only_if_light: bool
) -> list[HitList]:
    """For each doc."""
    if only_if_light and not (isinstance(join, Nested) and inner.ranks_cheaply and inner.fetches_cheaply):
        raise HeavyFetchError
    groups = join.related(searcher, np.array(docs, np.int64))
    if only_if_light and len(groups.docs) > FEW_OBJECTS:
        raise HeavyFetchError
    return inner.search_groups(groups, searcher.statistics, only_if_light)


def count_as_integers(hits: Sequence[Hit]) -> None:
    """For `rest_total_hits_as_int`."""
    for section in (section for hit in hits if hit.inner_hits for section in hit.inner_hits.values()):
        found: HitList = section["hits"]
        if isinstance(found["total"], dict):
            found["total"] = found["total"]["value"]
            count_as_integers(found["hits"])
