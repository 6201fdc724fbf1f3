"""`_cluster/allocation/explain`: why a copy is where it is, or nowhere."""

import time
from typing import Any

import msgspec

from tamis.api.elastic.cluster.shapes import describe_node, describe_vacancy
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import convert
from tamis.cluster.allocation import balance, rules
from tamis.cluster.allocation.commands import find_node
from tamis.cluster.allocation.layout import Layout
from tamis.cluster.allocation.rules import Copy, Rule
from tamis.cluster.copies import CopyStatus, copies_of
from tamis.cluster.records import NodeRecord
from tamis.cluster.shard_record import ShardRecord
from tamis.errors import IllegalArgumentError, IndexNotFoundError, NotFoundError, ValidationError
from tamis.node.node import Node
from tamis.node.reroute import current_layout
from tamis.node.security.access import needs

routes = Routes()

_WHICH = ("index", "shard", "primary", "current_node")
_VERDICTS = {
    "yes": "the shard can be allocated, and the master is about to do so",
    "throttled": "allocation is temporarily throttled: other recoveries must finish first",
    "no": "the shard may not be allocated to any of the nodes; see [node_allocation_decisions]",
    "allocation_delayed": "the node that held this copy has left, and [index.unassigned.node_left.delayed_timeout] "
    "has not run out",
    "awaiting_info": "a node that has not come back since the whole cluster stopped may hold a newer copy. Bring it "
    "back, or accept the risk: for this shard with [allocate_stale_primary], or for all with [gateway.lost_nodes]",
    "no_valid_shard_copy": "no node in the cluster holds an in-sync copy of this shard. Bring one back, or accept the "
    "loss of data with [allocate_stale_primary] or [allocate_empty_primary]",
}


class _Which(msgspec.Struct, forbid_unknown_fields=True):
    index: str | None = None
    shard: int | None = None
    primary: bool | None = None
    current_node: str | None = None


@routes.add(
    "GET POST",
    "/_cluster/allocation/explain",
    params=(*_WHICH, "include_disk_info", "include_yes_decisions", "master_timeout"),
    body=Body.OPTIONAL,
)
@needs(cluster="monitor")
async def explain(node: Node, request: Request) -> dict[str, Any]:
    which = convert({name: request.params[name] for name in _WHICH if name in request.params} | request.json(), _Which)
    layout = await current_layout(node)
    record, status = _first_unassigned(layout) if which == _Which() else _chosen(layout, which)
    reply = _Explainer(layout, record, status, request.flag("include_yes_decisions")).describe()
    if request.flag("include_disk_info"):
        reply["cluster_info"] = {"nodes": {name: _describe_disk(layout, name) for name in layout.nodes}}
    return reply


def _statuses(layout: Layout, record: ShardRecord) -> list[CopyStatus]:
    return copies_of(record, layout.policy(record).settings)


def _first_unassigned(layout: Layout) -> tuple[ShardRecord, CopyStatus]:
    for record in sorted(layout.shards.values(), key=lambda record: record.primary is not None):
        for status in _statuses(layout, record):
            if status.node is None:
                return record, status
    raise IllegalArgumentError(
        "There are no unassigned shards in this cluster. "
        "Specify [index], [shard] and [primary] to explain the allocation of an assigned one."
    )


def _chosen(layout: Layout, which: _Which) -> tuple[ShardRecord, CopyStatus]:
    if which.index is None or which.shard is None or which.primary is None:
        raise ValidationError("index, shard and primary must all be specified")
    if (metadata := layout.state.indices.get(which.index)) is None:
        raise IndexNotFoundError(which.index)
    if (record := layout.shards.get(f"{metadata.uuid}/{which.shard}")) is None:
        raise NotFoundError(f"no such shard [{which.index}][{which.shard}]")
    holder = which.current_node and find_node(layout, which.current_node).id
    found = [s for s in _statuses(layout, record) if s.primary == which.primary and holder in (None, s.node)]
    if not found:
        raise IllegalArgumentError(f"unable to find such a copy of [{which.index}][{which.shard}]")
    return record, min(found, key=lambda status: status.node is not None)


def _describe_disk(layout: Layout, node: str) -> dict[str, Any]:
    described: dict[str, Any] = {"node_name": layout.nodes[node].name}
    if disk := layout.disks.usage.get(node):
        space = {"total_bytes": disk.total, "used_bytes": disk.total - disk.free, "free_bytes": disk.free}
        described |= {"least_available": space, "most_available": space}
    return described


