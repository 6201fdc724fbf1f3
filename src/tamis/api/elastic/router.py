"""Declares endpoints, with the parameters and the body that each takes."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from tamis.api.elastic.messages import Request
from tamis.api.router import Endpoint
from tamis.node.node import Node

Handler = Callable[[Node, Request], Awaitable[Any]]
H = TypeVar("H", bound=Handler)

COMMON_PARAMS = ("pretty", "human", "error_trace", "filter_path", "format")
BODY_IN_URL_PARAMS = ("source", "source_content_type")


class Body(Enum):
    NONE = auto()
    OPTIONAL = auto()
    REQUIRED = auto()


@dataclass(frozen=True)
class Route(Endpoint):
    handler: Handler
    params: frozenset[str]
    body: Body
    typed: bool  # an old URL with a {type}, which must not swallow the endpoints that start with an underscore

    def suits(self, segments: list[str]) -> bool:
        if not self.typed:
            return True
        index, type_name = segments[:2]
        return not type_name.startswith("_") and (index == "_all" or not index.startswith("_"))


class Routes(list[Route]):
    """An endpoint module's `routes`:

    @routes.add("GET POST", "/_count", "/{index}/_count", params=("q", *INDEX_OPTIONS), body=Body.OPTIONAL)
    async def count(node: Node, request: Request) -> dict[str, Any]: ...
    """

    def add(
        self, methods: str, *templates: str, params: Iterable[str] = (), body: Body = Body.NONE
    ) -> Callable[[H], H]:
        allowed = frozenset((*params, *COMMON_PARAMS))

        def register(handler: H) -> H:
            for template in templates:
                for method in methods.split():
                    # A body may travel in the URL only where it cannot write: any web page can send such a request.
                    in_url = BODY_IN_URL_PARAMS if body is not Body.NONE and "GET" in methods else ()
                    accepted = allowed.union(in_url)
                    self.append(Route(method, template, handler, accepted, body, "{type}" in template))
            return handler

        return register
