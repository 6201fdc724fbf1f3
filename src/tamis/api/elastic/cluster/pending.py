"""`_cluster/pending_tasks`."""

import time
from typing import Any

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.cluster.master import PendingTask
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()


@routes.add("GET", "/_cluster/pending_tasks", params=("local", "master_timeout"))
@needs(cluster="monitor")
async def pending_tasks(node: Node, request: Request) -> dict[str, Any]:
    master, timeout = node.master, Timeouts(request).for_master
    pending = master.pending if request.flag("local") else await master.pending_tasks(timeout)

    def describe(place: int, task: PendingTask) -> dict[str, Any]:
        waited = max(time.time() - task.since, 0)
        return {
            "insert_order": place,
            "priority": "NORMAL",
            "source": task.source,
            "executing": place == 0,
            "time_in_queue_millis": int(waited * 1000),
            "time_in_queue": values.format_duration(waited),
        }

    return {"tasks": [describe(place, task) for place, task in enumerate(pending)]}