class _Explainer:
    def __init__(self, layout: Layout, record: ShardRecord, status: CopyStatus, with_yes: bool) -> None:
        self._layout = layout
        self._status = status
        self._copy = Copy(record, layout.policy(record), status.primary, status.node)
        self._with_yes = with_yes

    def describe(self) -> dict[str, Any]:
        status = self._status
        described: dict[str, Any] = {
            "index": self._copy.policy.metadata.name,
            "shard": status.number,
            "primary": status.primary,
            "current_state": status.state.lower(),
        }
        if status.vacancy:
            return described | {"unassigned_info": describe_vacancy(status.vacancy), **self._unassigned()}
        holder = self._layout.nodes.get(status.node or "")
        described["current_node"] = {"id": status.node, **(describe_node(holder) if holder else {})}
        if holder is None or status.state != "STARTED":
            return described | {"explanation": "the shard is on its way; wait until that has completed"}
        return described | self._started(holder)

    def _unassigned(self) -> dict[str, Any]:
        layout, record = self._layout, self._copy.record
        is_promotion = self._copy.is_primary and bool(record.in_sync)
        binding: dict[str, Rule] = rules.ARRIVING
        if is_promotion:
            binding = {"valid_shard_copy": _holds_valid_copy, "max_retry": rules.max_retry}
        if self._copy.is_primary:
            binding = {"absent_nodes": _awaits_nobody, **binding}
        else:
            binding = {"replica_after_primary_active": _has_primary, **binding}
        nodes = self._node_decisions(binding)
        verdict = _best(nodes)
        away = (node for node in record.losses if node not in layout.nodes)
        delay = max((rules.awaited_until(layout, record, node) - time.time() for node in away), default=0)
        if is_promotion and layout.nodes.keys().isdisjoint(record.in_sync):
            verdict = "no_valid_shard_copy"
        elif self._copy.is_primary and rules.absentees(layout, record):
            verdict = "awaiting_info"
        elif verdict != "no" and delay > 0 and not self._copy.is_primary:
            verdict = "allocation_delayed"
        return {"can_allocate": verdict, "allocate_explanation": _VERDICTS[verdict], "node_allocation_decisions": nodes}

    def _started(self, holder: NodeRecord) -> dict[str, Any]:
        layout, copy = self._layout, self._copy
        nodes = self._node_decisions(rules.ARRIVING)
        if rules.refusal(rules.STAYING, layout, copy, holder):
            return {
                "can_remain_on_current_node": "no",
                "can_remain_decisions": self._decisions(rules.STAYING, holder),
                "can_move_to_other_node": _best(nodes),
                "move_explanation": f"the shard may not remain on its node, and {_VERDICTS[_best(nodes)]}",
                "node_allocation_decisions": nodes,
            }
        for node in nodes:
            if node["node_decision"] != "no" and not balance.improves(layout, copy.policy, holder.id, node["node_id"]):
                node["node_decision"] = "worse_balance"
        hindrance = balance.why_not_now(layout)
        if not balance.may_rebalance(copy):
            hindrance = f"the setting [routing.rebalance.enable={copy.policy.rebalance}] forbids it"
        outlook = "no node may take the shard and improve the balance" if _best(nodes) == "no" else "it may move"
        return {
            "can_remain_on_current_node": "yes",
            "can_rebalance_cluster": "no" if hindrance else "yes",
            "can_rebalance_to_other_node": "no" if hindrance else _best(nodes),
            "rebalance_explanation": hindrance or outlook,
            "node_allocation_decisions": nodes,
        }

    def _node_decisions(self, binding: dict[str, Rule]) -> list[dict[str, Any]]:
        layout, copy = self._layout, self._copy
        described = []
        for rank, node in enumerate(map(layout.nodes.__getitem__, balance.lightest_first(layout, copy.policy)), 1):
            if node.id != copy.source:
                verdict = "throttled" if rules.throttling(layout, copy, node) else "yes"
                described.append(
                    {
                        "node_id": node.id,
                        "node_name": node.name,
                        "transport_address": node.transport_address,
                        "node_attributes": node.attributes,
                        "node_decision": "no" if rules.refusal(binding, layout, copy, node) else verdict,
                        "weight_ranking": rank,
                        "deciders": self._decisions({**binding, "throttling": rules.throttling}, node),
                    }
                )
        return described

    def _decisions(self, binding: dict[str, Rule], node: NodeRecord) -> list[dict[str, str]]:
        decisions = []
        for name, rule in binding.items():
            if reason := rule(self._layout, self._copy, node):
                decision = "THROTTLE" if rule is rules.throttling else "NO"
                decisions.append({"decider": name, "decision": decision, "explanation": reason})
            elif self._with_yes:
                decisions.append({"decider": name, "decision": "YES", "explanation": "this rule allows it"})
        return decisions


def _best(nodes: list[dict[str, Any]]) -> str:
    verdicts = {node["node_decision"] for node in nodes}
    return next((verdict for verdict in ("yes", "throttled") if verdict in verdicts), "no")


def _holds_valid_copy(_layout: Layout, copy: Copy, node: NodeRecord) -> str | None:
    return None if node.id in copy.record.in_sync else "this node holds no in-sync copy of the shard"


def _awaits_nobody(layout: Layout, copy: Copy, _node: NodeRecord) -> str | None:
    absent = rules.absentees(layout, copy.record)
    return f"the absent nodes [{','.join(absent)}] may hold a newer copy" if absent else None


def _has_primary(_layout: Layout, copy: Copy, _node: NodeRecord) -> str | None:
    return None if copy.record.started else "primary shard for this replica is not yet active"
