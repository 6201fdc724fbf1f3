"""A node as a process of its own: from its settings to a clean stop on SIGTERM or SIGINT."""

import asyncio
import faulthandler
import gc
import logging
import signal
import sys
from contextlib import suppress

import uvloop

from tamis.node.identity import address
from tamis.node.node import Node
from tamis.server.http import serving
from tamis.server.memory import keep_freed_memory, release_memory_when_quiet
from tamis.server.sockets import listen
from tamis.settings import NodeSettings
from tamis.settings.limits import allow_many_open_files
from tamis.ui.site import HOME

logger = logging.getLogger(__name__)

# A thread that has released the GIL waits this long to get it back from a busy one. Python's default is 5 ms.
SWITCH_INTERVAL_SECONDS = 0.0002
# A bulk request makes tens of thousands of objects that all die with it; collecting among them finds nothing.
GC_THRESHOLD = 100_000


def run(settings: NodeSettings) -> None:
    tune_interpreter()
    uvloop.run(_serve_until_stopped(settings))


def tune_interpreter() -> None:
    """Call once all is imported."""
    faulthandler.enable()  # a crash in a kernel or a library leaves a trace
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    gc.freeze()
    gc.set_threshold(GC_THRESHOLD)
    allow_many_open_files()  # every connection and every shard's log holds a descriptor


async def _serve_until_stopped(settings: NodeSettings) -> None:
    serving_task = asyncio.create_task(_serve(settings))

    def stop() -> None:
        if not serving_task.cancelling():
            logger.info("Stopping")
            serving_task.cancel()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await serving_task


async def _serve(settings: NodeSettings) -> None:
    """Until it is cancelled, which may be while it still waits for etcd."""
    keep_freed_memory()
    with listen(settings.host, settings.port) as listener:
        node = await Node.start(settings, address(*listener.getsockname()[:2]))
        try:
            async with serving(node, listener) as protection:
                url = f"{protection.scheme}://{node.http_address}"
                logger.info("Node [%s] serves [%s] at %s", node.name, node.folder.path, url)
                logger.info("The web app is at %s%s", url, HOME)
                await release_memory_when_quiet()
        finally:
            await node.close()
