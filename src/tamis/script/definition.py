"""A script as a request names it: by its source, or by the id under which it is stored."""

from collections.abc import Mapping
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from tamis.errors import IllegalArgumentError, MalformedContentError, NotFoundError

PAINLESS = "painless"
MUSTACHE = "mustache"
MAX_SOURCE_LENGTH = 65_535


class StoredScript(Protocol):
    @property
    def lang(self) -> str: ...

    @property
    def source(self) -> str: ...


class Script(Struct, frozen=True):
    """Has a `source` or an `id`."""

    source: str | None = None
    id: str | None = None
    params: dict[str, Any] = {}

    def painless(self, stored: Mapping[str, StoredScript]) -> str:
        """The source, from wherever it is."""
        return self.source if self.source is not None else stored_source(str(self.id), PAINLESS, stored)


def stored_source(script_id: str, lang: str, stored: Mapping[str, StoredScript]) -> str:
    found = stored.get(script_id)
    if found is None:
        raise NotFoundError(f"unable to find script [{script_id}] in cluster state")
    if found.lang != lang:
        raise IllegalArgumentError(f"the stored script [{script_id}] is written in [{found.lang}], not in [{lang}]")
    return found.source


def template_source(source: str | dict[str, Any]) -> str:
    """A template that is valid JSON may be given as such."""
    return source if isinstance(source, str) else msgspec.json.encode(source).decode()


def check_length(source: str) -> None:
    if len(source) > MAX_SOURCE_LENGTH:
        raise IllegalArgumentError(
            f"exceeded max allowed script size in bytes [{MAX_SOURCE_LENGTH}] with size [{len(source)}]"
        )


def parse_script(body: Any) -> Script:
    """`body` is the value of a request's `script`: a source, or an object."""
    if isinstance(body, str):
        return Script(body)
    if not isinstance(body, dict):
        raise MalformedContentError("[script] must be a string or an object")
    for key, value in body.items():
        if key not in _MEMBERS:
            raise MalformedContentError(f"[script] unknown field [{key}]")
        if value is not None and not isinstance(value, _MEMBERS[key]):
            raise MalformedContentError(f"[script] failed to parse field [{key}]")
    source, script_id, lang = body.get("source", body.get("inline")), body.get("id"), body.get("lang")
    if source is None and script_id is None:
        raise IllegalArgumentError("must specify either [source] for an inline script or [id] for a stored script")
    if source is not None and script_id is not None:
        raise IllegalArgumentError("must only use one of [source, id] when specifying a script")
    if lang not in (None, PAINLESS):
        raise IllegalArgumentError(f"script_lang not supported [{lang}]")
    if body.get("options"):
        raise IllegalArgumentError(f"Unrecognized compile-time parameter(s): {body['options']}")
    return Script(source, script_id, body.get("params") or {})


_MEMBERS: dict[str, type] = {"source": str, "inline": str, "id": str, "lang": str, "params": dict, "options": dict}
