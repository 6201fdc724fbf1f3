"""`_cluster/settings`."""

from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, object_members, render_settings
from tamis.node.cluster_settings import put_cluster_settings
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import NodeSettings

routes = Routes()


@routes.add("GET", "/_cluster/settings", params=(*TIMEOUTS, "flat_settings", "include_defaults"))
@needs(cluster="monitor")
async def get_settings(node: Node, request: Request) -> dict[str, Any]:
    state = node.cluster.state
    sections = {"persistent": state.identity.persistent, "transient": state.transient_settings}
    if request.flag("include_defaults"):
        at_start = node.startup_settings.defaults() | node.startup_settings.raw
        overridden = sections["persistent"] | sections["transient"]
        sections["defaults"] = {name: value for name, value in at_start.items() if name not in overridden}
    return {name: render_settings(settings, request) for name, settings in sections.items()}


@routes.add("PUT", "/_cluster/settings", params=(*TIMEOUTS, "flat_settings"), body=Body.REQUIRED)
@needs(cluster="manage")
async def put_settings(node: Node, request: Request) -> dict[str, Any]:
    timeouts = Timeouts(request)
    persistent, transient = object_members(request.json(), ("persistent", "transient"), "cluster settings")
    async with timeouts.for_commit():
        await put_cluster_settings(node, request.context, persistent, transient)

    def echo(changes: dict[str, Any]) -> Any:
        return render_settings(
            {n: value for n, value in NodeSettings.flatten(changes).items() if value is not None}, request
        )

    return {**await timeouts.acknowledgement(node), "persistent": echo(persistent), "transient": echo(transient)}
