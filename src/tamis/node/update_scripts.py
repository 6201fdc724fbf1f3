"""Runs the script of an update on a document."""

import time
from typing import Any, Literal, NamedTuple

import msgspec

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, NotFoundError
from tamis.script import Script, contexts
from tamis.script.errors import ScriptError

MAX_RUNAWAYS = 3  # among one request's updates of a shard; each costs a writing thread seconds

Action = Literal["write", "delete", "noop"]
_ACTIONS: dict[str, Action] = {"index": "write", "create": "write", "delete": "delete", "noop": "noop", "none": "noop"}


class Verdict(NamedTuple):
    action: Action
    source: bytes


class UpdateScripts:
    """Of one request."""

    def __init__(self, context: RequestContext) -> None:
        self._context = context
        self._runaways = 0

    def run(self, script: Script, source: bytes, op: Literal["index", "create"], metadata: dict[str, Any]) -> Verdict:
        """`metadata` is what the script can read in `ctx` but not change."""
        from tamis.script.program import compile_script  # the language takes a moment to import
        from tamis.script.values import to_json

        if self._runaways >= MAX_RUNAWAYS:
            raise IllegalArgumentError(f"not run, since [{MAX_RUNAWAYS}] scripts of this request exceeded their limits")
        metadata = metadata | {"_now": time.time_ns() // 1_000_000}
        ctx = {**metadata, "op": op, "_source": _decoded(source)}
        try:
            program = compile_script(script.painless(self._context.stored_scripts), contexts.UPDATE)
            changed = program.run(script.params, {"ctx": ctx}, self._context, lambda _: to_json(ctx))
        except (ScriptError, NotFoundError) as error:
            self._runaways += error.details.get("caused_by", {}).get("type") == "painless_error"
            raise IllegalArgumentError("failed to execute script") from error
        return _verdict(changed, metadata)


def _decoded(source: bytes) -> Any:
    try:
        return msgspec.json.decode(source)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as problem:
        raise IllegalArgumentError(f"a script cannot read the document: {problem}") from None


def _verdict(ctx: dict[str, Any], metadata: dict[str, Any]) -> Verdict:
    op, source = ctx.pop("op", None), ctx.pop("_source", None)
    for key in ctx.keys() | metadata.keys():
        if key not in metadata:
            raise IllegalArgumentError(f"Cannot put key [{key}] into ctx: a document's fields are in [ctx._source]")
        if ctx.get(key) != metadata[key]:
            raise IllegalArgumentError(f"{key} cannot be updated")
    if not isinstance(op, str) or op not in _ACTIONS:
        raise IllegalArgumentError(f"Operation type [{op}] not allowed, only [noop, index, delete] are allowed")
    if _ACTIONS[op] == "write" and not isinstance(source, dict):
        raise IllegalArgumentError("[ctx._source] must stay a map")
    return Verdict(_ACTIONS[op], msgspec.json.encode(source if isinstance(source, dict) else {}))
