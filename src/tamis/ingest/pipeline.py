"""Takes a batch of documents through a pipeline, one stage at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from tamis.errors import (
    CancelledError,
    IllegalArgumentError,
    IllegalStateError,
    RejectedError,
    TamisError,
    as_tamis_error,
)
from tamis.ingest.document import Document, Run, Step
from tamis.ingest.stats import Tally, Usage

MAX_DEPTH = 30  # of pipelines that call each other


class CycleError(IllegalStateError):
    pass


class Halt(Enum):
    DROPPED = "dropped"
    REROUTED = "rerouted"
    TERMINATED = "terminated"  # ends only the pipeline that it is in


@dataclass(frozen=True, slots=True)
class Failure:
    """An error, and the innermost processor that it came from."""

    error: TamisError
    stage: "Stage"
    pipeline: str

    def metadata(self) -> dict[str, str | None]:
        return {
            "on_failure_message": self.error.reason,
            "on_failure_processor_type": self.stage.kind,
            "on_failure_processor_tag": self.stage.tag,
            "on_failure_pipeline": self.pipeline,
        }


Stops = dict[Document, Halt | Failure]  # the documents that go no further, and why


class Stop(Exception):
    """How a step takes its document out of the batch without an error of its own."""

    def __init__(self, cause: Halt | Failure) -> None:
        self.cause = cause


@dataclass(frozen=True)
class Condition:
    source: str
    holds: Callable[[Document], bool]


@dataclass(eq=False)
class Stage:
    """A processor with the options that all of them have."""

    kind: str
    step: Step
    tag: str | None = None
    description: str | None = None
    condition: Condition | None = None
    ignore_failure: bool = False
    on_failure: Sequence["Stage"] = ()
    tally: Tally = field(default_factory=Tally)

    @property
    def label(self) -> tuple[str, str]:
        """Its name and type in statistics."""
        name = self.kind if self.tag is None else f"{self.kind}:{self.tag}"
        return name, self.kind if self.condition is None else "conditional"

    def run(self, documents: list[Document], run: Run) -> Stops:
        step = self.step if run.trace is None else run.trace.watching(self)
        holds = None if self.condition is None else self.condition.holds
        stops: Stops = {}
        skipped, started = 0, time.perf_counter()
        for document in documents:
            try:
                if holds is None or holds(document):
                    step(document)
                else:
                    skipped += 1
                    if run.trace is not None:
                        run.trace.note_skipped(self)
            except Stop as stop:
                stops[document] = stop.cause
            except (RejectedError, CancelledError):  # no fault of the document's, so no handler may hide it
                raise
            except Exception as error:
                stops[document] = failure = Failure(as_tamis_error(error), self, run.pipelines[-1])
                if run.trace is not None:
                    run.trace.note_failure(failure, document)
        self.tally.add(len(documents) - skipped, count_failures(stops), time.perf_counter() - started)
        if stops and (self.ignore_failure or self.on_failure):
            return _recover(stops, () if self.ignore_failure else self.on_failure, run)
        return stops


@dataclass(eq=False)
class Pipeline:
    id: str
    stages: Sequence[Stage]
    on_failure: Sequence[Stage] = ()
    tally: Tally = field(default_factory=Tally)

    def run(self, documents: list[Document], run: Run) -> Stops:
        with self._entered(run), self.tally.running(len(documents)), np.errstate(all="ignore"):  # scripts may overflow
            stops = _run_stages(self.stages, documents, run)
            if stops and self.on_failure:
                stops = _recover(stops, self.on_failure, run)
        self.tally.failed += count_failures(stops)
        return {document: cause for document, cause in stops.items() if cause is not Halt.TERMINATED}

    def take_usage(self) -> Usage:
        stages = self.stages
        return Usage(self.tally.take(), [stage.label for stage in stages], [stage.tally.take() for stage in stages])

    @contextmanager
    def _entered(self, run: Run) -> Iterator[None]:
        if self.id in run.pipelines:
            raise CycleError(f"Cycle detected for pipeline: {self.id}")
        if len(run.pipelines) >= MAX_DEPTH:
            raise IllegalArgumentError(f"Too many nested pipelines. Cannot have more than {MAX_DEPTH} nested pipelines")
        run.pipelines.append(self.id)
        try:
            yield
        finally:
            run.pipelines.pop()


def run_within_step(inner: Stage | Pipeline, document: Document) -> None:
    """Whatever stops the document there stops it here."""
    document.run.context.raise_if_cancelled()
    document.grow(64)  # so that loops and calls within each other come to an end
    if stops := inner.run([document], document.run):
        raise Stop(stops[document])


def count_failures(stops: Stops) -> int:
    return sum(isinstance(cause, Failure) for cause in stops.values())


def _run_stages(stages: Sequence[Stage], documents: list[Document], run: Run) -> Stops:
    stops: Stops = {}
    for stage in stages:
        if stopped := stage.run(documents, run):
            stops |= stopped
            if not (documents := [document for document in documents if document not in stopped]):
                break
    return stops


def _recover(stops: Stops, handlers: Sequence[Stage], run: Run) -> Stops:
    """Documents that have failed go on if the handlers let them."""
    failed = {document: cause.metadata() for document, cause in stops.items() if isinstance(cause, Failure)}
    outer = {document: _swap(document, metadata) for document, metadata in failed.items()}
    halted = {document: cause for document, cause in stops.items() if document not in failed}
    stopped_again = _run_stages(handlers, list(failed), run) if failed else {}
    for document, metadata in failed.items():
        for name in metadata:
            document.ingest.pop(name, None)
        document.ingest.update(outer[document])
    return halted | stopped_again


def _swap(document: Document, metadata: dict[str, str | None]) -> dict[str, str | None]:
    """Returns what an outer handler has put there."""
    replaced = {name: document.ingest[name] for name in metadata if name in document.ingest}
    document.ingest.update(metadata)
    return replaced
