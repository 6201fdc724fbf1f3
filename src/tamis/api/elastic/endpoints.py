"""The registry of endpoint modules."""

from tamis.api.elastic import cluster, indices, mappings, nodes, search, stats, upkeep

ROUTES = [
    *cluster.routes,
    *indices.routes,
    *mappings.routes,
    *nodes.routes,
    *search.routes,
    *stats.routes,
    *upkeep.routes,
]
