"""aiohttp's low-level server in front of the API. If a client goes away, its search stops; all else runs on."""

import asyncio
import logging
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

from aiohttp import web
from aiohttp.http import HttpProcessingError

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
from tamis.server.protection import Protection
from tamis.server.replies import Prepared
from tamis.ui.site import Site

logger = logging.getLogger(__name__)
SHUTDOWN_GRACE_SECONDS = 3
HANDSHAKE_SECONDS = 60
READ_BUFFER_BYTES = 1 << 20
MAX_LINE_BYTES = 16 << 10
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
    logger.addFilter(_is_not_a_clients_fault)
    server = Server(
        node,
        _Gateway(node, protection).handle,
        logger=logger,
        access_log=None,
        auto_decompress=False,
        read_bufsize=READ_BUFFER_BYTES,
        max_line_size=MAX_LINE_BYTES,
    )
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
        server.pre_shutdown()
        await server.shutdown(SHUTDOWN_GRACE_SECONDS)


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

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        """Sign-in comes before the body, so that strangers can take none of the room for bodies."""
        connection = cast(Connection, request.protocol)
        connection.begin_request()
        started, keep_alive = time.monotonic(), request.keep_alive
        try:
            if connection.is_surplus:
                limit = self._node.settings.max_connections
                raise RejectedError(f"the node has [{limit}] connections open, as many as [http.max_connections]")
            self._guard.check(request.method, request.headers)
            if file := self._site.answer(request.method, request.raw_path, request.headers):
                reply = file
            elif self._sign_in is None:
                reply = await self._answer(request)
            else:
                with acting_as(await authenticate(self._sign_in, request.headers.get("authorization"))):
                    reply = await self._answer(request)
        except TamisError as refusal:
            word_error = solr.error_reply if solr.is_for_solr(request.raw_path) else error_reply
            reply, keep_alive = word_error(refusal), False
        finally:
            connection.task = None
        self._node.http_usage.note_reply(reply.status, time.monotonic() - started)
        return Prepared(self._node, reply, keep_alive)

    async def _answer(self, request: web.BaseRequest) -> Reply:
        body = b"" if request.content.at_eof() else await self._bodies.read(request)
        try:
            if request.method == "POST" and request.raw_path.startswith(UPLOADS):
                from tamis.server.uploads import load_file  # slow to import

                target, limit = request.raw_path.removeprefix(UPLOADS), self._node.settings.max_content_length
                return await load_file(self._api, target, request.headers, body, limit)
            api = self._solr if solr.is_for_solr(request.raw_path) else self._api
            return await api.handle(request.method, request.raw_path, request.headers, body)
        finally:
            self._bodies.release(body)


def _is_not_a_clients_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for each malformed request, which has had its 400."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | web.RequestPayloadError | TamisError | ConnectionError)
