"""An index as this node holds it: its metadata in usable form, and its shards."""

import asyncio
from collections.abc import Sequence

from tamis.cluster.routing import shard_numbers
from tamis.cluster.state import IndexMetadata
from tamis.errors import IndexNotFoundError, TamisError
from tamis.mapping.mapping import Mapping
from tamis.settings import IndexSettings
from tamis.shard.shard import Shard


class ShardUnavailableError(TamisError):
    type = "unavailable_shards_exception"
    status = 503


class Index:
    """One object for the index's whole life. `metadata`, `settings` and `mapping` change together, on the loop."""

    def __init__(self, metadata: IndexMetadata) -> None:
        self.name = metadata.name
        self.uuid = metadata.uuid
        self.metadata = metadata
        self.settings = IndexSettings(metadata.settings)
        self.mapping = Mapping(metadata.mapping, self.settings)
        self.shard_count = self.settings.number_of_shards
        self.shards: dict[int, Shard] = {}  # those that are open here, by number
        self.failures: dict[int, TamisError] = {}  # why the others could not be opened
        self.growth_lock = asyncio.Lock()  # writers that add fields take turns, so that each rescans only once

    def follow(self, metadata: IndexMetadata) -> None:
        if (metadata.settings, metadata.mapping) != (self.metadata.settings, self.metadata.mapping):
            self.settings = IndexSettings(metadata.settings)
            self.mapping = Mapping(metadata.mapping, self.settings, self.mapping.analysis)
            for shard in self.shards.values():
                shard.set_mapping(self.mapping)
        self.metadata = metadata

    def shard(self, number: int) -> Shard:
        shard = self.shards.get(number)
        if shard is not None:
            return shard
        failure = self.failures.get(number)
        if failure is None:
            raise IndexNotFoundError(self.name)  # deleted since the request began
        reason = f"[{self.name}][{number}] primary shard is not active: {failure.reason}"
        raise ShardUnavailableError(reason, index_uuid=self.uuid, shard=str(number), index=self.name) from failure

    def failure(self, number: int) -> TamisError | None:
        """What makes a shard red: it did not open, or has failed since."""
        return self.shards[number].failure if number in self.shards else self.failures.get(number)

    def route(self, routings: Sequence[str]) -> list[int]:
        """The shard number for each routing value, which is the document's id unless the user gives another."""
        if self.shard_count == 1:
            return [0] * len(routings)
        return shard_numbers(routings, self.metadata.routing_shards, self.shard_count)

    def replica_count(self, data_nodes: int) -> int:
        """How many replicas each shard should have."""
        if self.settings.auto_expand_replicas == "false":
            return self.settings.number_of_replicas
        least, most = self.settings.auto_expand_replicas.split("-")
        return max(int(least), data_nodes - 1 if most == "all" else min(int(most), data_nodes - 1))
