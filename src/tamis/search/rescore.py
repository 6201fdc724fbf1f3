"""Rescoring: a second, costlier query adjusts the scores of a shard's best hits."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from tamis.errors import ParsingError
from tamis.native import F32, I64
from tamis.query.dsl.options import Parameters, read_choice, read_options
from tamis.query.explain import explain
from tamis.query.explanation import Explanation, shown
from tamis.query.searcher import Searcher
from tamis.query.tree import Query

Weight = Annotated[float, Meta(ge=-1e30, le=1e30)]

# Each with its name in an explanation.
_MODES: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "total": ("sum", np.add),
    "multiply": ("product", np.multiply),
    "avg": ("avg", lambda first, second: (first + second) / 2),
    "max": ("max", np.maximum),
    "min": ("min", np.minimum),
}


class RescoreQuery(Parameters):
    rescore_query: Any
    query_weight: Weight = 1.0
    rescore_query_weight: Weight = 1.0
    score_mode: str = "total"


class Rescore(Parameters):
    query: RescoreQuery
    window_size: Annotated[int, Meta(ge=0)] = 10


def parse_rescore(value: Any) -> tuple[Rescore, ...]:
    stages = value if isinstance(value, list) else [value]
    if not all(isinstance(stage, dict) for stage in stages):
        raise ParsingError("[rescore] takes an object, or a list of objects")
    rescores = tuple(read_options("rescore", stage, Rescore) for stage in stages)
    for rescore in rescores:
        rescore.query.score_mode = read_choice("score_mode", rescore.query.score_mode, tuple(_MODES))
    return rescores


class Rescorer(Struct):
    """One stage on one shard."""

    stage: Rescore
    query: Query
    rescored: frozenset[int] = frozenset()

    def apply(self, searcher: Searcher, docs: I64, scores: F32) -> tuple[I64, F32]:
        """Takes and returns hits best first. Those beyond the window are only weighted."""
        options = self.stage.query
        window = np.argsort(docs[: self.stage.window_size])
        does_match, second_scores = searcher.among(self.query, docs[window], needs_scores=True)
        places = window[does_match]
        self.rescored = frozenset(docs[places].tolist())
        scores = scores * np.float32(options.query_weight)
        combine = _MODES[options.score_mode][1]
        scores[places] = combine(scores[places], second_scores * np.float32(options.rescore_query_weight))
        order = np.lexsort((docs, -scores))
        return docs[order], scores[order]

    def explain(self, searcher: Searcher, doc: int, first: Explanation) -> Explanation:
        options = self.stage.query
        primary = _weighted(first, options.query_weight, "primaryWeight")
        second = explain(searcher, doc, self.query) if doc in self.rescored else None
        if second is None:
            return primary
        secondary = _weighted(second, options.rescore_query_weight, "secondaryWeight")
        name, combine = _MODES[options.score_mode]
        value = combine(np.float32(primary.value), np.float32(secondary.value))
        return Explanation(shown(value), f"{name} of:", [primary, secondary])


def _weighted(explanation: Explanation, weight: float, name: str) -> Explanation:
    value = np.float32(explanation.value) * np.float32(weight)
    return Explanation(shown(float(value)), "product of:", [explanation, Explanation(weight, name)])
