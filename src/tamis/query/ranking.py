"""The matches with the best scores, and how many matches there are."""

from typing import NamedTuple

import numpy as np

from tamis.context import RequestContext
from tamis.native import F32, I64, Array, Bytes, Float32, Struct, entry_point, inlined, kernel
from tamis.query.evaluator.clauses import Clause
from tamis.query.evaluator.leads import Pruner, can_beat
from tamis.query.evaluator.matching import find_matches, match_rows
from tamis.query.evaluator.opening import open_query
from tamis.query.evaluator.pruning import open_pruner, select_competitive
from tamis.query.evaluator.scoring import match_scored_clauses, score_batch
from tamis.query.evaluator.state import Evaluator
from tamis.query.evaluator.window import known_count, open_window
from tamis.query.evaluator.window_bounds import bound_window
from tamis.query.matches import Matches
from tamis.query.plan import Plan
from tamis.query.walk import (
    PAUSED,
    Arguments,
    Walk,
    begin_walk,
    enter_next_segment,
    go_on,
    leave_segment,
    pooled_total,
    take_window,
    walk_together,
)
from tamis.query.workspace import Workspaces
from tamis.segment.columns import CHUNK_ROWS
from tamis.view.lookup import SegmentRows

FIRST_WINDOW_ROWS = 256  # windows start small and grow, since little can be pruned until there are good hits
ROWS_PER_PRUNED_POSTING = 64  # matching this many rows costs about as much as pruning one posting
SCORING_COST = 8  # of scoring a match, in units of pruning a posting


class TopDocs(NamedTuple):
    total: int
    docs: list[int]
    scores: list[float]
    stopped: bool


class Ranking(Struct):
    evaluator: Evaluator
    walk: Walk
    pruner: Pruner
    docs: I64  # with `scores`, a heap that has the worst hit on top
    scores: F32
    total: int
    count_limit: int
    rows_seen: int


_WORKSPACES = Workspaces(Ranking)


def top_scores(plan: Plan, size: int, count_limit: int, context: RequestContext) -> TopDocs:
    """Best first, and ties by doc. Counting stops once the total is over `count_limit`; zero asks for no count."""
    total, (docs, scores) = best_matches(plan, size, count_limit, context)
    return TopDocs(total, docs.tolist(), scores.tolist(), context.stop_flag[0] != 0)


def best_matches(
    plan: Plan, size: int, count_limit: int, context: RequestContext, floor: float = -np.inf
) -> tuple[int, Matches]:
    """The same as arrays, of the matches that score more than `floor`."""
    size = min(size, plan.view.row_count)
    docs, scores = np.empty(size, np.int64), np.empty(size, np.float32)

    def for_helper() -> Arguments:
        return count_limit, floor, np.empty_like(docs), np.empty_like(scores)

    outcomes = walk_together(_WORKSPACES, rank, plan, context, (count_limit, floor, docs, scores), for_helper)
    total, count, _ = outcomes[0]
    if len(outcomes) == 1:
        return max(total, count), Matches(docs[:count], scores[:count])
    found = Matches.joined([Matches(docs[:count], scores[:count]) for _, count, (*_, docs, scores) in outcomes])
    best = np.lexsort((found.docs, -found.scores))[:size]
    return max(len(best), *(total for total, _, _ in outcomes)), Matches(found.docs[best], found.scores[best])


@inlined
def is_worse(score: Float32, doc: int, other_score: Float32, other_doc: int) -> bool:
    return score < other_score or (score == other_score and doc > other_doc)


@kernel
def replace_worst(docs: I64, scores: F32, doc: int, score: Float32) -> None:
    place = 0
    while 2 * place + 1 < len(docs):
        child = 2 * place + 1
        child += child + 1 < len(docs) and is_worse(scores[child + 1], docs[child + 1], scores[child], docs[child])
        if not is_worse(scores[child], docs[child], score, doc):
            break
        docs[place], scores[place] = docs[child], scores[child]
        place = child
    docs[place], scores[place] = doc, score


