"""The life of a snapshot on the master, whether it is taken from shards or cloned from another."""

import asyncio
import logging
from typing import Any, NamedTuple

from msgspec.structs import replace

from tamis.cluster.definitions import SnapshotRecord
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.errors import TamisError, as_tamis_error
from tamis.node.node import Node
from tamis.node.snapshots.catalogs import INTERRUPTED, try_sweep
from tamis.node.snapshots.connection import Connection
from tamis.repository.catalog import Catalog, ShardFailure, Snapshot, State
from tamis.repository.contents import Contents, ShardContents
from tamis.repository.errors import RepositoryError, SnapshotError, SnapshotNameInUseError

ABORTED = "Snapshot was aborted by deletion"

logger = logging.getLogger(__name__)
Outcomes = dict[tuple[str, int], ShardContents | ShardFailure]  # by index and shard number


class Gathered(NamedTuple):
    contents: Contents
    failures: tuple[ShardFailure, ...] = ()


class Job:
    """Its record in the cluster state keeps its repository, and the `guarded` indices, from being deleted."""

    def __init__(self, node: Node, connection: Connection, snapshot: Snapshot, guarded: tuple[str, ...] = ()) -> None:
        self.node = node
        self.connection = connection
        self.snapshot = snapshot
        self.outcomes: Outcomes = {}  # of the shards that are done
        self._record = SnapshotRecord(uuid=snapshot.uuid, repository=connection.name, index_uuids=guarded)
        self._begun: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._aborted: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def choose_bases(self, catalog: Catalog) -> tuple[str, ...]:
        """Runs on a thread, perhaps more than once."""
        raise NotImplementedError

    async def gather(self) -> Gathered:
        raise NotImplementedError

    @property
    def has_begun(self) -> bool:
        return self._begun.done()

    async def start(self) -> None:
        """Returns once the snapshot is in the catalog."""
        if not self.node.snapshots.is_leading:
            raise self._error(INTERRUPTED)
        self.node.snapshots.jobs[self.snapshot.uuid] = self
        self.task = asyncio.create_task(self._run())
        self.task.add_done_callback(lambda _: self.node.snapshots.jobs.pop(self.snapshot.uuid))
        await asyncio.wait([self._begun, self.task], return_when=asyncio.FIRST_COMPLETED)
        if not self.has_begun:
            await self.finished()

    async def finished(self) -> Snapshot:
        """Raises unless the snapshot has contents."""
        await asyncio.wait([self.task])
        if self.task.cancelled():
            raise self._error(INTERRUPTED)
        self.task.result()
        if not self.snapshot.has_contents:
            raise self._error(self.snapshot.reason or INTERRUPTED)
        return self.snapshot

    async def abort(self) -> None:
        self._aborted.cancel()
        await asyncio.wait([self.task])

    async def _run(self) -> None:
        try:
            await self._begin()
            self._begun.set_result(None)
            ended = await self._write()
        finally:
            if self.node.snapshots.is_leading:  # first: whoever sees that it has ended may delete its indices
                await self.node.snapshots.forget([self.snapshot.uuid])
        try:
            await self._end(ended)
        except TamisError as error:
            logger.warning("Could not end snapshot [%s:%s]: %s", self.connection.name, ended.name, error)
            self.snapshot = ended.ending(State.FAILED, reason=error.reason)

    async def _begin(self) -> None:
        connection, snapshot = self.connection, self.snapshot

        def record(state: ClusterState) -> Edit:
            if state.repositories.get(connection.name) != connection.record:
                raise RepositoryError(connection.name, "the repository has just been changed")
            return Edit(put=[self._record], as_master=True)

        def enter(catalog: Catalog) -> Catalog:
            if namesake := catalog.named(snapshot.name):
                if namesake.uuid != snapshot.uuid:
                    raise SnapshotNameInUseError(connection.name, snapshot.name)
                return catalog
            if len(catalog.snapshots) >= (limit := connection.repository.settings.max_snapshots):
                raise RepositoryError(connection.name, f"Cannot add another snapshot: the limit is [{limit}]")
            return catalog.with_new(replace(snapshot, bases=self.choose_bases(catalog)))

        await self.node.update_cluster(record)
        catalog = await connection.run(connection.repository.change_catalog, enter)
        self.snapshot = catalog.named(snapshot.name) or snapshot

    async def _write(self) -> Snapshot:
        """Returns the snapshot as it has ended."""
        try:
            contents, failures = await self._gather_unless_aborted()
            await self.connection.run(self.connection.repository.write_contents, self.snapshot.uuid, contents)
        except Exception as error:
            return self.snapshot.ending(State.FAILED, reason=as_tamis_error(error).reason)
        indices = {name: index.summary() for name, index in contents.indices.items()}
        return self.snapshot.ending(State.PARTIAL if failures else State.SUCCESS, indices=indices, failures=failures)

    async def _gather_unless_aborted(self) -> Gathered:
        gathering = asyncio.create_task(self.gather())
        endings: list[asyncio.Future[Any]] = [gathering, self._aborted]
        try:
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            gathering.cancel()
            await asyncio.wait([gathering])
        if gathering.cancelled():
            raise TamisError(ABORTED)
        return gathering.result()

    async def _end(self, ended: Snapshot) -> None:
        def finish(catalog: Catalog) -> Catalog:
            return catalog.with_running_changed(lambda snapshot: ended if snapshot.uuid == ended.uuid else snapshot)

        bases = self.snapshot.bases
        catalog = await self.connection.run(self.connection.repository.change_catalog, finish)
        by_uuid = {snapshot.uuid: snapshot for snapshot in catalog.snapshots}
        self.snapshot = by_uuid.get(ended.uuid) or ended.ending(State.FAILED, reason=ABORTED)
        level = logging.INFO if self.snapshot.state is State.SUCCESS else logging.WARNING
        why = f": {self.snapshot.reason}" if self.snapshot.reason else ""
        logger.log(level, "Snapshot [%s:%s] ended as %s%s", self.connection.name, ended.name, self.snapshot.state, why)
        if self.snapshot.state is not State.SUCCESS or not by_uuid.keys() >= set(bases):
            await try_sweep(self.connection)

    def _error(self, problem: str) -> SnapshotError:
        return SnapshotError(self.connection.name, self.snapshot.name, problem)
