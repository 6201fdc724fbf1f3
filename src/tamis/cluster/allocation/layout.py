"""The shards' records with what a plan needs counted: copies and recoveries by node, and the shards that need work."""

from collections import Counter
from collections.abc import Mapping

from tamis.cluster.allocation.disks import Disks, DiskUsage
from tamis.cluster.allocation.policy import IndexPolicy, attribute_values, listed
from tamis.cluster.records import IndexMetadata
from tamis.cluster.shard_record import ShardRecord
from tamis.cluster.state import ClusterState
from tamis.settings import NodeSettings

Keys = dict[str, None]  # of shards: a set that keeps its order, so that the same state gives the same plan


def placement(record: ShardRecord) -> list[str]:
    """Where the shard's copies will be once the one that is moving has arrived."""
    leaving = record.relocation and record.relocation.source
    return [node for node in record.assigned if node != leaving]


class Layout:
    """A plan `put`s its changes here as it goes. `following` takes back those that were not committed."""

    def __init__(
        self, state: ClusterState, settings: NodeSettings, usage: Mapping[str, DiskUsage], since: float = 0.0
    ) -> None:
        self.state = ClusterState(nodes=state.nodes)
        self.settings = settings
        self.since = since  # when the master took over: no node has been missed for longer
        self.nodes = {node.id: node for _, node in sorted(state.nodes.items()) if node.holds_data}
        self.zones = {attribute: self._zones(attribute) for attribute in settings.awareness_attributes}
        self.disks = Disks(usage, settings)
        self.policies: dict[str, IndexPolicy] = {}  # by index uuid
        self.shards: dict[str, ShardRecord] = {}
        self.edited: Keys = {}

        self.load = dict.fromkeys(self.nodes, 0)  # copies by node
        self.primaries = dict.fromkeys(self.nodes, 0)
        self.incoming: Counter[str] = Counter()  # recoveries by node
        self.outgoing: Counter[str] = Counter()
        self.wanted = 0  # copies in all
        self.relocating = 0
        self.starting = 0  # shards with a primary that does not serve yet

        self.leaderless: Keys = {}
        self.lacking: Keys = {}  # short of replicas that there are nodes for
        self.with_losses: Keys = {}
        # What has changed since a plan last looked at it:
        self.unrepaired: Keys = {}
        self.unchecked: Keys = {}  # whether its copies may stay where they are
        self.unbalanced: dict[str, None] = {}  # index uuids
        self.load_changed = True

        self._usage = usage
        self._follow(state)

    def following(self, state: ClusterState, settings: NodeSettings, usage: Mapping[str, DiskUsage]) -> "Layout":
        """The layout of a later state: this one brought up to date, unless something has changed for every shard."""
        if state.nodes != self.state.nodes or settings.raw != self.settings.raw:
            return Layout(state, settings, usage, self.since)
        if usage is not self._usage:
            self._remeasure(usage)
        self._follow(state)
        return self

    def policy(self, record: ShardRecord) -> IndexPolicy:
        return self.policies[record.index_uuid]

    def put(self, record: ShardRecord) -> None:
        key = f"{record.index_uuid}/{record.number}"
        if record is not self.shards[key]:
            self._replace(key, record)
            self.edited[key] = None

    def edits(self) -> list[ShardRecord]:
        """What has been `put`, with new terms first since writes are waiting for those."""
        stored = self.state.shards
        changed = [key for key in self.edited if self.shards[key] != stored.get(key)]
        changed.sort(key=lambda key: (key in stored and stored[key].term == self.shards[key].term, key not in stored))
        return [self.shards[key] for key in changed]

    def _follow(self, state: ClusterState) -> None:
        before, self.state = self.state, state
        stale, self.edited = self.edited, {}
        if state.indices is not before.indices:
            self._follow_indices({metadata.uuid: metadata for metadata in state.indices.values()})
        if state.shards is not before.shards:
            stale |= {key: None for key, record in state.shards.items() if record is not self.shards.get(key)}
        for key in stale:
            if known := self.shards.get(key):
                self._replace(key, state.shard(known.index_uuid, known.number))

    def _follow_indices(self, indices: dict[str, IndexMetadata]) -> None:
        for uuid, policy in list(self.policies.items()):
            metadata = indices.get(uuid)
            if metadata is not None and (metadata is policy.metadata or metadata.settings == policy.metadata.settings):
                policy.metadata = metadata
                continue
            for key in policy.keys:
                self._count(key, self.shards.pop(key), -1)
                for keys in (self.leaderless, self.lacking, self.with_losses, self.unrepaired, self.unchecked):
                    keys.pop(key, None)
            self.unbalanced.pop(uuid, None)
            self.load_changed = True
            del self.policies[uuid]
        for uuid, metadata in indices.items():
            if uuid not in self.policies:
                policy = self.policies[uuid] = IndexPolicy(metadata, self.settings, self.nodes)
                for number, key in enumerate(policy.keys):
                    self._replace(key, self.state.shard(uuid, number))

    def _replace(self, key: str, record: ShardRecord) -> None:
        old = self.shards.get(key)
        if record is old:
            return
        if old is not None:
            self._count(key, old, -1)
        self._count(key, record, +1)
        self.shards[key] = record
        self.unrepaired[key] = self.unchecked[key] = None
        self.load_changed = True
        placed = len(record.assigned) - bool(record.relocation)
        _include(self.leaderless, key, record.primary is None)
        _include(self.lacking, key, placed < min(self.policy(record).copies, len(self.nodes)))
        _include(self.with_losses, key, bool(record.losses))

    def _count(self, key: str, record: ShardRecord, change: int) -> None:
        policy, primary, relocation = self.policy(record), record.primary, record.relocation
        self.wanted += change * policy.copies
        for node in placement(record):
            if node in self.nodes:
                self.load[node] += change
                policy.held[node] += change
                self.disks.count(node, key, change)
        if primary is None:
            return
        self.starting += change * (not record.started)
        self.relocating += change * bool(relocation)
        if (leader := relocation.target if relocation and relocation.source == primary else primary) in self.nodes:
            self.primaries[leader] += change
        for node in record.assigned:
            if node != primary and node not in record.in_sync:
                self.incoming[node] += change
                self.outgoing[primary] += change

    def _remeasure(self, usage: Mapping[str, DiskUsage]) -> None:
        self._usage, self.disks = usage, Disks(usage, self.settings)
        for key, record in self.shards.items():
            for node in placement(record):
                self.disks.count(node, key, +1)
        self.unchecked = dict.fromkeys(self.shards)
        self.load_changed = True

    def _zones(self, attribute: str) -> set[str]:
        forced = self.settings.raw.get(f"cluster.routing.allocation.awareness.force.{attribute}.values", [])
        return {*listed(forced), *(zone for node in self.nodes.values() for zone in attribute_values(node, attribute))}


def _include(keys: Keys, key: str, belongs: bool) -> None:
    if belongs:
        keys[key] = None
    else:
        keys.pop(key, None)
