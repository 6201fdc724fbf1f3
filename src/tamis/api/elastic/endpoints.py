"""The registry of endpoint modules."""

from tamis.api.elastic import (
    allocation_explain,
    cat_cluster,
    cluster,
    indices,
    mappings,
    nodes,
    reads,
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
    *indices.routes,
    *mappings.routes,
    *nodes.routes,
    *reads.routes,
    *routing.routes,
    *search.routes,
    *stats.routes,
    *upkeep.routes,
    *writes.routes,
]
