"""Declares endpoints, and finds the one that serves a method and a path."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, TypeVar
from urllib.parse import unquote

from tamis.api.elastic.messages import Request
from tamis.errors import IllegalArgumentError
from tamis.node.node import Node

Handler = Callable[[Node, Request], Awaitable[Any]]
H = TypeVar("H", bound=Handler)

COMMON_PARAMS = ("pretty", "human", "error_trace", "filter_path", "format")
BODY_IN_URL_PARAMS = ("source", "source_content_type")


class Body(Enum):
    NONE = auto()
    OPTIONAL = auto()
    REQUIRED = auto()


class MethodNotAllowedError(IllegalArgumentError):
    status = 405

    def __init__(self, method: str, path: str, allowed: Iterable[str]) -> None:
        self.allowed = ", ".join(sorted(allowed))
        super().__init__(f"Incorrect HTTP method for uri [{path}] and method [{method}], allowed: [{self.allowed}]")


@dataclass(frozen=True, slots=True)
class Route:
    method: str
    template: str
    handler: Handler
    params: frozenset[str]
    body: Body
    placeholders: tuple[tuple[str, int], ...]  # each one's name and its place among the path's segments
    typed: bool  # an old URL with a {type}, which must not swallow the endpoints that start with an underscore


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
                segments = enumerate(_segments(template))
                placeholders = tuple((segment[1:-1], place) for place, segment in segments if segment.startswith("{"))
                for method in methods.split():
                    # A body may travel in the URL only where it cannot write: any web page can send such a request.
                    in_url = BODY_IN_URL_PARAMS if body is not Body.NONE and "GET" in methods else ()
                    accepted = allowed.union(in_url)
                    self.append(Route(method, template, handler, accepted, body, placeholders, "{type}" in template))
            return handler

        return register


@dataclass(slots=True)
class _Branch:
    literals: dict[str, "_Branch"] = field(default_factory=dict)
    placeholder: "_Branch | None" = None
    routes: dict[str, Route] = field(default_factory=dict)

    def grow(self, segment: str) -> "_Branch":
        if not segment.startswith("{"):
            return self.literals.setdefault(segment, _Branch())
        self.placeholder = self.placeholder or _Branch()
        return self.placeholder


class Router:
    """A tree of path segments, in which a literal wins over a placeholder."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._root = _Branch()
        for route in routes:
            branch = self._root
            for segment in _segments(route.template):
                branch = branch.grow(segment)
            assert route.method not in branch.routes, f"two routes for {route.method} {route.template}"
            branch.routes[route.method] = route

    def find(self, method: str, path: str) -> tuple[Route, dict[str, str]]:
        segments = _segments(path)
        if "%" in path:
            segments = [percent_decode(segment) for segment in segments]
        for branch in self._ends(segments):
            route = branch.routes.get(method)
            if route is not None and _suits(route, segments):
                return route, {name: segments[place] for name, place in route.placeholders}
            if allowed := [other.method for other in branch.routes.values() if _suits(other, segments)]:
                raise MethodNotAllowedError(method, path, allowed)
        raise IllegalArgumentError(f"no handler found for uri [{path}] and method [{method}]")

    def _ends(self, segments: list[str]) -> Iterator[_Branch]:
        """The branches at which the path may end, the most literal first."""
        untried = [(self._root, 0)]
        while untried:
            branch, depth = untried.pop()
            for segment in segments[depth:]:
                depth += 1
                literal = branch.literals.get(segment)
                if literal is None:
                    if branch.placeholder is None or not segment:
                        break
                    branch = branch.placeholder
                else:
                    if branch.placeholder is not None:
                        untried.append((branch.placeholder, depth))
                    branch = literal
            else:
                yield branch


def percent_decode(text: str) -> str:
    try:
        return unquote(text, errors="strict")
    except UnicodeDecodeError:
        raise IllegalArgumentError(f"invalid UTF-8 in [{text}] of the URL") from None


def _segments(path: str) -> list[str]:
    path = path.strip("/")
    return path.split("/") if path else []


def _suits(route: Route, segments: list[str]) -> bool:
    if not route.typed:
        return True
    index, type_name = segments[:2]
    return not type_name.startswith("_") and (index == "_all" or not index.startswith("_"))
