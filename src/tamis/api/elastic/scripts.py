"""Stored scripts, trying a script out, and the lists of languages and contexts."""

from typing import Any, TypeVar

import msgspec

from tamis.api.elastic.messages import TIMEOUTS, Request, Response
from tamis.api.elastic.router import Body, Routes
from tamis.api.elastic.shapes import ACKNOWLEDGED
from tamis.cluster.definitions import ScriptRecord
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.node.node import Node
from tamis.node.security.access import needs
from tamis.node.stored_scripts import delete_script, put_script
from tamis.script import contexts, parse_script
from tamis.script.definition import MUSTACHE, PAINLESS, template_source

T = TypeVar("T")

routes = Routes()

JSON_TEMPLATE = {"content_type": "application/json;charset=utf-8"}


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    lang: str
    source: str | dict[str, Any]
    options: dict[str, str] = {}
    params: dict[str, Any] = {}  # Elasticsearch's manual shows it here, and Elasticsearch does not keep it


class _Put(msgspec.Struct, forbid_unknown_fields=True):
    script: _Stored


class _Setup(msgspec.Struct, forbid_unknown_fields=True):
    index: str
    document: dict[str, Any]
    query: dict[str, Any] | None = None


class _Trial(msgspec.Struct, forbid_unknown_fields=True):
    script: Any
    context: str = contexts.TEST.name
    context_setup: _Setup | None = None


def read_body(body: dict[str, Any], shape: type[T]) -> T:
    try:
        return msgspec.convert(body, shape)
    except msgspec.ValidationError as problem:
        raise MalformedContentError(str(problem)) from None


@routes.add("PUT POST", "/_scripts/{id}", "/_scripts/{id}/{context}", params=(*TIMEOUTS, "context"), body=Body.REQUIRED)
@needs(cluster="manage")
async def store(node: Node, request: Request) -> dict[str, Any]:
    given = read_body(request.json(), _Put).script
    if given.lang != MUSTACHE and (given.options or not isinstance(given.source, str)):
        raise IllegalArgumentError(f"a script in [{given.lang}] takes a string as its [source], and no [options]")
    if not given.source:
        raise IllegalArgumentError("source cannot be empty")
    options = given.options if isinstance(given.source, str) else given.options | JSON_TEMPLATE
    record = ScriptRecord(id=request.path["id"], lang=given.lang, source=template_source(given.source), options=options)
    await put_script(node, request.context, record, next(iter(request.names("context")), None))
    return ACKNOWLEDGED


@routes.add("GET", "/_scripts/{id}", params=("master_timeout",))
@needs(cluster="manage")
async def get(node: Node, request: Request) -> Response:
    script_id = request.path["id"]
    found = node.cluster.state.scripts.get(script_id)
    if found is None:
        return Response({"_id": script_id, "found": False}, 404)
    script = {"lang": found.lang, "source": found.source, **({"options": found.options} if found.options else {})}
    return Response({"_id": script_id, "found": True, "script": script})


@routes.add("DELETE", "/_scripts/{id}", params=TIMEOUTS)
@needs(cluster="manage")
async def delete(node: Node, request: Request) -> dict[str, Any]:
    await delete_script(node, request.context, request.path["id"])
    return ACKNOWLEDGED


@routes.add("GET POST", "/_scripts/painless/_execute", body=Body.REQUIRED)
@needs(index="read")
async def execute(node: Node, request: Request) -> dict[str, Any]:
    from tamis.search import script_trials  # the language takes a moment to import

    trial = read_body(request.json(), _Trial)
    script, setup, run = parse_script(trial.script), trial.context_setup, node.pools.search.run
    if script.source is None:
        raise IllegalArgumentError("only inline scripts are supported")
    if trial.context == contexts.TEST.name:
        return {"result": await run(script_trials.try_alone, script, request.context)}
    if setup is None:
        raise IllegalArgumentError(f"context [{trial.context}] needs a [context_setup] with an index and a document")
    index = node.names.for_reading(setup.index)[0]
    sample = script_trials.Sample(index.name, index.mapping, msgspec.json.encode(setup.document), setup.query)
    return {"result": await run(script_trials.try_on_document, script, trial.context, sample, request.context)}


@routes.add("GET", "/_script_language")
@needs(cluster="manage")
async def languages(node: Node, request: Request) -> dict[str, Any]:
    return {
        "types_allowed": ["inline", "stored"],
        "language_contexts": [
            {"language": MUSTACHE, "contexts": ["template"]},
            {"language": PAINLESS, "contexts": sorted(contexts.CONTEXTS)},
        ],
    }


@routes.add("GET", "/_script_context")
@needs(cluster="manage")
async def script_contexts(node: Node, request: Request) -> dict[str, Any]:
    return {"contexts": [_described(context) for _, context in sorted(contexts.CONTEXTS.items())]}


def _described(context: contexts.ScriptContext) -> dict[str, Any]:
    methods = [{"name": "execute", "return_type": context.returns, "params": []}]
    for kind, name in (contexts.PARAMS, *context.variables):
        methods.append({"name": f"get{name.capitalize()}", "return_type": kind, "params": []})
    return {"name": context.name, "methods": methods}
