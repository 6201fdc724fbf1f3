"""The HTTP server in front of the API. If a client goes away, its search stops; all else runs on."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from tamis.node.node import Node
from tamis.node.security import administrator
from tamis.server.accepting import Acceptor
from tamis.server.connections import Server
from tamis.server.gateway import Gateway
from tamis.server.protection import Protection
from tamis.server.workers.placing import Placer

logger = logging.getLogger(__name__)


@asynccontextmanager
async def serving(node: Node, listener: socket.socket) -> AsyncIterator[Protection]:
    """Serves while the block runs, then lets the requests under way finish."""
    protection = Protection.of(node.settings, listener.getsockname()[0])
    if protection.warning:
        logger.warning(protection.warning)
    tls = None
    if protection.tls:
        from tamis.server import certificates  # slow to import

        certificates.prepare(node.settings, node.folder)
        tls = certificates.server_context(node.settings, node.folder)
    if protection.sign_in:
        await administrator.ensure_administrator(node)
        await administrator.apply_reset(node)
    gateway = Gateway(node, protection)
    server = Server(node, gateway.handle, tls)
    placer = Placer(server, gateway, protection)
    await placer.prepare()
    accepting = Acceptor(listener, placer.admit)
    duties = [asyncio.create_task(server.end_stalled()), asyncio.create_task(placer.run())]
    if protection.sign_in:
        duties.append(asyncio.create_task(administrator.follow_resets(node)))
    try:
        yield protection
    finally:
        for duty in duties:
            duty.cancel()
        accepting.close()
        await asyncio.gather(server.close(), placer.close())
