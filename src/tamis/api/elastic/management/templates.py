"""`_index_template`, `_component_template`, the legacy `_template`, and their simulation."""

from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.api.elastic.template_shapes import describe_blueprint, describe_template, read_template
from tamis.cluster.definitions import TemplateKind
from tamis.cluster.records import new_id
from tamis.errors import NotFoundError, ValidationError
from tamis.node.management import templates
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()

_READING = ("local", "master_timeout", "flat_settings", "include_defaults")  # the defaults are those of data streams
_WRITING = (*TIMEOUTS, "create", "cause")
_SIMULATING = (*_WRITING, "include_defaults")


def _add_endpoints(kind: TemplateKind, path: str, *own_params: str) -> None:
    @routes.add("PUT POST", f"{path}/{{name}}", params=(*_WRITING, *own_params), body=Body.REQUIRED)
    @needs(cluster="manage_index_templates")
    async def put_template(node: Node, request: Request) -> dict[str, bool]:
        timeouts, template = Timeouts(request), read_template(kind, request.path["name"], request)
        async with timeouts.for_commit():
            await templates.put_template(node, template, request.flag("create"))
        return await timeouts.acknowledgement(node)

    @routes.add("DELETE", f"{path}/{{name}}", params=TIMEOUTS)
    @needs(cluster="manage_index_templates")
    async def delete_templates(node: Node, request: Request) -> dict[str, bool]:
        timeouts = Timeouts(request)
        async with timeouts.for_commit():
            await templates.delete_templates(node, kind, request.names("name") or [request.path["name"]])
        return await timeouts.acknowledgement(node)

    @routes.add("GET HEAD", path, f"{path}/{{name}}", params=_READING)
    @needs(cluster="manage_index_templates monitor")
    async def get_templates(node: Node, request: Request) -> Response:
        patterns = request.names("name")
        found = templates.find_templates(node.cluster.state, kind, patterns)
        described = {template.name: describe_template(template, request) for template in found}
        status = 404 if patterns and not found else 200
        if kind == "legacy":
            return Response(described, status)
        if status == 404 and "*" not in request.path["name"]:
            raise NotFoundError(f"{kind} template matching [{request.path['name']}] not found")
        listed = [{"name": name, f"{kind}_template": template} for name, template in described.items()]
        return Response({f"{kind}_templates": listed}, status)


_add_endpoints("index", "/_index_template")
_add_endpoints("component", "/_component_template")
_add_endpoints("legacy", "/_template", "order", "index_patterns")


@routes.add("POST", "/_index_template/_simulate_index/{name}", params=_SIMULATING, body=Body.OPTIONAL)
@needs(cluster="manage_index_templates")
async def simulate_index(node: Node, request: Request) -> dict[str, Any]:
    added = read_template("index", _unused_name(), request) if request.json() else None
    simulation = await templates.simulate_index(node, request.path["name"], added, request.flag("create"))
    return {} if simulation is None else _describe_simulation(simulation, request)


@routes.add(
    "POST", "/_index_template/_simulate", "/_index_template/_simulate/{name}", params=_SIMULATING, body=Body.OPTIONAL
)
@needs(cluster="manage_index_templates")
async def simulate_template(node: Node, request: Request) -> dict[str, Any]:
    if not request.json() and "name" not in request.path:
        raise ValidationError("either index name or index template body must be specified for simulation")
    name = request.path.get("name") or _unused_name()
    given = read_template("index", name, request) if request.json() else None
    return _describe_simulation(await templates.simulate_template(node, name, given, request.flag("create")), request)


def _describe_simulation(simulation: templates.Simulation, request: Request) -> dict[str, Any]:
    overlapping = [{"name": other.name, "index_patterns": other.index_patterns} for other in simulation.overlapping]
    return {"template": describe_blueprint(simulation.blueprint, request), "overlapping": overlapping}


def _unused_name() -> str:
    return f"simulate_template_{new_id().lower()}"
