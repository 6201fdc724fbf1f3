"""What the master changes besides the placement of shards: indices' settings, and the remains of deleted indices."""

from collections.abc import Iterator

from tamis.cluster.allocation.disks import FLOOD_STAGE, HIGH
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.policy import IndexPolicy, with_setting
from tamis.cluster.records import IndexMetadata, Record
from tamis.settings import IndexSettings

GRAVEYARD_SIZE = 500


def changed_indices(layout: Layout, disks_are_fresh: bool) -> Iterator[IndexMetadata]:
    """Those whose replicas expand or shrink with the nodes, or that a full disk blocks or no longer does."""
    for policy in layout.policies.values():
        metadata = policy.expanded()
        if disks_are_fresh and (blocked := _is_flooded(layout, policy)) != policy.settings.read_only_allow_delete:
            metadata = with_setting(metadata, IndexSettings.read_only_allow_delete.name, "true" if blocked else None)
        if metadata is not policy.metadata:
            yield metadata


def remains(layout: Layout) -> list[Record]:
    """The records of deleted indices' shards, then old tombstones that no absent node has yet to see."""
    state = layout.state
    orphans = (state.shards[key] for key in state.shards.keys() - layout.shards.keys())
    shards: list[Record] = [record for record in orphans if record.index_uuid in state.tombstones]
    if shards or len(state.tombstones) <= GRAVEYARD_SIZE:
        return shards
    oldest = sorted(state.tombstones.values(), key=lambda tombstone: state.revisions[tombstone.key])[:-GRAVEYARD_SIZE]
    return [tombstone for tombstone in oldest if state.nodes.keys() >= set(tombstone.holders)]


def _is_flooded(layout: Layout, policy: IndexPolicy) -> bool:
    """A block that began at the flood stage ends only below the high watermark."""
    disks, holders = layout.disks, [node for node, held in policy.held.items() if held]
    if not policy.settings.read_only_allow_delete:
        return any(disks.exceeds(node, FLOOD_STAGE) for node in holders)
    is_watched = layout.settings.disk_threshold_enabled
    return any(disks.exceeds(node, HIGH) or (is_watched and node not in disks.usage) for node in holders)
