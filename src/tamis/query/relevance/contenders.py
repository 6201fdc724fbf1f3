"""The best matches under new scores, without rescoring them all: Fagin's threshold algorithm.

The matches that are best by their own scores show what a hit must reach. If a new score is bounded by the own one,
that rules out all matches below some own score, and pruning finds the rest.
"""

from collections.abc import Callable

import numpy as np

from tamis.native import F32, F64
from tamis.query.matches import Matches
from tamis.query.ranking import TopDocs, best_matches
from tamis.query.searcher import Searcher
from tamis.query.tree import Query

FIRST_SAMPLE = 30  # matches beyond those asked for
MOST_CONTENDERS = 1 << 13
_SHARES_OF_LEAST_SAMPLED = np.linspace(1, 0, 64, dtype=np.float32)
_ROUNDING_ALLOWANCE = 1 + 1e-5


def top_rescored(
    searcher: Searcher,
    query: Query,
    rescore: Callable[[Matches], Matches],
    ceiling: Callable[[F32], F64],
    size: int,
    count_limit: int,
) -> TopDocs | None:
    """`ceiling` gives the most that each own score, or a lower one, can become. None if that rules out too little."""
    plan, context = searcher.plan(query), searcher.context
    total, sample = best_matches(plan, size + FIRST_SAMPLE, count_limit, context)
    rescored = rescore(_by_doc(sample))
    if len(sample.docs) == size + FIRST_SAMPLE:
        to_reach = np.sort(rescored.scores)[-size]
        floors = sample.scores[-1] * _SHARES_OF_LEAST_SAMPLED
        floors = floors[ceiling(floors) * _ROUNDING_ALLOWANCE < to_reach]
        if not len(floors) or sample.scores[0] == sample.scores[-1] > floors[0]:  # such as under `match_all`
            return None
        if floors[0] < sample.scores[-1]:
            _, contenders = best_matches(plan, size + MOST_CONTENDERS, 0, context, float(floors[0]))
            if len(contenders.docs) == size + MOST_CONTENDERS:
                return None
            rescored = rescore(_by_doc(contenders)) if len(contenders.docs) >= size else rescored  # else it timed out
    best = np.argsort(-rescored.scores, kind="stable")[:size]
    return TopDocs(total, rescored.docs[best].tolist(), rescored.scores[best].tolist(), context.stop_flag[0] != 0)


def _by_doc(matches: Matches) -> Matches:
    order = np.argsort(matches.docs)
    return Matches(matches.docs[order], matches.scores[order])
