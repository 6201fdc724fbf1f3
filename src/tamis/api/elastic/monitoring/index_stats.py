"""`_stats`."""

from collections.abc import Collection

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.monitoring import shapes
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import shards_header
from tamis.node.health import index_health, worst
from tamis.node.index import Index
from tamis.node.monitoring.figures import Figures
from tamis.node.monitoring.shards import CopyReport, by_index, measure_copies, total_of
from tamis.node.names import DEFAULT_OPTIONS, OPEN_OR_CLOSED
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()


@routes.add(
    "GET",
    "/_stats",
    "/_stats/{metric}",
    "/{index}/_stats",
    "/{index}/_stats/{metric}",
    params=(*INDEX_OPTIONS, *shapes.DETAIL_PARAMS, "forbid_closed_indices"),
)
@needs(index="monitor")
async def index_stats(node: Node, request: Request) -> Figures:
    level = request.value("level", values.choice("cluster", "indices", "shards"), "indices")
    sections = shapes.read_index_sections(request, "metric")
    options = DEFAULT_OPTIONS if request.flag("forbid_closed_indices", True) else OPEN_OR_CLOSED
    indices = node.resolve(request.names("index"), request.index_options(options))
    outcome = await measure_copies(node, request.context, indices, shapes.read_detail(request))
    healths = {index: worst(index_health(node, index)).name.lower() for index in indices}
    copies_by_index = by_index(outcome.answers.values())

    def summary(copies: Collection[CopyReport]) -> Figures:
        primaries = total_of(copy for copy in copies if copy.is_primary)
        return {"primaries": shapes.only(sections, primaries), "total": shapes.only(sections, total_of(copies))}

    def describe(index: Index) -> Figures:
        copies = copies_by_index.get(index.name, [])
        status = "close" if index.metadata.is_closed else "open"
        described = {"uuid": index.uuid, "health": healths[index], "status": status, **summary(copies)}
        if level == "shards":
            shards = described["shards"] = {}
            for copy in copies:
                shards.setdefault(str(copy.number), []).append(shapes.describe_copy(node, copy, sections))
        return described

    def whole_reply() -> Figures:
        reply = {"_shards": shards_header(outcome), "_all": summary(outcome.answers.values())}
        if level != "cluster":
            reply["indices"] = {index.name: describe(index) for index in indices}
        return shapes.readable(request, reply)

    return await node.pools.management.run(whole_reply)  # thousands of shards take a while to add up
