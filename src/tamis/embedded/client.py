"""The official Elasticsearch client, with a function call in place of its HTTP connection."""

import time
from typing import Any

from elastic_transport import ApiResponseMeta, BaseNode, HttpHeaders
from elastic_transport._node import NodeApiResponse
from elasticsearch import Elasticsearch

from tamis.api.elastic.app import ElasticApi
from tamis.api.router import Reply
from tamis.embedded.engine import Engine

PLACEHOLDER_URL = "http://tamis.invalid:9200"  # the client insists on one; this name can never resolve


def connect(engine: Engine) -> Elasticsearch:
    api = ElasticApi(engine.node)

    async def handle(method: str, target: str, headers: HttpHeaders, body: bytes) -> Reply:
        await engine.publish_writes()
        return await api.handle(method, target, headers, body)

    class InProcessNode(BaseNode):
        def perform_request(
            self,
            method: str,
            target: str,
            body: bytes | None = None,
            headers: HttpHeaders | None = None,
            request_timeout: Any = None,
        ) -> NodeApiResponse:
            started = time.monotonic()
            reply = engine.call(handle, method, target, headers or HttpHeaders(), body or b"")
            duration = time.monotonic() - started
            meta = ApiResponseMeta(reply.status, "1.1", HttpHeaders(reply.headers), duration, self.config)
            return NodeApiResponse(meta, b"" if method == "HEAD" else reply.body)

    return Elasticsearch(PLACEHOLDER_URL, node_class=InProcessNode)
