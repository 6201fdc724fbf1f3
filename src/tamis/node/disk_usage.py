"""Measures this node's disk for the master, which keeps shards off full ones."""

import shutil
from contextlib import suppress
from typing import TYPE_CHECKING

from tamis.cluster.allocation.disks import DiskUsage
from tamis.errors import TamisError
from tamis.shard.shard import Shard

if TYPE_CHECKING:
    from tamis.node.node import Node


async def measure(node: "Node") -> DiskUsage:
    shards = {f"{index.uuid}/{n}": shard for index in node.indices.values() for n, shard in index.shards.items()}
    return await node.pools.management.run(_measure, node.settings.data_path, shards)


def _measure(path: str, shards: dict[str, Shard]) -> DiskUsage:
    sizes = {}
    for key, shard in shards.items():
        with suppress(TamisError):  # closed meanwhile
            stats = shard.stats()
            sizes[key] = stats.store_bytes + stats.log_bytes
    try:
        _, used, free = shutil.disk_usage(path)
    except OSError as problem:
        raise TamisError(f"cannot measure the disk of [{path}]: {problem.strerror}") from None
    return DiskUsage(used + free, free, sizes)  # as `df` counts: without the blocks that are reserved for root
