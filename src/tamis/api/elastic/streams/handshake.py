"""`_license` and `_xpack`, which exist only because Logstash and Filebeat send nothing until they have read them."""

from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.nodes import build_info
from tamis.api.elastic.router import Routes
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

_LICENSE = {"type": "basic", "status": "active"}


@routes.add("GET", "/_license", params=("local", "accept_enterprise", "master_timeout"))
@needs(cluster="monitor")
async def get_license(node: Node, _request: Request) -> dict[str, Any]:
    holder = {"uid": node.cluster.state.identity.uuid, "issued_to": node.settings.cluster_name, "issuer": "tamis"}
    return {"license": _LICENSE | holder}


@routes.add("GET", "/_xpack", params=("categories", "accept_enterprise"))
@needs(cluster="monitor")
async def get_features(node: Node, request: Request) -> dict[str, Any]:
    enabled = {"data_streams": True, "ilm": True, "security": node.settings.sign_in}
    sections = {
        "build": {"hash": build_info()["build_hash"]},
        "license": {"uid": node.cluster.state.identity.uuid, "mode": _LICENSE["type"], **_LICENSE},
        "features": {name: {"available": True, "enabled": is_on} for name, is_on in enabled.items()},
    }
    read = values.choice(*sections)
    wanted = request.value("categories", lambda text: list(map(read, values.comma_list(text))), sections)
    return {name: sections[name] for name in wanted}
