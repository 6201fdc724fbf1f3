"""The clusters under `cluster.remote`: which of them a list of index names reaches, and calls to each."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from msgspec import Struct

from tamis.errors import IllegalArgumentError, NotFoundError, TamisError
from tamis.node.name_syntax import is_remote, is_wildcard, with_dates
from tamis.node.node import Node
from tamis.node.remotes.http import Endpoint, RemoteError, RemoteUnreachableError, authorization
from tamis.node.security.access import permits, require
from tamis.settings.remote import RemoteSettings
from tamis.wildcards import matches

T = TypeVar("T")

PING_PATH = "/_remote/_ping"


class NoSuchRemoteError(NotFoundError):
    type = "no_such_remote_cluster_exception"

    def __init__(self, name: str) -> None:
        super().__init__(f"no such remote cluster: [{name}]")


class Pong(Struct):
    protocol: int


@dataclass
class Remote:
    node: Node
    name: str
    settings: RemoteSettings

    @property
    def endpoints(self) -> list[Endpoint]:
        """Those that have lately failed come last."""
        settings = self.settings
        headers, seconds = (
            authorization(settings.username, settings.password, settings.credentials),
            settings.connect_timeout,
        )
        addresses = sorted(settings.addresses, key=self.node.http.unreachable.__contains__)
        return [Endpoint(address, headers, settings.tls, seconds, seconds) for address in addresses]

    async def reach(self, method: str, target: str, body: object, reply_type: type[T]) -> tuple[Endpoint, T]:
        """Tries its addresses in turn, so the call must be safe to repeat. Also returns the one that answered."""
        causes, unreachable = [], self.node.http.unreachable
        for endpoint in self.endpoints:
            unreachable.discard(endpoint.address)
            try:
                return endpoint, await self.call(endpoint, method, target, body, reply_type)
            except RemoteUnreachableError as error:
                unreachable.add(endpoint.address)
                causes.append(error.reason)
        raise RemoteUnreachableError(f"Unable to connect to [{self.name}]: {'; '.join(causes)}")

    async def call(self, endpoint: Endpoint, method: str, target: str, body: object, reply_type: type[T]) -> T:
        """Waits for as long as the other side shows signs of life."""
        http, patient = self.node.http, replace(endpoint, read_seconds=float("inf"))
        calling = asyncio.create_task(http.call(patient, method, target, body, reply_type))
        try:
            while not (await asyncio.wait((calling,), timeout=min(endpoint.read_seconds, 60) / 2))[0]:
                with suppress(RemoteError):  # a refusal is a sign of life too
                    await http.call(endpoint, "GET", PING_PATH, None, Pong)
            return calling.result()
        finally:
            calling.cancel()
            await asyncio.gather(calling, return_exceptions=True)

    async def count_connected(self) -> int:
        async def answers(endpoint: Endpoint) -> bool:
            with suppress(TamisError):
                await self.node.http.call(endpoint, "GET", PING_PATH, None, Pong)
                return True
            return False

        return sum(await asyncio.gather(*map(answers, self.endpoints)))


def remotes_of(node: Node) -> dict[str, Remote]:
    return {name: Remote(node, name, each) for name, each in node.settings.remotes.items() if each.addresses}


class Spread(NamedTuple):
    """Index names by where they are to be resolved. No local names mean no local indices."""

    local: list[str]
    remote: list[tuple[Remote, list[str]]]


def spread_names(node: Node, names: Sequence[str]) -> Spread | None:
    """None if all are local. `*:logs` stands for each cluster that the user may ask, and `-paris:*` drops one."""
    if not any(map(is_remote, names)):
        return None
    remotes, by_cluster = remotes_of(node), dict[str, list[str]]()
    for name in filter(is_remote, names):
        pattern, _, expression = name.removeprefix("-").partition(":")
        clusters = [cluster for cluster in remotes if matches(pattern, cluster)]
        if not clusters and "*" not in pattern:
            raise NoSuchRemoteError(pattern)
        if not expression or (name.startswith("-") and expression != "*"):
            raise IllegalArgumentError(f"[{name}] must look like [paris:logs], [paris:-logs] or [-paris:*]")
        for cluster in clusters:
            if name.startswith("-"):
                by_cluster.pop(cluster, None)
            elif _is_allowed(pattern, cluster, expression, by_cluster.get(cluster, [])):
                by_cluster.setdefault(cluster, []).append(expression)
    local = [name for name in names if not is_remote(name)]
    return Spread(local, [(remotes[cluster], by_cluster[cluster]) for cluster in sorted(by_cluster)])


def _is_allowed(pattern: str, cluster: str, expression: str, earlier: list[str]) -> bool:
    if expression.startswith("-") and any(map(is_wildcard, earlier)):
        return True  # it only takes indices away
    qualified = f"{cluster}:{'*' if expression == '_all' else with_dates(expression)}"
    if "*" not in pattern:
        require(qualified)
    return permits(qualified)
