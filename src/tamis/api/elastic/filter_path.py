"""The `filter_path` parameter: dotted paths to keep or, after a `-`, to drop. `*` matches in a name, `**` any depth."""

import re
from functools import lru_cache
from typing import Any

from tamis.wildcards import matches

Paths = frozenset[tuple[str, ...]]  # what is left to match of each path; an empty one has matched
_NOTHING: Any = object()


def filter_reply(reply: Any, expression: str) -> Any:
    given = [path.strip() for path in expression.split(",") if path.strip()]
    excluded = frozenset(_steps(path[1:]) for path in given if path.startswith("-"))
    included = frozenset(_steps(path) for path in given if not path.startswith("-"))
    kept = _drop(reply, excluded) if excluded else reply
    if included:
        kept = _keep(kept, included)
    return type(reply)() if kept is _NOTHING else kept


def _steps(path: str) -> tuple[str, ...]:
    return tuple(re.split(r"\\?\.", path))


def _keep(value: Any, paths: Paths) -> Any:
    if () in paths:
        return value
    if isinstance(value, dict):
        members = ((key, _keep(member, rest)) for key, member in value.items() if (rest := _below(paths, key)))
        return {key: member for key, member in members if member is not _NOTHING} or _NOTHING
    if isinstance(value, list):
        return [kept for item in value if (kept := _keep(item, paths)) is not _NOTHING] or _NOTHING
    return _NOTHING


def _drop(value: Any, paths: Paths) -> Any:
    if () in paths:
        return _NOTHING
    if not paths or not value:
        return value
    if isinstance(value, dict):
        members = ((key, _drop(member, _below(paths, key))) for key, member in value.items())
        return {key: member for key, member in members if member is not _NOTHING} or _NOTHING
    if isinstance(value, list):
        return [kept for item in value if (kept := _drop(item, paths)) is not _NOTHING] or _NOTHING
    return value


@lru_cache(maxsize=1024)  # a reply's items repeat their keys
def _below(paths: Paths, key: str) -> Paths:
    """A key with dots, as flat settings have, counts as several steps."""
    for name in key.split("."):
        if () not in paths:
            paths = frozenset(rest for path in paths for rest in _advance(path, name))
    return paths


def _advance(path: tuple[str, ...], name: str) -> list[tuple[str, ...]]:
    if path[0] != "**":
        return [path[1:]] if matches(path[0], name) else []
    return [path, *_advance(path[1:], name)] if path[1:] else [()]
