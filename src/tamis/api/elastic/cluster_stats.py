"""`_cluster/stats`: totals over all indices and nodes. A figure that Tamis does not measure is left out."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.nodes import nodes_header
from tamis.api.elastic.router import Routes
from tamis.api.elastic.stats import copies_by_index, humanized, total_figures
from tamis.cluster.node_filters import select_nodes
from tamis.mapping.fields import TextField
from tamis.node import broadcast
from tamis.node.health import index_health, worst
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

_COMPONENT_KINDS = ("char_filter", "tokenizer", "filter", "analyzer")
_ANALYZER_PARAMETERS = ("analyzer", "search_analyzer", "search_quote_analyzer")


@routes.add("GET", "/_cluster/stats", "/_cluster/stats/nodes/{nodes}")
@needs(cluster="monitor")
async def cluster_stats(node: Node, request: Request) -> dict[str, Any]:
    state, indices = node.cluster.state, list(node.indices.values())
    chosen = select_nodes(state, node.id, request.names("nodes"))
    status = worst(shard for index in indices for shard in index_health(node, index))
    outcome = await broadcast.stats(node, request.context, indices)
    holders = {record.id for record in chosen}
    copies = [copy for copy in chain(*copies_by_index(node, indices, outcome).values()) if copy.holder in holders]
    primaries = [copy.stats for copy in copies if copy.is_primary]
    figures = total_figures([copy.stats for copy in copies]) | {"docs": total_figures(primaries)["docs"]}
    shown = humanized if request.flag("human") else dict
    replication = len(copies) / len(primaries) - 1 if primaries else 0.0
    return nodes_header(node, len(chosen), {}) | {
        "cluster_uuid": state.identity.uuid,
        "timestamp": time.time_ns() // 1_000_000,
        "status": status.name.lower(),
        "indices": {
            "count": len(indices),
            "shards": {"total": len(copies), "primaries": len(primaries), "replication": replication},
            **{section: shown(figures[section]) for section in ("docs", "store", "segments")},
            "mappings": {"field_types": _usage(_field_types(index) for index in indices)},
            "analysis": _analysis_usage(indices),
        },
        "nodes": {
            "count": {"total": len(chosen), "coordinating_only": sum(not record.roles for record in chosen)}
            | Counter(role for record in chosen for role in sorted(record.roles)),
            "versions": [node.settings.reported_version],
        },
    }


def _usage(names_by_index: Iterable[Iterable[str]]) -> list[dict[str, Any]]:
    counts, index_counts = Counter[str](), Counter[str]()
    for names in map(Counter, names_by_index):
        counts.update(names)
        index_counts.update(names.keys())
    return [{"name": name, "count": counts[name], "index_count": index_counts[name]} for name in sorted(counts)]


def _field_types(index: Index) -> Iterator[str]:
    return (field.type for field in index.mapping.fields.values())


def _analysis_usage(indices: Sequence[Index]) -> dict[str, Any]:
    usage = {}
    for kind in _COMPONENT_KINDS:
        definitions = (index.settings.analysis.get(kind, {}).values() for index in indices)
        usage[f"{kind}_types"] = _usage((each.get("type", "custom") for each in own) for own in definitions)
        usage[f"built_in_{kind}s"] = _usage(_built_in_names(index, kind) for index in indices)
    return usage


def _built_in_names(index: Index, kind: str) -> Iterator[str]:
    """Those that the index uses without defining them."""
    analysis = index.settings.analysis
    if kind == "analyzer":
        fields = (field.to_dict() for field in index.mapping.fields.values() if isinstance(field, TextField))
        references = [field.get(parameter, []) for field in fields for parameter in _ANALYZER_PARAMETERS]
    else:
        references = [analyzer.get(kind, []) for analyzer in analysis.get("analyzer", {}).values()]
    names = chain(*(values.comma_list(each) if isinstance(each, str) else each for each in references))
    return (name for name in names if name not in analysis.get(kind, {}))
