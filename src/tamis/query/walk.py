"""Takes a collector through a view's windows: alone at first, and with other threads once that has proved heavy.

No estimate tells well what a query will cost, so the kernel watches the clock. When its *patience* runs out it pauses,
free cores are recruited, and it goes on. Each thread has a workspace and results of its own, and takes the next rows
that none has taken, so it sees its docs in order. A light query never pauses.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tamis.context import RequestContext
from tamis.cores import PATIENCE_SECONDS, Helpers
from tamis.errors import MemoryBudgetError
from tamis.native import I64, Struct, add_atomically, inlined, kernel, monotonic_nanos, replace_atomically
from tamis.query.evaluator.opening import open_segment
from tamis.query.evaluator.state import Evaluator
from tamis.query.plan import Plan
from tamis.query.workspace import Workspaces
from tamis.segment.bitmap import WORD_ROWS
from tamis.segment.columns import CHUNK_ROWS
from tamis.view.lookup import segment_of

FIRST_PATIENCE_NANOS = int(PATIENCE_SECONDS * 1e9)
PATIENCE_GROWTH = 4
ENDLESS_PATIENCE = 1 << 60
LEAST_SHARED_ROWS = 1 << 10
PAUSED = -1  # what an entry point returns for its total

# The items of `progress`, which all threads share.
TAKEN = 0  # rows
COUNTED = 1  # matches
HELPERS = 2  # that have begun

Arguments = tuple[Any, ...]
Outcome = tuple[int, int, Arguments]  # the total so far, the number of one thread's results, and what holds them


def new_progress() -> I64:
    return np.zeros(HELPERS + 1, np.int64)


def walk_together(
    workspaces: Workspaces[Any],
    entry: Callable[..., tuple[int, int]],
    plan: Plan,
    context: RequestContext,
    own: Arguments,
    for_helper: Callable[[], Arguments],
) -> list[Outcome]:
    """Calls `entry(workspace, *plan.arguments(context), progress, patience, *own)`, and the same on helpers.

    The caller's outcome is first. The greatest of the totals is that of all.
    """
    progress = new_progress()

    def assist() -> Outcome | None:
        size = sum(argument.nbytes for argument in own if isinstance(argument, np.ndarray))
        if 4 * (size + plan.scratch_bytes) > context.memory_left:
            return None
        try:
            context.check_room(size, "another thread's matches")
            progress[HELPERS] += 1
            arguments = for_helper()
            return *workspaces.run(entry, plan, context, progress, ENDLESS_PATIENCE, *arguments), arguments
        except MemoryBudgetError:  # the node is short of it, and no rows have been taken yet
            return None

    def lead(*opening: Any) -> list[Outcome]:
        patience = FIRST_PATIENCE_NANOS
        total, count = entry(*opening, progress, patience, *own)
        if total != PAUSED:
            return [(total, count, own)]
        with Helpers(assist) as helpers:
            while total == PAUSED:
                taken = progress.item(TAKEN)
                helpers.recruit(2 * (plan.view.row_count - taken) // (taken + 1))  # each should have some time's work
                patience *= PATIENCE_GROWTH
                total, count = entry(*opening, progress, patience, *own)
        return [(total, count, own), *filter(None, helpers.results)]

    return workspaces.run(lead, plan, context)


class Walk(Struct):
    """One thread's. Its entry point sets up the collector only if the walk is not paused."""

    progress: I64
    row_count: int  # of the view
    backwards: bool
    segment: int  # the last that it has come to
    is_open: bool  # that segment, which can then have matches
    start: int  # of the rows that it has taken last
    end: int
    counted: int  # by all threads, when it last looked
    pause_at: int
    is_paused: bool


@kernel
def begin_walk(walk: Walk, evaluator: Evaluator, progress: I64, backwards: bool) -> None:
    walk.progress, walk.backwards, walk.segment, walk.is_open = progress, backwards, 0, False
    walk.row_count = walk.counted = 0
    for segment in evaluator.segments:
        walk.row_count += segment.count


@inlined
def go_on(walk: Walk, patience: int) -> None:
    walk.pause_at, walk.is_paused = monotonic_nanos() + patience, False


@inlined
def next_doc(walk: Walk, taken: int) -> int:
    return walk.row_count - 1 - taken if walk.backwards else taken


@kernel
def enter_next_segment(walk: Walk, evaluator: Evaluator) -> bool:
    """Opens the first that has rows left and can match. False at the end, or for a pause."""
    while not (walk.is_paused or evaluator.stop_flag[0]):
        taken = add_atomically(walk.progress, TAKEN, 0)
        if taken == walk.row_count:
            break
        segment = segment_of(evaluator.segments, walk.segment, next_doc(walk, taken))
        if segment != walk.segment or not walk.is_open:
            began = monotonic_nanos()
            walk.segment, walk.is_open = segment, open_segment(evaluator, segment)
            walk.pause_at += 2 * (monotonic_nanos() - began)  # a helper would have to do the same again
        if walk.is_open:
            return True
        leave_segment(walk, evaluator)
    return False


@kernel
def leave_segment(walk: Walk, evaluator: Evaluator) -> None:
    """No thread need take the rest of its rows."""
    segment = evaluator.segments[walk.segment]
    wanted = walk.row_count - segment.base if walk.backwards else segment.base + segment.count
    taken = add_atomically(walk.progress, TAKEN, 0)
    while taken < wanted and not replace_atomically(walk.progress, TAKEN, taken, wanted):
        taken = add_atomically(walk.progress, TAKEN, 0)


@kernel
def take_window(walk: Walk, evaluator: Evaluator, most_rows: int) -> bool:
    """Sets `start` and `end`. False if the segment has no rows left, or for a pause."""
    segment = evaluator.segments[walk.segment]
    while not evaluator.stop_flag[0]:
        taken = add_atomically(walk.progress, TAKEN, 0)
        row = next_doc(walk, taken) - segment.base
        if not 0 <= row < segment.count:
            break
        if monotonic_nanos() > walk.pause_at:
            walk.is_paused = True
            break
        size, chunk_start, helper_count = most_rows, row & -CHUNK_ROWS, walk.progress[HELPERS]
        if helper_count:  # windows shrink towards the end, so that all finish together
            size = min(size, max((walk.row_count - taken) // (2 * helper_count + 2), LEAST_SHARED_ROWS) & -WORD_ROWS)
        if walk.backwards:
            walk.start, walk.end = max((row + WORD_ROWS & -WORD_ROWS) - size, chunk_start), row + 1
        else:
            walk.start, walk.end = row, min(row + size, chunk_start + CHUNK_ROWS, segment.count)
        if replace_atomically(walk.progress, TAKEN, taken, taken + walk.end - walk.start):
            return True
    return False


@inlined
def pooled_total(walk: Walk, total: int) -> int:
    """Takes what this last returned plus the matches counted since, and adds those that other threads have counted."""
    walk.counted = add_atomically(walk.progress, COUNTED, total - walk.counted)
    return walk.counted
