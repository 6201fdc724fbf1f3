"""Scrolls through an index of another server: Elasticsearch, OpenSearch or Tamis."""

import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from tamis.errors import IllegalArgumentError, ValidationError
from tamis.hits.fetch import Hit
from tamis.node.node import Node
from tamis.node.reindexing.sources import Page, Read, Source
from tamis.node.remotes.http import Endpoint, RemoteError, path_of
from tamis.settings import NodeSettings
from tamis.settings.remote import Address
from tamis.wildcards import matches


class _Shards(Struct):
    total: int
    successful: int
    failures: list[dict[str, Any]] = []


class _Total(Struct):
    value: int


class _Hits(Struct):
    total: int | _Total
    hits: list[Hit]


class _Reply(Struct):
    hits: _Hits
    shards: _Shards = msgspec.field(name="_shards")
    timed_out: bool = False
    scroll_id: str | None = msgspec.field(default=None, name="_scroll_id")


@dataclass(frozen=True)
class RemoteSource:
    endpoint: Endpoint
    indices: Sequence[str]
    body: dict[str, Any]  # of the search, in the other server's dialect

    @property
    def address(self) -> Address:
        return self.endpoint.address

    def check_allowed(self, settings: NodeSettings) -> None:
        if not any(matches(pattern, self.address.authority) for pattern in settings.reindex_whitelist):
            name = NodeSettings.reindex_whitelist.name
            raise IllegalArgumentError(f"[{self.address.authority}] not whitelisted in {name}")

    def split(self, count: int | None) -> list[Source]:
        if count not in (1, None):
            raise ValidationError(f"reindex from remote sources doesn't support slices > 1 but was [{count}]")
        return [self]

    @asynccontextmanager
    async def scroll(self, node: Node, keep_alive: float) -> AsyncIterator[Read]:
        scroll_id = None

        async def read(seconds: float) -> Page:
            nonlocal scroll_id
            scroll = f"{math.ceil(seconds)}s"
            if scroll_id is None:
                target, body = f"/{path_of(self.indices)}/_search?scroll={scroll}", self.body
            else:
                target, body = "/_search/scroll", {"scroll": scroll, "scroll_id": scroll_id}
            try:
                reply = await node.http.call(self.endpoint, "POST", target, body, _Reply)
            except RemoteError as error:
                if error.details.get("phase") != "fetch":
                    raise
                # Some shards may have moved on, and so a retry would skip their hits.
                raise RemoteError(503, {"reason": f"[{self.address}] could not fetch a page of its scroll"}) from error
            scroll_id = reply.scroll_id or scroll_id
            self._check_whole(reply)
            total = reply.hits.total
            return Page(reply.hits.hits, total if isinstance(total, int) else total.value)

        try:
            yield read
        finally:
            if scroll_id is not None:
                await node.http.tidy(self.endpoint, "DELETE", "/_search/scroll", {"scroll_id": [scroll_id]})

    def _check_whole(self, reply: _Reply) -> None:
        """To go on would leave documents out."""
        shards = reply.shards
        if reply.timed_out or shards.successful < shards.total:
            problem = "timed out" if reply.timed_out else f"reached [{shards.successful}] of [{shards.total}] shards"
            reason = f"the search on [{self.address}] {problem}"
            described = {"type": "search_phase_execution_exception", "reason": reason, "failed_shards": shards.failures}
            raise RemoteError(503, described)
        if reply.hits.hits and not (reply.scroll_id and all(hit.id for hit in reply.hits.hits)):
            raise RemoteError(502, {"reason": f"[{self.address}] answered without a scroll id or document ids"})

    def __str__(self) -> str:
        return f"[{self.address}][{', '.join(self.indices)}]"
