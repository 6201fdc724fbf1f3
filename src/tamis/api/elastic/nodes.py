"""`GET /` and `_nodes`: who this node is, and the others."""

import math
from functools import cache
from importlib.metadata import version
from typing import Any

from tamis.api.elastic.messages import Request, unrecognized
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import render_settings
from tamis.cluster.records import NodeRecord
from tamis.errors import IllegalArgumentError, TamisError
from tamis.node.monitoring.description import SECTIONS, describe_node
from tamis.node.monitoring.survey import Survey, ask_nodes
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

BUILD_FLAVOR, BUILD_TYPE = "default", "wheel"


@routes.add("GET HEAD", "/")
@needs(cluster="monitor")
async def info(node: Node, _request: Request) -> dict[str, Any]:
    return {
        "name": node.name,
        "cluster_name": node.settings.cluster_name,
        "cluster_uuid": node.cluster.state.identity.uuid,
        "version": {
            "number": node.settings.reported_version,
            **build_info(),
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
    if selectors == ["usage"] or metrics == ["usage"]:
        raise IllegalArgumentError("[usage] of [_nodes] is not supported")
    if not metrics and set(selectors) <= SECTIONS.keys():
        selectors, metrics = [], selectors
    if not set(metrics) <= {"_all", "_none", *SECTIONS}:
        raise unrecognized(request.url_path, "metric", metrics, ["_all", "_none", *SECTIONS])
    wanted = [name for name in SECTIONS if not metrics or name in metrics or "_all" in metrics]
    survey = await ask_nodes(node, selectors, describe_node, wanted, read_timeout(request))
    described = {}
    for record, sections in sorted(survey.answered, key=lambda answer: answer[0].id != node.id):  # this node first
        if "settings" in sections:
            sections["settings"] = render_settings(sections["settings"], request)
        buffer = sections.pop("indices", {})  # Elasticsearch shows this one without a section
        software = {"version": node.settings.reported_version, **build_info()}
        described[record.id] = node_identity(record) | software | buffer | sections
    return survey_header(node, survey) | {"nodes": described}


def read_timeout(request: Request) -> float:
    return request.value("timeout", values.duration, math.inf)


def survey_header(node: Node, survey: Survey[Any]) -> dict[str, Any]:
    return nodes_header(node, len(survey.asked), survey.failures)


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
def build_info() -> dict[str, str]:
    return {"build_flavor": BUILD_FLAVOR, "build_type": BUILD_TYPE, "build_hash": f"tamis-{version('tamis')}"}


def node_identity(record: NodeRecord) -> dict[str, Any]:
    return {
        "name": record.name,
        **({"transport_address": record.transport_address} if record.transport_address else {}),
        **(dict.fromkeys(("host", "ip"), record.host) if record.transport_address or record.http_address else {}),
        "roles": sorted(record.roles),
        "attributes": record.attributes,
    }
