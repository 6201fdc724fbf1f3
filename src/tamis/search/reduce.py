"""Merges the rankings of many shards into one page."""

import heapq
from collections.abc import Iterable, Mapping
from itertools import islice, repeat
from operator import neg
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.hits.sorting import merge_order
from tamis.search.request import SearchRequest
from tamis.search.results import Page, ShardTop


def reduce_tops(request: SearchRequest, tops: Mapping[int, ShardTop]) -> Page:
    """Of two hits that tie, the one from the shard with the lower key wins."""
    total, max_score, timed_out = 0, None, False
    for top in tops.values():
        total += top.total
        timed_out |= top.timed_out
        if top.max_score is not None and (max_score is None or top.max_score > max_score):
            max_score = top.max_score

    if request.sort:
        _check_comparable(request, tops)
    runs = [zip(_positions(request, top), repeat(shard)) for shard, top in tops.items()]
    order = [shard for _, shard in islice(heapq.merge(*runs), request.window)]
    skipped, shown = order[: request.offset], order[request.offset :]
    is_exact = total <= request.count_limit and not timed_out
    return Page(min(total, request.count_limit), is_exact, max_score, timed_out, shown, _ranks(skipped, shown))


def _positions(request: SearchRequest, top: ShardTop) -> Iterable[Any]:
    """For each of the shard's hits, a value that is less the better the hit is."""
    return map(merge_order(request.sort), top.sort_values) if top.sort_values else map(neg, top.scores or ())


def _check_comparable(request: SearchRequest, tops: Mapping[int, ShardTop]) -> None:
    distinct = {top.sort_types for top in tops.values() if top.sort_values}
    if len(distinct) > 1:
        types_by_clause = zip(request.sort, zip(*distinct, strict=True), strict=True)
        field = next(clause.field for clause, types in types_by_clause if len(set(types)) > 1)
        raise IllegalArgumentError(
            f"Can't sort on field [{field}]; the field has incompatible sort types: [number] and [string] across shards"
        )


def _ranks(skipped: list[int], shown: list[int]) -> dict[int, range]:
    ranks = {}
    for shard in set(shown):
        first = skipped.count(shard)
        ranks[shard] = range(first, first + shown.count(shard))
    return ranks
