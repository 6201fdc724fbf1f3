"""`_snapshot`: repositories and their snapshots."""

from tamis.api.elastic.snapshots import changes, listing, repositories, status

routes = [*changes.routes, *listing.routes, *repositories.routes, *status.routes]
