"""Which shard a document belongs to: Elasticsearch's rule, so that the same ids land on the same shards."""

from collections.abc import Iterable

import mmh3

from tamis.errors import IllegalArgumentError
from tamis.settings.index import MAX_SHARDS, IndexSettings


def routing_shards(settings: IndexSettings) -> int:
    """The number of hash slots. By default the most that lets the shards double again and again up to 1,024."""
    shards, slots = settings.number_of_shards, settings.number_of_routing_shards
    if not slots:
        doublings = (MAX_SHARDS // shards).bit_length() - 1
        return shards << max(doublings, 1)
    if slots % shards:
        raise IllegalArgumentError(
            f"the number of source shards [{shards}] must be a factor of [index.number_of_routing_shards] [{slots}]"
        )
    return slots


def shard_numbers(routings: Iterable[str], slots: int, shards: int) -> list[int]:
    """For each routing value, which is the document's id unless the user gives another."""
    slots_per_shard = slots // shards
    return [mmh3.hash(routing.encode("utf-16-le")) % slots // slots_per_shard for routing in routings]
