"""`_cat/thread_pool`: how busy each node's pools are, and how much they have refused."""

import asyncio
import os
from typing import Any

import msgspec

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.table import TABLE_PARAMS, Column, Table
from tamis.cluster.state import NodeRecord
from tamis.cluster.transport import NodeUnreachableError, action
from tamis.node.node import Node
from tamis.node.pools import PoolStats
from tamis.node.security.access import needs
from tamis.wildcards import matches

routes = Routes()

_COLUMNS = (
    Column("node_name", "nn", "node name"),
    Column("node_id", "id", "persistent node id", shown=False),
    Column("ephemeral_node_id", "eid", "ephemeral node id", shown=False),
    Column("pid", "p", "process id", shown=False),
    Column("host", "h", "host name", shown=False),
    Column("ip", "i", "ip address", shown=False),
    Column("port", "po", "bound transport port", shown=False),
    Column("name", "n", "thread pool name"),
    Column("type", "t", "thread pool type", shown=False),
    Column("active", "a", "number of active threads", numeric=True),
    Column("pool_size", "psz", "number of threads", shown=False, numeric=True),
    Column("queue", "q", "number of tasks currently in queue", numeric=True),
    Column("queue_size", "qs", "maximum number of tasks permitted in queue", shown=False, numeric=True),
    Column("rejected", "r", "number of rejected tasks", numeric=True),
    Column("largest", "l", "highest number of threads", shown=False, numeric=True),
    Column("completed", "c", "number of completed tasks", shown=False, numeric=True),
    Column("core", "cr", "core number of threads in a scaling thread pool", shown=False, numeric=True),
    Column("max", "mx", "maximum number of threads in a scaling thread pool", shown=False, numeric=True),
    Column("size", "sz", "number of threads in a fixed thread pool", shown=False, numeric=True),
    Column("keep_alive", "ka", "thread keep alive time", shown=False),
)


class _Report(msgspec.Struct):
    pid: int
    pools: list[PoolStats]


@routes.add(
    "GET",
    "/_cat/thread_pool",
    "/_cat/thread_pool/{thread_pool_patterns}",
    params=(*TABLE_PARAMS, "local", "master_timeout", "thread_pool_patterns"),
)
@needs(cluster="monitor")
async def cat_thread_pool(node: Node, request: Request) -> Table:
    patterns = request.names("thread_pool_patterns") or ["*"]

    async def rows(record: NodeRecord) -> list[dict[str, Any]]:
        try:
            report = await node.transport.call(record.id, _report, None)
        except NodeUnreachableError:
            return []
        chosen = [pool for pool in report.pools if any(matches(pattern, pool.name) for pattern in patterns)]
        return [_row(record, report.pid, pool) for pool in sorted(chosen, key=lambda pool: pool.name)]

    by_node = await asyncio.gather(*map(rows, sorted(node.cluster.state.nodes.values(), key=lambda each: each.name)))
    return Table(_COLUMNS, [row for of_node in by_node for row in of_node])


def _row(record: NodeRecord, pid: int, pool: PoolStats) -> dict[str, Any]:
    return msgspec.structs.asdict(pool) | {
        "node_name": record.name,
        "node_id": record.id,
        "ephemeral_node_id": record.incarnation,
        "pid": pid,
        "host": record.host,
        "ip": record.host,
        "port": record.transport_address and record.transport_address.rpartition(":")[2],
        "type": "fixed",
        "queue_size": -1 if pool.queue_size is None else pool.queue_size,
        "pool_size": pool.threads,
        "largest": pool.threads,  # none ever ends
    }


@action(cancellable=True)
async def _report(node: Node, _question: None) -> _Report:
    return _Report(os.getpid(), [pool.stats() for pool in node.pools])
