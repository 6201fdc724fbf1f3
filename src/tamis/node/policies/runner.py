"""The master's duty: takes each index through the steps of its policy."""

import asyncio
import logging
import time
from contextlib import suppress

from msgspec.structs import replace

from tamis.cluster.definitions import PolicyRecord
from tamis.cluster.index_parts import Progress, StepFailure
from tamis.cluster.patience import patience
from tamis.cluster.service import Edit, NotMasterError
from tamis.cluster.state import ClusterState
from tamis.errors import TamisError
from tamis.node.index import Index
from tamis.node.node import Node
from tamis.node.policies.actions import Subject, SupersededError
from tamis.node.policies.definitions import ENTRY, Step, policies_in, rank_of, steps_of
from tamis.repository.catalog import now_in_millis

logger = logging.getLogger(__name__)


def next_step(policy: PolicyRecord, progress: Progress | None) -> Step | None:
    """By the policy as it stands now. An index never goes back to an earlier step."""
    first = 0 if progress is None else rank_of(progress.phase, progress.action) + progress.is_done
    return next((step for step in steps_of(policy.phases) if step.rank >= first), None)


async def apply_policies(node: Node) -> None:
    """Runs until it is cancelled. A slow action holds up only its own index."""
    tasks: dict[Index, asyncio.Task[None]] = {}
    try:
        while True:
            orders = _orders(node)
            tasks = {index: task for index, task in tasks.items() if not task.done()}
            for index in node.indices.values():
                if index not in tasks and _policy_of(node.cluster.state, index):
                    tasks[index] = asyncio.create_task(_advance(node, index))
            async with patience(node.settings.lifecycle_poll_interval):
                await node.cluster.wait_for(lambda: _orders(node) != orders)  # noqa: B023
    finally:
        for task in tasks.values():
            task.cancel()
        await asyncio.gather(*tasks.values(), return_exceptions=True)


def _orders(node: Node) -> object:
    """A change to any of this is acted on without waiting for the next poll."""
    state = node.cluster.state
    managed = {
        index.uuid: (name, index.metadata.progress and index.metadata.progress.failure is None)
        for index in node.indices.values()
        if (name := index.settings.lifecycle_name)
    }
    return node.settings.lifecycle_poll_interval, state.policies, state.pauses, managed


def _policy_of(state: ClusterState, index: Index) -> PolicyRecord | None:
    """The one to follow now, if any."""
    if state.pauses or not index.settings.lifecycle_name or not index.is_in(state) or index.metadata.is_closed:
        return None
    return policies_in(state).get(index.settings.lifecycle_name)


async def _advance(node: Node, index: Index) -> None:
    try:
        while (policy := _policy_of(node.cluster.state, index)) and (
            step := next_step(policy, index.metadata.progress)
        ):
            with suppress(SupersededError):
                if not await _take(node, index, policy, step):
                    return
    except TamisError as error:
        logger.debug("Cannot record the progress of index [%s], and will try again: %s", index.name, error)
    except Exception:
        logger.exception("The lifecycle policy of index [%s] has met a fault", index.name)


async def _take(node: Node, index: Index, policy: PolicyRecord, step: Step) -> bool:
    """Whether the step is done."""

    def is_wanted(state: ClusterState) -> bool:
        return _policy_of(state, index) == policy and _is_due(index, step)

    if not _is_due(index, step):
        return False
    with node.new_context() as context:
        subject = Subject(node, context, index, is_wanted)
        now, before = now_in_millis(), index.metadata.progress
        if step.action is None:
            await _record(subject, Progress(step.phase, now, ENTRY, now, is_done=True))
            return True
        phase_time = before.phase_time if before else now
        is_begun = before is not None and (before.phase, before.action) == (step.phase, step.name)
        progress = before if before and is_begun else Progress(step.phase, phase_time, step.name, now)
        await _record(subject, progress)
        try:
            is_done = await step.action.run(subject)
        except NotMasterError:
            raise
        except TamisError as error:
            await _record_failure(subject, progress, error)
            return False
        await _record(subject, replace(progress, is_done=is_done, failure=None))
        return is_done


def _is_due(index: Index, step: Step) -> bool:
    return not step.min_age or time.time() - index.lifecycle_date / 1000 >= step.min_age


async def _record_failure(subject: Subject, progress: Progress, error: TamisError) -> None:
    failure = StepFailure(error.type, error.reason, retries=progress.failure.retries + 1 if progress.failure else 0)
    await _record(subject, replace(progress, failure=failure))
    if not failure.retries:
        logger.warning("Action [%s] failed on index [%s]: %s", progress.action, subject.index.name, error.reason)


async def _record(subject: Subject, progress: Progress) -> None:
    index = subject.index
    if index.metadata.progress != progress or not subject.is_current(subject.node.cluster.state):
        await subject.commit(lambda _: Edit(put=[replace(index.metadata, progress=progress)]))
