"""The master's reading and tidying of a repository."""

import logging

from tamis.errors import TamisError
from tamis.node.node import Node
from tamis.node.snapshots.connection import Connection
from tamis.repository.catalog import Catalog, Snapshot, State
from tamis.repository.contents import Amount

INTERRUPTED = "the snapshot was interrupted: the master that ran it has stopped, or could not reach the repository"

logger = logging.getLogger(__name__)


async def read_catalog(node: Node, connection: Connection) -> Catalog:
    """First it marks as failed those of this cluster's snapshots that nobody runs any more."""
    repository, cluster, jobs = connection.repository, node.cluster.state.identity.uuid, node.snapshots.jobs
    catalog = await connection.run(repository.catalog)
    running = (each for each in catalog.snapshots if each.state is State.IN_PROGRESS and each.cluster == cluster)
    abandoned = {snapshot.uuid for snapshot in running} - jobs.keys()
    if not abandoned or repository.settings.readonly:
        return catalog

    def give_up(snapshot: Snapshot) -> Snapshot:
        return snapshot.ending(State.FAILED, reason=INTERRUPTED) if snapshot.uuid in abandoned else snapshot

    return await connection.run(repository.change_catalog, lambda newest: newest.with_running_changed(give_up))


async def sweep(connection: Connection) -> Amount:
    async with connection.sweeping:  # one sweep would remove contents that another is about to read
        return await connection.run(connection.repository.sweep)


async def try_sweep(connection: Connection) -> None:
    """What stays only takes space, and the next sweep removes it."""
    try:
        await sweep(connection)
    except TamisError as error:
        logger.warning("Could not remove unneeded files from repository [%s]: %s", connection.name, error)
