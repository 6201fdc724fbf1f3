"""What a node is and how it is set up: all that stays the same while it runs."""

import os
import platform
from collections.abc import Callable
from typing import Any

from tamis.aggs.registry import TYPES as AGGREGATIONS
from tamis.cluster.transport import action
from tamis.node.monitoring.figures import millis
from tamis.node.node import Node
from tamis.settings import NodeSettings

Json = dict[str, Any]


def _settings(node: Node) -> Json:
    names = {NodeSettings.cluster_name.name: node.settings.cluster_name, NodeSettings.node_name.name: node.name}
    return node.startup_settings.raw | names | {"client.type": "node"}


def _os(node: Node) -> Json:
    return {
        "name": platform.system(),
        "pretty_name": f"{platform.system()} {platform.release()}",
        "arch": platform.machine(),
        "version": platform.release(),
        "available_processors": os.cpu_count(),
        "allocated_processors": node.pools.processors,
    }


def _runtime(node: Node) -> Json:
    """Tools look under `jvm` for the process and what runs it."""
    return {
        "pid": os.getpid(),
        "vm_name": platform.python_implementation(),
        "vm_version": platform.python_version(),
        "start_time_in_millis": millis(node.started_at),
        "mem": {"heap_init_in_bytes": 0, "heap_max_in_bytes": 0},
    }


def _thread_pools(node: Node) -> Json:
    return {
        pool.name: {
            "type": "fixed",
            "size": pool.threads,
            "queue_size": -1 if pool.queue_size is None else pool.queue_size,
        }
        for pool in node.pools
    }


def _transport(node: Node) -> Json:
    address = node.record.transport_address
    return {**({"publish_address": address} if address else {}), "profiles": {}}


def _http(node: Node) -> Json | None:
    if not node.http_address:
        return None
    return {
        "bound_address": [node.http_address],
        "publish_address": node.record.http_address,
        "max_content_length_in_bytes": node.settings.max_content_length,
    }


SECTIONS: dict[str, Callable[[Node], Any]] = {
    "settings": _settings,
    "os": _os,
    "process": lambda _: {"id": os.getpid(), "mlockall": False},
    "jvm": _runtime,
    "thread_pool": _thread_pools,
    "transport": _transport,
    "http": _http,
    "plugins": lambda _: [],
    "modules": lambda _: [],
    "ingest": lambda node: node.pipelines.info(),
    "aggregations": lambda _: {name: {"types": ["other"]} for name in sorted(AGGREGATIONS)},
    "indices": lambda node: {"total_indexing_buffer": node.settings.index_buffer_size},
}


@action(cancellable=True)
async def describe_node(node: Node, sections: list[str]) -> Json:
    return {name: described for name in sections if (described := SECTIONS[name](node)) is not None}
