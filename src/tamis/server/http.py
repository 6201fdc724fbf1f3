"""The HTTP server in front of the API. If a client goes away, its search stops; all else runs on."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from tamis.api.elastic.app import ElasticApi, error_reply
from tamis.api.router import Reply
from tamis.api.solr import app as solr
from tamis.errors import RejectedError, TamisError
from tamis.node.node import Node
from tamis.node.security import administrator
from tamis.node.security.access import acting_as
from tamis.node.security.sign_in import SignIn
from tamis.server.accepting import Acceptor
from tamis.server.bodies import BodyReader
from tamis.server.browsers import BrowserGuard
from tamis.server.connections import Connection, Server
from tamis.server.credentials import authenticate
from tamis.server.parsing import HttpRequest
from tamis.server.protection import Protection
from tamis.ui.site import Site

logger = logging.getLogger(__name__)
SHUTDOWN_GRACE_SECONDS = 3
HANDSHAKE_SECONDS = 60
UPLOADS = "/_load/"


@asynccontextmanager
async def serving(node: Node, listener: socket.socket) -> AsyncIterator[Protection]:
    """Serves while the block runs, then lets the requests under way finish."""
    protection = Protection.of(node.settings, listener.getsockname()[0])
    if protection.warning:
        logger.warning(protection.warning)
    tls = _tls_options(node) if protection.tls else {}
    if protection.sign_in:
        await administrator.ensure_administrator(node)
        await administrator.apply_reset(node)
    server = Server(node, _Gateway(node, protection).handle)
    accepting = Acceptor(listener, server, tls)
    duties = [asyncio.create_task(server.end_stalled())]
    if protection.sign_in:
        duties.append(asyncio.create_task(administrator.follow_resets(node)))
    try:
        yield protection
    finally:
        for duty in duties:
            duty.cancel()
        accepting.close()
        await server.close(SHUTDOWN_GRACE_SECONDS)


def _tls_options(node: Node) -> dict[str, Any]:
    from tamis.server.certificates import server_context  # slow to import

    context = server_context(node.settings, node.folder)
    if not node.settings.tls_certificate:
        logger.info("Clients must trust the certificate authority in [%s]", node.folder.authority_path)
    return {"ssl": context, "ssl_handshake_timeout": min(node.settings.read_timeout, HANDSHAKE_SECONDS)}


class _Gateway:
    def __init__(self, node: Node, protection: Protection) -> None:
        self._node = node
        self._api = ElasticApi(node)
        self._solr = solr.SolrApi(node, protection.scheme)
        self._guard = BrowserGuard(node.settings, protection.on_loopback)
        self._sign_in = SignIn(node) if protection.sign_in else None
        self._bodies = BodyReader(node)
        self._site = Site(protection.sign_in)

    async def handle(self, connection: Connection, request: HttpRequest) -> Reply:
        """Sign-in comes before the body, so that strangers can take none of the room for bodies."""
        try:
            if connection.is_surplus:
                limit = self._node.settings.max_connections
                raise RejectedError(f"the node has [{limit}] connections open, as many as [http.max_connections]")
            self._guard.check(request.method, request.headers)
            if file := self._site.answer(request.method, request.target, request.headers):
                return file
            if self._sign_in is None:
                return await self._answer(connection, request)
            with acting_as(await authenticate(self._sign_in, request.headers.get("authorization"))):
                return await self._answer(connection, request)
        except TamisError as refusal:
            request.keep_alive = False
            return solr.error_reply(refusal) if solr.is_for_solr(request.target) else error_reply(refusal)

    async def _answer(self, connection: Connection, request: HttpRequest) -> Reply:
        method, target, headers = request.method, request.target, request.headers
        body = await self._bodies.read(connection, request) if request.unread or not request.is_complete else b""
        try:
            if method == "POST" and target.startswith(UPLOADS):
                from tamis.server.uploads import load_file  # slow to import

                limit = self._node.settings.max_content_length
                return await load_file(self._api, target.removeprefix(UPLOADS), headers, body, limit)
            return await (self._solr if solr.is_for_solr(target) else self._api).handle(method, target, headers, body)
        finally:
            self._bodies.release(body)
