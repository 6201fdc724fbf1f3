"""Has another process of the node answer a request."""

import asyncio

from tamis.api.router import Reply
from tamis.cluster.transport import action
from tamis.node.workers.link import Link
from tamis.node.workers.shards import OwnerNeeded
from tamis.server.connections import Connection
from tamis.server.gateway import Gateway
from tamis.server.parsing import HttpRequest


async def forward(link: Link, connection: Connection, request: HttpRequest, body: bytes) -> Reply | None:
    """None if a worker was asked, and cannot answer."""
    connection.is_forwarding = True
    try:
        return await link.call(_answer, (request, body))
    finally:
        connection.is_forwarding = False


@action(cancellable=True)
async def _answer(gateway: Gateway, forwarded: tuple[HttpRequest, bytes]) -> Reply | None:
    """If the client or its process goes away, a search stops and all else runs on, as on a connection of one's own."""

    async def answer() -> Reply | None:
        try:
            return await gateway.handle_forwarded(*forwarded)
        except OwnerNeeded:
            return None

    work = asyncio.create_task(answer())
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        gateway.node.tasks.cancel_within(work)
        return await work
