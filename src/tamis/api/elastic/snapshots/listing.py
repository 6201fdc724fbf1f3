"""Lists snapshots, in pages."""

import base64
from collections.abc import Callable
from typing import Any

import msgspec

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Routes
from tamis.api.elastic.shapes import Timeouts
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.indices import VERSION_CREATED
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.snapshots.listing import Inquiry, Listed, list_snapshots
from tamis.node.snapshots.naming import choose
from tamis.repository.catalog import Snapshot, State
from tamis.settings import NodeSettings, values

routes = Routes()
Json = dict[str, Any]
Place = tuple[int | str, str, str]  # in the order of a listing: by value, then by repository and name

_SORT_VALUES: dict[str, Callable[[Listed], int | str]] = {
    "start_time": lambda listed: listed.snapshot.started_at,
    "duration": lambda listed: listed.snapshot.duration,
    "name": lambda listed: listed.snapshot.name,
    "repository": lambda listed: listed.repository,
    "index_count": lambda listed: len(listed.snapshot.indices),
    "shard_count": lambda listed: listed.snapshot.shard_count,
    "failed_shard_count": lambda listed: listed.snapshot.failed_shards,
}
FINDING_PARAMS = ("master_timeout", "ignore_unavailable")
_PAGING = ("sort", "order", "size", "offset", "after", "from_sort_value")
_SHOWING = ("verbose", "index_names", "index_details", "include_repository")
_BRIEF = ("snapshot", "uuid", "repository", "indices", "data_streams", "state")
_NO_POLICY = "_none"


@routes.add(
    "GET",
    "/_snapshot/{repository}/{snapshot}",
    params=(*FINDING_PARAMS, *_PAGING, *_SHOWING, "slm_policy_filter", "state"),
)
@needs(cluster="monitor_snapshot")
async def get_snapshots(node: Node, request: Request) -> Json:
    found = [listed for listed in await find_snapshots(node, request) if _passes_filters(listed.snapshot, request)]
    page, counts = _page(found, request)
    return {"snapshots": [_shown(listed, request) for listed in page], **counts}


def describe_snapshot(repository: str, snapshot: Snapshot) -> Json:
    failures = [
        {
            "index": failure.index,
            "index_uuid": failure.index_uuid,
            "shard_id": failure.number,
            "reason": failure.reason,
            **({"node_id": failure.node} if failure.node else {}),
            "status": "INTERNAL_SERVER_ERROR",
        }
        for failure in snapshot.failures
    ]
    shards = {"total": snapshot.shard_count, "failed": snapshot.failed_shards, "successful": snapshot.successful_shards}
    return {
        "snapshot": snapshot.name,
        "uuid": snapshot.uuid,
        "repository": repository,
        "version_id": int(VERSION_CREATED),
        "version": NodeSettings.reported_version.default,
        "indices": list(snapshot.indices),
        "data_streams": sorted({stream for index, stream in snapshot.streams.items() if index in snapshot.indices}),
        "include_global_state": snapshot.include_global_state,
        **({} if snapshot.metadata is None else {"metadata": snapshot.metadata}),
        "state": snapshot.state,
        **({"reason": snapshot.reason} if snapshot.reason else {}),
        "start_time": values.format_time(snapshot.started_at),
        "start_time_in_millis": snapshot.started_at,
        "end_time": values.format_time(snapshot.ended_at),
        "end_time_in_millis": snapshot.ended_at,
        "duration_in_millis": snapshot.duration,
        "failures": failures,
        "shards": shards,
        "feature_states": [],
    }


async def find_snapshots(node: Node, request: Request) -> list[Listed]:
    inquiry = Inquiry(request.names("repository"), request.names("snapshot"), request.flag("ignore_unavailable"))
    return await list_snapshots(node, Timeouts(request).for_master, inquiry)


def _passes_filters(snapshot: Snapshot, request: Request) -> bool:
    """A snapshot's policy is the `policy` of its metadata."""
    states = request.value("state", lambda text: list(map(values.choice(*State), values.comma_list(text))), State)
    policy, patterns = (snapshot.metadata or {}).get("policy"), request.names("slm_policy_filter")
    is_chosen = bool(choose([policy], patterns, None)) if isinstance(policy, str) else _NO_POLICY in patterns
    return snapshot.state in states and (is_chosen or not patterns)


def _page(found: list[Listed], request: Request) -> tuple[list[Listed], Json]:
    sort = request.value("sort", values.choice(*_SORT_VALUES), "start_time")
    descends = request.value("order", values.choice("asc", "desc"), "asc") == "desc"
    size, offset = request.integer("size", -1, minimum=-1), request.integer("offset", 0, minimum=0)
    if size == 0:
        raise ValidationError("size must be -1 or greater than 0")
    for rival in ("offset", "from_sort_value"):
        if "after" in request.params and rival in request.params:
            raise ValidationError(f"can't use after and {rival} simultaneously")
    kind: type[int | str] = str if sort in ("name", "repository") else int

    def place(listed: Listed) -> Place:
        return _SORT_VALUES[sort](listed), listed.repository, listed.snapshot.name

    def precedes(one: tuple[Any, ...], other: tuple[Any, ...]) -> bool:
        return one > other if descends else one < other

    ordered = sorted(found, key=place, reverse=descends)
    if (first := request.value("from_sort_value", kind, None)) is not None:
        ordered = [listed for listed in ordered if not precedes(place(listed)[:1], (first,))]
    total = len(ordered)
    if (after := request.params.get("after")) is not None:
        last_seen = _read_place(after, kind)
        ordered = [listed for listed in ordered if precedes(last_seen, place(listed))]
    page = ordered[offset:] if size == -1 else ordered[offset : offset + size]
    remaining = max(len(ordered) - offset - len(page), 0)
    cursor = {"next": base64.urlsafe_b64encode(msgspec.json.encode(place(page[-1]))).decode()} if remaining else {}
    return page, {**cursor, "total": total, "remaining": remaining}


def _read_place(cursor: str, kind: type[int | str]) -> Place:
    try:
        place: Place = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=Place)
    except ValueError:
        raise IllegalArgumentError(f"invalid ?after parameter [{cursor}]") from None
    if not isinstance(place[0], kind):
        raise IllegalArgumentError(f"the ?after parameter [{cursor}] is from a listing with another sort")
    return place


def _shown(listed: Listed, request: Request) -> Json:
    shown = describe_snapshot(listed.repository, listed.snapshot)
    if not request.flag("verbose", default=True):
        shown = {name: shown[name] for name in _BRIEF}
    if request.flag("index_details"):
        shown["index_details"] = {
            name: {
                "shard_count": index.shards,
                **({"size": values.format_byte_size(index.size)} if request.flag("human") else {}),
                "size_in_bytes": index.size,
                "max_segments_per_shard": index.max_segments,
            }
            for name, index in listed.snapshot.indices.items()
        }
    for flag, member in (("index_names", "indices"), ("include_repository", "repository")):
        if not request.flag(flag, default=True):
            del shown[member]
    return shown
