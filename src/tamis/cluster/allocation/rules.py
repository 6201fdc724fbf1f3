"""The rules for where a copy may be. Each gives the reason why it refuses a node, or None."""

import math
from collections.abc import Callable
from typing import NamedTuple

from tamis.cluster.allocation.disks import FLOOD_STAGE, HIGH, LOW
from tamis.cluster.allocation.layout import Layout, placement
from tamis.cluster.allocation.policy import IndexPolicy, attribute_values
from tamis.cluster.index_parts import ResizeSource
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import Cause, Loss, ShardRecord
from tamis.settings.values import format_byte_size

FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 5.0


class Copy(NamedTuple):
    """One copy of a shard, to be placed or moved."""

    record: ShardRecord
    policy: IndexPolicy
    is_primary: bool
    source: str | None = None  # where it is now


Rule = Callable[[Layout, Copy, NodeRecord], str | None]


def same_shard(_layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    return "a copy of this shard is already allocated to this node" if node.id in copy.record.assigned else None


def node_filter(_layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    return copy.policy.barred.get(node.id)


def awareness(layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    for attribute, zones in layout.zones.items():
        zone = attribute_values(node, attribute)
        if not zone:
            return f"node does not contain the awareness attribute [{attribute}]"
        others = (layout.nodes.get(other) for other in placement(copy.record) if other != copy.source)
        there = 1 + sum(other is not None and attribute_values(other, attribute) == zone for other in others)
        most = math.ceil(copy.policy.copies / len(zones))
        if there > most:
            return (
                f"there are [{copy.policy.copies}] copies of this shard and [{len(zones)}] values for attribute "
                f"[{attribute}], so at most [{most}] may be on nodes with [node.attr.{attribute}: {zone[0]}]"
            )
    return None


def shards_limit(layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    added = node.id != copy.source
    for scope, limit, held in (
        ("index", copy.policy.settings.total_shards_per_node, copy.policy.held[node.id]),
        ("cluster", layout.settings.total_shards_per_node, layout.load[node.id]),
    ):
        if 0 < limit < held + added:
            setting = f"{scope}.routing.allocation.total_shards_per_node={limit}"
            return f"too many shards [{held}] allocated to this node, {scope} setting [{setting}]"
    return None


def disk_threshold(layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    """A copy stays, or returns to its files, up to the high watermark, but goes elsewhere only below the low one."""
    disks, record = layout.disks, copy.record
    if node.id not in disks.usage:
        return None
    if node.id == copy.source or node.id in record.losses:
        limits = [(HIGH, 0)]
    elif not record.in_sync:
        limits = [(FLOOD_STAGE, 0)]
    else:
        limits = [(LOW, 0), (HIGH, disks.sizes.get(f"{record.index_uuid}/{record.number}", 0))]
    for watermark, added in limits:
        if disks.will_exceed(node.id, watermark, added):
            free = format_byte_size(disks.usage[node.id].free)
            return f"with this shard the node is above the watermark {disks.describe(watermark)}; it has [{free}] free"
    return None


def resize(layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    if isinstance(source := copy.record.source, ResizeSource):
        for number in source.checkpoints:
            if node.id not in layout.state.shard(source.index_uuid, number).active:
                return (
                    f"this shard starts from the files of [{source.index}][{number}], which is not active on this node"
                )
    return None


def enable(_layout: Layout, copy: Copy, _node: NodeRecord) -> str | None:
    mode = copy.policy.allocation
    allowed = {"all": True, "primaries": copy.is_primary, "new_primaries": not copy.record.in_sync, "none": False}
    return None if allowed[mode] else f"this allocation is forbidden by the setting [routing.allocation.enable={mode}]"


def max_retry(_layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    loss = failure_on(node, copy.record)
    if loss is None or loss.cause is not Cause.ALLOCATION_FAILED or loss.failures < copy.policy.settings.max_retries:
        return None
    return (
        f"the shard has failed [{loss.failures}] times on this node, which is [index.allocation.max_retries]; "
        f"call [POST /_cluster/reroute?retry_failed] to try again: {loss.details}"
    )


def throttling(layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    """Only for now. A new primary recovers from nobody, so it never waits."""
    if (primary := copy.record.primary) is None:
        return None
    if layout.incoming[node.id] >= (limit := layout.settings.incoming_recoveries):
        return f"reached the limit of incoming shard recoveries [{limit}]"
    if layout.outgoing[primary] >= (limit := layout.settings.outgoing_recoveries):
        return f"reached the limit of outgoing shard recoveries [{limit}] on the node that holds the primary"
    return None


# By Elasticsearch's names for them.
STAYING: dict[str, Rule] = {
    "filter": node_filter,
    "awareness": awareness,
    "shards_limit": shards_limit,
    "disk_threshold": disk_threshold,
}
ARRIVING: dict[str, Rule] = {
    "same_shard": same_shard,
    "enable": enable,
    "max_retry": max_retry,
    "resize": resize,
    **STAYING,
}


def refusal(rules: dict[str, Rule], layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    for rule in rules.values():
        if reason := rule(layout, copy, node):
            return reason
    return None


def absentees(layout: Layout, record: ShardRecord) -> list[str]:
    """For a shard without a primary, the nodes that may have led it after all that the cluster knows of."""
    if record.assigned or not layout.state.absences:
        return []
    unfinished = (n for n, loss in record.losses.items() if loss.cause is Cause.PRIMARY_FAILED or not record.in_sync)
    return sorted(layout.state.absences.keys() & {*record.in_sync, *unfinished})


def failure_on(node: NodeRecord, record: ShardRecord) -> Loss | None:
    """A node that has restarted is given a fresh chance."""
    loss = record.losses.get(node.id)
    return loss if loss is not None and loss.failures and loss.is_of(node) else None


def retry_time(node: NodeRecord, record: ShardRecord) -> float:
    loss = failure_on(node, record)
    if loss is None:
        return -math.inf
    return loss.at + min(FIRST_RETRY_SECONDS * (1 << min(loss.failures - 1, 10)), LAST_RETRY_SECONDS)


def awaited_until(layout: Layout, record: ShardRecord, node: str) -> float:
    """How long a copy that left with its node is waited for, rather than built again elsewhere."""
    return max(record.losses[node].at, layout.since) + layout.policy(record).settings.delayed_timeout
