"""Shares out work that mostly ends without waiting."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any


async def with_helpers(work: Callable[[], Coroutine[Any, Any, None]], count: int) -> None:
    """Does the work, and has `count` more tasks join in if it ever waits. Tasks cost more than cheap shards do."""
    helpers: list[asyncio.Task[None]] = []
    loop = asyncio.get_running_loop()
    summons = loop.call_soon(lambda: helpers.extend(loop.create_task(work()) for _ in range(count)))
    try:
        await work()
        for helper in helpers:
            await helper
    finally:
        summons.cancel()
        for helper in helpers:
            if not helper.cancel() and not helper.cancelled():
                helper.exception()  # one error is being raised already
