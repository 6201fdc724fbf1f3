"""Gives memory back to the system when the node falls quiet.

glibc keeps what a bulk load has freed. That makes the next batch fast, but would leave an idle node at its peak size.
"""

import asyncio
import ctypes
import gc
import time

import numpy as np

REUSED_BLOCK_BYTES = 16 << 20
CHECK_SECONDS = 2.0
QUIET_CPU_SECONDS = 0.05  # in one check's time
WORK_CPU_SECONDS = 0.5  # since the last release; less cannot have left much behind


def keep_freed_memory() -> None:
    """Once it has freed a block, glibc reuses smaller ones rather than map them anew, at a page fault every 4 KB."""
    np.empty(REUSED_BLOCK_BYTES, np.uint8)


async def release_memory_when_quiet() -> None:
    malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # other C libraries give memory back unasked
    cpu_at_release = time.process_time()
    while True:
        cpu_before = time.process_time()
        await asyncio.sleep(CHECK_SECONDS)
        cpu = time.process_time()
        if cpu - cpu_before < QUIET_CPU_SECONDS and cpu - cpu_at_release > WORK_CPU_SECONDS:
            gc.collect()
            if malloc_trim is not None:
                await asyncio.to_thread(malloc_trim, ctypes.c_size_t(0))
            cpu_at_release = time.process_time()
