"""Going on with a scroll, opening a point in time, and freeing either."""

import time
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search import SEARCH_TASK, read_keep_alive, search_options
from tamis.api.elastic.search_replies import search_reply
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node import paging
from tamis.node.node import Node
from tamis.node.paging import Bookmark
from tamis.node.search import DEFAULT_SEARCH_OPTIONS
from tamis.node.security.access import needs

routes = Routes()

_SCROLL_PATHS = "/_search/scroll", "/_search/scroll/{scroll_id}"


@routes.add("GET POST", *_SCROLL_PATHS, params=("scroll", "scroll_id", "rest_total_hits_as_int"), body=Body.OPTIONAL)
@needs(index="read")
async def scroll(node: Node, request: Request) -> dict[str, Any]:
    started, given = time.monotonic(), {**request.path, **request.params, **_body(request, "scroll", "scroll_id")}
    if not given.get("scroll_id"):
        raise ValidationError("scrollId is missing")
    bookmark = Bookmark.decode(str(given["scroll_id"]))
    if bookmark.scroll is None:
        raise IllegalArgumentError("this is the id of a point in time, not of a scroll")
    keep_alive = read_keep_alive(given.get("scroll"))
    work = paging.search_pinned(node, request.context, bookmark, bookmark.scroll, DEFAULT_SEARCH_OPTIONS, keep_alive)
    result = await node.tasks.run(f"{SEARCH_TASK}/scroll", bookmark.pin, work)
    if keep_alive is None:
        await paging.free(node, [bookmark])
    reply = search_reply(request, bookmark.scroll, result, started)
    return reply if keep_alive is None else {"_scroll_id": given["scroll_id"], **reply}


@routes.add("DELETE", *_SCROLL_PATHS, params=("scroll_id",), body=Body.OPTIONAL)
@needs(index="read")
async def clear_scrolls(node: Node, request: Request) -> Response:
    given = _body(request, "scroll_id").get("scroll_id") or request.names("scroll_id")
    ids = given if isinstance(given, list) else [given]
    if not ids:
        raise ValidationError("no scroll ids specified")
    if ids == ["_all"]:
        return Response({"succeeded": True, "num_freed": await paging.free(node, None)})
    return await _free(node, ids)


@routes.add("POST", "/{index}/_pit", params=(*INDEX_OPTIONS, "keep_alive", "routing", "preference"))
@needs(index="read")
async def open_point_in_time(node: Node, request: Request) -> dict[str, Any]:
    keep_alive = read_keep_alive(request.params.get("keep_alive"))
    if keep_alive is None:
        raise ValidationError("[keep_alive] is not specified")
    indices = node.resolve(request.names("index"), request.index_options())
    bookmark = await paging.pin_views(node, request.context, indices, search_options(request), keep_alive)
    count = len(bookmark.shards)
    return {"id": bookmark.encode(), "_shards": {"total": count, "successful": count, "skipped": 0, "failed": 0}}


@routes.add("DELETE", "/_pit", body=Body.REQUIRED)
@needs(index="read")
async def close_point_in_time(node: Node, request: Request) -> Response:
    body = _body(request, "id")
    if "id" not in body:
        raise ValidationError("id is empty")
    return await _free(node, [body["id"]])


async def _free(node: Node, ids: list[Any]) -> Response:
    freed = await paging.free(node, [Bookmark.decode(str(each)) for each in ids])
    return Response({"succeeded": True, "num_freed": freed}, 200 if freed else 404)


def _body(request: Request, *keys: str) -> dict[str, Any]:
    body = request.json()
    if unknown := body.keys() - keys:
        raise IllegalArgumentError(f"Unknown parameter [{min(unknown)}] in request body")
    return body
