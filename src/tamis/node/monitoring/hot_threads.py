"""Finds the threads that are using the processors, and samples their stacks."""

import asyncio
import sys
import threading
import time
import traceback
from collections import Counter, defaultdict

from msgspec import Struct

from tamis.cluster.transport import action
from tamis.node.monitoring.machine import thread_cpu_seconds
from tamis.node.node import Node

Stack = tuple[str, ...]  # the innermost call first


class Sampling(Struct, frozen=True):
    seconds: float
    snapshots: int
    threads: int
    ignores_idle: bool


class HotThread(Struct):
    name: str
    cpu_seconds: float
    stacks: list[tuple[Stack, int]]  # each with how often it was seen, the commonest first


class Heat(Struct):
    seconds: float  # that the sampling took
    threads: list[HotThread]


@action(cancellable=True)
async def sample_threads(node: Node, sampling: Sampling) -> Heat:
    own, of_workers = await asyncio.gather(_sample_process(node, sampling), node.workers.ask(sample_threads, sampling))
    threads = own.threads + [
        HotThread(f"search-worker/{thread.name}", thread.cpu_seconds, thread.stacks)
        for heat in of_workers
        for thread in heat.threads
    ]
    threads.sort(key=lambda thread: thread.cpu_seconds, reverse=True)
    shown = [thread for thread in threads if thread.cpu_seconds or not sampling.ignores_idle]
    return Heat(own.seconds, shown[: sampling.threads])


async def _sample_process(node: Node, sampling: Sampling) -> Heat:
    seen = defaultdict[int | None, Counter[Stack]](Counter)
    started, before = time.monotonic(), thread_cpu_seconds()
    for _ in range(sampling.snapshots):
        await asyncio.sleep(sampling.seconds / sampling.snapshots)
        for thread_id, stack in (await node.pools.management.run(_stacks)).items():
            seen[thread_id][stack] += 1
    used = {native_id: seconds - before.get(native_id, 0) for native_id, seconds in thread_cpu_seconds().items()}
    threads = [
        HotThread(thread.name, used.get(thread.native_id or 0, 0), seen[thread.ident].most_common())
        for thread in threading.enumerate()
    ]
    return Heat(time.monotonic() - started, threads)


def _stacks() -> dict[int, Stack]:
    """Of the other threads. They name code, and hold no values."""
    return {
        thread_id: tuple(
            f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}:{line}"
            for frame, line in traceback.walk_stack(innermost)
        )
        for thread_id, innermost in sys._current_frames().items()
        if thread_id != threading.get_ident()
    }
