"""Statistics of indices, nodes and the cluster, as Elasticsearch shapes them and as Prometheus does."""

from tamis.api.elastic.monitoring import cluster_stats, hot_threads, index_stats, node_stats, prometheus, segments

routes = [
    *cluster_stats.routes,
    *hot_threads.routes,
    *index_stats.routes,
    *node_stats.routes,
    *prometheus.routes,
    *segments.routes,
]
