"""Tools look for data streams before they act. There are none, and a named one is a 404."""

from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Body, Routes
from tamis.errors import IllegalArgumentError, IndexNotFoundError
from tamis.node.name_syntax import is_wildcard
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()
_READING = ("local", "master_timeout", "flat_settings", "include_defaults", "expand_wildcards")


@routes.add("GET", "/_data_stream", "/_data_stream/{name}", params=_READING)
@needs(index="view_index_metadata")
async def get_data_stream(node: Node, request: Request) -> dict[str, Any]:
    if named := [name for name in request.names("name") if not is_wildcard(name)]:
        raise IndexNotFoundError(named[0])
    return {"data_streams": []}


@routes.add("PUT POST DELETE", "/_data_stream/{name}", body=Body.OPTIONAL)
@needs(index="manage")
async def refuse_change(node: Node, request: Request) -> None:
    raise IllegalArgumentError("data streams are not supported")
