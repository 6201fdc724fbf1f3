"""Tries a pipeline on some documents, and writes nothing."""

from collections.abc import Callable
from typing import Any

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.ingest.document import METADATA, Document, Run, check_source
from tamis.ingest.options import Options
from tamis.ingest.pipeline import CycleError, Failure, Halt, Pipeline
from tamis.ingest.processors.flow import MissingPipelineError
from tamis.ingest.tracing import Trace, show_document, show_error

SIMULATED_ID = "_simulate_pipeline"
_DEFAULT_METADATA = {"_index": "_index", "_id": "_id", "_version": -3}


def simulate(
    pipeline: Pipeline,
    body: Options,
    verbose: bool,
    context: RequestContext,
    find_pipeline: Callable[[str], Pipeline | None],
) -> list[dict[str, Any] | None]:
    """A result for each of the body's `docs`. One that is dropped has none, unless `verbose`."""
    run = Run(context, find_pipeline)
    documents = [Document(_read_document(given), run) for given in body.typed("docs", list)]
    if not documents:
        raise IllegalArgumentError("must specify at least one document in [docs]")
    return [(_trace if verbose else _outcome)(pipeline, document) for document in documents]


def _read_document(given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise IllegalArgumentError("malformed [docs] section, should include an inner object")
    source = Options(given).typed("_source", dict)
    check_source(source)
    return source | _DEFAULT_METADATA | {name: given[name] for name in METADATA if given.get(name) is not None}


def _outcome(pipeline: Pipeline, document: Document) -> dict[str, Any] | None:
    cause = pipeline.run([document], document.run).get(document)
    if isinstance(cause, Failure):
        return show_error(cause.error)
    return None if cause is Halt.DROPPED else {"doc": show_document(document)}


def _trace(pipeline: Pipeline, document: Document) -> dict[str, Any]:
    document.run.trace = trace = Trace()
    cause = pipeline.run([document], document.run).get(document)
    error = cause.error if isinstance(cause, Failure) else None
    if isinstance(error, MissingPipelineError):
        raise IllegalArgumentError(error.reason)
    return {"processor_results": trace.results[-1:] if isinstance(error, CycleError) else trace.results}
