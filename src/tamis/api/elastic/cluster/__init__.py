"""The endpoints of the cluster as a whole: its health, its settings, and where its shards are."""

from tamis.api.elastic.cluster import (
    allocation_explain,
    dangling,
    health,
    pending,
    reroute,
    search_shards,
    settings,
    state,
)

routes = [
    *allocation_explain.routes,
    *dangling.routes,
    *health.routes,
    *pending.routes,
    *reroute.routes,
    *search_shards.routes,
    *settings.routes,
    *state.routes,
]
