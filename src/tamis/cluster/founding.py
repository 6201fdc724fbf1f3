"""Makes shards' records from the copies that nodes find on their disks."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from tamis.cluster.records import IndexMetadata, Record
from tamis.cluster.shard_record import Cause, Loss, ShardRecord
from tamis.cluster.state import ClusterState
from tamis.settings import IndexSettings
from tamis.settings.values import MAX_LONG
from tamis.shard.standing import Standing

NOWHERE = "_lost"  # stands for the in-sync copy of a shard that was not found, so that no empty one is made
BOOKMARK_KEY = "bookmark/"  # in a node's own store, once it has been in a cluster on etcd
# What the state holds besides users' own things, such as indices and scripts.
CLUSTER_KEYS = ("cluster/", "transient/", "nodes/", "election/", "absences/", "shards/", "tombstones/")
SERVING = MAX_LONG  # the sequence number of a primary that still takes writes: none of its replicas is ahead of it


class Holdings(NamedTuple):
    """A node's account of its data folder."""

    lost_nodes: tuple[str, ...]  # that its operator has given up
    standings: Callable[[ClusterState], Awaitable[dict[str, Standing]]]  # of its in-sync copies, by their shards' keys
    founding: Callable[[ClusterState], list[Record]]  # what that state lacks to start a cluster with


def records_of(metadata: IndexMetadata, found: Mapping[str, Mapping[int, Standing]]) -> list[Record]:
    """For an index that the state does not have. `found` is by node and shard number."""
    records: list[Record] = [metadata]
    for number in range(IndexSettings(metadata.settings).number_of_shards):
        copies = {node: standings[number] for node, standings in found.items() if number in standings}
        records.append(newest_copies(ShardRecord.found(metadata.uuid, number, copies or [NOWHERE]), copies))
    return records


def newest_copies(record: ShardRecord, copies: Mapping[str, Standing]) -> ShardRecord:
    """Those with the highest term and sequence number hold every write that any of the copies has acknowledged."""
    term = max([record.term, *(standing.highest_term for standing in copies.values())])
    if copies.keys().isdisjoint(record.in_sync):  # only an operator may settle for a stale copy
        return ShardRecord.found(record.index_uuid, record.number, record.in_sync, term)
    if copies.get(record.primary or "") == (term, SERVING, term) and term == record.term:
        return record
    best = max(standing[:2] for standing in copies.values())
    newest = sorted(node for node, standing in copies.items() if standing[:2] == best)
    behind = dict.fromkeys(copies.keys() - newest, Loss(Cause.NODE_RESTARTING, time.time()))
    return ShardRecord.found(record.index_uuid, record.number, newest, term).with_losses(behind)
