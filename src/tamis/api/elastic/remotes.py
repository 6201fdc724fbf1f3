"""`_remote/info`, and the endpoints through which another Tamis cluster searches this one."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec.structs import replace

from tamis.api.elastic.messages import Request
from tamis.api.elastic.router import BODY_IN_URL_PARAMS, COMMON_PARAMS, Body, Routes
from tamis.cluster.transport.greeting import PROTOCOL_VERSION
from tamis.errors import MalformedContentError, TamisError
from tamis.node.node import Node
from tamis.node.remotes import hosting, wire
from tamis.node.remotes.clusters import PING_PATH, Pong, Remote, remotes_of, spread_names
from tamis.node.remotes.http import path_of
from tamis.node.security.access import needs
from tamis.settings.remote import RemoteSettings

T = TypeVar("T")

routes = Routes()

_UNSENT_PARAMS = (*COMMON_PARAMS, *BODY_IN_URL_PARAMS)


@routes.add("GET", "/_remote/info")
@needs(cluster="monitor")
async def remote_info(node: Node, _request: Request) -> dict[str, Any]:
    remotes = remotes_of(node)
    connected = await asyncio.gather(*(remote.count_connected() for remote in remotes.values()))
    return {name: _describe(remotes[name].settings, count) for name, count in zip(remotes, connected, strict=True)}


def _describe(settings: RemoteSettings, connected: int) -> dict[str, Any]:
    addresses = [str(address).removeprefix("http://") for address in settings.addresses]
    described: dict[str, Any] = {"connected": connected > 0, "mode": settings.mode}
    if settings.mode == "proxy":
        described |= {"proxy_address": ",".join(addresses), "server_name": ""}
        described |= {"num_proxy_sockets_connected": connected, "max_proxy_socket_connections": len(addresses)}
    else:
        described |= {"seeds": addresses, "num_nodes_connected": connected}
        described |= {"max_connections_per_cluster": len(addresses)}
    timeout = RemoteSettings.connect_timeout
    described |= {timeout.name: settings.raw.get(timeout.name, timeout.default)}
    described |= {"skip_unavailable": settings.skip_unavailable}
    return described | ({"cluster_credentials": "::es_redacted::"} if settings.credentials or settings.password else {})


@routes.add("GET", PING_PATH)
@needs(cluster="cross_cluster_search")
async def ping(_node: Node, _request: Request) -> Pong:
    return Pong(PROTOCOL_VERSION)


@routes.add("POST", wire.OPEN_PATH, body=Body.REQUIRED)
@needs(cluster="cross_cluster_search", index="read")
async def open_search(node: Node, request: Request) -> wire.Opened:
    return await hosting.open_search(node, request.context, _read(request, wire.Opening))


@routes.add("POST", wire.ASK_PATH, body=Body.REQUIRED)
@needs(cluster="cross_cluster_search")
async def answer_round(node: Node, request: Request) -> wire.Answers:
    asked = _read(request, wire.Round)
    phase = asked.action.rpartition(".")[2]
    return await node.tasks.run("indices:data/read/search[remote]", phase, hosting.answer_round(node, asked))


@routes.add("POST", wire.CLOSE_PATH, body=Body.REQUIRED)
@needs(cluster="cross_cluster_search")
async def close_search(node: Node, request: Request) -> dict[str, Any]:
    await hosting.close_search(node, _read(request, wire.Ticket))
    return {}


def _read(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(request.body, type=shape)
    except ValueError as problem:
        raise MalformedContentError(str(problem)) from None


class Skipped(NamedTuple):
    names: list[str]  # under their cluster's
    error: TamisError


async def ask_clusters(
    node: Node,
    request: Request,
    method: str,
    template: str,
    answer_here: Callable[[Node, Request], Awaitable[T]],
    answer_type: type[T],
) -> tuple[dict[str, T], list[Skipped]]:
    """Gives each cluster the request with its own names as `{index}`. Answers go by their prefix, such as `paris:`."""
    spread = spread_names(node, request.names("index"))
    if spread is None:
        return {"": await answer_here(node, request)}, []
    query = urlencode({name: value for name, value in request.params.items() if name not in _UNSENT_PARAMS})

    async def ask(remote: Remote, names: list[str]) -> T | TamisError:
        target = f"{template.format(index=path_of(names))}?{query}"
        try:
            return (await remote.reach(method, target, request.json() or None, answer_type))[1]
        except TamisError as error:
            return error

    answers, skipped = {}, []
    if spread.local:
        answers[""] = await answer_here(node, replace(request, path={"index": ",".join(spread.local)}))
    outcomes = await asyncio.gather(*(ask(*each) for each in spread.remote))
    for (remote, names), outcome in zip(spread.remote, outcomes, strict=True):
        if not isinstance(outcome, TamisError):
            answers[f"{remote.name}:"] = outcome
        elif remote.settings.skip_unavailable:
            skipped.append(Skipped([f"{remote.name}:{name}" for name in names], outcome))
        else:
            raise outcome
    return answers, skipped
