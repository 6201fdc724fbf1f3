"""Declares Solr's endpoints, and what their handlers take."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from tamis.api.router import Endpoint
from tamis.api.solr.params import Params
from tamis.context import RequestContext
from tamis.node.node import Node

ROOT = "/solr/"
COMMON_PARAMS = ("wt", "indent", "omitHeader", "echoParams", "json.nl", "version", "_")


class Request(msgspec.Struct, gc=False):
    scheme: str  # of the node's URL
    url_path: str  # with no slash at its end
    path: Mapping[str, str]  # the route's {placeholders}
    params: Params
    content_type: str  # as it was sent
    body: bytes  # empty if it held the parameters
    context: RequestContext


Sections = dict[str, Any]  # of a reply, after its header
Handler = Callable[[Node, Request], Awaitable[Sections]]
H = TypeVar("H", bound=Handler)


@dataclass(frozen=True)
class Route(Endpoint):
    handler: Handler
    params: frozenset[str]
    changes: bool  # the node's data, which Solr lets a GET do
    takes_content: bool  # any other body holds parameters


class Routes(list[Route]):
    def add(
        self, methods: str, *paths: str, params: Iterable[str] = (), changes: bool = False, takes_content: bool = False
    ) -> Callable[[H], H]:
        served = frozenset((*params, *COMMON_PARAMS))

        def register(handler: H) -> H:
            for path in paths:
                self.extend(
                    Route(each, ROOT + path, handler, served, changes, takes_content) for each in methods.split()
                )
            return handler

        return register
