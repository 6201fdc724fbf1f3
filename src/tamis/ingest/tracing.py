"""Shows what a pipeline makes of a document, and for `_simulate?verbose` what each processor does."""

from copy import deepcopy
from typing import Any

from tamis.errors import TamisError
from tamis.ingest.document import METADATA, Document, Step
from tamis.ingest.pipeline import Failure, Halt, Stage, Stop
from tamis.ingest.values import as_text

MAX_RESULTS = 10_000


def show_document(document: Document) -> dict[str, Any]:
    ctx = document.copy_of(document.ctx)
    metadata = {name: as_text(value) for name in sorted(METADATA) if (value := ctx.pop(name, None)) is not None}
    return {**metadata, "_source": ctx, "_ingest": deepcopy(document.ingest)}


def show_error(error: TamisError) -> dict[str, Any]:
    return {"error": {"root_cause": error.root_causes(), **error.describe()}}


class Trace:
    """Of one document."""

    def __init__(self) -> None:
        self.results: list[dict[str, Any]] = []
        self._loops = 0  # a `foreach` is one result, whatever happens in it

    def watching(self, stage: Stage) -> Step:
        def step(document: Document) -> None:
            if stage.kind == "pipeline":  # its processors' results follow its own
                self._note(stage, "success")
                stage.step(document)
                return
            try:
                self._run_unseen(stage, document)
            except Stop as stop:
                if isinstance(stop.cause, Failure):
                    self.note_failure(Failure(stop.cause.error, stage, stop.cause.pipeline), document)
                elif stop.cause is Halt.DROPPED:
                    self._note(stage, "dropped")
                else:
                    self._note(stage, "success", document)
                raise
            self._note(stage, "success", document)

        return step

    def note_skipped(self, stage: Stage) -> None:
        self._note(stage, "skipped")

    def note_failure(self, failure: Failure, document: Document) -> None:
        if failure.stage.ignore_failure:
            self._note(failure.stage, "error_ignored", document, ignored_error=show_error(failure.error))
        else:
            self._note(failure.stage, "error", **show_error(failure.error))

    def _run_unseen(self, stage: Stage, document: Document) -> None:
        self._loops += 1
        try:
            stage.step(document)
        finally:
            self._loops -= 1

    def _note(self, stage: Stage, status: str, document: Document | None = None, **details: Any) -> None:
        if self._loops or len(self.results) >= MAX_RESULTS:
            return
        condition = stage.condition and {"condition": stage.condition.source, "result": status != "skipped"}
        optional = {"description": stage.description, "tag": stage.tag, "if": condition}
        shown = {name: value for name, value in optional.items() if value is not None}
        result = {"processor_type": stage.kind, "status": status, **shown, **details}
        self.results.append(result if document is None else result | {"doc": show_document(document)})
