"""Cancelling one of the many tasks that a connection's coroutine runs in its life."""

import asyncio
from contextlib import suppress

import pytest

from tamis.errors import CancelledError
from tamis.node.tasks import Tasks


async def fail():
    raise ValueError


def test_a_failed_task_group_does_not_make_a_later_cancellation_end_the_connection():
    tasks = Tasks("node")

    async def search():
        tasks.cancel(*tasks.running())
        await asyncio.Event().wait()

    async def connection():
        with suppress(ExceptionGroup):
            async with asyncio.TaskGroup() as group:
                group.create_task(fail())
        with pytest.raises(CancelledError, match="by user request"):
            await tasks.run("search", "", search())

    asyncio.run(connection())
