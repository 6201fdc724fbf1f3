"""A node's pipelines: where they run, and what they have done."""

import asyncio
from collections import Counter
from typing import Any

from tamis import cores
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
                done = await self._run_in_parts(context, groups, sizes.total())
        finally:
            self._current -= sizes
        self.total.failed += len(done.errors)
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

    async def _run_in_parts(self, context: RequestContext, groups: list[Group], size: int) -> Ingested:
        """One bulk goes to several processes, so that a single client has all the cores."""
        count = 1 if self._processes is None else min(self._pool.threads, cores.limit, size // LARGE_BULK)
        parts = _divided(groups, count) if count > 1 else [groups]
        runs = [self._pool.run(self._run, self.compiled, context, part, size >= LARGE_BULK) for part in parts]
        done = Ingested()
        for part in await asyncio.gather(*runs):
            done.absorb(part)
            for name, usage in part.usage.items():
                self._usage.setdefault(name, Usage()).absorb(usage)
        return done

    def _run(self, compiled: Compiled, context: RequestContext, groups: list[Group], is_large: bool) -> Ingested:
        from tamis.node.ingest.running import run_groups  # the processors take a moment to import

        if is_large and self._processes is not None:
            done = self._processes.run(compiled.definitions, groups, context)
            if done is not None:
                return done
        return run_groups(compiled, context, groups)


def _divided(groups: list[Group], count: int) -> list[list[Group]]:
    """Each part gets its share of every group, since pipelines differ in cost."""
    parts: list[list[Group]] = [[] for _ in range(count)]
    for group in groups:
        items = list(group.operations.items())
        for number, part in enumerate(parts[: len(items)]):
            part.append(Group(group.choice, dict(items[number::count])))
    return parts
