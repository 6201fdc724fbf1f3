"""The registry of endpoint modules."""

from tamis.api.elastic import cluster, indices, mappings, nodes, reads, search, stats, upkeep, writes

ROUTES = [
    *cluster.routes,
    *indices.routes,
    *mappings.routes,
    *nodes.routes,
    *reads.routes,
    *search.routes,
    *stats.routes,
    *upkeep.routes,
    *writes.routes,
]
