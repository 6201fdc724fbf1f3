"""Deletes snapshots, and the files that no snapshot needs."""

import asyncio
from contextlib import suppress
from functools import partial

from msgspec import Struct

from tamis.cluster.transport import action
from tamis.node.node import Node
from tamis.node.snapshots.catalogs import read_catalog, sweep, try_sweep
from tamis.node.snapshots.downloads import running_restores
from tamis.node.snapshots.master_calls import ask_master, master_action
from tamis.node.snapshots.naming import choose
from tamis.repository.contents import Amount
from tamis.repository.errors import ConcurrentSnapshotError, RepositoryError, SnapshotMissingError


class Deletion(Struct):
    repository: str
    snapshots: list[str]  # patterns
    wait: bool = True  # for their files to be removed, and not only for the snapshots to be gone


async def delete_snapshots(node: Node, seconds: float, deletion: Deletion) -> None:
    """One that is running is aborted."""
    await ask_master(node, seconds, _delete, deletion)


async def clean_up(node: Node, seconds: float, repository: str) -> Amount:
    """Returns how much it removed."""
    return await ask_master(node, seconds, _clean_up, repository)


@master_action
async def _delete(node: Node, deletion: Deletion) -> None:
    connection = await node.snapshots.connect(deletion.repository)
    connection.check_writable("delete a snapshot")
    uuids = {snapshot.name: snapshot.uuid for snapshot in (await read_catalog(node, connection)).snapshots}
    doomed = {uuids[name] for name in choose(uuids, deletion.snapshots, partial(SnapshotMissingError, connection.name))}
    async with node.snapshots.deciding:
        for source in running_restores(node.cluster.state):
            if source.snapshot_uuid in doomed:
                raise ConcurrentSnapshotError(
                    connection.name, source.snapshot, "cannot delete snapshot during a restore"
                )
        await asyncio.gather(*(job.abort() for uuid, job in node.snapshots.jobs.items() if uuid in doomed))
        await connection.run(connection.repository.change_catalog, lambda catalog: catalog.without(doomed))
    if deletion.wait:
        await try_sweep(connection)
    else:
        node.transport.tell(node.id, _sweep_later, connection.name)


@master_action
async def _clean_up(node: Node, repository: str) -> Amount:
    connection = await node.snapshots.connect(repository)
    connection.check_writable("clean up")
    await read_catalog(node, connection)
    return await sweep(connection)


@action()
async def _sweep_later(node: Node, repository: str) -> None:
    with suppress(RepositoryError):  # it has been unregistered
        await try_sweep(await node.snapshots.connect(repository))
