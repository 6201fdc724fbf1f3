"""The cluster's pipelines as this node has compiled them, and what they have done here."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from tamis.cluster.service import Cluster
from tamis.cluster.state import PipelineRecord, ScriptRecord
from tamis.errors import IllegalArgumentError
from tamis.ingest.stats import Tally

if TYPE_CHECKING:
    from tamis.ingest.pipeline import Pipeline

NO_PIPELINE = "_none"
TURN_SECONDS = 0.2  # that a request waits for the one before it


class _Compiled(NamedTuple):
    record: PipelineRecord
    scripts: Mapping[str, ScriptRecord]  # the stored ones, as they were then
    pipeline: "Pipeline"


class Pipelines:
    """Each is compiled at its first use, on the thread that needs it."""

    def __init__(self, cluster: Cluster) -> None:
        self.total = Tally()
        self._cluster = cluster
        self._compiled: dict[str, _Compiled] = {}
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        """Pipelines hold the GIL, so two requests at once would both finish late. In turn, the first is being indexed
        while the second is ingested. A slow one is not waited for.
        """
        has_turn = False
        with suppress(TimeoutError):
            async with asyncio.timeout(TURN_SECONDS):
                has_turn = await self._turn.acquire()
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

    def compile(self, pipeline_id: str, definition: Mapping[str, Any]) -> "Pipeline":
        from tamis.ingest.parsing import parse_pipeline  # the processors take a moment to import

        return parse_pipeline(pipeline_id, definition, self._cluster.state.scripts)

    def find(self, pipeline_id: str) -> "Pipeline | None":
        state = self._cluster.state
        if (record := state.pipelines.get(pipeline_id)) is None:
            return None
        known = self._compiled.get(pipeline_id)
        if known is not None and known.record is record and known.scripts is state.scripts:
            return known.pipeline
        pipeline = self.compile(pipeline_id, record.definition)
        if known is not None:
            pipeline.tally = known.pipeline.tally
        kept = {name: each for name, each in self._compiled.items() if name in state.pipelines}
        self._compiled = kept | {pipeline_id: _Compiled(record, state.scripts, pipeline)}
        return pipeline

    def get(self, pipeline_id: str) -> "Pipeline":
        if (pipeline := self.find(pipeline_id)) is None:
            raise unknown_pipeline(pipeline_id)
        return pipeline

    def stats(self) -> dict[str, Any]:
        """The `ingest` section of `_nodes/stats`. A pipeline lists its processors once it has run here."""
        pipelines = {name: self._stats_of(name) for name in self._cluster.state.pipelines}
        return {"total": self.total.shown(), "pipelines": pipelines}

    @staticmethod
    def info() -> dict[str, Any]:
        """The `ingest` section of `_nodes`."""
        from tamis.ingest.registry import PROCESSORS

        return {"processors": [{"type": kind} for kind in PROCESSORS]}

    def _stats_of(self, pipeline_id: str) -> dict[str, Any]:
        if (known := self._compiled.get(pipeline_id)) is None:
            return {**Tally().shown(), "processors": []}
        processors = [
            {
                stage.kind if stage.tag is None else f"{stage.kind}:{stage.tag}": {
                    "type": "conditional" if stage.condition else stage.kind,
                    "stats": stage.tally.shown(),
                }
            }
            for stage in known.pipeline.stages
        ]
        return {**known.pipeline.tally.shown(), "processors": processors}


def unknown_pipeline(pipeline_id: str) -> IllegalArgumentError:
    return IllegalArgumentError(f"pipeline with id [{pipeline_id}] does not exist")
