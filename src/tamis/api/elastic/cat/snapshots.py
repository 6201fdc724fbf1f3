"""The tables of repositories and snapshots."""

from tamis.api.elastic.cat.columns import STATE_PARAMS, Row
from tamis.api.elastic.cat.table import TABLE_PARAMS, Column, Table
from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.snapshots.listing import FINDING_PARAMS, find_snapshots
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.snapshots import repositories
from tamis.node.snapshots.listing import Listed
from tamis.settings import values

routes = Routes()

_REPOSITORIES = (Column("id", "id,repoId", "unique repository id"), Column("type", "t,type", "repository type"))
_SNAPSHOTS = (
    Column("id", "snapshot", "unique snapshot"),
    Column("repository", "re,repo", "repository name"),
    Column("status", "s,status", "snapshot state", numeric=True),
    Column("start_epoch", "ste,startEpoch", "start time in seconds since 1970-01-01 00:00:00"),
    Column("start_time", "sti,startTime", "start time in HH:MM:SS"),
    Column("end_epoch", "ete,endEpoch", "end time in seconds since 1970-01-01 00:00:00"),
    Column("end_time", "eti,endTime", "end time in HH:MM:SS"),
    Column("duration", "dur,duration", "duration", numeric=True, in_millis=True),
    Column("indices", "i,indices", "number of indices", numeric=True),
    Column("successful_shards", "ss,successful_shards", "number of successful shards", numeric=True),
    Column("failed_shards", "fs,failed_shards", "number of failed shards", numeric=True),
    Column("total_shards", "ts,total_shards", "number of total shards", numeric=True),
    Column("reason", "r,reason", "reason for failures", shown=False),
)


@routes.add("GET", "/_cat/repositories", params=STATE_PARAMS)
@needs(cluster="monitor_snapshot")
async def cat_repositories(node: Node, _request: Request) -> Table:
    records = repositories.find_repositories(node.cluster.state, [])
    return Table(_REPOSITORIES, [{"id": record.name, "type": record.type} for record in records])


@routes.add("GET", "/_cat/snapshots", "/_cat/snapshots/{repository}", params=(*TABLE_PARAMS, *FINDING_PARAMS))
@needs(cluster="monitor_snapshot")
async def cat_snapshots(node: Node, request: Request) -> Table:
    found = [] if request.flag("help") else await find_snapshots(node, request)
    return Table(_SNAPSHOTS, [_row(listed) for listed in sorted(found, key=lambda listed: listed.snapshot.started_at)])


def _row(listed: Listed) -> Row:
    snapshot = listed.snapshot
    return {
        "id": snapshot.name,
        "repository": listed.repository,
        "status": snapshot.state,
        "start_epoch": snapshot.started_at // 1000,
        "start_time": values.format_time(snapshot.started_at)[11:19],
        "end_epoch": snapshot.ended_at // 1000,
        "end_time": values.format_time(snapshot.ended_at)[11:19],
        "duration": snapshot.duration,
        "indices": len(snapshot.indices),
        "successful_shards": snapshot.successful_shards,
        "failed_shards": snapshot.failed_shards,
        "total_shards": snapshot.shard_count,
        "reason": snapshot.reason,
    }
