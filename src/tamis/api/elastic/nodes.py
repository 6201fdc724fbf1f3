"""`GET /` and `_nodes`: who this node is, and the others."""

import asyncio
import math
import os
import platform
import time
from functools import cache
from importlib.metadata import version
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import render_settings
from tamis.cluster.node_filters import select_nodes
from tamis.cluster.state import NodeRecord
from tamis.cluster.transport import action
from tamis.errors import IllegalArgumentError, TamisError
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import NodeSettings, values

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


@routes.add("GET HEAD", "/")
@needs(cluster="monitor")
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
@needs(cluster="monitor")
async def nodes_info(node: Node, request: Request) -> dict[str, Any]:
    selectors, metrics = request.names("nodes"), request.names("metric")
    if not metrics and _NODE_SECTIONS.issuperset(selectors):
        selectors, metrics = [], selectors
    unknown = set(metrics).difference(_NODE_SECTIONS, ["_all"]) | {"stats", "usage", "hot_threads"}.intersection(
        selectors
    )
    if unknown:
        raise IllegalArgumentError(f"[{', '.join(sorted(unknown))}] of [_nodes] is not supported")
    chosen = select_nodes(node.cluster.state, node.id, selectors)
    deadline = time.monotonic() + request.value("timeout", values.duration, math.inf)
    described, failures = {}, {}

    async def ask(record: NodeRecord) -> None:
        try:
            sections = await node.transport.call(record.id, _sections, None, deadline)
        except TamisError as error:
            failures[record.id] = error
        else:
            sections["settings"] = render_settings(sections["settings"], request)
            wanted = (name for name in sections if not metrics or name in metrics or "_all" in metrics)
            identity = node_identity(record) | {"version": node.settings.reported_version, **_build()}
            described[record.id] = identity | {name: sections[name] for name in wanted}

    await asyncio.gather(*map(ask, chosen))
    return nodes_header(node, len(chosen), failures) | {"nodes": described}


def nodes_header(node: Node, asked: int, failures: dict[str, TamisError]) -> dict[str, Any]:
    header: dict[str, Any] = {"total": asked, "successful": asked - len(failures), "failed": len(failures)}
    if failures:
        header["failures"] = node_failures(failures)
    return {"_nodes": header, "cluster_name": node.settings.cluster_name}


def node_failures(failures: dict[str, TamisError]) -> list[dict[str, Any]]:
    return [
        {
            "type": "failed_node_exception",
            "reason": f"Failed node [{node_id}]",
            "node_id": node_id,
            "caused_by": error.describe(),
        }
        for node_id, error in failures.items()
    ]


@cache
def _build() -> dict[str, str]:
    return {"build_flavor": "default", "build_type": "wheel", "build_hash": f"tamis-{version('tamis')}"}


def node_identity(record: NodeRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        **({"transport_address": record.transport_address} if record.transport_address else {}),
        **(dict.fromkeys(("host", "ip"), record.host) if record.transport_address or record.http_address else {}),
        "roles": sorted(record.roles),
        "attributes": record.attributes,
    }


@action(cancellable=True)
async def _sections(node: Node, _question: None) -> dict[str, Any]:
    names = {NodeSettings.cluster_name.name: node.settings.cluster_name, NodeSettings.node_name.name: node.name}
    sections: dict[str, Any] = {
        "settings": node.startup_settings.raw | names,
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
    if node.http_address:
        sections["http"] = {
            "bound_address": [node.http_address],
            "publish_address": node.record.http_address,
            "max_content_length_in_bytes": node.settings.max_content_length,
        }
    if node.record.transport_address:
        sections["transport"] = {"publish_address": node.record.transport_address}
    return sections
