"""Runs a request's parts side by side."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterable
from typing import Any


def together(parts: Iterable[Awaitable[None]]) -> Awaitable[object]:
    """Most requests have one part, for which a task would only cost two turns of the loop."""
    listed = list(parts)
    return listed[0] if len(listed) == 1 else asyncio.gather(*listed)


async def all_or_none(parts: Iterable[Coroutine[Any, Any, None]]) -> None:
    """The first to fail stops the others, and what it raised is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for part in parts:
                group.create_task(part)
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__
