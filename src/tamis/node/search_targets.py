"""Chooses the shards that a search visits."""

from collections.abc import Collection, Sequence

from tamis.node.index import Index

SearchTarget = tuple[Index, int]  # an index and one of its shard numbers


def choose_shards(
    indices: Sequence[Index], routings: Sequence[str], only: Collection[int] | None
) -> list[SearchTarget]:
    """In the order that breaks ties between hits, which in Elasticsearch is by shard number and then by index."""
    targets = [
        (index, number)
        for index in indices
        for number in (set(index.route(routings)) if routings else range(index.shard_count))
        if only is None or number in only
    ]
    targets.sort(key=lambda target: (target[1], target[0].name))
    return targets
