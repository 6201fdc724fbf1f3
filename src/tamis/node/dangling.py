"""Indices that are on a node's disk and unknown to the cluster. They stay as they are until a user decides."""

import asyncio
import time
from typing import NamedTuple

import msgspec

from tamis.cluster.founding import records_of
from tamis.cluster.records import IndexMetadata, Tombstone
from tamis.cluster.service import Edit
from tamis.cluster.state import ClusterState
from tamis.cluster.transport import action
from tamis.errors import IllegalArgumentError, TamisError
from tamis.node.holdings import index_standings
from tamis.node.management.claims import claim_names
from tamis.node.node import Node
from tamis.shard.standing import Standing

SURVEY_SECONDS = 30.0


class _Find(msgspec.Struct):
    metadata: IndexMetadata
    saved_at: float
    standings: dict[int, Standing]


class DanglingIndex(NamedTuple):
    metadata: IndexMetadata  # the latest that any node saved
    copies: dict[str, dict[int, Standing]]  # by node and shard number


class Survey(NamedTuple):
    indices: dict[str, DanglingIndex]  # by uuid
    asked: int
    failures: dict[str, TamisError]  # by node


async def survey(node: Node) -> Survey:
    nodes, deadline = node.cluster.state.nodes, time.monotonic() + SURVEY_SECONDS
    finds: list[tuple[str, _Find]] = []
    failures = {}

    async def ask(node_id: str) -> None:
        try:
            finds.extend([(node_id, find) for find in await node.transport.call(node_id, _look, None, deadline)])
        except TamisError as problem:
            failures[node_id] = problem

    await asyncio.gather(*map(ask, nodes))
    indices: dict[str, DanglingIndex] = {}
    known = _known(node.cluster.state)
    for node_id, find in sorted(finds, key=lambda found: -found[1].saved_at):
        if find.metadata.uuid not in known:
            indices.setdefault(find.metadata.uuid, DanglingIndex(find.metadata, {})).copies[node_id] = find.standings
    return Survey(indices, len(nodes), failures)


async def import_index(node: Node, uuid: str) -> None:
    """Each shard goes to its most advanced copy. One that no node holds stays red. The index's aliases stay behind."""
    saved, copies = await _find(node, uuid)
    metadata = msgspec.structs.replace(saved, aliases={})

    def add(state: ClusterState) -> Edit:
        _check_still_dangling(state, uuid)
        claim = claim_names(node, state, [metadata])
        return claim._replace(put=[*claim.put, *records_of(metadata, copies)])

    await node.update_cluster(add)


async def delete_index(node: Node, uuid: str) -> None:
    _, copies = await _find(node, uuid)

    def bury(state: ClusterState) -> Edit:
        _check_still_dangling(state, uuid)
        return Edit(put=[Tombstone(index_uuid=uuid, holders=tuple(copies))])

    await node.update_cluster(bury)


async def _find(node: Node, uuid: str) -> DanglingIndex:
    """Every node must answer: a silent one may hold the newest copy."""
    found = await survey(node)
    for failure in found.failures.values():
        raise failure
    if uuid not in found.indices:
        raise _not_dangling(uuid)
    return found.indices[uuid]


def _check_still_dangling(state: ClusterState, uuid: str) -> None:
    if uuid in _known(state):
        raise _not_dangling(uuid)


def _not_dangling(uuid: str) -> IllegalArgumentError:
    return IllegalArgumentError(f"No dangling index found for UUID [{uuid}]")


def _known(state: ClusterState) -> set[str]:
    return {metadata.uuid for metadata in state.indices.values()} | state.tombstones.keys()


@action(cancellable=True)
async def _look(node: Node, _question: None) -> list[_Find]:
    folder, known = node.folder, _known(node.cluster.state)

    def look() -> list[_Find]:
        return [
            _Find(metadata, folder.metadata_path(metadata.uuid).stat().st_mtime, index_standings(folder, metadata))
            for metadata in folder.saved_metadata(except_for=known)
        ]

    return await node.pools.management.run(look)
