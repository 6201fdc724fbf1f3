"""`_nodes/stats`."""

from collections.abc import Sequence

from tamis.api.elastic.messages import Request
from tamis.api.elastic.monitoring import shapes
from tamis.api.elastic.nodes import node_identity, read_timeout, survey_header
from tamis.api.elastic.router import Routes
from tamis.errors import IllegalArgumentError
from tamis.node.monitoring.figures import Figures
from tamis.node.monitoring.nodes import INDICES, SECTIONS, Inquiry, NodeReport, measure_node
from tamis.node.monitoring.shards import by_index, total_of
from tamis.node.monitoring.survey import ask_nodes
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

_UNMEASURED = ("script", "script_cache", "adaptive_selection", "repositories", "allocations")


@routes.add(
    "GET",
    *(
        f"/_nodes{nodes}/stats{metrics}"
        for nodes in ("", "/{nodes}")
        for metrics in ("", "/{metric}", "/{metric}/{index_metric}")
    ),
    params=(*shapes.DETAIL_PARAMS, "timeout"),
)
@needs(cluster="monitor")
async def node_stats(node: Node, request: Request) -> Figures:
    level = request.value("level", values.choice("node", "indices", "shards"), "node")
    sections = shapes.read_sections(request, "metric", SECTIONS, _UNMEASURED)
    index_sections = shapes.read_index_sections(request, "index_metric")
    if (index_metrics := request.path.get("index_metric")) and INDICES not in sections:
        raise IllegalArgumentError(
            f"request [{request.url_path}] contains index metrics [{index_metrics}] but indices stats not requested"
        )
    inquiry = Inquiry(sections, shapes.read_detail(request), lists_copies=level != "node")
    survey = await ask_nodes(node, request.names("nodes"), measure_node, inquiry, read_timeout(request))
    nodes = {}
    for record, report in survey.answered:
        nodes[record.id] = {"timestamp": report.timestamp, **node_identity(record), **report.figures}
        if INDICES in sections:
            nodes[record.id][INDICES] = await node.pools.management.run(_indices, node, report, index_sections, level)
    return shapes.readable(request, survey_header(node, survey) | {"nodes": nodes})


def _indices(node: Node, report: NodeReport, sections: Sequence[str], level: str) -> Figures:
    shown, copies_by_index = shapes.only(sections, report.figures[INDICES]), by_index(report.copies)
    if level == "indices":
        shown[level] = {name: shapes.only(sections, total_of(copies)) for name, copies in copies_by_index.items()}
    elif level == "shards":
        shown[level] = {
            name: [{str(copy.number): shapes.describe_copy(node, copy, sections)} for copy in copies]
            for name, copies in copies_by_index.items()
        }
    return shown
