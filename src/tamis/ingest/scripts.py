"""Painless in pipelines: conditions, the `script` processor, and the class `Processors`."""

import re
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.ingest.document import QUICK_SECONDS, Document, Step
from tamis.ingest.options import ProcessorOptions
from tamis.ingest.pipeline import Condition
from tamis.ingest.processors import conversions, network, texts, web
from tamis.script import Script, contexts, parse_script
from tamis.script.budget import Run
from tamis.script.classes import define
from tamis.script.definition import StoredScript
from tamis.script.errors import ScriptError
from tamis.script.program import compile_script
from tamis.script.values import to_json

# A script with no assignment and no call of such a method changes nothing, and so needs no copy of what it reads.
_MAY_CHANGE = re.compile(
    r"(?<![=!<>])=(?![=~])|<<=|>>=|\+\+|--|(?:\.|::)\s*(?:add|put|remove|retain|clear|set|sort|replace|compute|merge"
    r"|fill|swap|reverse|shuffle|rotate|push|pop|poll|offer|copy|json|collect|arraycopy)"
)


class _Compiled:
    def __init__(self, script: Script, stored: Mapping[str, StoredScript], context: contexts.ScriptContext) -> None:
        self.source = script.painless(stored)
        self.may_change = _MAY_CHANGE.search(self.source) is not None
        self._program = compile_script(self.source, context)
        self._params = script.params

    def run(self, document: Document, ctx: dict[str, Any], finish: Callable[[Any], Any]) -> Any:
        run = document.run
        budget, params = Run(run.context), deepcopy(self._params) if self.may_change else self._params
        if run.is_impatient:
            budget.deadline = time.thread_time() + QUICK_SECONDS
        try:
            return self._program.execute(budget, params, {"ctx": ctx}, finish)
        except ScriptError as error:
            if error.details["caused_by"]["type"] == "painless_error":
                run.check_patience("a slow script")
                run.runaways += 1
            raise


def parse_condition(given: Any, stored: Mapping[str, StoredScript]) -> Condition:
    script = _Compiled(parse_script(given), stored, contexts.INGEST_CONDITION)

    def holds(document: Document) -> bool:
        ctx = deepcopy(document.ctx) if script.may_change else document.ctx
        result: bool = script.run(document, ctx, bool)
        if ctx is not document.ctx and ctx != document.ctx:
            raise IllegalArgumentError("Mutating ingest documents in conditionals is not supported")
        return result

    return Condition(script.source, holds)


def script(options: ProcessorOptions) -> Step:
    """One that fails leaves the document as it was."""
    given = {name: options.take(name) for name in ("source", "inline", "id", "lang", "params") if name in options}
    compiled = _Compiled(parse_script(given), options.stored_scripts, contexts.INGEST)

    def step(document: Document) -> None:
        ctx = document.copy_of(document.ctx)
        document.ctx = compiled.run(document, ctx, lambda _: to_json(ctx))

    return step


def _add_json(ctx: dict[str, Any], field: str) -> None:
    ctx.update(conversions.as_object(conversions.read_json(ctx.get(field))))


def _community_id(*flow: Any) -> str:
    return network.flow_id(network.Flow(*map(to_json, flow[:8])), seed=int(flow[8]) if len(flow) > 8 else 0)


_FLOW = "String, String, def, def, def, def, def, def"
define(
    "Processors",
    {
        "static long bytes(String)": conversions.read_bytes,
        "static String lowercase(String)": str.lower,
        "static String uppercase(String)": str.upper,
        "static def json(def)": conversions.read_json,
        "static void json(Map, String)": _add_json,
        "static String urlDecode(String)": texts.url_decoded,
        "static Map uriParts(String)": web.parts_of_uri,
        f"static String communityId({_FLOW})": _community_id,
        f"static String communityId({_FLOW}, int)": _community_id,
    },
)
