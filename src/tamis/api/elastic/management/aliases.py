"""`_alias`, `_aliases` and `_resolve/index`."""

from dataclasses import replace
from typing import Any

import msgspec

from tamis.api.elastic.messages import INDEX_OPTIONS, TIMEOUTS, Request, Response
from tamis.api.elastic.remotes import ask_clusters
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import Timeouts, convert
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.mapping.timestamps import TIMESTAMP
from tamis.node.blocks import Level
from tamis.node.index import Index
from tamis.node.management.aliases import (
    Add,
    AliasAction,
    Remove,
    RemoveIndex,
    holders_of_aliases,
    select_aliases,
    update_aliases,
)
from tamis.node.management.blueprints import AliasOptions
from tamis.node.name_syntax import is_wildcard
from tamis.node.names import EVERY_INDEX, OPEN_OR_CLOSED
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.wildcards import matches

routes = Routes()
_Resolved = dict[str, list[dict[str, Any]]]
_RESOLVE_PATH = "/_resolve/index/{index}"

_READING = (*INDEX_OPTIONS, "local", "master_timeout")
_LISTING = replace(EVERY_INDEX, level=Level.METADATA_READ)


class _Action(AliasOptions):
    index: str | None = None
    indices: str | tuple[str, ...] = ()
    alias: str | None = None
    aliases: str | tuple[str, ...] = ()
    must_exist: bool | None = None


class _Actions(msgspec.Struct, forbid_unknown_fields=True):
    actions: list[dict[str, _Action]] = []


@routes.add("POST", "/_aliases", params=TIMEOUTS, body=Body.REQUIRED)
@needs(index="manage")
async def change_aliases(node: Node, request: Request) -> dict[str, bool]:
    actions = [_read_action(action) for action in convert(request.json(), _Actions).actions]
    return await _commit(node, request, actions) | {"errors": False}


@routes.add(
    "PUT POST", "/{index}/_alias/{name}", "/{index}/_aliases/{name}", "/_alias/{name}", "/_aliases/{name}",
    params=TIMEOUTS, body=Body.OPTIONAL,
)  # fmt: skip
@routes.add("PUT", "/{index}/_alias", "/{index}/_aliases", "/_alias", params=TIMEOUTS, body=Body.REQUIRED)
@needs(index="manage")
async def put_alias(node: Node, request: Request) -> dict[str, bool]:
    """The body wins over the path."""
    in_path = {"index": request.path.get("index"), "alias": request.path.get("name")}
    return await _commit(node, request, [_read_action({"add": convert(in_path | request.json(), _Action)})])


@routes.add("DELETE", "/{index}/_alias/{name}", "/{index}/_aliases/{name}", params=TIMEOUTS)
@needs(index="manage")
async def delete_alias(node: Node, request: Request) -> dict[str, bool]:
    return await _commit(node, request, [Remove(request.names("index"), request.names("name"))])


@routes.add("GET", "/_alias", "/_aliases", params=_READING)
@routes.add("GET HEAD", "/_alias/{name}", "/{index}/_alias", "/{index}/_alias/{name}", params=_READING)
@needs(index="view_index_metadata")
async def get_aliases(node: Node, request: Request) -> Response:
    patterns, indices = request.names("name"), node.resolve(request.names("index"), request.index_options(_LISTING))
    by_index = {name: select_aliases(index, patterns) for name, index in holders_of_aliases(node, indices).items()}
    reply: dict[str, Any] = {name: {"aliases": found} for name, found in by_index.items() if found or not patterns}
    if missing := sorted(_asked_by_name(patterns).difference(*by_index.values())):
        noun = "alias" if len(missing) == 1 else "aliases"
        return Response({"error": f"{noun} [{','.join(missing)}] missing", "status": 404} | reply, 404)
    return Response(reply, 404 if request.method == "HEAD" and not any(by_index.values()) else 200)


