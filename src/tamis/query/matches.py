"""All the matches of a plan, for whatever has to see each one."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from tamis.context import RequestContext
from tamis.native import F32, I64, U64, Array, Bytes, Growable, Struct, copy, entry_point, kernel, reserve
from tamis.query.evaluator.clauses import Clause
from tamis.query.evaluator.matching import find_matches
from tamis.query.evaluator.opening import open_query
from tamis.query.evaluator.scoring import match_scored_clauses, score_batch
from tamis.query.evaluator.state import Evaluator
from tamis.query.evaluator.window import known_count, open_window
from tamis.query.match_set import MatchSet, empty_bitmap, mark_run, mark_word
from tamis.query.plan import Plan
from tamis.query.walk import (
    ENDLESS_PATIENCE,
    PAUSED,
    Arguments,
    Walk,
    begin_walk,
    enter_next_segment,
    go_on,
    new_progress,
    pooled_total,
    take_window,
    walk_together,
)
from tamis.query.workspace import Workspaces
from tamis.segment.bitmap import WORD_SHIFT
from tamis.segment.columns import CHUNK_ROWS
from tamis.view.lookup import SegmentRows


class Matches(NamedTuple):
    docs: I64  # ascending
    scores: F32  # empty unless they were asked for

    @staticmethod
    def joined(parts: Sequence["Matches"]) -> "Matches":
        docs, scores = zip(Matches(np.zeros(0, np.int64), np.zeros(0, np.float32)), *parts, strict=True)
        return Matches(np.concatenate(docs), np.concatenate(scores))

    def by_doc(self) -> "Matches":
        """Of scored ones that came in another order."""
        order = self.docs.argsort(kind="stable")
        return Matches(self.docs[order], self.scores[order])


class Marking(Struct):
    evaluator: Evaluator
    walk: Walk
    total: int
    count: int  # of this thread's matches


class Scores(Struct):
    are_wanted: bool
    values: Growable[F32]


_WORKSPACES = Workspaces(Marking)


def match_set(plan: Plan, needs_scores: bool, context: RequestContext, wanted: int) -> MatchSet:
    """It may lack those that come after the first `wanted`."""

    def for_thread() -> Arguments:
        return wanted, empty_bitmap(plan.view.row_count), Scores(needs_scores)

    outcomes = walk_together(_WORKSPACES, mark_matches, plan, context, for_thread(), for_thread)
    parts = [
        MatchSet(bitmap, count, scores.values[: count * needs_scores]) for _, count, (_, bitmap, scores) in outcomes
    ]
    found = reduce(MatchSet.union, parts)
    context.check_room(found.size, "a query's matches")
    return found


def score_only_match(plan: Plan, context: RequestContext) -> tuple[F32, Evaluator]:
    """For a plan with at most one: its score, and the evaluator that has worked it out."""
    marking, scores, bitmap = Marking(), Scores(True), empty_bitmap(plan.view.row_count)
    _, count = mark_matches(marking, *plan.arguments(context), new_progress(), ENDLESS_PATIENCE, 1, bitmap, scores)
    return scores.values[:count], marking.evaluator


@kernel
def score_window(evaluator: Evaluator, scores: F32) -> None:
    match_scored_clauses(evaluator)
    batch, slot = evaluator.batch, 0
    while slot < len(evaluator.words):
        slot = score_batch(evaluator, slot, len(evaluator.words))
        copy(scores, batch.scores[: batch.count])
        scores = scores[batch.count :]


@kernel
def mark_window(marking: Marking, bitmap: U64, scores: Scores) -> int:
    """Returns the number of matches."""
    evaluator = marking.evaluator
    base = evaluator.segments[evaluator.segment].base
    if known_count(evaluator) == evaluator.end - evaluator.start and not scores.are_wanted:
        mark_run(bitmap, base + evaluator.start, base + evaluator.end)
        return evaluator.end - evaluator.start
    count = find_matches(evaluator)
    words, bits = evaluator.words, evaluator.nodes[0].bits
    for slot in range(len(words)):
        mark_word(bitmap, base + (words[slot] << WORD_SHIFT), bits[slot])
    if count and scores.are_wanted:
        scores.values = reserve(scores.values, marking.count + count)
        score_window(evaluator, scores.values[marking.count :])
    return count


@entry_point
def mark_matches(
    marking: Marking,
    clauses: Array[Clause],
    operands: Bytes,
    segments: Array[SegmentRows],
    stop_flag: Bytes,
    progress: I64,
    patience: int,
    wanted: int,
    bitmap: U64,
    scores: Scores,
) -> tuple[int, int]:
    """Returns the total, and how many matches this thread has marked."""
    evaluator, walk = marking.evaluator, marking.walk
    if not walk.is_paused:
        open_query(evaluator, clauses, operands, segments, stop_flag)
        begin_walk(walk, evaluator, progress, False)
        marking.total = marking.count = 0
    go_on(walk, patience)
    while marking.total < wanted and enter_next_segment(walk, evaluator):
        while marking.total < wanted and take_window(walk, evaluator, CHUNK_ROWS):
            count = mark_window(marking, bitmap, scores) if open_window(evaluator, walk.start, walk.end) else 0
            marking.count += count
            marking.total = pooled_total(walk, marking.total + count)
    return PAUSED if walk.is_paused else marking.total, marking.count
