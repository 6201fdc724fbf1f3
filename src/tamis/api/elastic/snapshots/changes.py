"""The endpoints that take, clone, delete and restore snapshots."""

from typing import Any

from msgspec import Struct

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import ACKNOWLEDGED, Timeouts, convert
from tamis.api.elastic.snapshots.listing import describe_snapshot
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node.names import IndexOptions
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.snapshots import cloning, deleting, restoring, taking
from tamis.settings import IndexSettings
from tamis.settings.values import comma_list

routes = Routes()
Json = dict[str, Any]
Names = str | list[str] | None  # a text may part them by commas

_SNAPSHOT = "/_snapshot/{repository}/{snapshot}"
_WAITING = ("master_timeout", "wait_for_completion")
_ACCEPTED = {"accepted": True}


class _Choice(Struct, forbid_unknown_fields=True):
    indices: Names = None
    ignore_unavailable: bool = False
    allow_no_indices: bool = True
    expand_wildcards: Names = "all"
    partial: bool = False
    feature_states: Names = None

    def index_options(self) -> IndexOptions:
        if features := set(_listed(self.feature_states)) - {"none"}:
            raise IllegalArgumentError(f"there are no feature states, so none is called [{min(features)}]")
        try:
            states = IndexOptions.read_states(",".join(_listed(self.expand_wildcards)))
        except ValueError as problem:
            raise IllegalArgumentError(f"Failed to parse [expand_wildcards]: {problem}") from None
        return IndexOptions(self.ignore_unavailable, self.allow_no_indices, states, forbid_closed=False)


class _Creation(_Choice):
    include_global_state: bool = True
    metadata: dict[str, Any] | None = None


class _Restoration(_Choice):
    include_global_state: bool = False
    include_aliases: bool = True
    rename_pattern: str | None = None
    rename_replacement: str | None = None
    index_settings: dict[str, Any] | None = None
    ignore_index_settings: Names = None


class _Cloning(Struct, forbid_unknown_fields=True):
    indices: Names = None


@routes.add("PUT POST", _SNAPSHOT, params=_WAITING, body=Body.OPTIONAL)
@needs(cluster="create_snapshot")
async def create_snapshot(node: Node, request: Request) -> Json:
    body = convert(request.json(), _Creation)
    order = taking.Order(
        repository=request.path["repository"],
        name=request.path["snapshot"],
        patterns=_listed(body.indices),
        options=body.index_options(),
        include_global_state=body.include_global_state,
        partial=body.partial,
        metadata=body.metadata,
        wait=request.flag("wait_for_completion"),
    )
    snapshot = await taking.take_snapshot(node, Timeouts(request).for_master, order)
    return {"snapshot": describe_snapshot(order.repository, snapshot)} if order.wait else _ACCEPTED


@routes.add("PUT", f"{_SNAPSHOT}/_clone/{{target}}", params=("master_timeout",), body=Body.REQUIRED)
@needs(cluster="manage")
async def clone_snapshot(node: Node, request: Request) -> Json:
    if not (indices := _listed(convert(request.json(), _Cloning).indices)):
        raise ValidationError("indices patterns are empty")
    order = cloning.Cloning(request.path["repository"], request.path["snapshot"], request.path["target"], indices)
    await cloning.clone_snapshot(node, Timeouts(request).for_master, order)
    return ACKNOWLEDGED


@routes.add("DELETE", _SNAPSHOT, params=_WAITING)
@needs(cluster="manage")
async def delete_snapshots(node: Node, request: Request) -> Json:
    if not (patterns := request.names("snapshot")):
        raise ValidationError("snapshots are missing")
    deletion = deleting.Deletion(request.path["repository"], patterns, request.flag("wait_for_completion", True))
    await deleting.delete_snapshots(node, Timeouts(request).for_master, deletion)
    return ACKNOWLEDGED


@routes.add("POST", f"{_SNAPSHOT}/_restore", params=_WAITING, body=Body.OPTIONAL)
@needs(cluster="manage")
async def restore_snapshot(node: Node, request: Request) -> Json:
    body = convert(request.json(), _Restoration)
    if body.rename_pattern and body.rename_replacement is None:
        raise ValidationError("[rename_pattern] needs a [rename_replacement]")
    if body.rename_replacement and not body.rename_pattern:
        raise ValidationError("[rename_replacement] needs a [rename_pattern]")
    order = restoring.Order(
        repository=request.path["repository"],
        snapshot=request.path["snapshot"],
        patterns=_listed(body.indices),
        options=body.index_options(),
        partial=body.partial,
        include_global_state=body.include_global_state,
        include_aliases=body.include_aliases,
        renaming=restoring.Renaming(body.rename_pattern, body.rename_replacement or "")
        if body.rename_pattern
        else None,
        settings=IndexSettings.flatten(body.index_settings or {}),
        ignored_settings=_listed(body.ignore_index_settings),
    )
    restore = await restoring.start_restore(node, Timeouts(request).for_master, order)
    if not request.flag("wait_for_completion"):
        return _ACCEPTED
    await restoring.await_restore(node, order, restore)
    total = sum(index.shards for index in restore)
    missing = sum(index.missing_shards for index in restore)
    shards = {"total": total, "failed": missing, "successful": total - missing}
    return {"snapshot": {"snapshot": order.snapshot, "indices": [index.name for index in restore], "shards": shards}}


def _listed(names: Names) -> list[str]:
    return comma_list(names) if isinstance(names, str) else names or []
