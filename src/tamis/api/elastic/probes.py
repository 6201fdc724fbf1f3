"""Tools look for aliases, data streams and templates before they act. There are none, and a named one is a 404."""

from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.errors import IllegalArgumentError, IndexNotFoundError, NotFoundError
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()
_READING = ("local", "master_timeout")
_SHOWING_SETTINGS = (*_READING, "flat_settings", "include_defaults")


@routes.add("GET", "/_alias", "/_aliases", "/{index}/_alias", params=(*_READING, *INDEX_OPTIONS))
@needs(index="view_index_metadata")
async def list_aliases(node: Node, request: Request) -> dict[str, Any]:
    return {index.name: {"aliases": {}} for index in node.resolve(request.names("index"), request.index_options())}


@routes.add("GET HEAD", "/_alias/{name}", "/{index}/_alias/{name}", params=(*_READING, *INDEX_OPTIONS))
@needs(index="view_index_metadata")
async def get_alias(node: Node, request: Request) -> Response:
    node.resolve(request.names("index"), request.index_options())
    if missing := _exact_names(request):
        noun = "alias" if len(missing) == 1 else "aliases"
        return Response({"error": f"{noun} [{','.join(missing)}] missing", "status": 404}, 404)
    return Response({}, 404 if request.method == "HEAD" else 200)


@routes.add("GET", "/_data_stream", "/_data_stream/{name}", params=(*_SHOWING_SETTINGS, "expand_wildcards"))
@needs(index="view_index_metadata")
async def get_data_stream(node: Node, request: Request) -> dict[str, Any]:
    for name in _exact_names(request):
        raise IndexNotFoundError(name)
    return {"data_streams": []}


@routes.add("GET HEAD", "/_template", "/_template/{name}", params=_SHOWING_SETTINGS)
@needs(cluster="manage_index_templates")
async def get_legacy_template(node: Node, request: Request) -> Response:
    return Response({}, 404 if request.names("name") else 200)


@routes.add("GET HEAD", "/_index_template", "/_index_template/{name}", params=_SHOWING_SETTINGS)
@needs(cluster="manage_index_templates")
async def get_index_template(node: Node, request: Request) -> Response:
    return _no_templates("index", request)


@routes.add("GET HEAD", "/_component_template", "/_component_template/{name}", params=_SHOWING_SETTINGS)
@needs(cluster="manage_index_templates")
async def get_component_template(node: Node, request: Request) -> Response:
    return _no_templates("component", request)


@routes.add(
    "PUT POST DELETE",
    "/_aliases",
    "/{index}/_alias/{name}",
    *(f"/{kind}/{{name}}" for kind in ("_data_stream", "_template", "_index_template", "_component_template")),
    body=Body.OPTIONAL,
)
@needs(cluster="manage")
async def refuse_change(node: Node, request: Request) -> None:
    raise IllegalArgumentError("aliases, data streams and templates are not supported")


def _no_templates(kind: str, request: Request) -> Response:
    for name in _exact_names(request):
        raise NotFoundError(f"{kind} template matching [{name}] not found")
    return Response({f"{kind}_templates": []}, 404 if request.names("name") else 200)


def _exact_names(request: Request) -> list[str]:
    return sorted(name for name in request.names("name") if "*" not in name and name != "_all")
