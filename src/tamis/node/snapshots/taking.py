"""Takes a snapshot: the master asks each primary for its files, and adds the metadata."""

import asyncio
import logging
import math
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from tamis.cluster.records import new_id
from tamis.context import RequestContext
from tamis.errors import CorruptFileError, TamisError, ValidationError
from tamis.node import dispatch
from tamis.node.index import Index
from tamis.node.name_syntax import with_dates
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.node.snapshots import global_state
from tamis.node.snapshots.connection import Connection
from tamis.node.snapshots.job import Gathered, Job
from tamis.node.snapshots.master_calls import ask_master, master_action
from tamis.node.snapshots.naming import check_snapshot_name
from tamis.node.snapshots.uploads import Upload, await_uploads_end, upload_shard
from tamis.repository.catalog import Catalog, IndexSummary, ShardFailure, Snapshot, now_in_millis
from tamis.repository.contents import Contents, Files, IndexContents, ShardContents
from tamis.repository.errors import SnapshotError
from tamis.repository.repository import Repository

MAX_METADATA_BYTES = 1024
ASSIGNING_SECONDS = 30.0  # for which a snapshot waits for the master to give new shards their primaries

logger = logging.getLogger(__name__)
_TO_THE_PRIMARY = dispatch.Route(dispatch.primary, deadline=math.inf)  # follows a failover, however late it comes


class Order(Struct, kw_only=True):
    repository: str
    name: str
    patterns: list[str]  # of indices
    options: IndexOptions
    include_global_state: bool = True
    partial: bool = False  # whether to go on without shards that have no primary
    metadata: dict[str, Any] | None = None
    wait: bool = False


async def take_snapshot(node: Node, seconds: float, order: Order) -> Snapshot:
    """Returns once it has begun or, with `wait`, ended. It holds every write that was acknowledged before this call."""
    order.name = with_dates(order.name)
    check_snapshot_name(order.repository, order.name)
    if (size := len(msgspec.json.encode(order.metadata))) > MAX_METADATA_BYTES:
        raise ValidationError(f"metadata must be smaller than {MAX_METADATA_BYTES} bytes, but was [{size}]")
    return await ask_master(node, seconds, _take, order)


@master_action
async def _take(node: Node, order: Order) -> Snapshot:
    connection = await node.snapshots.connect(order.repository)
    connection.check_writable("create a snapshot")
    indices = node.resolve(order.patterns, order.options)
    await node.master.catch_up(ASSIGNING_SECONDS)
    if not order.partial and (lacking := [index.name for index in indices if _lacks_a_primary(node, index)]):
        raise SnapshotError(order.repository, order.name, f"Indices don't have primary shards [{', '.join(lacking)}]")
    job = _Taking(node, connection, order, indices)
    await job.start()
    return await job.finished() if order.wait else job.snapshot


def _lacks_a_primary(node: Node, index: Index) -> bool:
    return any(node.cluster.state.shard(index.uuid, number).primary is None for number in range(index.shard_count))


class _Taking(Job):
    def __init__(self, node: Node, connection: Connection, order: Order, indices: Sequence[Index]) -> None:
        snapshot = Snapshot(
            name=order.name,
            uuid=new_id(),
            cluster=node.cluster.state.identity.uuid,
            indices={index.name: IndexSummary(index.shard_count) for index in indices},
            streams={index.name: backing.stream for index in indices if (backing := index.metadata.backing)},
            include_global_state=order.include_global_state,
            metadata=order.metadata,
            started_at=now_in_millis(),
        )
        super().__init__(node, connection, snapshot, () if order.partial else tuple(index.uuid for index in indices))
        self._indices = indices

    def choose_bases(self, catalog: Catalog) -> tuple[str, ...]:
        return catalog.newest_holders(self.snapshot.indices)

    async def gather(self) -> Gathered:
        known = await self.connection.run(_known_files, self.connection.repository, self.snapshot.bases)
        try:
            async with asyncio.TaskGroup() as uploads:
                for index in self._indices:
                    for number in range(index.shard_count):
                        uploads.create_task(self._upload(index, number, known.get((index.name, number), {})))
        except asyncio.CancelledError:
            if self.node.snapshots.is_leading:
                await await_uploads_end(self.node, self.snapshot.uuid)
            raise
        contents = Contents({index.name: self._contents_of(index) for index in self._indices})
        if self.snapshot.include_global_state:
            contents.global_state = global_state.capture(self.node.cluster.state)
        outcomes = (self.outcomes[shard] for shard in sorted(self.outcomes))
        return Gathered(contents, tuple(outcome for outcome in outcomes if isinstance(outcome, ShardFailure)))

    async def _upload(self, index: Index, number: int, known: Files) -> None:
        node, upload = self.node, Upload(self.connection.name, self.snapshot.uuid, known)
        try:
            _, done = await dispatch.ask(node, RequestContext(), _TO_THE_PRIMARY, index, number, upload_shard, upload)
        except TamisError as error:
            reason = f"{error.type}: {error.reason}"
            self.outcomes[index.name, number] = ShardFailure(index.name, index.uuid, number, error.node_id, reason)
        else:
            await node.master.applied(done.revision)
            self.outcomes[index.name, number] = done.contents

    def _contents_of(self, index: Index) -> IndexContents:
        """The metadata is read last, since documents may have added fields meanwhile."""
        outcomes = (self.outcomes[index.name, number] for number in range(index.shard_count))
        shards = [outcome if isinstance(outcome, ShardContents) else None for outcome in outcomes]
        return IndexContents(msgspec.Raw(msgspec.json.encode(index.metadata)), shards)


def _known_files(repository: Repository, bases: Sequence[str]) -> dict[tuple[str, int], Files]:
    """By index and shard number. What an earlier snapshot has lost is copied again."""
    known: dict[tuple[str, int], Files] = {}
    is_present = repository.presence()
    for base in bases:
        try:
            indices = repository.read_contents(base).indices
        except CorruptFileError as error:
            logger.warning("A new snapshot shares nothing with an earlier one: %s", error)
            continue
        for name, index in indices.items():
            for number, shard in enumerate(index.shards):
                if shard is not None:
                    whole = {file: chunks for file, chunks in shard.files.items() if all(map(is_present, chunks))}
                    known.setdefault((name, number), {}).update(whole)
    return known
