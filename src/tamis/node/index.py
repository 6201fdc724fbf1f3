"""An index as this node holds it: its metadata in usable form, and its shards."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tamis.cluster.records import IndexMetadata
from tamis.cluster.routing import hashes, shard_numbers
from tamis.cluster.state import ClusterState
from tamis.mapping.mapping import Mapping
from tamis.node.blocks import blocks_in
from tamis.settings import IndexSettings
from tamis.shard.errors import ShardUnavailableError
from tamis.shard.operations import ShardId
from tamis.shard.shard import Shard
from tamis.view.analysis import analysis_of

if TYPE_CHECKING:
    from tamis.node.write_sending import Convoy


class Index:
    """One object for the index's whole life. `metadata`, `settings` and `mapping` change together, on the loop."""

    def __init__(self, metadata: IndexMetadata) -> None:
        self.name = metadata.name
        self.uuid = metadata.uuid
        self.metadata = metadata
        self.settings = IndexSettings(metadata.settings)
        self.mapping = Mapping(metadata.mapping, self.settings, analysis_of(self.settings))
        self.blocks = blocks_in(self.settings)
        self.shard_count = self.settings.number_of_shards
        self.shards: dict[int, Shard] = {}  # those that are open here, by number
        self.growth_lock = asyncio.Lock()  # writers that add fields take turns, so that each rescans only once
        self.convoys: dict[tuple[int, float], Convoy] = {}  # that have yet to leave, by their shard and timeout
        self.is_crowded = False  # the last convoy had several requests, so even the first to come joins the next

    @property
    def state(self) -> str:
        return "closed" if self.metadata.is_closed else "open"

    @property
    def lifecycle_date(self) -> int:
        """From when a policy counts its age, in milliseconds since 1970: its rollover, or else its creation."""
        if self.settings.lifecycle_origination_date >= 0:
            return self.settings.lifecycle_origination_date
        return max(
            (rollover.time for rollover in self.metadata.rollovers.values()), default=self.settings.creation_date
        )

    def is_in(self, state: ClusterState) -> bool:
        """Not merely one of the same name."""
        return self.name in state.indices and state.indices[self.name].uuid == self.uuid

    def follow(self, metadata: IndexMetadata) -> None:
        before = self.mapping
        if metadata.settings != self.metadata.settings:
            self.settings = IndexSettings(metadata.settings)
            self.mapping = Mapping(metadata.mapping, self.settings, analysis_of(self.settings))
            self.blocks = blocks_in(self.settings)
        elif metadata.mapping != self.metadata.mapping:
            self.mapping = before.redefined(metadata.mapping)
        if self.mapping is not before:
            for shard in self.shards.values():
                shard.set_mapping(self.mapping)
        self.metadata = metadata

    def shard(self, number: int) -> Shard:
        shard = self.shards.get(number)
        if shard is None:
            shard_id = ShardId(self.name, self.uuid, number)
            raise ShardUnavailableError(f"{shard_id} has no open copy on this node", **shard_id.error_details())
        return shard

    def locate(self, ids: Sequence[str], routings: Sequence[str | None]) -> list[int]:
        """Each document's shard number. Its id stands in for a routing value, and chooses within a partition."""
        if self.shard_count == 1:
            return [0] * len(ids)
        hashed = self._hash([routing or id_ for id_, routing in zip(ids, routings, strict=True)])
        if (partition := self.settings.routing_partition_size) > 1:
            hashed = [first + offset % partition for first, offset in zip(hashed, hashes(ids), strict=True)]
        return shard_numbers(hashed, self.metadata.routing_shards, self.shard_count)

    def route(self, routings: Sequence[str]) -> list[int]:
        """The numbers of the shards that may hold documents with these routing values."""
        slots = self.metadata.routing_shards
        width, step = self.settings.routing_partition_size, slots // self.shard_count
        offsets = (*range(0, width, step), width - 1)  # at least one in each shard that a partition overlaps
        hashed = (first + offset for first in self._hash(routings) for offset in offsets)
        return sorted(set(shard_numbers(hashed, slots, self.shard_count)))

    def _hash(self, routings: Sequence[str]) -> list[int]:
        if separator := self.settings.routing_separator:
            routings = [routing.partition(separator)[0] for routing in routings]
        return hashes(routings)
