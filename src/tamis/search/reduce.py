"""Merges the rankings of many shards into one page."""

import heapq
from collections.abc import Mapping
from itertools import islice, repeat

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

    merged = _merge_by_sort(request, tops) if request.sort else _merge_by_score(request, tops)
    order = merged[request.offset :]
    is_exact = total <= request.count_limit and not timed_out
    ranks = _ranks(merged[: request.offset], order)
    return Page(min(total, request.count_limit), is_exact, max_score, timed_out, order, ranks)


def _merge_by_score(request: SearchRequest, tops: Mapping[int, ShardTop]) -> list[int]:
    ranked = [(-score, shard) for shard, top in tops.items() for score in top.scores or ()]
    ranked.sort()  # finds the sorted runs and merges them
    return [shard for _, shard in ranked[: request.window]]


def _merge_by_sort(request: SearchRequest, tops: Mapping[int, ShardTop]) -> list[int]:
    _check_comparable(request, tops)
    position_of = merge_order(request.sort)
    runs = [zip(tops[shard].sort_values or (), repeat(shard)) for shard in sorted(tops)]
    merged = heapq.merge(*runs, key=lambda entry: position_of(entry[0]))
    return [shard for _, shard in islice(merged, request.window)]


def _check_comparable(request: SearchRequest, tops: Mapping[int, ShardTop]) -> None:
    distinct = {top.sort_types for top in tops.values() if top.sort_values}
    if len(distinct) > 1:
        types_by_clause = zip(request.sort, zip(*distinct, strict=True), strict=True)
        field = next(clause.field for clause, types in types_by_clause if len(set(types)) > 1)
        raise IllegalArgumentError(
            f"Can't sort on field [{field}]; the field has incompatible sort types: [number] and [string] across shards"
        )


def _ranks(skipped: list[int], order: list[int]) -> dict[int, range]:
    ranks = {}
    for shard in set(order):
        first = skipped.count(shard)
        ranks[shard] = range(first, first + order.count(shard))
    return ranks
