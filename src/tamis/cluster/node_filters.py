"""Elasticsearch's node filters, such as `_local`, `node-*`, `data:true` and `zone:east`."""

from collections.abc import Sequence

from tamis.cluster.records import NodeRecord
from tamis.cluster.state import ClusterState
from tamis.wildcards import matches

_ROLES = ("master", "data", "ingest", "voting_only", "ml", "coordinating_only")


def select_nodes(state: ClusterState, own_id: str, filters: Sequence[str]) -> list[NodeRecord]:
    """Filters apply in turn. Each adds the nodes that it matches, but for `<role>:false`, which removes that role's."""
    special = {"_local": own_id, "_master": state.master}
    chosen: dict[str, NodeRecord] = {}
    for text in filters or ["_all"]:
        role, _, value = text.partition(":")
        if role in _ROLES and value in ("true", "false"):
            found = {node.id: node for node in state.nodes.values() if role in (node.roles or ["coordinating_only"])}
        else:
            found = {node.id: node for node in state.nodes.values() if node.id == special.get(text) or _is(node, text)}
        if role in _ROLES and value == "false":
            chosen = {node_id: node for node_id, node in chosen.items() if node_id not in found}
        else:
            chosen |= found
    return list(chosen.values())


def _is(node: NodeRecord, text: str) -> bool:
    name, colon, value = text.partition(":")
    if text in ("_all", node.id) or matches(text, node.name) or matches(text, node.host):
        return True
    return bool(colon) and any(matches(name, key) and matches(value, held) for key, held in node.attributes.items())
