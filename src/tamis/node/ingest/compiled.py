"""Pipelines, each compiled at its first use by the thread or process that needs it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from tamis.cluster.definitions import PipelineRecord, ScriptRecord
from tamis.errors import IllegalArgumentError
from tamis.ingest.stats import Usage

if TYPE_CHECKING:
    from tamis.ingest.pipeline import Pipeline

NO_PIPELINE = "_none"


class Definitions(Struct, frozen=True):
    pipelines: Mapping[str, PipelineRecord]
    scripts: Mapping[str, ScriptRecord]


class Compiled:
    """Of one set of definitions."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self._pipelines: dict[str, Pipeline] = {}

    def compile(self, pipeline_id: str, definition: Mapping[str, Any]) -> "Pipeline":
        from tamis.ingest.parsing import parse_pipeline  # the processors take a moment to import

        return parse_pipeline(pipeline_id, definition, self.definitions.scripts)

    def find(self, pipeline_id: str) -> "Pipeline | None":
        if pipeline_id not in self._pipelines and (record := self.definitions.pipelines.get(pipeline_id)):
            self._pipelines.setdefault(pipeline_id, self.compile(pipeline_id, record.definition))
        return self._pipelines.get(pipeline_id)

    def get(self, pipeline_id: str) -> "Pipeline":
        if (pipeline := self.find(pipeline_id)) is None:
            raise unknown_pipeline(pipeline_id)
        return pipeline

    def take_usage(self) -> dict[str, Usage]:
        """What has been done since the last call."""
        return {name: each.take_usage() for name, each in list(self._pipelines.items()) if each.tally.count}


def unknown_pipeline(pipeline_id: str) -> IllegalArgumentError:
    return IllegalArgumentError(f"pipeline with id [{pipeline_id}] does not exist")
