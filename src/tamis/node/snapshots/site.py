"""What a node keeps in memory for snapshots: its open repositories, its uploads and, on the master, the jobs."""

import asyncio
import logging
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from tamis.cluster.definitions import RepositoryRecord
from tamis.cluster.service import Edit
from tamis.cluster.store import Pulse
from tamis.errors import TamisError
from tamis.node.snapshots.connection import Connection
from tamis.repository.contents import Progress
from tamis.repository.errors import RepositoryMissingError

if TYPE_CHECKING:
    from tamis.node.node import Node
    from tamis.node.snapshots.job import Job

RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


class UploadId(NamedTuple):
    snapshot: str  # its uuid
    index_name: str
    number: int


class Snapshots:
    def __init__(self, node: "Node") -> None:
        self.is_leading = False
        self.jobs: dict[str, Job] = {}  # by the snapshot's uuid
        self.deciding = asyncio.Lock()  # a restore does not begin while a delete checks that none has
        self.uploads: dict[UploadId, Progress] = {}
        self.upload_ended = Pulse()
        self._node = node
        self._connections: dict[str, Connection] = {}

    async def connect(self, repository: str) -> Connection:
        registered = self._node.cluster.state.repositories
        if (record := registered.get(repository)) is None:
            raise RepositoryMissingError(repository)
        self._connections = {
            name: kept for name, kept in self._connections.items() if kept.record == registered.get(name)
        }
        if repository in self._connections:
            return self._connections[repository]
        return self._connections.setdefault(repository, await self.try_out(record))

    async def try_out(self, record: RepositoryRecord) -> Connection:
        """For a repository that need not be registered."""
        return await Connection.open(record, self._node.settings.repository_paths, self._node.pools.snapshot)

    async def lead(self) -> None:
        """Runs while the node is the master. Its snapshots end with that, and the next master marks them as failed."""
        if abandoned := self._node.cluster.state.snapshots.keys():
            await self.forget(abandoned)
        self.is_leading = True
        try:
            await asyncio.Event().wait()
        finally:
            self.is_leading = False
            for job in self.jobs.values():
                job.task.cancel()
            await asyncio.gather(*(job.task for job in self.jobs.values()), return_exceptions=True)

    async def forget(self, uuids: Collection[str]) -> None:
        """Takes snapshots that have ended out of the cluster state, however long that takes."""
        while True:
            try:
                return await self._node.update_cluster(
                    lambda state: Edit(delete=[record for uuid, record in state.snapshots.items() if uuid in uuids])
                )
            except TamisError as error:
                logger.debug("Cannot record the end of a snapshot, and will keep trying: %s", error)
                await asyncio.sleep(RETRY_SECONDS)
