"""What a handler takes and returns."""

import difflib
import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.node.names import DEFAULT_OPTIONS, IndexOptions
from tamis.settings import values

T = TypeVar("T")
D = TypeVar("D")

INDEX_OPTIONS = ("ignore_unavailable", "allow_no_indices", "expand_wildcards")  # what `Request.index_options` reads
TIMEOUTS = ("timeout", "master_timeout")
MAX_WARNINGS = 10  # clients limit the size of a header

_ANY_JSON = msgspec.json.Decoder()
_encode = msgspec.json.Encoder().encode


class Response(msgspec.Struct, gc=False):
    """For a status other than 200, or for headers; otherwise a handler returns just the content.

    Content is anything that msgspec encodes as JSON, or `bytes` of finished JSON, or a `str` of plain text.
    """

    content: Any
    status: int = 200
    headers: Mapping[str, str] | None = None


def warned(content: Any, warnings: Sequence[str]) -> Response:
    """With a `Warning` header, which Elasticsearch's clients show to their user."""
    texts = (quote(warning[:300], safe=" [],'") for warning in warnings[:MAX_WARNINGS])
    header = ", ".join(f'299 Elasticsearch-8 "{text}"' for text in texts)
    return Response(content, headers={"Warning": header} if header else None)


class Request(msgspec.Struct, gc=False):
    method: str
    path: Mapping[str, str]  # the route's {placeholders}, percent-decoded
    params: Mapping[str, str]  # only those that the route declares
    body: bytes
    context: RequestContext
    url_path: str = ""  # as it was sent

    def json(self) -> dict[str, Any]:
        """The body, which must be one JSON object; empty if there is none."""
        return decode_object(self.body) if self.body else {}

    def value(self, name: str, read: Callable[[str], T], default: D) -> T | D:
        """A parameter as one of `tamis.settings.values` reads it."""
        text = self.params.get(name)
        if text is None:
            return default
        try:
            return read(text)
        except ValueError as problem:
            raise IllegalArgumentError(f"Failed to parse value [{text}] for parameter [{name}]: {problem}") from None

    def flag(self, name: str, default: bool = False) -> bool:
        """A bare `?name` is true."""
        text = self.params.get(name)
        if text is None:
            return default
        return text != "false" and (text == "" or self.value(name, values.boolean, default))

    def integer(self, name: str, default: D, minimum: int = -values.MAX_LONG - 1) -> int | D:
        if (text := self.params.get(name)) is None:
            return default
        try:
            return values.integer(minimum, values.MAX_LONG)(text)
        except ValueError as problem:
            reason = f"Failed to parse int parameter [{name}] with value [{text}]: {problem}"
            raise IllegalArgumentError(reason) from None

    def names(self, name: str) -> list[str]:
        """A comma-separated placeholder, or else parameter; empty if there is neither."""
        text = self.path.get(name) or self.params.get(name)
        return [*filter(None, text.split(","))] if text else []

    def index_options(self, default: IndexOptions = DEFAULT_OPTIONS) -> IndexOptions:
        if self.params.keys().isdisjoint(INDEX_OPTIONS):
            return default
        return replace(
            default,
            ignore_unavailable=self.flag("ignore_unavailable", default.ignore_unavailable),
            allow_no_indices=self.flag("allow_no_indices", default.allow_no_indices),
            expand_wildcards=self.value("expand_wildcards", IndexOptions.read_states, default.expand_wildcards),
        )


def unrecognized(url_path: str, noun: str, given: Collection[str], known: Collection[str]) -> IllegalArgumentError:
    described = []
    for name in sorted(set(given).difference(known)):
        close = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
        described.append(f"[{name}] -> did you mean [{close[0]}]?" if close else f"[{name}]")
    nouns = noun if len(described) == 1 else f"{noun}s"
    return IllegalArgumentError(f"request [{url_path}] contains unrecognized {nouns}: {', '.join(described)}")


def decode_object(data: bytes) -> dict[str, Any]:
    decoded = decode_as(_ANY_JSON, data)
    if type(decoded) is not dict:
        raise MalformedContentError("expected a JSON object")
    return decoded


def decode_as(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw) -> T:
    text = bytes(data).removeprefix(BOM_UTF8)
    try:
        decoded = decoder.decode(text)
        if decoder is not _ANY_JSON or not _has_kept_every_key(decoded, text):
            _check_keys(text.decode().lstrip())
    except msgspec.DecodeError as problem:
        raise MalformedContentError(str(problem)) from None
    except UnicodeDecodeError as problem:
        raise MalformedContentError(f"Invalid UTF-8: {problem.reason}") from None
    except RecursionError:
        raise MalformedContentError("the JSON is nested too deeply") from None
    return decoded


def _has_kept_every_key(decoded: object, text: bytes) -> bool:
    """Most bodies prove it at once, as each key has its colon. An escaped colon could hide a loss."""
    return text.count(b":") == _encode(decoded).count(b":") and b"\\u003" not in text


def _refuse_duplicates(members: list[tuple[str, Any]]) -> None:
    if len(members) > 1 and len(dict(members)) < len(members):
        ((name, _),) = Counter(name for name, _ in members).most_common(1)
        raise MalformedContentError(f"Duplicate field '{name[:200]}'")


# msgspec keeps the last of two equal keys, which would silently drop a query's first `must`.
_check_keys = json.JSONDecoder(object_pairs_hook=_refuse_duplicates, parse_int=str, parse_float=str).raw_decode
