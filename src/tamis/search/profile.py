"""`profile`: how long each part of a query takes. The evaluator runs a tree whole, so each part is run again alone."""

import time
from typing import Any

from tamis.query import tree
from tamis.query.description import describe
from tamis.query.ranking import top_scores
from tamis.query.searcher import Searcher

MOST_PARTS = 128


def profile_search(
    searcher: Searcher, query: tree.Query, size: int, count_limit: int, ranking_nanos: int
) -> dict[str, Any]:
    parts_left = MOST_PARTS

    def measure(part: tree.Query) -> dict[str, Any]:
        nonlocal parts_left
        parts_left -= 1
        started = time.perf_counter_ns()
        plan = searcher.plan(part)
        planned = time.perf_counter_ns()
        top_scores(plan, size, count_limit, searcher.context)
        finished = time.perf_counter_ns()
        children = [measure(child) for child in tree.children(part) if parts_left > 0]
        return {
            "type": f"{type(part).__name__}Query",
            "description": describe(part, searcher.view.mapping),
            "time_in_nanos": finished - started,
            "breakdown": {"create_weight": planned - started, "score": finished - planned},
            **({"children": children} if children else {}),
        }

    collector = {"name": "QueryPhaseCollector", "reason": "search_query_phase", "time_in_nanos": ranking_nanos}
    return {"query": [measure(query)], "collector": [collector]}