@kernel
def collect_matches(ranking: Ranking) -> None:
    evaluator, pruner = ranking.evaluator, ranking.pruner
    base, batch, slot = evaluator.segments[evaluator.segment].base, evaluator.batch, 0
    match_scored_clauses(evaluator)
    while slot < len(evaluator.words) and can_beat(pruner, pruner.bound):
        slot = score_batch(evaluator, slot, len(evaluator.words))
        for place in range(batch.count):
            if batch.scores[place] > pruner.threshold:
                replace_worst(ranking.docs, ranking.scores, base + batch.rows[place], batch.scores[place])
                pruner.threshold = ranking.scores[0]


@kernel
def rank_window(ranking: Ranking) -> None:
    """Scores all the window's matches or only those that survive pruning, whichever looks like less work."""
    evaluator, pruner = ranking.evaluator, ranking.pruner
    wants_count, wants_hits = ranking.total <= ranking.count_limit, can_beat(pruner, pruner.bound)
    can_prune = wants_hits and not can_beat(pruner, pruner.base)
    pruning_work = bound_window(pruner, evaluator) if can_prune else 0
    if wants_count and known_count(evaluator) >= 0:
        ranking.total += known_count(evaluator)
        wants_count = False
    match_count = evaluator.nodes[0].estimate
    is_matched = wants_count or (
        pruner.matching_helps and pruning_work * ROWS_PER_PRUNED_POSTING > evaluator.end - evaluator.start
    )
    if is_matched:
        match_count = find_matches(evaluator)
        ranking.total += match_count if wants_count else 0
    if not (wants_hits and match_count):
        return
    if can_prune and match_count * SCORING_COST > pruning_work:
        if not select_competitive(pruner, evaluator, is_matched):
            return
        match_rows(evaluator, 0)
    elif not is_matched:
        find_matches(evaluator)
    collect_matches(ranking)


@kernel
def rank_segment(ranking: Ranking) -> None:
    evaluator, pruner, walk = ranking.evaluator, ranking.pruner, ranking.walk
    open_pruner(pruner, evaluator)
    while can_beat(pruner, pruner.bound) or ranking.total <= ranking.count_limit:
        size = max(FIRST_WINDOW_ROWS, 3 * ranking.rows_seen & -FIRST_WINDOW_ROWS)
        if not take_window(walk, evaluator, size if can_beat(pruner, pruner.bound) else CHUNK_ROWS):
            return
        if open_window(evaluator, walk.start, walk.end):
            rank_window(ranking)
        ranking.rows_seen += walk.end - walk.start
        ranking.total = pooled_total(walk, ranking.total)
    leave_segment(walk, evaluator)


@entry_point
def rank(
    ranking: Ranking,
    clauses: Array[Clause],
    operands: Bytes,
    segments: Array[SegmentRows],
    stop_flag: Bytes,
    progress: I64,
    patience: int,
    count_limit: int,
    floor: Float32,
    docs: I64,
    scores: F32,
) -> tuple[int, int]:
    """Fills `docs` and `scores` best first. Returns the total and the number of hits."""
    if not ranking.walk.is_paused:
        open_query(ranking.evaluator, clauses, operands, segments, stop_flag)
        begin_walk(ranking.walk, ranking.evaluator, progress, False)
        ranking.docs, ranking.scores, ranking.total, ranking.rows_seen = docs, scores, 0, 0
        ranking.count_limit = count_limit if count_limit else -1
        for place in range(len(docs)):  # placeholders that any hit beats
            docs[place], scores[place] = 0, floor
        ranking.pruner.threshold = floor if len(docs) else np.inf
    go_on(ranking.walk, patience)
    while enter_next_segment(ranking.walk, ranking.evaluator):
        rank_segment(ranking)
    if ranking.walk.is_paused:
        return PAUSED, 0
    hit_count = 0
    for last in range(len(docs) - 1, -1, -1):
        doc, score = docs[0], scores[0]
        if last:
            replace_worst(docs[:last], scores, docs[last], scores[last])
        docs[last], scores[last] = doc, score
        hit_count += score > floor
    return ranking.total, hit_count
