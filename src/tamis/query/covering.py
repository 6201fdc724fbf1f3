"""The `terms_set` query: each document says how many of the terms it has to hold."""

from collections.abc import Callable, Sequence

import numpy as np

from tamis.native import I64
from tamis.query.explanation import Explanation
from tamis.query.matches import Matches
from tamis.query.scripts import ViewScript
from tamis.query.searcher import Searcher
from tamis.query.tree import Bool, ConstantScore, Deferred, Demand, Precomputed, Query
from tamis.script import Script, contexts
from tamis.view.columns import read_column

NEVER = np.iinfo(np.int64).max


class Covering(Deferred):
    """Scores the sum of the queries that match, if they are enough and at least one."""

    queries: Sequence[Query]
    minimum: str | Script  # an integer field, or what computes it

    @property
    def has_script(self) -> bool:
        return isinstance(self.minimum, Script)

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        def keep_covered(batch: Matches) -> Matches:
            is_covered = batch.scores >= self._minimums(searcher, batch.docs)
            return Matches(batch.docs[is_covered], batch.scores[is_covered])

        counting = Bool(should=[ConstantScore(query) for query in self.queries], minimum_should_match=1)
        counting.filter = demand.within
        covered = Precomputed(*searcher.collect(counting, True, keep_covered))
        return Bool(filter=[covered], should=self.queries, boost=demand.boost)

    def explain_parts(
        self, searcher: Searcher, doc: int, explain: Callable[[Query], Explanation | None]
    ) -> Explanation:
        parts = list(filter(None, map(explain, self.queries)))
        minimum = max(self._minimums(searcher, np.array([doc])).item(), 1)
        return Explanation(0, f"{len(parts)} matches for {minimum} required matches, sum of:", parts)

    def _minimums(self, searcher: Searcher, docs: I64) -> I64:
        if isinstance(self.minimum, Script):
            script = ViewScript(self.minimum, contexts.TERMS_SET, searcher.view, searcher.context)
            return script.column(docs).astype(np.int64)
        column = read_column(searcher.view.rows, searcher.view.field(self.minimum), docs)
        return column.reduce(np.minimum, column.values, NEVER)
