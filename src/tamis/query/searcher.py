"""Runs queries on one view for one request. It is what a deferred query is given to work itself out with."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from tamis.context import RequestContext
from tamis.native import F32, I64
from tamis.query.matches import Matches, match_batches
from tamis.query.plan import Plan
from tamis.query.statistics import Statistics
from tamis.query.tree import Bool, ConstantScore, Precomputed, Query
from tamis.script import Script
from tamis.script.contexts import ScriptContext
from tamis.view.arrays import sorted_distinct
from tamis.view.view import View

if TYPE_CHECKING:
    from tamis.query.scripts import ViewScript

BYTES_PER_MATCH = 24  # its doc and score, in the batches and then joined


class Searcher:
    def __init__(self, view: View, context: RequestContext, statistics: Statistics | None = None) -> None:
        self.view = view
        self.context = context
        self.statistics = statistics

    def on(self, view: View) -> "Searcher":
        """For another level of the same view."""
        return Searcher(view, self.context, self.statistics)

    def plan(self, query: Query) -> Plan:
        """A plan that can be run. Making it does the work of the query's deferred parts."""
        return Plan(query, self.view, self.statistics, self)

    def script(self, script: Script, purpose: ScriptContext) -> "ViewScript":
        from tamis.query.scripts import ViewScript  # the language takes a moment to import

        return ViewScript(script, purpose, self.view, self.context)

    def batches(self, query: Query, needs_scores: bool) -> Iterator[Matches]:
        return match_batches(self.plan(query if needs_scores else ConstantScore(query)), needs_scores, self.context)

    def collect(self, query: Query, needs_scores: bool, change: Callable[[Matches], Matches] | None = None) -> Matches:
        """All matches at once, after `change` has dropped or rescored those of each batch."""
        parts = []
        for batch in self.batches(query, needs_scores):
            parts.append(change(batch) if change else batch)
            self.context.reserve(len(parts[-1].docs) * BYTES_PER_MATCH, "keeping a query's matches")
        if len(parts) == 1:
            return parts[0]
        docs, scores = zip(Matches(np.zeros(0, np.int64), np.zeros(0, np.float32)), *parts, strict=True)
        return Matches(np.concatenate(docs), np.concatenate(scores))

    def kept(self, query: Query, docs: I64) -> NDArray[np.bool_]:
        """Which of the docs match. They may come in any order, and a negative one never does."""
        return np.isin(docs, self.collect(Bool(filter=[query, exactly(sorted_distinct(docs[docs >= 0]))]), False).docs)

    def among(self, query: Query, docs: I64, needs_scores: bool = False) -> tuple[NDArray[np.bool_], F32]:
        """Which of the ascending docs match, and the scores of those that do."""
        found = self.collect(Bool(must=[query], filter=[exactly(docs)]), needs_scores)
        does_match = np.zeros(len(docs), np.bool_)
        does_match[docs.searchsorted(found.docs)] = True
        return does_match, found.scores


def exactly(docs: I64, boost: float = 1.0) -> Query:
    """Matches these ascending docs, and scores its boost."""
    return ConstantScore(Precomputed(docs, np.zeros(0, np.float32)), boost=boost)
