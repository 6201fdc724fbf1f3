"""Ingest pipelines: storing them, trying them out, and the patterns of grok."""

from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import ACKNOWLEDGED
from tamis.ingest.grok.library import ECS_MODES, standard_patterns
from tamis.node.ingest import definitions
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()


@routes.add("PUT", "/_ingest/pipeline/{id}", params=(*TIMEOUTS, "if_version"), body=Body.REQUIRED)
@needs(cluster="manage_ingest_pipelines")
async def put_pipeline(node: Node, request: Request) -> dict[str, Any]:
    await definitions.put_pipeline(node, request.path["id"], request.json(), request.integer("if_version", None))
    return ACKNOWLEDGED


@routes.add("GET", "/_ingest/pipeline", "/_ingest/pipeline/{id}", params=("master_timeout", "summary"))
@needs(cluster="read_pipeline")
async def get_pipelines(node: Node, request: Request) -> Response:
    found = definitions.find_pipelines(node.cluster.state, request.names("id") or ["*"])
    is_summary = request.flag("summary")
    return Response({record.id: {} if is_summary else record.definition for record in found}, 200 if found else 404)


@routes.add("DELETE", "/_ingest/pipeline/{id}", params=TIMEOUTS)
@needs(cluster="manage_ingest_pipelines")
async def delete_pipelines(node: Node, request: Request) -> dict[str, Any]:
    await definitions.delete_pipelines(node, request.path["id"])
    return ACKNOWLEDGED


@routes.add(
    "GET POST",
    "/_ingest/pipeline/_simulate",
    "/_ingest/pipeline/{id}/_simulate",
    params=("verbose",),
    body=Body.REQUIRED,
)
@needs(cluster="read_pipeline")
async def simulate(node: Node, request: Request) -> dict[str, Any]:
    trial = definitions.Trial(request.path.get("id"), request.json(), request.flag("verbose"))
    return {"docs": await definitions.simulate(node, trial)}


@routes.add("GET", "/_ingest/processor/grok", params=("s", "ecs_compatibility"))
@needs(cluster="read_pipeline")
async def grok_patterns(node: Node, request: Request) -> dict[str, Any]:
    patterns = standard_patterns(request.value("ecs_compatibility", values.choice(*ECS_MODES), "disabled"))
    return {"patterns": dict(sorted(patterns.items())) if request.flag("s") else patterns}
