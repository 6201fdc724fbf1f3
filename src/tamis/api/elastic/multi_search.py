"""`_msearch`: pairs of lines, each a header of parameters and a body, answered as `_search` would answer them."""

import asyncio
import time
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from typing import Any

from tamis.api.elastic.messages import INDEX_OPTIONS, Request, decode_object
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.search import read_search, search_indices
from tamis.errors import IllegalArgumentError, TamisError, ValidationError
from tamis.mapping.parameters import show
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.together import all_or_none

routes = Routes()

DEFAULT_CONCURRENCY = 4
_HEADER_KEYS = (
    *(*INDEX_OPTIONS, "search_type", "routing", "preference", "request_cache", "allow_partial_search_results"),
    *("ccs_minimize_roundtrips", "ignore_throttled"),
)
MULTI_SEARCH_PARAMS = (
    *(*_HEADER_KEYS, "max_concurrent_searches", "max_concurrent_shard_requests", "pre_filter_shard_size"),
    *("rest_total_hits_as_int", "typed_keys", "include_named_queries_score"),
)


@routes.add("GET POST", "/_msearch", "/{index}/_msearch", params=MULTI_SEARCH_PARAMS, body=Body.REQUIRED)
@needs(index="read")
async def multi_search(node: Node, request: Request) -> dict[str, Any]:
    for search in _split(request):  # as in Elasticsearch, a body that cannot be read refuses them all
        read_search(search)
    return await answer_each(node, request, search_indices)


async def answer_each(
    node: Node, request: Request, handler: Callable[[Node, Request], Awaitable[dict[str, Any]]]
) -> dict[str, Any]:
    """A search that fails does so alone. Together they have the request's memory budget."""
    started, searches = time.monotonic(), _split(request)
    replies: list[Any] = [None] * len(searches)
    pending = iter(enumerate(searches))

    async def answer_in_turn() -> None:
        for place, search in pending:
            search.context.memory_left = allowed = request.context.memory_left
            try:
                with search.context:
                    replies[place] = await handler(node, search) | {"status": 200}
                request.context.reserve(allowed - search.context.memory_left, "the answers of the searches")
            except TamisError as error:
                replies[place] = {
                    "error": {"root_cause": error.root_causes(), **error.describe()},
                    "status": error.status,
                }
            await asyncio.sleep(0)  # cheap searches never wait, and other requests must get their turn

    async def answer_all() -> None:
        concurrency = min(request.integer("max_concurrent_searches", DEFAULT_CONCURRENCY, minimum=1), len(searches))
        await all_or_none(answer_in_turn() for _ in range(concurrency))

    await node.tasks.run("indices:data/read/msearch", f"requests[{len(searches)}]", answer_all())
    return {"took": int((time.monotonic() - started) * 1000), "responses": replies}


def _split(request: Request) -> list[Request]:
    if not request.body.endswith(b"\n"):
        raise IllegalArgumentError("The msearch request must be terminated by a newline [\\n]")
    lines = request.body.removeprefix(BOM_UTF8).rstrip().split(b"\n")
    if len(lines) % 2 and not lines[0].strip():
        del lines[0]
    if not lines or len(lines) % 2:
        raise ValidationError("each search needs a header line and a body line" if lines else "no requests added")
    return [_search(request, header, body) for header, body in zip(lines[::2], lines[1::2], strict=True)]


def _search(request: Request, header_line: bytes, body: bytes) -> Request:
    path, params = dict(request.path), dict(request.params)
    for key, value in (decode_object(header_line) if header_line.strip() else {}).items():
        text = ",".join(map(show, value)) if isinstance(value, list) else show(value)
        if key in ("index", "indices"):
            path["index"] = text
        elif key not in _HEADER_KEYS:
            raise IllegalArgumentError(f"key [{key}] is not supported in the metadata section")
        elif value is not None:
            params[key] = text
    return Request("POST", path, params, body.strip(), request.context.for_part())
