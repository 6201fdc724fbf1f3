"""A whole reindex, update by query or delete by query: its slices, its task and its reply."""

import asyncio
import time
from dataclasses import replace
from typing import Any

from msgspec import Struct

from tamis.cluster.transport import action
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, ValidationError
from tamis.node import broadcast
from tamis.node.ingest.compiled import NO_PIPELINE, unknown_pipeline
from tamis.node.node import Node
from tamis.node.operations import Target
from tamis.node.reindexing.sources import LocalSource, Source
from tamis.node.reindexing.worker import Plan, Worker, summarize
from tamis.node.security.access import needs, require
from tamis.node.task_control import FoundTasks, TaskFilter, TaskId, visit_tasks
from tamis.node.task_results import start_task
from tamis.node.tasks import TaskInfo
from tamis.node.writing import check_may_create, check_target


class Reindexing:
    """`slices` of None are as many as suit the source."""

    def __init__(self, node: Node, plan: Plan, slices: int | None, refreshes: bool) -> None:
        if (slices or 0) > (limit := node.settings.max_open_scrolls):
            raise IllegalArgumentError(f"[slices] must be at most [search.max_open_scroll_context], which is [{limit}]")
        self._node = node
        self._change = plan.change
        self._description = plan.change.describe(plan.source)
        self._refreshes = refreshes
        self._workers = _workers(node, plan, slices)

    async def run(self) -> dict[str, Any]:
        """Returns the reply, whose `failures` say which documents have stopped it."""
        reply = await self._node.tasks.run(self._change.action, self._description, self._work(), self)
        for counts in (reply, *reply.get("slices", ())):
            for name in self._change.unused_counts:
                del counts[name]
        return reply

    def start(self) -> str:
        """Returns the id of its task."""
        return start_task(self._node, self._change.action, self._description, self._work, self)

    def status(self) -> dict[str, Any]:
        slices = {"slices": [worker.status() for worker in self._workers]} if len(self._workers) > 1 else {}
        return summarize(self._workers) | slices

    def cancel(self, reason: str) -> None:
        for worker in self._workers:
            worker.cancel(reason)

    def rethrottle(self, rate: float) -> None:
        running = [worker for worker in self._workers if not worker.has_ended]
        for worker in running:
            worker.rethrottle(rate / len(running))

    async def _work(self) -> dict[str, Any]:
        started = time.monotonic()
        try:
            await (self._workers[0].run() if len(self._workers) == 1 else self._run_slices())
        finally:
            if self._refreshes:
                await self._refresh()
        failures = [failure for worker in self._workers for failure in worker.failures]
        took = int((time.monotonic() - started) * 1000)
        return {"took": took, "timed_out": False, **self.status(), "failures": failures}

    async def _run_slices(self) -> None:
        """Each goes on to its own end, even if another fails."""
        run, action_name = self._node.tasks.run, self._change.action
        slices = [run(action_name, self._description, worker.run(), worker) for worker in self._workers]
        for error in filter(None, await asyncio.gather(*slices, return_exceptions=True)):
            raise error

    async def _refresh(self) -> None:
        names = set().union(*(worker.written_indices for worker in self._workers))
        indices = [self._node.indices[name] for name in names & self._node.indices.keys()]
        await broadcast.refresh(self._node, RequestContext(), indices)


def _workers(node: Node, plan: Plan, slices: int | None) -> list[Worker]:
    """They share out the rate and `max_docs` evenly."""
    sources = plan.source.split(slices)
    if len(sources) == 1:
        return [Worker(node, plan, None)]
    count, limit = len(sources), plan.max_docs
    if limit is not None and limit < count:
        if slices is None:
            return _workers(node, plan, limit)
        raise ValidationError(f"[max_docs] should be >= [slices], but was [{limit}] with [{count}] slices")
    shares = [None if limit is None else len(range(number, limit, count)) for number in range(count)]
    return [
        Worker(node, replace(plan, source=source, max_docs=share, rate=plan.rate / count), number)
        for number, (source, share) in enumerate(zip(sources, shares, strict=True))
    ]


@needs(index="create_doc")
async def check_destination(node: Node, target: Target, source: Source) -> None:
    """Refuses once what every document would be refused for."""
    name = check_target(node, target)
    if target.pipeline is not None and target.pipeline not in (NO_PIPELINE, *node.cluster.state.pipelines):
        raise unknown_pipeline(target.pipeline)
    require(name)
    if (index := node.names.for_writing(name)) is None:
        check_may_create(node, name)
    elif isinstance(source, LocalSource) and index in source.indices:
        raise ValidationError(f"reindex cannot write into an index its reading from [{index.name}]")


class _NewRate(Struct):
    wanted: TaskFilter
    rate: float


async def rethrottle(node: Node, task: TaskId, rate: float) -> FoundTasks:
    wanted = TaskFilter(task=task)
    return await visit_tasks(node, wanted, _rethrottle, _NewRate(wanted, rate))


@action()
async def _rethrottle(node: Node, question: _NewRate) -> list[TaskInfo]:
    found = question.wanted.select(node)
    question.wanted.check_found(found)
    [task] = found
    if not isinstance(task.job, Reindexing | Worker):
        raise IllegalArgumentError(f"task [{task.info.name}] doesn't support this operation")
    task.job.rethrottle(question.rate)
    return [task.report()]
