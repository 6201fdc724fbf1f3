"""Turns one HTTP request, given as plain values, into its reply. The server and the in-process client both call it."""

import traceback
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from tamis.api.elastic import media
from tamis.api.elastic.cat.table import Table
from tamis.api.elastic.endpoints import ROUTES
from tamis.api.elastic.filter_path import filter_reply
from tamis.api.elastic.messages import Request, Response, unrecognized
from tamis.api.elastic.router import Body, Route
from tamis.api.router import MethodNotAllowedError, Reply, Router, query_pairs
from tamis.errors import IllegalArgumentError, ParseError, UnauthenticatedError, as_tamis_error
from tamis.node.node import Node
from tamis.node.security.access import admit
from tamis.node.tasks import OPAQUE_ID

_encode = msgspec.json.Encoder().encode
_decode_verbatim = msgspec.json.Decoder(float_hook=msgspec.Raw).decode  # a source's numbers keep their digits
_NO_PARAMS: Mapping[str, str] = {}


class ElasticApi:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._find_route = lru_cache(maxsize=256)(Router(ROUTES).find)

    async def handle(self, method: str, target: str, headers: Mapping[str, str], body: bytes) -> Reply:
        """`target` is the path and query as sent. `headers` must find lower-case names. Never raises."""
        label = headers.get("x-opaque-id")
        if label is not None and not label.isprintable():  # it goes back in a header, and into lists of tasks
            label = ascii(label)
        OPAQUE_ID.set(label)
        path, _, query = target.partition("?")
        node, params, media_type = self._node, _NO_PARAMS, None
        try:
            if query:
                params = _parse_query(query)
            media_type = media.reply_type(headers.get("accept"), params.get("format"))
            route, placeholders = self._find_route(method, path)
            admit(route.handler)
            if params and not route.params.issuperset(params):
                raise unrecognized(path, "parameter", params, route.params)
            body = _checked_body(route, path, params, headers, body)
            if node.announcements.is_behind:
                await node.announcements.catch_up()
            with node.new_context() as context:
                request = Request(method, placeholders, params, body, context, path)
                pretty = "pretty" in params and request.flag("pretty")  # now, so that a bad value stops a write
                reply = _render(await route.handler(node, request), request, media_type, pretty)
        except Exception as error:
            reply = error_reply(error, params, media_type)
        if label is not None:
            reply.headers = {**reply.headers, "X-Opaque-Id": label}
        return reply


def error_reply(error: Exception, params: Mapping[str, str] = _NO_PARAMS, media_type: str | None = None) -> Reply:
    known = as_tamis_error(error)
    described = {"root_cause": known.root_causes(), **known.describe()}
    if params.get("error_trace", "false") != "false":
        described["stack_trace"] = "".join(traceback.format_exception(error))
    body = _encode({"error": described, "status": known.status})
    reply = _dress(known.status, body, media_type, pretty=params.get("pretty", "false") != "false")
    if isinstance(known, MethodNotAllowedError):
        reply.headers = {**reply.headers, "Allow": known.allowed}
    elif isinstance(known, UnauthenticatedError):
        reply.headers = {**reply.headers, "WWW-Authenticate": 'Basic realm="security", charset="UTF-8", ApiKey'}
    return reply


@lru_cache(maxsize=256)
def _parse_query(query: str) -> Mapping[str, str]:
    return dict(query_pairs(query))


def _checked_body(route: Route, path: str, params: Mapping[str, str], headers: Mapping[str, str], body: bytes) -> bytes:
    if body:
        media.check_content_type(headers.get("content-type"))
        if route.body is Body.NONE and body.strip() not in (b"", b"{}"):
            raise IllegalArgumentError(f"request [{route.method} {path}] does not support having a body")
        if "source" in params:
            raise IllegalArgumentError("a request may have a body or a [source] parameter, but not both")
    elif "source" in params:
        media.check_content_type(params.get("source_content_type"))
        body = params["source"].encode()
    elif route.body is Body.REQUIRED:
        raise ParseError("request body is required")
    return body


def _render(answer: Any, request: Request, media_type: str | None, pretty: bool) -> Reply:
    content, status, headers = (
        (answer.content, answer.status, answer.headers) if type(answer) is Response else (answer, 200, None)
    )
    if type(content) is Table:
        content = content.text(request) if media_type in (None, media.TEXT) else content.records(request)
    if type(content) is str:
        reply = Reply(status, _headers(media.TEXT), content.encode())
    else:
        body = content if type(content) is bytes else _encode(content)
        if "filter_path" in request.params:
            body = _encode(filter_reply(_decode_verbatim(body), request.params["filter_path"]))
        reply = _dress(status, body, media_type, pretty)
    if headers:
        reply.headers = {**reply.headers, **headers}
    return reply


def _dress(status: int, json: bytes, media_type: str | None, pretty: bool) -> Reply:
    if media_type == media.YAML:
        body = b"---\n" + msgspec.yaml.encode(msgspec.json.decode(json))
    else:
        body = msgspec.json.format(json) + b"\n" if pretty else json
    return Reply(status, _headers(media.JSON if media_type in (None, media.TEXT) else media_type), body)


@lru_cache
def _headers(media_type: str) -> Mapping[str, str]:
    return {"Content-Type": media_type, "X-Elastic-Product": "Elasticsearch"}
