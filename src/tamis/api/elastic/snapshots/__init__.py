"""`_snapshot`: repositories and their snapshots."""

from tamis.api.elastic.snapshots import changes, listing, policies, repositories, status

routes = [*changes.routes, *listing.routes, *policies.routes, *repositories.routes, *status.routes]
