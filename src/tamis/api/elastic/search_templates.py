"""Search templates: rendering one, and searching with one or with many."""

from typing import Any

import msgspec
from msgspec.structs import replace

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, decode_object
from tamis.api.elastic.multi_search import MULTI_SEARCH_PARAMS, answer_each
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.scripts import read_body
from tamis.api.elastic.search import search_indices
from tamis.errors import ValidationError
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.script.definition import MUSTACHE, stored_source, template_source

routes = Routes()

_SEARCH_PARAMS = (
    *(*INDEX_OPTIONS, "routing", "preference", "search_type", "scroll", "explain", "profile", "typed_keys"),
    *("rest_total_hits_as_int", "ccs_minimize_roundtrips", "ignore_throttled"),
)


class _Template(msgspec.Struct, forbid_unknown_fields=True):
    source: str | dict[str, Any] | None = None
    id: str | None = None
    params: dict[str, Any] | None = None
    explain: bool = False
    profile: bool = False


@routes.add("GET POST", "/_render/template", "/_render/template/{id}", body=Body.OPTIONAL)
@needs(index="read")
async def render_template(node: Node, request: Request) -> dict[str, Any]:
    return {"template_output": await rendered(node, request.json() | dict(request.path))}


@routes.add("GET POST", "/_search/template", "/{index}/_search/template", params=_SEARCH_PARAMS, body=Body.REQUIRED)
@needs(index="read")
async def search_template(node: Node, request: Request) -> dict[str, Any]:
    body = await rendered(node, request.json())
    return await search_indices(node, replace(request, body=msgspec.json.encode(body)))


@routes.add(
    "GET POST", "/_msearch/template", "/{index}/_msearch/template", params=MULTI_SEARCH_PARAMS, body=Body.REQUIRED
)
@needs(index="read")
async def multi_search_template(node: Node, request: Request) -> dict[str, Any]:
    return await answer_each(node, request, search_template)


async def rendered(node: Node, body: dict[str, Any]) -> dict[str, Any]:
    """The body of the search."""
    from tamis.script.mustache import render  # few nodes need it

    template = read_body(body, _Template)
    if (template.source is None) == (template.id is None):
        raise ValidationError("a template needs either a [source] or an [id]")
    if template.id is not None:
        source = stored_source(template.id, MUSTACHE, node.cluster.state.scripts)
    else:
        source = template_source(template.source or "")
    search = decode_object(await node.pools.search.run(render, source, template.params or {}))
    return search | {flag: True for flag in ("explain", "profile") if getattr(template, flag)}
