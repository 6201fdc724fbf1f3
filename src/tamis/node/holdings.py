"""What a node's data folder holds, for when the cluster state has to be made from it."""

import logging
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from tamis.cluster.founding import SERVING, Holdings, records_of
from tamis.cluster.records import ClusterRecord, IndexMetadata, Record, new_id
from tamis.cluster.state import ClusterState
from tamis.errors import TamisError
from tamis.node.folder import DataFolder
from tamis.settings import IndexSettings
from tamis.shard.standing import Standing, standing

if TYPE_CHECKING:
    from tamis.node.node import Node

logger = logging.getLogger(__name__)


def account(node: "Node") -> Holdings:
    return Holdings(tuple(node.settings.lost_nodes), partial(_in_sync_standings, node), partial(_founding, node))


def index_standings(folder: DataFolder, metadata: IndexMetadata) -> dict[int, Standing]:
    """Of the index's shards that are here and readable."""
    numbers = range(IndexSettings(metadata.settings).number_of_shards)
    return {number: found for number in numbers if (found := _standing(folder, metadata.uuid, number))}


def _standing(folder: DataFolder, index_uuid: str, number: int) -> Standing | None:
    path = folder.shard_path(index_uuid, number)
    try:
        return standing(path) if path.is_dir() else None
    except TamisError as problem:
        logger.warning("Cannot read the shard in [%s]: %s", path, problem)
        return None


async def _in_sync_standings(node: "Node", state: ClusterState) -> dict[str, Standing]:
    standings = {}
    for shard in state.shards.values():
        if shard.started and shard.is_led_by(node.record):
            standings[shard.key] = Standing(shard.term, SERVING, shard.term)
        elif node.id in shard.in_sync:
            found = await node.pools.management.run(_standing, node.folder, shard.index_uuid, shard.number)
            if found is not None:
                standings[shard.key] = found
    return standings


def _founding(node: "Node", state: ClusterState) -> list[Record]:
    """A state without an identity gets one, and the indices that the folder holds."""
    return [] if state.cluster else records_from_folder(node.folder, node.id)


def records_from_folder(folder: DataFolder, node_id: str) -> list[Record]:
    records: list[Record] = [ClusterRecord(uuid=new_id())]
    for metadata in _newest_of_each_name(folder.saved_metadata()):
        logger.warning("The cluster state is new: taking index [%s] from the data folder", metadata.name)
        records += records_of(metadata, {node_id: index_standings(folder, metadata)})
    return records


def _newest_of_each_name(indices: Iterable[IndexMetadata]) -> Iterable[IndexMetadata]:
    """The others dangle."""
    by_age = sorted(indices, key=lambda metadata: IndexSettings(metadata.settings).creation_date)
    return {metadata.name: metadata for metadata in by_age}.values()
