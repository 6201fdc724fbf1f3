"""Finds snapshots, and tells how far each of their shards has come."""

from functools import partial
from typing import Literal

from msgspec import Struct

from tamis.node.node import Node
from tamis.node.snapshots.catalogs import read_catalog
from tamis.node.snapshots.connection import Connection
from tamis.node.snapshots.job import Job
from tamis.node.snapshots.master_calls import ask_master, master_action
from tamis.node.snapshots.naming import choose
from tamis.node.snapshots.repositories import find_repositories
from tamis.node.snapshots.site import UploadId
from tamis.node.snapshots.uploads import running_uploads
from tamis.repository.catalog import ShardFailure, Snapshot, State
from tamis.repository.contents import Progress, ShardContents
from tamis.repository.errors import SnapshotMissingError

CURRENT = "_current"


class Inquiry(Struct):
    repositories: list[str]  # patterns
    snapshots: list[str]  # patterns, or `CURRENT`
    ignore_unavailable: bool = False


class Listed(Struct):
    repository: str
    snapshot: Snapshot


class ShardStatus(Struct):
    stage: Literal["INIT", "STARTED", "DONE", "FAILURE"]
    progress: Progress
    node: str | None = None
    reason: str | None = None


class Status(Listed):
    indices: dict[str, list[ShardStatus]]


async def list_snapshots(node: Node, seconds: float, inquiry: Inquiry) -> list[Listed]:
    return await ask_master(node, seconds, _list, inquiry)


async def snapshot_statuses(node: Node, seconds: float, inquiry: Inquiry) -> list[Status]:
    return await ask_master(node, seconds, _statuses, inquiry)


@master_action
async def _list(node: Node, inquiry: Inquiry) -> list[Listed]:
    return await _find(node, inquiry)


@master_action
async def _statuses(node: Node, inquiry: Inquiry) -> list[Status]:
    statuses = []
    for found in await _find(node, inquiry):
        if job := node.snapshots.jobs.get(found.snapshot.uuid):
            indices = await _running_shards(node, job)
        else:
            indices = await _stored_shards(await node.snapshots.connect(found.repository), found.snapshot)
        statuses.append(Status(found.repository, found.snapshot, indices))
    return statuses


async def _find(node: Node, inquiry: Inquiry) -> list[Listed]:
    repositories = [record.name for record in find_repositories(node.cluster.state, inquiry.repositories)]
    patterns = [pattern for pattern in inquiry.snapshots if pattern != CURRENT]
    found: list[Listed] = []
    if inquiry.snapshots and not patterns:  # which takes no visit to the repositories
        running = (Listed(job.connection.name, job.snapshot) for job in node.snapshots.jobs.values() if job.has_begun)
        return [each for each in running if each.repository in repositories and _is_running(each)]
    for name in repositories:
        catalog = await read_catalog(node, await node.snapshots.connect(name))
        found += (Listed(name, snapshot) for snapshot in catalog.snapshots)
    missing = None if inquiry.ignore_unavailable else partial(SnapshotMissingError, ",".join(repositories))
    chosen = set(choose((each.snapshot.name for each in found), patterns, missing))
    return [
        each for each in found if each.snapshot.name in chosen or (CURRENT in inquiry.snapshots and _is_running(each))
    ]


def _is_running(listed: Listed) -> bool:
    return listed.snapshot.state is State.IN_PROGRESS


async def _running_shards(node: Node, job: Job) -> dict[str, list[ShardStatus]]:
    uploads = await running_uploads(node, job.snapshot.uuid)

    def status(index: str, number: int) -> ShardStatus:
        if outcome := job.outcomes.get((index, number)):
            return _ended(outcome)
        holder, progress = uploads.get(UploadId(job.snapshot.uuid, index, number), (None, Progress()))
        return ShardStatus("STARTED" if progress.started_at else "INIT", progress, holder)

    indices = job.snapshot.indices.items()
    return {name: [status(name, number) for number in range(index.shards)] for name, index in indices}


async def _stored_shards(connection: Connection, snapshot: Snapshot) -> dict[str, list[ShardStatus]]:
    if not snapshot.has_contents:
        return {}
    contents = await connection.run(connection.repository.read_contents, snapshot.uuid)
    failures = {(failure.index, failure.number): failure for failure in snapshot.failures}
    return {
        name: [_ended(shard or failures[name, number]) for number, shard in enumerate(index.shards)]
        for name, index in contents.indices.items()
    }


def _ended(outcome: ShardContents | ShardFailure) -> ShardStatus:
    if isinstance(outcome, ShardFailure):
        return ShardStatus("FAILURE", Progress(), outcome.node, outcome.reason)
    return ShardStatus("DONE", outcome.progress)
