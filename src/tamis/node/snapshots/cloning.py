"""Makes a new snapshot of some of another's indices. It shares all their files, and copies none."""

from msgspec import Struct

from tamis.cluster.records import new_id
from tamis.errors import IndexNotFoundError
from tamis.node.node import Node
from tamis.node.snapshots.catalogs import read_catalog
from tamis.node.snapshots.connection import Connection
from tamis.node.snapshots.job import Gathered, Job
from tamis.node.snapshots.master_calls import ask_master, master_action
from tamis.node.snapshots.naming import check_snapshot_name, choose
from tamis.repository.catalog import Catalog, Snapshot, now_in_millis
from tamis.repository.contents import Contents, Progress
from tamis.repository.errors import SnapshotError, SnapshotMissingError


class Cloning(Struct):
    repository: str
    source: str
    target: str
    indices: list[str]  # patterns


async def clone_snapshot(node: Node, seconds: float, cloning: Cloning) -> None:
    check_snapshot_name(cloning.repository, cloning.target)
    await ask_master(node, seconds, _clone, cloning)


@master_action
async def _clone(node: Node, cloning: Cloning) -> None:
    connection = await node.snapshots.connect(cloning.repository)
    connection.check_writable("clone a snapshot")
    source = (await read_catalog(node, connection)).named(cloning.source)
    if source is None:
        raise SnapshotMissingError(connection.name, cloning.source)
    indices = choose(source.indices, cloning.indices, IndexNotFoundError)
    if not indices:
        problem = f"No indices in the source snapshot [{source.name}] matched requested pattern {cloning.indices}"
        raise SnapshotError(connection.name, cloning.target, problem)
    for index in indices:
        if not source.holds_all_of(index):
            problem = f"Can't clone index [{index}] because its snapshot was not successful."
            raise SnapshotError(connection.name, cloning.target, problem)
    clone = Snapshot(
        name=cloning.target,
        uuid=new_id(),
        cluster=node.cluster.state.identity.uuid,
        indices={index: source.indices[index] for index in indices},
        streams=source.streams,
        include_global_state=source.include_global_state,
        metadata=source.metadata,
        started_at=now_in_millis(),
    )
    job = _Clone(node, connection, clone, source)
    await job.start()
    await job.finished()


class _Clone(Job):
    def __init__(self, node: Node, connection: Connection, clone: Snapshot, source: Snapshot) -> None:
        super().__init__(node, connection, clone)
        self._source = source

    def choose_bases(self, catalog: Catalog) -> tuple[str, ...]:
        if catalog.named(self._source.name) != self._source:
            raise SnapshotMissingError(self.connection.name, self._source.name)
        return (self._source.uuid,)

    async def gather(self) -> Gathered:
        source = await self.connection.run(self.connection.repository.read_contents, self._source.uuid)
        indices = {name: source.indices[name] for name in self.snapshot.indices}
        for index in indices.values():
            for shard in filter(None, index.shards):
                shard.progress = Progress(self.snapshot.started_at, now_in_millis(), shard.progress.total)
        return Gathered(Contents(indices, source.global_state))
