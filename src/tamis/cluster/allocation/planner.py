"""Plans the next changes to the shards' records, the most urgent kind first."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from tamis.cluster.allocation import balance, rules
from tamis.cluster.allocation.disks import HIGH
from tamis.cluster.allocation.layout import Keys, Layout, placement
from tamis.cluster.allocation.rules import ARRIVING, STAYING, Copy, refusal
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import Cause, ShardRecord

FAILURE_MEMORY_SECONDS = 600.0  # how long a shard that has all its copies keeps away from a node that failed it


class Plan(NamedTuple):
    records: list[ShardRecord]
    next_due: float  # when the same state would give another plan, as a delay runs out


def plan(layout: Layout, now: float) -> Plan:
    planner = _Planner(layout, now)
    planner.repair()
    planner.appoint_primaries()
    planner.add_replicas()
    planner.evacuate()
    planner.rebalance()
    planner.forget_losses()
    return Plan(layout.edits(), planner.next_due)


def repair(layout: Layout, now: float) -> None:
    _Planner(layout, now).repair()


def moved(layout: Layout, copy: Copy, target: NodeRecord) -> ShardRecord:
    """The record with the copy on its way to `target`."""
    record = copy.record
    if record.primary is None:
        return record.promoting(target)
    return record.with_replica(target, layout.nodes[record.primary], replacing=copy.source)


class _Planner:
    def __init__(self, layout: Layout, now: float) -> None:
        self._layout = layout
        self._nodes = layout.nodes
        self._now = now
        self.next_due = math.inf

    def repair(self) -> None:
        """Drops the copies that are dead, have been replaced or are one too many."""
        layout = self._layout
        for key in list(layout.unrepaired):
            layout.put(self._without_dead_copies(layout.shards[key]))
            layout.put(self._after_relocation(layout.shards[key]))
            while (surplus := self._surplus_copy(layout.shards[key])) is not None:
                layout.put(layout.shards[key].without_copy(surplus))
        layout.unrepaired.clear()

    def appoint_primaries(self) -> None:
        layout = self._layout
        for key in self._by_urgency(layout.leaderless):
            record = layout.shards[key]
            copy = Copy(record, layout.policy(record), is_primary=True)
            node = self._successor(copy) if record.in_sync else self._best_node(copy)
            if node is not None and not rules.absentees(layout, record):
                layout.put(record.promoting(node))
            else:
                layout.edited[key] = None  # a new shard without a node gets its record too, which turns it red

    def add_replicas(self) -> None:
        layout = self._layout
        for key in self._recoverable(self._by_urgency(layout.lacking)):
            while key in layout.lacking:
                record = layout.shards[key]
                copy = Copy(record, layout.policy(record), is_primary=False)
                if (node := self._node_for_replica(copy)) is None:
                    break
                layout.put(moved(layout, copy, node))

    def evacuate(self) -> None:
        """Moves the copies that a rule no longer lets stay."""
        layout = self._layout
        for key in self._recoverable(list(layout.unchecked)):
            record = layout.shards[key]
            has_nowhere_to_go = record.relocation or len(record.assigned) == len(self._nodes)
            misplaced = [] if has_nowhere_to_go else [copy for copy in self._copies(record) if self._must_leave(copy)]
            if not misplaced:
                del layout.unchecked[key]
            for copy in misplaced:
                if copy.source in record.active and (node := self._best_node(copy)) is not None:
                    layout.put(moved(layout, copy, node))
                    break

    def rebalance(self) -> None:
        """Sweeps over the indices, a stretch with each plan, until a whole sweep has seen no copy move."""
        layout = self._layout
        if len(self._nodes) < 2:
            return
        for _ in range(2):  # the rest of one sweep, then perhaps a new one
            if not layout.unbalanced and layout.load_changed:
                layout.unbalanced, layout.load_changed = dict.fromkeys(layout.policies), False
            for uuid in list(layout.unbalanced):
                if not self._even_out(uuid):
                    return
                del layout.unbalanced[uuid]

    def forget_losses(self) -> None:
        """Lets nodes delete their old files of shards that have all their copies again."""
        layout = self._layout
        for key in [key for key in layout.with_losses if key not in layout.lacking]:
            record = layout.shards[key]
            if len(record.active) == len(record.assigned) >= layout.policy(record).copies:
                kept = {node: loss for node, loss in record.losses.items() if self._still_matters(record, node)}
                if kept != record.losses:
                    layout.put(record.with_losses(kept))

    # Repairs

    def _without_dead_copies(self, record: ShardRecord) -> ShardRecord:
        # The primary goes first: replicas that died with it have missed no write, and stay in sync.
        dead = [n for n in record.assigned if n not in self._nodes or not record.is_assigned_to(self._nodes[n])]
        for node in sorted(dead, key=lambda node: node != record.primary):
            cause = Cause.NODE_RESTARTING if node in self._nodes else Cause.NODE_LEFT
            record = record.losing(node, cause, f"node_left [{node}]", self._now)
        return record

    def _after_relocation(self, record: ShardRecord) -> ShardRecord:
        relocation = record.relocation
        if relocation is None or relocation.target not in record.active:
            return record
        if relocation.source == record.primary:
            record = record.promoting(self._nodes[relocation.target])
        return record.without_copy(relocation.source)

    def _surplus_copy(self, record: ShardRecord) -> str | None:
        policy = self._layout.policy(record)
        if len(record.assigned) <= policy.copies or not record.started or record.relocation:
            return None
        ranked = balance.lightest_first(self._layout, policy)
        replicas = {copy.source: copy for copy in self._copies(record) if not copy.is_primary}
        return max(
            (node for node in reversed(ranked) if node in replicas),
            key=lambda node: (node not in record.in_sync, self._must_leave(replicas[node])),
        )

    # Choices of a node

    def _successor(self, copy: Copy) -> NodeRecord | None:
        """An in-sync copy, preferably one that is open. Where the data is overrides where the rules would have it."""
        layout, record = self._layout, copy.record
        present = (self._nodes[node] for node in record.in_sync if node in self._nodes)
        usable = [node for node in present if not rules.max_retry(layout, copy, node) and self._has_rested(node, copy)]
        return min(usable, key=lambda node: (node.id not in record.assigned, layout.primaries[node.id]), default=None)

    def _node_for_replica(self, copy: Copy) -> NodeRecord | None:
        """A node that still has files of the shard if there is one; another only for copies that nobody awaits."""
        layout, record = self._layout, copy.record
        awaited = 0
        for former, loss in record.losses.items():
            node = self._nodes.get(former)
            if node is None:
                awaited += self._is_before(rules.awaited_until(layout, record, former))
            elif loss.cause is not Cause.ALLOCATION_FAILED and loss.failures < copy.policy.settings.max_retries:
                if refusal(ARRIVING, layout, copy, node):
                    continue
                if self._has_rested(node, copy) and not rules.throttling(layout, copy, node):
                    return node
                awaited += 1
        return self._best_node(copy) if len(placement(record)) + awaited < copy.policy.copies else None

    def _best_node(self, copy: Copy) -> NodeRecord | None:
        layout = self._layout
        ranked = balance.lightest_first(layout, copy.policy)
        if copy.record.losses or layout.disks.usage:
            ranked.sort(key=lambda node: (node in copy.record.losses, layout.disks.will_exceed(node, HIGH)))
        better_is_busy = False
        for node in map(self._nodes.__getitem__, ranked):
            if refusal(ARRIVING, layout, copy, node) or not self._has_rested(node, copy):
                continue
            if rules.throttling(layout, copy, node):
                better_is_busy = True
            elif not better_is_busy or not balance.has_its_share(layout, copy.policy, node.id):
                return node
        return None

    def _even_out(self, uuid: str) -> bool:
        """Returns whether the index is done with, rather than held up by a limit."""
        layout = self._layout
        while not balance.why_not_now(layout):
            held_up = False
            for copy, target in balance.improving_moves(layout, layout.policies[uuid]):
                node = self._nodes[target]
                if copy.record.relocation or refusal(ARRIVING, layout, copy, node):
                    continue
                if not rules.throttling(layout, copy, node) and self._has_rested(node, copy):
                    layout.put(moved(layout, copy, node))
                    break
                held_up = True
            else:
                return not held_up
        return False

    # Small questions

    def _by_urgency(self, keys: Keys) -> list[str]:
        shards, policies = self._layout.shards, self._layout.policies
        return sorted(keys, key=lambda key: policies[shards[key].index_uuid].urgency)

    def _recoverable(self, keys: list[str]) -> Iterable[str]:
        """Those whose primary could be the source of one more recovery, for as long as some node could take it."""
        layout, settings = self._layout, self._layout.settings
        for key in keys:
            record = layout.shards[key]
            if record.primary and record.started and layout.outgoing[record.primary] < settings.outgoing_recoveries:
                if all(layout.incoming[node] >= settings.incoming_recoveries for node in self._nodes):
                    return
                yield key

    def _copies(self, record: ShardRecord) -> list[Copy]:
        policy = self._layout.policy(record)
        return [Copy(record, policy, node == record.primary, node) for node in record.assigned]

    def _must_leave(self, copy: Copy) -> bool:
        assert copy.source is not None
        return refusal(STAYING, self._layout, copy, self._nodes[copy.source]) is not None

    def _has_rested(self, node: NodeRecord, copy: Copy) -> bool:
        return not copy.record.losses or not self._is_before(rules.retry_time(node, copy.record))

    def _still_matters(self, record: ShardRecord, node: str) -> bool:
        if node not in self._nodes:
            return self._is_before(rules.awaited_until(self._layout, record, node))
        failure = rules.failure_on(self._nodes[node], record)
        return failure is not None and self._is_before(failure.at + FAILURE_MEMORY_SECONDS)

    def _is_before(self, due: float) -> bool:
        """If so, notes that another plan is needed then."""
        if self._now < due:
            self.next_due = min(self.next_due, due)
        return self._now < due
