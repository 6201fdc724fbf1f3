"""`_cat`: tables for people at a terminal."""

from tamis.api.elastic.cat import cluster, indices, management, nodes, recovery, snapshots, tasks
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes(
    route for table in (cluster, indices, management, nodes, recovery, snapshots, tasks) for route in table.routes
)


@routes.add("GET", "/_cat", params=("help",))
@needs(cluster="monitor")
async def list_tables(_node: Node, _request: Request) -> str:
    paths = sorted(route.template for route in routes if route.handler is not list_tables)
    return "".join(f"{line}\n" for line in ("=^.^=", *paths))
