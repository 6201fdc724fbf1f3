"""Takes the collector of sorted hits through a view, and merges what several threads have found."""

from tamis.hits.sort_kernel import (
    BY_NUMBER,
    BY_TERM,
    EXTRA_COLUMNS,
    Key,
    Sorting,
    hit_at,
    is_worse,
    note_worst_hit,
    rank_bounds,
    rank_of_term,
    replace_worst,
    sort_window,
)
from tamis.native import I64, Array, Bytes, copy, entry_point, kernel, reserve
from tamis.query.evaluator.clauses import Clause
from tamis.query.evaluator.opening import open_query
from tamis.query.walk import PAUSED, begin_walk, enter_next_segment, go_on, pooled_total, take_window
from tamis.segment.columns import CHUNK_ROWS
from tamis.view.lookup import SegmentRows


@kernel
def take_keys(sorting: Sorting, keys: Array[Key]) -> None:
    sorting.key_space = reserve(sorting.key_space, len(keys))
    sorting.keys, sorting.width = sorting.key_space[: len(keys)], len(keys) + EXTRA_COLUMNS
    for index in range(len(keys)):
        sorting.keys[index].key = keys[index]


@kernel
def enter_segment(sorting: Sorting, segment: int) -> None:
    sorting.evaluator.segment = segment
    for bound in sorting.keys:
        key = bound.key
        bound.missing, bound.after = key.missing, key.after
        if key.kind <= BY_TERM:
            bound.column = key.segments[segment].column
        if key.has_missing_term:
            bound.missing = rank_of_term(key, key.missing_term, segment, sorting.finder)
        if key.has_after_term:
            bound.after = rank_of_term(key, key.after_term, segment, sorting.finder)
    if sorting.hit_count:
        note_worst_hit(sorting)


@kernel
def improves_with_docs(sorting: Sorting) -> bool:
    """Whether the last docs beat the first, as the newest do in a log. Then it is better to start from the end."""
    segments = sorting.evaluator.segments
    if sorting.keys[0].key.kind != BY_NUMBER or not len(segments):
        return False
    enter_segment(sorting, 0)
    first = rank_bounds(sorting, 0, False)[0]
    enter_segment(sorting, len(segments) - 1)
    return rank_bounds(sorting, segments[len(segments) - 1].count - 1, False)[0] < first


@entry_point
def collect_sorted(
    sorting: Sorting,
    clauses: Array[Clause],
    operands: Bytes,
    segments: Array[SegmentRows],
    stop_flag: Bytes,
    progress: I64,
    patience: int,
    keys: Array[Key],
    after_doc: int,
    count_limit: int,
    needs_scores: bool,
    hits: I64,
) -> tuple[int, int]:
    """Fills `hits`, best first; its last row is working space. Returns the total and their number."""
    evaluator, walk = sorting.evaluator, sorting.walk
    if not walk.is_paused:
        open_query(evaluator, clauses, operands, segments, stop_flag)
        take_keys(sorting, keys)
        sorting.wanted_values = reserve(sorting.wanted_values, 2)
        sorting.heap, sorting.size = hits, len(hits) // sorting.width - 1
        sorting.candidate = hit_at(sorting, sorting.size)
        sorting.total = sorting.hit_count = 0
        sorting.after_doc = after_doc
        sorting.count_limit, sorting.needs_scores = count_limit if count_limit else -1, needs_scores
        begin_walk(walk, evaluator, progress, improves_with_docs(sorting))
    go_on(walk, patience)
    while enter_next_segment(walk, evaluator):
        enter_segment(sorting, walk.segment)
        while take_window(walk, evaluator, CHUNK_ROWS):
            sort_window(sorting, walk.start, walk.end, walk.backwards)
            sorting.total = pooled_total(walk, sorting.total)
    if walk.is_paused:
        return PAUSED, 0
    for last in range(sorting.hit_count - 1, 0, -1):
        copy(sorting.candidate, hit_at(sorting, last))
        copy(hit_at(sorting, last), hit_at(sorting, 0))
        replace_worst(sorting, last)
    return sorting.total, sorting.hit_count


@entry_point
def merge_sorted(sorting: Sorting, keys: Array[Key], left: I64, right: I64, merged: I64) -> None:
    """Fills `merged` with the best of two threads' hits."""
    take_keys(sorting, keys)
    width = sorting.width
    for start in range(0, len(merged), width):
        if not len(left) or (len(right) and is_worse(sorting, left, right)):
            left, right = right, left
        copy(merged[start:], left[:width])
        left = left[width:]
