"""Runs a request's parts side by side."""

import asyncio
from collections.abc import Awaitable, Iterable


def together(parts: Iterable[Awaitable[None]]) -> Awaitable[object]:
    """Most requests have one part, for which a task would only cost two turns of the loop."""
    listed = list(parts)
    return listed[0] if len(listed) == 1 else asyncio.gather(*listed)
