"""A wait that gives up quietly."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress


@asynccontextmanager
async def patience(seconds: float) -> AsyncIterator[None]:
    """Leaves the block when that time, which may be infinite, has passed."""
    with suppress(TimeoutError):
        async with asyncio.timeout(None if seconds == math.inf else seconds):
            yield
