"""Chooses the shards that a search visits, and what its aliases let it see of them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tamis.cluster.index_parts import Alias
from tamis.node.blocks import Level, check_index_blocks
from tamis.node.index import Index
from tamis.node.names import Selection
from tamis.settings.values import comma_list

SearchTarget = tuple[Index, int]  # an index and one of its shard numbers


def choose_shards(indices: Selection, routings: Sequence[str], only: Collection[int] | None) -> list[SearchTarget]:
    """In the order that breaks ties between hits, which in Elasticsearch is by shard number and then by index."""
    check_index_blocks(indices, Level.READ)
    targets = []
    for index in indices:
        for number in _routed_shards(index, indices.routes.get(index.name), routings):
            if only is None or number in only:
                targets.append((index, number))
    if len(targets) > 1:
        targets.sort(key=lambda target: (target[1], target[0].name))
    return targets


def alias_filters(indices: Selection) -> dict[str, Any]:
    """A query for each index that only filtered aliases have led to. A document passes if any of them lets it."""
    filters = {}
    for index in indices:
        queries = [alias.filter for alias in indices.routes.get(index.name, {}).values()]
        if queries and None not in queries:
            filters[index.name] = queries[0] if len(queries) == 1 else {"bool": {"should": queries}}
    return filters


def _routed_shards(index: Index, routes: Mapping[str, Alias] | None, routings: Sequence[str]) -> Iterable[int]:
    if routes and all(alias.search_routing for alias in routes.values()):
        allowed = {value for alias in routes.values() for value in comma_list(alias.search_routing or "")}
        return index.route([*allowed.intersection(routings or allowed)])
    return index.route(routings) if routings else range(index.shard_count)
