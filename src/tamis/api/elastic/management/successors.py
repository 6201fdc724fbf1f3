"""The endpoints that make a new index after an old one: `_rollover`, `_shrink`, `_split` and `_clone`."""

from typing import Any, get_args

from tamis.api.elastic.messages import TIMEOUTS, Request
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, awaited_copies, object_members
from tamis.errors import IllegalArgumentError, ParseError
from tamis.node.management.blueprints import read_blueprint
from tamis.node.management.resize import Kind, Resize, resize
from tamis.node.management.rollover import RolloverRequest, read_conditions, roll_over
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.settings import values

routes = Routes()

_PARAMS = (*TIMEOUTS, "wait_for_active_shards")


@routes.add(
    "POST",
    "/{index}/_rollover",
    "/{index}/_rollover/{target}",
    params=(*_PARAMS, "dry_run", "lazy"),
    body=Body.OPTIONAL,
)
@needs(index="manage")
async def rollover(node: Node, request: Request) -> dict[str, Any]:
    if request.flag("lazy"):
        raise IllegalArgumentError("a lazy rollover is not supported: leave out [lazy] to roll over now")
    timeouts, copies, dry_run = Timeouts(request), awaited_copies(request), request.flag("dry_run")
    conditions, *parts = object_members(request.json(), ("conditions", "settings", "mappings", "aliases"), "rollover")
    names = request.path["index"], request.path.get("target")
    wanted = RolloverRequest(*names, read_conditions(conditions), read_blueprint(*parts), copies, dry_run)
    async with timeouts.for_commit():
        result = await roll_over(node, request.context, wanted)
    readiness = {"acknowledged": False, "shards_acknowledged": False}
    if result.new_index is not None:
        readiness = await timeouts.readiness(node, [result.new_index], copies)
    return readiness | {
        "old_index": result.old_name,
        "new_index": result.new_name,
        "rolled_over": result.new_index is not None,
        "dry_run": dry_run,
        "lazy": False,
        "conditions": {f"[{condition.name}: {condition.text}]": met for condition, met in result.verdicts.items()},
    }


def _add_resizing(kind: Kind) -> None:
    @routes.add("PUT POST", f"/{{index}}/_{kind}/{{target}}", params=_PARAMS, body=Body.OPTIONAL)
    @needs(index="manage")
    async def resize_index(node: Node, request: Request) -> dict[str, Any]:
        timeouts, copies, body = Timeouts(request), awaited_copies(request), request.json()
        max_shard_bytes = _read_size(body.pop("max_primary_shard_size", None))
        settings, aliases = object_members(body, ("settings", "aliases"), kind)
        blueprint = read_blueprint(settings, aliases=aliases)
        wanted = Resize(kind, request.path["index"], request.path["target"], blueprint, max_shard_bytes, copies)
        async with timeouts.for_commit():
            index = await resize(node, request.context, wanted)
        return await timeouts.readiness(node, [index], copies) | {"index": index.name}


def _read_size(given: object) -> int | None:
    try:
        return None if given is None else values.byte_size(str(given))
    except ValueError as problem:
        raise ParseError(f"failed to parse [max_primary_shard_size] with value [{given}]: {problem}") from None


for _kind in get_args(Kind):
    _add_resizing(_kind)
