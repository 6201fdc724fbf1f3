"""The registry of endpoint modules."""

from tamis.api.elastic import (
    allocation_explain,
    cat_cluster,
    cluster,
    dangling,
    indices,
    mappings,
    nodes,
    reads,
    relevance,
    recovery,
    routing,
    search,
    stats,
    upkeep,
    writes,
)

ROUTES = [
    *allocation_explain.routes,
    *cat_cluster.routes,
    *cluster.routes,
    *dangling.routes,
    *indices.routes,
    *mappings.routes,
    *nodes.routes,
    *reads.routes,
    *relevance.routes,
    *recovery.routes,
    *routing.routes,
    *search.routes,
    *stats.routes,
    *upkeep.routes,
    *writes.routes,
]
