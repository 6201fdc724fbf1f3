"""A cluster with no processes: the real planner and records, and nodes that do at once what they are told."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from tamis.cluster.allocation.disks import DiskUsage
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.planner import plan
from tamis.cluster.records import IndexMetadata, NodeRecord, Record
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.state import ClusterState
from tamis.cluster.store import Changes, Entry
from tamis.settings import IndexSettings, NodeSettings


class Simulation:
    def __init__(self, settings: Mapping[str, Any] | None = None) -> None:
        self.state = ClusterState()
        self.settings = NodeSettings(settings)
        self.usage: dict[str, DiskUsage] = {}
        self.now = 0.0
        self.next_due = math.inf
        self.plans = 0
        self.planning_seconds = 0.0
        self.recoveries: list[tuple[str, str]] = []  # the shard's key and the node, of each that has finished
        self.layout = Layout(self.state, self.settings, self.usage)

    def commit(self, put: Iterable[Record] = (), delete: Iterable[Record] = ()) -> None:
        revision = self.state.revision + 1
        entries: dict[str, Entry | None] = {record.key: None for record in delete}
        entries |= {record.key: Entry(msgspec.json.encode(record), revision) for record in put}
        self.state = self.state.after(Changes(revision, entries))

    def start_node(self, name: str, **attributes: str) -> None:
        self.commit([NodeRecord(id=name, name=name, incarnation=f"run-{self.state.revision}", attributes=attributes)])

    def stop_node(self, name: str) -> None:
        self.commit(delete=[self.state.nodes[name]])

    def put_index(self, name: str, shards: int, replicas: int, settings: Mapping[str, Any] | None = None) -> None:
        self.commit([index_metadata(name, shards, replicas, settings)])

    def plan(self) -> list[ShardRecord]:
        """One round of the master."""
        began = time.perf_counter()
        self.layout = self.layout.following(self.state, self.settings, self.usage)
        records, self.next_due = plan(self.layout, self.now)
        self.planning_seconds += time.perf_counter() - began
        self.plans += 1
        self.commit(records)
        return records

    def progress(self, record: ShardRecord) -> ShardRecord:
        """The shard's next step, if it has one and the nodes for it are there."""
        present = [
            node
            for node in record.assigned
            if node in self.state.nodes and record.is_assigned_to(self.state.nodes[node])
        ]
        if record.primary not in present:
            return record
        if not record.started:
            return record.with_primary_started(record.term)
        for node in present:
            if node not in record.in_sync:
                self.recoveries.append((record.key, node))
                record = record.with_in_sync(record.term, node, record.assigned[node])
        return record

    def settle(self, most_rounds: int = 100_000) -> None:
        """Runs, with the clock stopped, until neither the master nor a node has anything to do."""
        busy = list(self.state.shards.values())
        for _ in range(most_rounds):
            planned = self.plan()
            latest = (self.state.shard(record.index_uuid, record.number) for record in (*busy, *planned))
            waiting = {record.key: record for record in latest}
            busy = [after for record in waiting.values() if (after := self.progress(record)) is not record]
            self.commit(busy)
            if not planned and not busy:
                return
        raise AssertionError("the allocation does not settle")


def index_metadata(name: str, shards: int, replicas: int, settings: Mapping[str, Any] | None = None) -> IndexMetadata:
    raw = IndexSettings({"number_of_shards": shards, "number_of_replicas": replicas, **(settings or {})}).raw
    return IndexMetadata(name=name, uuid=name, settings=raw, mapping={}, routing_shards=shards)
