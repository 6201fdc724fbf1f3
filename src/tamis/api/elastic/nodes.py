"""`GET /` and `_nodes`: who this node is."""

import os
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import render_settings
from tamis.errors import IllegalArgumentError
from tamis.node.node import Node
from tamis.settings import NodeSettings
from tamis.wildcards import matches

routes = Routes()

_NODE_SECTIONS = {
    "settings",
    "os",
    "process",
    "jvm",
    "thread_pool",
    "transport",
    "http",
    "plugins",
    "ingest",
    "indices",
}
_ROLES = ["data", "master"]


@routes.add("GET HEAD", "/")
async def info(node: Node, _request: Request) -> dict[str, Any]:
    return {
        "name": node.name,
        "cluster_name": node.settings.cluster_name,
        "cluster_uuid": node.cluster.state.identity.uuid,
        "version": {
            "number": node.settings.reported_version,
            **_build(),
            "build_snapshot": False,
            "minimum_wire_compatibility_version": "7.17.0",
            "minimum_index_compatibility_version": "7.0.0",
        },
        "tagline": "You Know, for Search",
    }


@routes.add("GET", "/_nodes", "/_nodes/{nodes}", "/_nodes/{nodes}/{metric}", params=("flat_settings", "timeout"))
async def nodes_info(node: Node, request: Request) -> dict[str, Any]:
    selectors, metrics = request.names("nodes"), request.names("metric")
    if not metrics and _NODE_SECTIONS.issuperset(selectors):
        selectors, metrics = [], selectors
    unknown = set(metrics).difference(_NODE_SECTIONS, ["_all"]) | {"stats", "usage", "hot_threads"}.intersection(
        selectors
    )
    if unknown:
        raise IllegalArgumentError(f"[{', '.join(sorted(unknown))}] of [_nodes] is not supported")
    names = ("_all", "_local", "_master", node.id, node.name, *(f"{role}:true" for role in _ROLES))
    chosen = not selectors or any(matches(selector, name) for selector in selectors for name in names)
    described = {node.id: _describe_node(node, request, metrics)} if chosen else {}
    return {
        "_nodes": {"total": len(described), "successful": len(described), "failed": 0},
        "cluster_name": node.settings.cluster_name,
        "nodes": described,
    }


@cache
def _build() -> dict[str, str]:
    return {"build_flavor": "default", "build_type": "wheel", "build_hash": f"tamis-{version('tamis')}"}


def _describe_node(node: Node, request: Request, metrics: Sequence[str]) -> dict[str, Any]:
    names = {NodeSettings.cluster_name.name: node.settings.cluster_name, NodeSettings.node_name.name: node.name}
    sections: dict[str, Any] = {
        "settings": render_settings(node.startup_settings.raw | names, request),
        "os": {
            "name": platform.system(),
            "arch": platform.machine(),
            "version": platform.release(),
            "available_processors": os.cpu_count(),
            "allocated_processors": node.pools.processors,
        },
        "process": {"id": os.getpid(), "mlockall": False},
        "thread_pool": {
            pool.name: {
                "type": "fixed",
                "size": pool.threads,
                "queue_size": -1 if pool.queue_size is None else pool.queue_size,
            }
            for pool in node.pools
        },
        "plugins": [],
    }
    address = {}
    if node.http_address:
        address = dict.fromkeys(("host", "ip"), node.http_address.rpartition(":")[0].strip("[]"))
        sections["http"] = {
            "bound_address": [node.http_address],
            "publish_address": node.http_address,
            "max_content_length_in_bytes": node.settings.max_content_length,
        }
    return {
        "name": node.name,
        **address,
        "version": node.settings.reported_version,
        **_build(),
        "roles": _ROLES,
        "attributes": node.settings.group("node.attr."),
        **{name: section for name, section in sections.items() if not metrics or {name, "_all"}.intersection(metrics)},
    }
