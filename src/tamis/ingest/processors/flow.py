"""Processors that decide where a document goes next."""

import re
from typing import Any

from tamis.errors import IllegalArgumentError, IllegalStateError, TamisError
from tamis.ingest.document import Document, Step
from tamis.ingest.options import Input, Options, ProcessorOptions
from tamis.ingest.paths import ABSENT, Path
from tamis.ingest.pipeline import Halt, Stage, Stop, run_within_step
from tamis.ingest.templates import Template, text_template
from tamis.ingest.values import class_name, wrong_type

MAX_NAME_PART = 100
_FIELD_REFERENCE = re.compile(r"\{\{\{?\s*([^{}\s]+)\s*\}?\}\}")
_FORBIDDEN_IN_NAMESPACE = r'\\/*?"<>| ,#:'
_FORBIDDEN = {
    "type": re.compile(f"[{_FORBIDDEN_IN_NAMESPACE}-]"),
    "dataset": re.compile(f"[{_FORBIDDEN_IN_NAMESPACE}-]"),
    "namespace": re.compile(f"[{_FORBIDDEN_IN_NAMESPACE}]"),
}


class FailProcessorError(TamisError):
    type = "fail_processor_exception"


class MissingPipelineError(IllegalStateError):
    pass


def _halting(halt: Halt) -> Step:
    def step(_: Document) -> None:
        raise Stop(halt)

    return step


def drop(_: Options) -> Step:
    return _halting(Halt.DROPPED)


def terminate(_: Options) -> Step:
    return _halting(Halt.TERMINATED)


def fail(options: Options) -> Step:
    message = text_template(options.text("message"))

    def step(document: Document) -> None:
        raise FailProcessorError(message(document))

    return step


def pipeline(options: Options) -> Step:
    name_of, ignore_missing = text_template(options.text("name")), options.flag("ignore_missing_pipeline")

    def step(document: Document) -> None:
        name = name_of(document)
        if inner := document.run.find_pipeline(name):
            run_within_step(inner, document)
        elif not ignore_missing:
            raise MissingPipelineError(f"Pipeline processor configured for non-existent pipeline [{name}]")

    return step


def foreach(options: ProcessorOptions) -> Step:
    given, stages = Input(options, object), options.parse_stages([options.typed("processor", dict)])
    if len(stages) != 1:
        raise options.fault("processor", "Must specify exactly one processor type")

    def step(document: Document) -> None:
        values = given.read(document)
        if type(values) is list:
            turns = [_turn(stages[0], document, _value=value) for value in list(values)]
            given.path.set(document, [turn["_value"] for turn in turns])
        elif type(values) is dict:
            turns = [_turn(stages[0], document, _key=key, _value=value) for key, value in list(values.items())]
            given.path.set(document, {str(turn["_key"]): turn["_value"] for turn in turns if turn["_key"]})
        elif values is not None:
            raise IllegalArgumentError(
                f"field [{given.path}] of type [{class_name(values)}] cannot be cast to a list or map"
            )

    return step


def _turn(stage: Stage, document: Document, **variables: Any) -> dict[str, Any]:
    """Runs the stage with the variables in `_ingest`, and returns what has become of them."""
    ingest = document.ingest
    outer = {name: ingest[name] for name in variables if name in ingest}
    ingest.update(variables)
    try:
        run_within_step(stage, document)
    finally:
        changed = {name: ingest.pop(name, None) for name in variables}
        ingest.update(outer)
    return changed


def reroute(options: Options) -> Step:
    if "destination" in options:
        if any(part in options for part in _FORBIDDEN):
            raise options.fault("destination", "can only be set if type, dataset, and namespace are not set")
        destination = options.text("destination")
        return lambda document: _send(document, destination)
    sources = {
        part: [_name_source(options, part, text) for text in options.texts(part, [f"{{{{data_stream.{part}}}}}"])]
        for part in _FORBIDDEN
    }

    def step(document: Document) -> None:
        current = str(document.ctx.get("_index")).split("-", 2)
        if len(current) < len(sources):
            raise IllegalArgumentError(
                f"invalid data stream name: [{'-'.join(current)}]; "
                "must follow naming scheme <type>-<dataset>-<namespace>"
            )
        parts = {
            part: next(filter(None, (source(document) for source in sources[part])), fallback)
            for part, fallback in zip(sources, current, strict=True)
        }
        for part, value in parts.items():
            _set_dotted(document, f"data_stream.{part}", value)
        if _find_dotted(document, "event.dataset") is not ABSENT:
            _set_dotted(document, "event.dataset", parts["dataset"])
        _send(document, "-".join(parts.values()))

    return step


def _send(document: Document, destination: str) -> None:
    document.ctx["_index"] = destination
    raise Stop(Halt.REROUTED)


def _name_source(options: Options, part: str, text: str) -> Template[str | None]:
    def cleaned(name: str) -> str:
        return _FORBIDDEN[part].sub("_", name.lower())[:MAX_NAME_PART]

    if (reference := _FIELD_REFERENCE.fullmatch(text)) is None:
        if cleaned(text) != text or "{{" in text:
            raise options.fault(part, f"'{text}' contains disallowed characters")
        return lambda _: text

    def from_field(document: Document) -> str | None:
        value = _find_dotted(document, reference[1])
        if value is not None and value is not ABSENT and type(value) is not str:
            raise wrong_type(reference[1], value, str)
        return cleaned(value) if type(value) is str else None

    return from_field


def _find_dotted(document: Document, name: str) -> Any:
    """Shippers send such fields in objects, or with the dots in their keys."""
    return document.ctx[name] if name in document.ctx else Path(name).find(document)


def _set_dotted(document: Document, name: str, value: str) -> None:
    if name in document.ctx:
        document.ctx[name] = value
    else:
        Path(name).set(document, value)
