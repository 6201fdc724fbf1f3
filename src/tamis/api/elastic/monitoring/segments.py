"""`_segments`."""

from collections.abc import Sequence

import numpy as np

from tamis.api.elastic.messages import INDEX_OPTIONS, Request
from tamis.api.elastic.monitoring.shapes import describe_routing, readable
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import shards_header
from tamis.node.monitoring.figures import Figures
from tamis.node.monitoring.shards import SegmentReport, list_segments
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.segment.file import FORMAT_VERSION

routes = Routes()


@routes.add("GET", "/_segments", "/{index}/_segments", params=INDEX_OPTIONS)
@needs(index="monitor")
async def index_segments(node: Node, request: Request) -> Figures:
    outcome = await list_segments(node, request.context, node.resolve(request.names("index"), request.index_options()))
    indices: Figures = {}
    for (name, number, holder), copy in sorted(outcome.answers.items()):
        described = {
            "routing": describe_routing(node, name, number, holder, copy.is_primary),
            "num_committed_segments": sum(segment.is_committed for segment in copy.segments),
            "num_search_segments": sum(segment.is_searchable for segment in copy.segments),
            "segments": describe_segments(copy.segments),
        }
        indices.setdefault(name, {"shards": {}})["shards"].setdefault(str(number), []).append(described)
    return readable(request, {"_shards": shards_header(outcome), "indices": indices})


def describe_segments(segments: Sequence[SegmentReport]) -> Figures:
    """Tools expect Lucene's names, so each is named after its place in the shard."""
    return {
        f"_{np.base_repr(place, 36).lower()}": {
            "generation": place,
            "num_docs": segment.documents,
            "deleted_docs": segment.deleted_documents,
            "size_in_bytes": segment.size,
            "committed": segment.is_committed,
            "search": segment.is_searchable,
            "version": f"{FORMAT_VERSION}.0",
            "compound": True,
            "attributes": {"file": segment.file},
        }
        for place, segment in enumerate(segments)
    }
