"""All the matches of a plan, in batches, for whatever has to see each one."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tamis.context import RequestContext
from tamis.native import F32, I64, Array, Bytes, entry_point, kernel, trailing_zeros
from tamis.query.evaluator.clauses import Clause
from tamis.query.evaluator.matching import find_matches
from tamis.query.evaluator.opening import open_query, open_segment
from tamis.query.evaluator.scoring import match_scored_clauses, score_row
from tamis.query.evaluator.state import Evaluator
from tamis.query.evaluator.window import open_window
from tamis.query.plan import Plan
from tamis.query.workspace import Workspaces
from tamis.segment.bitmap import WORD_ROWS, WORD_SHIFT, without_lowest_bit
from tamis.segment.columns import CHUNK_ROWS
from tamis.view.lookup import SegmentRows

BATCH_DOCS = 2 * CHUNK_ROWS  # any window's matches fit
LEAST_RUN = 1 << 12  # a shorter one is not worth a batch of its own
NO_RUN = -1

_WORKSPACES = Workspaces(Evaluator)


class Matches(NamedTuple):
    docs: I64  # ascending
    scores: F32  # empty unless they were asked for


def match_batches(plan: Plan, needs_scores: bool, context: RequestContext) -> Iterator[Matches]:
    """None is empty. A timeout ends them early."""
    for docs, scores in match_runs(plan, needs_scores, context):
        yield Matches(np.arange(docs.start, docs.stop) if isinstance(docs, range) else docs, scores)


def match_runs(plan: Plan, needs_scores: bool, context: RequestContext) -> Iterator[tuple[I64 | range, F32]]:
    """The same, but whole windows of matches come as a range, unless they need scores."""
    next_doc, capacity = 0, min(plan.view.row_count, BATCH_DOCS)
    while next_doc < plan.view.row_count and not context.stop_flag[0]:
        docs, scores = np.empty(capacity, np.int64), np.empty(capacity if needs_scores else 0, np.float32)
        count, run_start, next_doc = _WORKSPACES.run(collect_batch, plan, context, next_doc, docs, scores)
        if count:
            yield docs[:count] if run_start == NO_RUN else range(run_start, run_start + count), scores[:count]


@kernel
def append_window(evaluator: Evaluator, docs: I64, scores: F32, count: int) -> int:
    base, bits = evaluator.segments[evaluator.segment].base, evaluator.nodes[0].bits
    if len(scores):
        match_scored_clauses(evaluator)
    for slot in range(len(evaluator.words)):
        first_row, untaken = evaluator.words[slot] << WORD_SHIFT, bits[slot]
        if not ~untaken and not len(scores):
            whole_word = docs[count : count + WORD_ROWS]
            for place in range(WORD_ROWS):
                whole_word[place] = base + first_row + place
            count += WORD_ROWS
            continue
        while untaken:
            row = first_row + trailing_zeros(untaken)
            untaken = without_lowest_bit(untaken)
            docs[count] = base + row
            if len(scores):
                scores[count] = score_row(evaluator, slot, row)
            count += 1
    return count


@entry_point
def collect_batch(
    evaluator: Evaluator,
    clauses: Array[Clause],
    operands: Bytes,
    segments: Array[SegmentRows],
    stop_flag: Bytes,
    first_doc: int,
    docs: I64,
    scores: F32,
) -> tuple[int, int, int]:
    """Takes whole windows from `first_doc` on, while they fit.

    Returns the number of matches, the first of them if they are a run and so not listed, and where to go on.
    """
    open_query(evaluator, clauses, operands, segments, stop_flag)
    count = end_doc = 0
    run_start = NO_RUN
    for segment in range(len(segments)):
        base, row_count = segments[segment].base, segments[segment].count
        end_doc = base + row_count
        if end_doc <= first_doc or not open_segment(evaluator, segment):
            continue
        for start in range(max(first_doc - base, 0), row_count, CHUNK_ROWS):
            end = min(start + CHUNK_ROWS, row_count)
            if stop_flag[0] or not open_window(evaluator, start, end):
                continue
            found = find_matches(evaluator)
            is_whole = found == end - start and not len(scores)
            starts_run = is_whole and found >= LEAST_RUN
            fits_in = not starts_run if run_start == NO_RUN else is_whole and run_start + count == base + start
            if count and found and (count + found > len(docs) or not fits_in):
                return count, run_start, base + start
            if starts_run and not count:
                run_start = base + start
            count = append_window(evaluator, docs, scores, count) if run_start == NO_RUN else count + found
    return count, run_start, end_doc
