"""Templates of searches and pipelines. A value is escaped, unless the template asks for it raw with `{{{name}}}`."""

import re
import time
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import quote_plus

import msgspec
import mstache

from tamis.errors import IllegalArgumentError
from tamis.script.definition import check_length
from tamis.script.errors import ScriptError

MAX_OUTPUT_BYTES = 8 << 20
MAX_SECONDS = 1.0

JSON = "application/json"

_VARIABLE = re.compile(r"\{\{\{\s*([\w@.-]+)\s*\}\}\}|\{\{\s*([\w@.-]+)\s*\}\}")
_EMPTY_FUNCTION = re.compile(r"\{\{#(join|toJson)\}\}\s*\{\{/", re.IGNORECASE)
_JOIN = re.compile(r"join(?:\s+delimiter='(.*)')?", re.IGNORECASE)
_ABSENT = object()

Section = Callable[[str, Callable[[str], str]], str]  # gets its content, and a function that renders it


def _escaped(text: str) -> str:
    return msgspec.json.encode(text).decode()[1:-1]


# How each escapes a value.
MEDIA_TYPES: dict[str, Callable[[str], str]] = {
    JSON: _escaped,
    "text/plain": str,
    "application/x-www-form-urlencoded": lambda text: quote_plus(text, safe="*"),
}


def compile_template(template: str, media_type: str) -> Callable[[Sequence[dict[str, Any]]], str]:
    """For rendering many times. It takes the scopes, the innermost last. Most such templates hold only variables."""
    check_template(template)
    start, *pieces = _VARIABLE.split(template)
    if any("{{" in literal for literal in (start, *pieces[2::3])):
        return lambda scopes: render(template, dict(ChainMap(*reversed(scopes))), media_type).decode()
    variables = [
        (raw or name, str if raw else MEDIA_TYPES[media_type], literal)
        for raw, name, literal in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True)
    ]

    def fill(scopes: Sequence[dict[str, Any]]) -> str:
        filled = start
        for name, escape, literal in variables:
            value = _find(scopes, name)
            filled += literal if value is _ABSENT else escape(_as_text(value)) + literal
            _check_size(len(filled))
        return filled

    return fill


def render(template: str, params: dict[str, Any], media_type: str = JSON) -> bytes:
    def escape(text: bytes) -> bytes:
        return MEDIA_TYPES[media_type](text.decode()).encode()

    check_length(template)
    rendering, output = _Rendering(), bytearray()
    pieces = mstache.stream(template, params, getter=rendering.get, stringify=rendering.text, escape=escape, cache={})
    try:
        for piece in pieces:
            output += piece.encode()
            rendering.check(len(output))
    except (SyntaxError, RecursionError) as problem:
        raise _failure(template, problem) from None
    return bytes(output)


def check_template(template: str) -> None:
    check_length(template)
    if empty := _EMPTY_FUNCTION.search(template):
        raise ScriptError(f"Mustache function [{empty[1]}] must contain one and only one identifier", lang="mustache")
    try:
        mstache.tokenize(template.encode(), cache={})
    except SyntaxError as problem:
        raise _failure(template, problem) from None


def _failure(template: str, problem: Exception) -> ScriptError:
    return ScriptError(f"Invalid template: {problem}", script_stack=[], script=template[:256], lang="mustache")


def _check_size(size: int) -> None:
    if size > MAX_OUTPUT_BYTES:
        raise IllegalArgumentError(f"the template's output is longer than [{MAX_OUTPUT_BYTES >> 20}mb]")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def _find(scopes: Sequence[Any], name: str) -> Any:
    """Only keys, indexes and a list's `size` lead anywhere: never an attribute."""
    if name == ".":
        return scopes[-1]
    for scope in reversed(scopes):
        for path in ([name], name.split(".")):
            value = scope
            for part in path:
                value = _member(value, part)
            if value is not _ABSENT:
                return value
    return _ABSENT


def _member(value: Any, name: str) -> Any:
    if isinstance(value, list):
        if name.isdecimal() and len(name) < 10 and int(name) < len(value):
            return value[int(name)]
        return len(value) if name == "size" else _ABSENT
    return value.get(name, _ABSENT) if isinstance(value, dict) else _ABSENT


class _Rendering:
    def __init__(self) -> None:
        self._deadline = time.thread_time() + MAX_SECONDS
        self._bytes_written = 0  # a section such as `url` gathers its content before any of it is output

    def check(self, size: int = 0) -> None:
        _check_size(max(size, self._bytes_written))
        if time.thread_time() > self._deadline:
            raise IllegalArgumentError(f"the template took more than [{MAX_SECONDS:g}s] to render")

    def text(self, value: Any, is_text: bool) -> bytes:
        written = _as_text(value.items if isinstance(value, _Loop) else value).encode()
        self._bytes_written += len(written)
        self.check()
        return written

    def get(self, scope: Any, scopes: Sequence[Any], name: str | bytes, default: Any) -> Any:
        self.check()
        scopes, name = [*scopes, scope], name.decode() if isinstance(name, bytes) else name
        value = _find(scopes, name)
        if value is _ABSENT:
            return _function(scopes, name) or default
        if isinstance(value, list):
            return _Loop(value, self)
        return _as_text(value) if type(value) in (int, float) else value  # zero opens a section too


class _Loop:
    """A list whose every turn counts against the limits."""

    def __init__(self, items: list[Any], rendering: _Rendering) -> None:
        self.items = items
        self._rendering = rendering

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        for item in self.items:
            self._rendering.check()
            yield item


def _function(scopes: Sequence[Any], name: str) -> Section | None:
    """The sections that Elasticsearch adds: `toJson`, `join` and `url`."""

    def named(content: str) -> Any:
        value = _find(scopes, content.strip())
        return None if value is _ABSENT else value

    def to_json(content: str = "", _: Any = None) -> str:
        value = named(content)
        return _escaped(value) if isinstance(value, str) else _as_text(value)

    def join(content: str = "", _: Any = None) -> str:
        value, delimiter = named(content), "," if joining is None or joining[1] is None else joining[1]
        items = value if isinstance(value, list) else [value]
        _check_size(len(items) * len(delimiter))
        return delimiter.join(_escaped(_as_text(item)) for item in items)

    def url(content: str = "", render_content: Callable[[str], str] = str) -> str:
        return quote_plus(render_content(content), safe="*")

    joining = _JOIN.fullmatch(name)
    return join if joining else {"tojson": to_json, "url": url}.get(name.lower())
