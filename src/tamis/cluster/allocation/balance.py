"""What even means: first each index spread over the nodes, then all copies together.

A move is made only if it lowers the sum of squares of the index's copies by node or, leaving that, of all copies by
node. Neither can fall for ever, so no copy goes back and forth. Where no rule stands in the way, the nodes end within
one copy of each other, for each index and in all.
"""

from collections.abc import Iterator

from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.policy import IndexPolicy
from tamis.cluster.allocation.rules import Copy


def lightest_first(layout: Layout, policy: IndexPolicy) -> list[str]:
    """Primaries break ties, since they do the indexing."""
    weights = zip(policy.held.values(), layout.load.values(), layout.primaries.values(), layout.nodes, strict=True)
    return [weight[-1] for weight in sorted(weights)]


def has_its_share(layout: Layout, policy: IndexPolicy, node: str) -> bool:
    """Whether one more copy of the index would only have to leave again."""
    nodes = len(layout.nodes) - len(policy.barred)
    of_index = policy.held[node] * nodes >= len(policy.keys) * policy.copies
    return of_index or layout.load[node] * len(layout.nodes) >= layout.wanted


def improves(layout: Layout, policy: IndexPolicy, source: str, target: str) -> bool:
    return (policy.held[source] - policy.held[target], layout.load[source] - layout.load[target]) > (1, 1)


def why_not_now(layout: Layout) -> str | None:
    """Counts mislead while copies are missing, so by default nothing moves until they are back."""
    mode = layout.settings.allow_rebalance
    without_primary = layout.leaderless or layout.starting
    without_replica = layout.lacking or layout.incoming.total() > layout.relocating
    if (mode != "always" and without_primary) or (mode == "indices_all_active" and without_replica):
        return f"the cluster has inactive shards, and [cluster.routing.allocation.allow_rebalance] is [{mode}]"
    if 0 <= (limit := layout.settings.concurrent_rebalance) <= layout.relocating:
        return f"reached the limit of concurrently rebalancing shards [{limit}]"
    return None


def may_rebalance(copy: Copy) -> bool:
    return copy.policy.rebalance in ("all", "primaries" if copy.is_primary else "replicas")


def improving_moves(layout: Layout, policy: IndexPolicy) -> Iterator[tuple[Copy, str]]:
    """Copies of the index with a better node for each, the greatest gain first."""
    ranked = [node for node in lightest_first(layout, policy) if node not in policy.barred]
    for target in ranked:
        for source in reversed(ranked):
            if not improves(layout, policy, source, target):
                break
            records = (layout.shards[key] for key in policy.keys)
            copies = [Copy(r, policy, r.primary == source, source) for r in records if source in r.active]
            wants_primary = layout.primaries[source] > layout.primaries[target] + 1
            copies.sort(key=lambda copy: copy.is_primary != wants_primary)
            yield from ((copy, target) for copy in copies if may_rebalance(copy))
