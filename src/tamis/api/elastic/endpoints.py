"""The registry of endpoint modules."""

from tamis.api.elastic import cluster, indices, mappings, nodes, stats, upkeep

ROUTES = [
    *cluster.routes,
    *indices.routes,
    *mappings.routes,
    *nodes.routes,
    *stats.routes,
    *upkeep.routes,
]
