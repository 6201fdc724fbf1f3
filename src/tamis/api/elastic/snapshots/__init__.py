"""`_snapshot`, `_cat/snapshots` and `_cat/repositories`."""

from tamis.api.elastic.snapshots import changes, listing, repositories, status

routes = [*changes.routes, *listing.routes, *repositories.routes, *status.routes]
