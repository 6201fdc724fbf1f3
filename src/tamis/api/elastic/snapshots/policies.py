"""Monitoring tools ask after snapshot policies. Tamis runs none, and says so."""

from typing import Any

from tamis.api.elastic.messages import TIMEOUTS, Request
from tamis.api.elastic.router import Routes
from tamis.node.node import Node
from tamis.node.security.access import needs

routes = Routes()

_COUNTS = (
    *("retention_runs", "retention_failed", "retention_timed_out", "retention_deletion_time_millis"),
    *("total_snapshots_taken", "total_snapshots_failed", "total_snapshots_deleted", "total_snapshot_deletion_failures"),
)


@routes.add("GET", "/_slm/status", params=TIMEOUTS)
@needs(cluster="monitor")
async def policy_status(_node: Node, _request: Request) -> dict[str, Any]:
    return {"operation_mode": "STOPPED"}


@routes.add("GET", "/_slm/stats", params=TIMEOUTS)
@needs(cluster="monitor")
async def policy_stats(_node: Node, _request: Request) -> dict[str, Any]:
    return {**dict.fromkeys(_COUNTS, 0), "policy_stats": []}
