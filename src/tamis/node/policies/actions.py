"""What a policy can do to an index. Any action may be cut short, and run again by another master."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.node import broadcast
from tamis.node.blocks import Level, check_blocks
from tamis.node.health import index_health
from tamis.node.index import Index
from tamis.node.indices import put_settings
from tamis.node.management.claims import change_metadata, claim_names
from tamis.node.management.closing import set_block
from tamis.node.management.rollover import Condition, RolloverRequest, read_conditions, roll_over
from tamis.node.node import Node
from tamis.settings import IndexSettings
from tamis.settings.values import MAX_INT

Count = Annotated[int, Meta(ge=0, le=MAX_INT)]
Positive = Annotated[int, Meta(ge=1, le=MAX_INT)]


class SupersededError(Exception):
    """The index or its policy has changed under an action, or policies have been stopped."""


@dataclass(frozen=True)
class Subject:
    """An index under its policy, as they were when a step began."""

    node: Node
    context: RequestContext
    index: Index
    is_current: Callable[[ClusterState], bool]

    async def commit(self, derive: Callable[[ClusterState], Edit]) -> None:
        """Only as the master, and only while the step is still wanted."""

        def edit(state: ClusterState) -> Edit:
            if not self.is_current(state):
                raise SupersededError
            return derive(state)._replace(as_master=True)

        await self.node.update_cluster(edit)

    async def put_settings(self, changes: dict[str, Any]) -> None:
        await put_settings(self.node, self.context, [self.index], changes, preserve_existing=False)

    @property
    def serves(self) -> bool:
        return all(shard.active for shard in index_health(self.node, self.index))

    @property
    def takes_stream_writes(self) -> bool:
        backing = self.index.metadata.backing
        return backing is not None and self.node.names.for_writing(backing.stream) is self.index


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    step_name: ClassVar[str]  # Elasticsearch's name for the step of it that takes time

    @classmethod
    def read(cls, given: dict[str, Any]) -> Self:
        """Raises ValueError."""
        try:
            return msgspec.convert(given, cls, strict=False)
        except msgspec.ValidationError as problem:
            raise ValueError(str(problem)) from None

    async def run(self, subject: Subject) -> bool:
        """Whether it is done. If not, it is waiting for something."""
        raise NotImplementedError


class SetPriority(Action, frozen=True):
    step_name = "set_priority"
    priority: Count | None

    async def run(self, subject: Subject) -> bool:
        await subject.put_settings({IndexSettings.priority.name: self.priority})
        return True


class RollOver(Action, frozen=True):
    step_name = "check-rollover-ready"
    conditions: tuple[Condition, ...]

    @classmethod
    def read(cls, given: dict[str, Any]) -> Self:
        """An empty index stays, unless the policy asks for no documents."""
        if not read_conditions(given):
            raise ValueError("At least one max_* rollover condition must be set.")
        return cls(read_conditions(given if "min_primary_shard_docs" in given else {"min_docs": 1} | given))

    async def run(self, subject: Subject) -> bool:
        node, context, index = subject.node, subject.context, subject.index
        backing = index.metadata.backing
        target = backing.stream if backing else index.settings.lifecycle_rollover_alias

        def is_done() -> bool:
            if backing:
                return not subject.takes_stream_writes
            return target in index.metadata.rollovers or index.settings.lifecycle_indexing_complete

        if not is_done():
            _check_target(node, index, target)
            if subject.serves:  # a new index is looked at before its primaries have started
                await roll_over(node, context, RolloverRequest(target, conditions=self.conditions))
        return is_done()


def _check_target(node: Node, index: Index, target: str) -> None:
    setting = IndexSettings.lifecycle_rollover_alias.name
    if not target:
        raise IllegalArgumentError(f"setting [{setting}] for index [{index.name}] is empty or not defined")
    if not index.metadata.backing and target not in index.metadata.aliases:
        raise IllegalArgumentError(f"{setting} [{target}] does not point to index [{index.name}]")
    if node.names.for_writing(target) is not index:
        raise IllegalArgumentError(f"index [{index.name}] is not the write index for alias [{target}]")


class ReadOnly(Action, frozen=True):
    step_name = "check-not-write-index"

    async def run(self, subject: Subject) -> bool:
        if subject.takes_stream_writes:
            return False
        await set_block(subject.node, subject.context, [subject.index], "write", True)
        return True


class Allocate(Action, frozen=True):
    """The allocator moves the copies from then on, and later steps wait only until every primary serves."""

    step_name = "check-allocation"
    number_of_replicas: Count | None = None
    total_shards_per_node: Annotated[int, Meta(ge=-1, le=MAX_INT)] | None = None
    include: dict[str, str] = {}
    exclude: dict[str, str] = {}
    require: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not (changes := self._changes()):
            raise ValueError("it must set [number_of_replicas], [total_shards_per_node] or a filter of nodes")
        IndexSettings(changes)

    def _changes(self) -> dict[str, Any]:
        filters = {"include": self.include, "exclude": self.exclude, "require": self.require}
        changes = {
            IndexSettings.number_of_replicas.name: self.number_of_replicas,
            IndexSettings.total_shards_per_node.name: self.total_shards_per_node,
            **{f"index.routing.allocation.{kind}.{key}": each[key] for kind, each in filters.items() for key in each},
        }
        return {name: value for name, value in changes.items() if value is not None}

    async def run(self, subject: Subject) -> bool:
        await subject.put_settings(self._changes())
        return subject.serves


class ForceMerge(Action, frozen=True):
    step_name = "forcemerge"
    max_num_segments: Positive
    index_codec: Literal["best_compression"] | None = None

    async def run(self, subject: Subject) -> bool:
        if subject.takes_stream_writes:
            return False
        node, context, index = subject.node, subject.context, subject.index
        if self.index_codec:  # unlike in Elasticsearch, the index need not close for this
            codec = {IndexSettings.codec.name: self.index_codec}
            await change_metadata(node, [index], lambda _: replace(index.metadata, settings=index.settings.raw | codec))
        outcomes = (
            await broadcast.refresh(node, context, [index]),
            await broadcast.force_merge(node, context, [index], broadcast.ForceMerge(self.max_num_segments)),
        )
        for failure in (failure for outcome in outcomes for failure in outcome.failures):
            raise failure.error
        return True


class Delete(Action, frozen=True):
    """A data stream goes with its only index. Its write index stays while there are others."""

    step_name = "delete"
    delete_searchable_snapshot: bool = True  # tools send it; no index has one

    async def run(self, subject: Subject) -> bool:
        node, index = subject.node, subject.index

        def edit(state: ClusterState) -> Edit:
            backing = index.metadata.backing
            if backing and subject.takes_stream_writes and len(node.names.streams[backing.stream]) > 1:
                return Edit()
            check_blocks(node.settings, [index], Level.DELETE)
            return claim_names(node, state, [], removed=[index])

        await subject.commit(edit)
        return False  # it is gone, or else waiting