@routes.add("GET", _RESOLVE_PATH, params=INDEX_OPTIONS)
@needs(index="view_index_metadata read")
async def resolve_index(node: Node, request: Request) -> _Resolved:
    by_cluster, _ = await ask_clusters(node, request, "GET", _RESOLVE_PATH, _resolve_here, _Resolved)
    resolved: _Resolved = {"indices": [], "aliases": [], "data_streams": []}
    for prefix, answer in by_cluster.items():
        for kind, entries in resolved.items():
            entries += (entry | {"name": prefix + entry["name"]} for entry in answer.get(kind, ()))
    return resolved


async def _resolve_here(node: Node, request: Request) -> _Resolved:
    found = node.resolve(request.names("index"), request.index_options(OPEN_OR_CLOSED))
    names = {name for index in found for name in found.routes.get(index.name, [index.name])}
    return {
        "indices": [_describe(index) for index in found if index.name in names],
        "aliases": [
            {"name": name, "indices": sorted(holders_of_aliases(node, list(node.names.aliases[name].values())))}
            for name in sorted(names & node.names.aliases.keys())
        ],
        "data_streams": [
            {
                "name": name,
                "backing_indices": [index.name for index in node.names.streams[name]],
                "timestamp_field": TIMESTAMP,
            }
            for name in sorted(names & node.names.streams.keys())
        ],
    }


def _describe(index: Index) -> dict[str, Any]:
    aliases, attributes = list(select_aliases(index, ())), [index.state, *["hidden"] * index.settings.hidden]
    described = {"name": index.name, **({"aliases": aliases} if aliases else {}), "attributes": sorted(attributes)}
    return described | ({"data_stream": index.metadata.backing.stream} if index.metadata.backing else {})


async def _commit(node: Node, request: Request, actions: list[AliasAction]) -> dict[str, bool]:
    timeouts = Timeouts(request)
    async with timeouts.for_commit():
        await update_aliases(node, actions)
    return await timeouts.acknowledgement(node)


def _read_action(given: dict[str, _Action]) -> AliasAction:
    if len(given) != 1 or not given.keys() <= {"add", "remove", "remove_index"}:
        raise IllegalArgumentError(f"an alias action is one of [add, remove, remove_index], not [{', '.join(given)}]")
    ((kind, action),) = given.items()
    indices = [
        name for listed in _one_or_many("index", action.index, "indices", action.indices) for name in listed.split(",")
    ]
    if kind == "remove_index":
        if action != _Action(index=action.index, indices=action.indices):
            raise IllegalArgumentError("[remove_index] takes only [index] or [indices]")
        return RemoveIndex(indices)
    aliases = _one_or_many("alias", action.alias, "aliases", action.aliases)
    if kind == "remove":
        return Remove(indices, aliases, action.must_exist)
    if action.must_exist is not None:
        raise IllegalArgumentError("[must_exist] is unsupported for [add]")
    return Add(indices, {name: action.to_alias(name) for name in aliases})


def _one_or_many(singular: str, one: str | None, plural: str, many: str | tuple[str, ...]) -> list[str]:
    if one is not None and many:
        raise IllegalArgumentError(f"Only one of [{singular}] and [{plural}] is supported")
    names = [one] if one is not None else [many] if isinstance(many, str) else list(many)
    if not names:
        raise ValidationError(f"One of [{singular}] or [{plural}] is required")
    if not all(names):
        raise IllegalArgumentError(f"[{singular}] can't be empty string")
    return names


def _asked_by_name(patterns: list[str]) -> set[str]:
    """The aliases that are named without a wildcard, and not excluded later on."""
    named: set[str] = set()
    wildcard_seen = False
    for pattern in patterns:
        wildcard_seen |= is_wildcard(pattern)
        if wildcard_seen and pattern.startswith("-"):
            named = {name for name in named if not matches(pattern[1:], name)}
        elif not is_wildcard(pattern):
            named.add(pattern)
    return named
