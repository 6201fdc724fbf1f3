"""Compiles a pipeline's definition."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from tamis.errors import ParseError, TamisError
from tamis.ingest.options import Options, ProcessorOptions
from tamis.ingest.pipeline import Pipeline, Stage
from tamis.ingest.registry import NOT_SERVED, PROCESSORS
from tamis.ingest.scripts import parse_condition
from tamis.ingest.values import class_name
from tamis.script.definition import StoredScript

MAX_NESTING = 20  # of processors in `on_failure` and `foreach`

Scripts = Mapping[str, StoredScript]


def parse_pipeline(pipeline_id: str, definition: Mapping[str, Any], scripts: Scripts) -> Pipeline:
    options = Options(definition)
    options.optional_text("description")
    options.integer("version", None)
    options.typed("_meta", dict, None)
    options.flag("deprecated")
    stages = _parse_stages(options.typed("processors", list), scripts, depth=0)
    handlers = options.typed("on_failure", list, None)
    if options.left:
        raise ParseError(f"pipeline [{pipeline_id}] {_unknown(options)}")
    if handlers == []:
        raise ParseError(f"pipeline [{pipeline_id}] cannot have an empty on_failure option defined")
    return Pipeline(pipeline_id, stages, _parse_stages(handlers or [], scripts, depth=0))


def _parse_stages(entries: list[Any], scripts: Scripts, depth: int) -> list[Stage]:
    if entries and depth > MAX_NESTING:
        raise ParseError(f"processors may be nested at most [{MAX_NESTING}] deep")
    if not all(isinstance(entry, dict) for entry in entries):
        raise ParseError("each processor must be an object that has its type as the key")
    return [_parse_stage(kind, given, scripts, depth) for entry in entries for kind, given in entry.items()]


def _parse_stage(kind: str, given: Any, scripts: Scripts, depth: int) -> Stage:
    if kind == "script" and isinstance(given, str):
        given = {"source": given}
    tag = None
    try:
        if not isinstance(given, dict):
            raise ParseError(f"property isn't a map, but of type [{class_name(given)}]")
        options = ProcessorOptions(given, scripts, partial(_parse_stages, scripts=scripts, depth=depth + 1))
        tag = options.optional_text("tag")
        return _build_stage(kind, tag, options)
    except TamisError as error:
        if "processor_type" not in error.details:  # else it comes from a processor within this one
            error.details |= {"processor_type": kind} | ({} if tag is None else {"processor_tag": tag})
        raise


def _build_stage(kind: str, tag: str | None, options: ProcessorOptions) -> Stage:
    if kind in NOT_SERVED:
        raise ParseError(f"processor [{kind}] is not supported: {NOT_SERVED[kind]}")
    if kind not in PROCESSORS:
        raise ParseError(f"No processor type exists with name [{kind}]")
    description, ignore_failure = options.optional_text("description"), options.flag("ignore_failure")
    condition = parse_condition(options.take("if"), options.stored_scripts) if "if" in options else None
    if (handlers := options.typed("on_failure", list, None)) == []:
        raise options.fault("on_failure", "processors list cannot be empty")
    on_failure = options.parse_stages(handlers or [])
    step = PROCESSORS[kind](options)
    options.left = {name: value for name, value in options.left.items() if value is not None}
    if options.left:
        raise ParseError(f"processor [{kind}] {_unknown(options)}")
    return Stage(kind, step, tag, description, condition, ignore_failure, on_failure)


def _unknown(options: Options) -> str:
    return f"doesn't support one or more provided configuration parameters [{', '.join(options.left)}]"
