"""Turns operations into documents, runs pipelines on them, and turns them back."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.errors import DocumentParsingError, IllegalArgumentError, IllegalStateError, TamisError, as_tamis_error
from tamis.ingest.document import METADATA, Document, Run, check_source
from tamis.ingest.pipeline import Failure, Halt, Pipeline
from tamis.ingest.processors.conversions import CONVERSIONS
from tamis.ingest.values import as_text
from tamis.node.ingest.compiled import Compiled
from tamis.node.ingest.messages import Group, Ingested
from tamis.node.operations import Operation, Target
from tamis.shard.operations import Condition, VersionType

SLICE = 128  # documents that are decoded at a time: more would leave the processor's cache

_CONDITION_METADATA = METADATA - {"_index", "_id", "_routing"}
_NO_CONDITION = Condition()
_decode = msgspec.json.Decoder(dict[str, Any]).decode
_encode = msgspec.json.Encoder().encode

Places = dict[Document, tuple[int, Operation]]  # each document's position and operation


def run_groups(pipelines: Compiled, context: RequestContext, groups: Sequence[Group]) -> Ingested:
    run, done = Run(context, pipelines.find), Ingested()
    for group in groups:
        try:
            names = group.choice.first, group.choice.final
            first, final = (None if name is None else pipelines.get(name) for name in names)
        except TamisError as error:
            done.errors |= dict.fromkeys(group.operations, error)
            continue
        items = list(group.operations.items())
        for start in range(0, len(items), SLICE):
            _run_slice(items[start : start + SLICE], first, final, run, done)
    done.usage = pipelines.take_usage()
    return done


def _run_slice(
    items: Sequence[tuple[int, Operation]], first: Pipeline | None, final: Pipeline | None, run: Run, done: Ingested
) -> None:
    places: Places = {}
    for item in items:
        try:
            places[Document(_context_of(item[1]), run)] = item
        except TamisError as error:
            done.errors[item[0]] = error
    moved = {} if first is None else _run_pipeline(first, places, run, done)
    moving = {document: places.pop(document) for document in moved}
    if final is not None:
        for document in _run_pipeline(final, places, run, done):
            problem = f"final pipeline [{final.id}] can't change the target index"
            done.errors[places.pop(document)[0]] = IllegalStateError(problem)
    size = 0
    for document, (position, operation) in (places | moving).items():
        try:
            done.operations[position] = changed = _operation_of(document.ctx, operation)
        except (TamisError, RecursionError) as error:
            done.errors[position] = as_tamis_error(error)
        else:
            size += len(changed.source or b"")
            if document in moved:
                done.moved[position] = moved[document]
    run.context.reserve(size, "the documents that pipelines have made")


def _run_pipeline(pipeline: Pipeline, places: Places, run: Run, done: Ingested) -> dict[Document, bool]:
    """Takes those that fail or are dropped out of `places`.

    Returns those that now go to another index, each with whether `reroute` has sent it there.
    """
    stops = pipeline.run(list(places), run) if places else {}
    for document, cause in stops.items():
        if isinstance(cause, Failure):
            done.errors[places.pop(document)[0]] = cause.error
        elif cause is Halt.DROPPED:
            done.dropped.append(places.pop(document)[0])
    return {
        document: document in stops
        for document, (_, operation) in places.items()
        if document.ctx.get("_index") != operation.target.index
    }


def _context_of(operation: Operation) -> dict[str, Any]:
    source = operation.source if operation.update is None else operation.update.upsert
    assert source is not None
    try:
        ctx = _decode(source)
    except (ValueError, RecursionError) as problem:
        raise DocumentParsingError(f"failed to parse: {problem}") from None
    check_source(ctx)
    ctx["_index"] = operation.target.index
    ctx["_id"] = None if operation.generated_id else operation.id
    if operation.routing is not None:
        ctx["_routing"] = operation.routing
    if (condition := operation.condition) is not None:
        given = msgspec.structs.asdict(condition)
        ctx |= {f"_{name}": value for name, value in given.items() if value is not None}
    return ctx


def _operation_of(ctx: dict[str, Any], old: Operation) -> Operation:
    index, document_id, routing = ctx.pop("_index", None), ctx.pop("_id", None), ctx.pop("_routing", None)
    if "_dynamic_templates" in ctx:
        raise IllegalArgumentError("[_dynamic_templates] is not supported")
    condition = None if ctx.keys().isdisjoint(_CONDITION_METADATA) else _take_condition(ctx)
    source, update = _encode(ctx), old.update
    if update is not None:
        is_both = update.script is None and update.partial == update.upsert  # as with `doc_as_upsert`
        update = replace(update, upsert=source, partial=source if is_both else update.partial)
    return Operation(
        "" if document_id is None else as_text(document_id),
        source if update is None else None,
        None if routing is None else as_text(routing) or None,
        old.create,
        document_id is None and update is None,
        condition,
        old.target if index == old.target.index else _redirected(old.target, "" if index is None else as_text(index)),
        update,
    )


@lru_cache(maxsize=256)
def _redirected(target: Target, index: str) -> Target:
    return replace(target, index=index)


def _take_condition(ctx: dict[str, Any]) -> Condition | None:
    given = (ctx.pop(name, None) for name in ("_if_seq_no", "_if_primary_term", "_version"))
    seq_no, term, version = (None if value is None else CONVERSIONS["long"](value) for value in given)
    version_type: Any = as_text(ctx.pop("_version_type", None) or "internal").lower()
    if version_type not in get_args(VersionType):
        raise IllegalArgumentError(f"No version type match [{version_type}]")
    condition = Condition(seq_no, term, version, version_type)
    return None if condition == _NO_CONDITION else condition
