"""Borrowing the node's event loop."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tamis.embedded.engine import _start_loop


@pytest.fixture
def loop():
    with ExitStack() as resources:
        yield _start_loop(resources)


def begun(loop, work):
    while (task := loop.begin_here(work)) is None:
        pass
    return task


def outcome(loop, task):
    async def wait():
        return await task

    return asyncio.run_coroutine_threadsafe(wait(), loop).result(60)


def test_a_task_runs_on_the_borrowers_thread_until_it_has_to_wait(loop):
    threads, ended = [], threading.Event()

    async def work():
        for seconds in (0, 0.001, 0):
            threads.append(threading.current_thread().name)
            await asyncio.sleep(seconds)
        ended.set()

    begun(loop, work)
    assert ended.wait(60)
    assert threads == ["MainThread", "MainThread", "tamis-node"]


def test_borrowers_and_the_loop_never_run_at_once(loop):
    count = [0]

    async def add_one():
        seen = count[0]
        threading.Event().wait(0.0001)
        count[0] = seen + 1

    def call(number):
        if number % 3:
            return outcome(loop, begun(loop, add_one))
        return asyncio.run_coroutine_threadsafe(add_one(), loop).result(60)

    with ThreadPoolExecutor(4) as callers:
        list(callers.map(call, range(200)))
    assert count == [200]


def test_an_interrupt_reaches_the_borrower_and_leaves_the_loop_whole(loop):
    scheduled = threading.Event()

    async def interrupted():
        loop.call_soon(scheduled.set)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        begun(loop, interrupted)
    assert scheduled.wait(60)
    assert begun(loop, lambda: asyncio.sleep(0, "whole")).result() == "whole"
