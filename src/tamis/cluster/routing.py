"""Which shard a document belongs to: Elasticsearch's rule, so that the same ids land on the same shards."""

from collections.abc import Iterable

import mmh3

from tamis.errors import IllegalArgumentError
from tamis.settings.index import MAX_SHARDS, IndexSettings


def routing_shards(settings: IndexSettings) -> int:
    """The number of hash slots. By default the most that lets the shards double again and again up to 1,024."""
    shards = settings.number_of_shards
    doublings = (MAX_SHARDS // shards).bit_length() - 1
    slots = settings.number_of_routing_shards or shards << max(doublings, 1)
    if slots % shards:
        raise IllegalArgumentError(
            f"the number of source shards [{shards}] must be a factor of [index.number_of_routing_shards] [{slots}]"
        )
    if settings.routing_partition_size >= max(slots, 2):
        raise IllegalArgumentError(
            f"routing partition size [{settings.routing_partition_size}] should be a positive number less than the "
            f"number of routing shards [{slots}]"
        )
    return slots


def hashes(texts: Iterable[str]) -> list[int]:
    return [mmh3.hash(text.encode("utf-16-le")) for text in texts]


def shard_numbers(hashed: Iterable[int], slots: int, shards: int) -> list[int]:
    slots_per_shard = slots // shards
    return [each % slots // slots_per_shard for each in hashed]
