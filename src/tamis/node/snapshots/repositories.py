"""Registers, verifies and unregisters repositories."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct

from tamis.cluster.definitions import RepositoryRecord
from tamis.cluster.records import NodeRecord, new_id
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.transport import action
from tamis.errors import TamisError
from tamis.node.blocks import Level, check_blocks
from tamis.node.node import Node
from tamis.node.snapshots.connection import Connection
from tamis.node.snapshots.downloads import running_restores
from tamis.node.snapshots.master_calls import ask_master, master_action
from tamis.node.snapshots.naming import check_repository_name, choose
from tamis.repository.errors import RepositoryInUseError, RepositoryMissingError, VerificationError


class _Trial(Struct):
    record: RepositoryRecord
    verify: bool = True  # else only its settings are checked


class _Probe(Struct):
    record: RepositoryRecord
    name: str


def find_repositories(state: ClusterState, patterns: Sequence[str]) -> list[RepositoryRecord]:
    return [state.repositories[name] for name in choose(sorted(state.repositories), patterns, RepositoryMissingError)]


async def check_repository(node: Node, seconds: float, record: RepositoryRecord, verify: bool) -> list[NodeRecord]:
    """Returns the nodes that were found to reach it."""
    check_repository_name(record.name)
    return await ask_master(node, seconds, _try_out, _Trial(record, verify))


async def put_repository(node: Node, record: RepositoryRecord) -> None:
    check_blocks(node.settings, (), Level.METADATA_WRITE)

    def put(state: ClusterState) -> Edit:
        if state.repositories.get(record.name) == record:
            return Edit()
        _check_unused(state, record.name)
        return Edit(put=[record])

    await node.update_cluster(put)


async def delete_repositories(node: Node, patterns: Sequence[str]) -> None:
    """Their files stay."""
    check_blocks(node.settings, (), Level.METADATA_WRITE)

    def delete(state: ClusterState) -> Edit:
        doomed = find_repositories(state, patterns)
        for record in doomed:
            _check_unused(state, record.name)
        return Edit(delete=doomed)

    await node.update_cluster(delete)


def _check_unused(state: ClusterState, name: str) -> None:
    snapshotted = (snapshot.repository for snapshot in state.snapshots.values())
    if name in snapshotted or any(source.repository == name for source in running_restores(state)):
        raise RepositoryInUseError(name)


@master_action
async def _try_out(node: Node, trial: _Trial) -> list[NodeRecord]:
    connection = await node.snapshots.try_out(trial.record)
    if not trial.verify:
        return []
    users = [other for other in node.cluster.state.nodes.values() if other.holds_data or "master" in other.roles]
    try:
        await _verify(node, connection, users)
    except TamisError as error:
        raise VerificationError(connection.name, f"verification failed: {error.reason}") from None
    return users


async def _verify(node: Node, connection: Connection, users: Sequence[NodeRecord]) -> None:
    """Each node must see a file that the master has written, and write one itself."""
    probe, repository = _Probe(connection.record, new_id()), connection.repository
    is_writable = not repository.settings.readonly
    if is_writable:
        await connection.run(repository.write_probe, probe.name)
    calls = (node.transport.call(user.id, _answer_probe, probe) for user in users)
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    if is_writable:
        await connection.run(repository.remove_probes, [probe.name, *(probe.name + user.id for user in users)])
    for user, outcome in zip(users, outcomes, strict=True):
        if outcome is not None:
            raise TamisError(f"node [{user.name}]: {outcome}")


@action()
async def _answer_probe(node: Node, probe: _Probe) -> None:
    connection = await node.snapshots.try_out(probe.record)
    repository = connection.repository
    is_shared = await connection.run(repository.has_probe, probe.name)
    if repository.settings.readonly:
        return
    if not is_shared:
        raise TamisError("it does not see a file that the master wrote, so the two do not share the location")
    await connection.run(repository.write_probe, probe.name + node.id)
