"""A node's pipelines: where they run, and what they have done."""

from collections import Counter
from typing import Any

from tamis.cluster.service import Cluster
from tamis.context import RequestContext
from tamis.ingest.stats import Tally, Usage
from tamis.node.ingest.compiled import Compiled, Definitions
from tamis.node.ingest.messages import Group, Ingested
from tamis.node.ingest.processes import Processes
from tamis.node.pools import Pool

LARGE_BULK = 500  # documents; fewer are not worth sending to another process


class Pipelines:
    def __init__(self, cluster: Cluster, pool: Pool, may_start_processes: bool) -> None:
        self.total = Tally()
        self._cluster = cluster
        self._pool = pool
        self._processes = Processes() if may_start_processes else None
        self._compiled = Compiled(Definitions({}, {}))
        self._usage: dict[str, Usage] = {}
        self._current = Counter[str | None]()  # documents, by the pipeline that they have been sent to

    @property
    def compiled(self) -> Compiled:
        state, known = self._cluster.state, self._compiled.definitions
        if known.pipelines is not state.pipelines or known.scripts is not state.scripts:
            self._compiled = Compiled(Definitions(state.pipelines, state.scripts))
            self._usage = {name: usage for name, usage in self._usage.items() if name in state.pipelines}
        return self._compiled

    async def run(self, context: RequestContext, groups: list[Group]) -> Ingested:
        sizes = Counter[str | None]()
        for group in groups:
            sizes[group.choice.first or group.choice.final] += len(group.operations)
        self._current += sizes
        try:
            with self.total.running(sizes.total()):
                done = await self._pool.run(self._run, self.compiled, context, groups, sizes.total() >= LARGE_BULK)
        finally:
            self._current -= sizes
        self.total.failed += len(done.errors)
        for name, usage in done.usage.items():
            self._usage.setdefault(name, Usage()).absorb(usage)
        return done

    def close(self) -> None:
        """After the pool."""
        if self._processes is not None:
            self._processes.close()

    def stats(self) -> dict[str, Any]:
        """The `ingest` section of `_nodes/stats`. A pipeline lists its processors once it has run here."""
        pipelines = {
            name: self._usage.get(name, Usage()).shown() | {"current": self._current[name]}
            for name in self._cluster.state.pipelines
        }
        return {"total": self.total.shown(), "pipelines": pipelines}

    @staticmethod
    def info() -> dict[str, Any]:
        """The `ingest` section of `_nodes`."""
        from tamis.ingest.registry import PROCESSORS

        return {"processors": [{"type": kind} for kind in PROCESSORS]}

    def _run(self, compiled: Compiled, context: RequestContext, groups: list[Group], is_large: bool) -> Ingested:
        from tamis.node.ingest.running import run_groups  # the processors take a moment to import

        if is_large and self._processes is not None:
            done = self._processes.run(compiled.definitions, groups, context.memory_left)
            if done is not None:
                return done
        return run_groups(compiled, context, groups)
