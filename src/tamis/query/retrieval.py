"""The queries whose matches are chosen among those of all the searched shards: a search's `knn`, and rank fusion.

Each shard offers a shortlist, `choose` weighs them all, and each is handed back its share. A shard that is searched
alone needs no such round. Unlike other queries these keep state, so shards must not share them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
from msgspec import Struct

from tamis.query.explanation import Explanation
from tamis.query.ranking import top_scores
from tamis.query.searcher import Searcher
from tamis.query.tree import Bool, Deferred, Demand, Precomputed, Query
from tamis.view.view import View

BYTES_PER_ENTRY = 300  # in a shortlist, and in the tables that `choose` makes of it
_ENTRY_COST = 2000  # in nanoseconds

Hit = tuple[int, int]  # a shard and a doc


class Shortlist(Struct, array_like=True, gc=False):
    """One shard's docs for one query. A fusion's has none until they are chosen from its parts."""

    size: int  # how many are chosen, of all shards together
    scores: dict[int, float]  # by doc
    parts: "list[Shortlist]" = []
    rank_constant: int = 0

    def as_query(self, boost: float) -> Query:
        docs = sorted(self.scores)
        scores = np.array([self.scores[doc] for doc in docs], np.float32)
        return Precomputed(np.array(docs, np.int64), scores, boost=boost)


class Retrieved(Deferred, kw_only=True):
    size: int
    share: Shortlist | None = None

    def offer(self, searcher: Searcher) -> Shortlist:
        raise NotImplementedError

    def accept(self, share: Shortlist) -> None:
        self.share = share

    def cost(self, view: View) -> float:
        return _ENTRY_COST * self.size


class Best(Retrieved):
    """The `size` best matches of a query that has no more than that many on any shard."""

    query: Query

    def offer(self, searcher: Searcher) -> Shortlist:
        return _shortlist(searcher, self.query, self.size)

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        return Bool(must=[self.query], boost=demand.boost) if self.share is None else self.share.as_query(demand.boost)

    def explain_parts(
        self, searcher: Searcher, doc: int, explain: Callable[[Query], Explanation | None]
    ) -> Explanation:
        return Explanation(0, "within top k documents", list(filter(None, [explain(self.query)])))


class Fused(Retrieved):
    """Reciprocal rank fusion of the `size` best of each query. Their other matches match too, but score zero."""

    queries: list[Query]
    rank_constant: int

    def offer(self, searcher: Searcher) -> Shortlist:
        parts = [
            query.offer(searcher) if isinstance(query, Retrieved) else _shortlist(searcher, query, self.size)
            for query in self.queries
        ]
        return Shortlist(self.size, {}, parts, self.rank_constant)

    def accept(self, share: Shortlist) -> None:
        self.share = share
        for query, part in zip(self.queries, share.parts, strict=True):
            if isinstance(query, Retrieved):
                query.accept(part)

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        if (share := self.share) is None:
            share = self.offer(searcher)
            choose({0: [share]})
            self.accept(share)
        return Bool(should=[share.as_query(demand.boost), Bool(filter=[Bool(should=self.queries)])])

    def explain_parts(
        self, searcher: Searcher, doc: int, explain: Callable[[Query], Explanation | None]
    ) -> Explanation:
        description = f"rrf score, the sum of [1 / (rank + {self.rank_constant})] for its rank by each of:"
        return Explanation(0, description, list(filter(None, map(explain, self.queries))))


def _shortlist(searcher: Searcher, query: Query, size: int) -> Shortlist:
    top = top_scores(searcher.plan(query), size, 0, searcher.context)
    searcher.context.reserve(len(top.docs) * BYTES_PER_ENTRY, "the best matches of each retriever")
    return Shortlist(size, dict(zip(top.docs, top.scores, strict=True)))


def choose(offers: Mapping[int, list[Shortlist]]) -> None:
    """Cuts each shard's shortlists down to its share. Of two docs that tie, the one from the lower shard wins."""
    for alike in zip(*offers.values(), strict=True):
        _choose(dict(zip(offers, alike, strict=True)))


def _choose(lists: dict[int, Shortlist]) -> list[Hit]:
    """For one query. Returns what it chose, best first."""
    first = next(iter(lists.values()))
    scores: defaultdict[Hit, float] = defaultdict(float)
    for shard, own in lists.items():
        scores.update({(shard, doc): score for doc, score in own.scores.items()})
        own.scores = {}
    for number in range(len(first.parts)):
        ranking = _choose({shard: own.parts[number] for shard, own in lists.items()})
        for rank, hit in enumerate(ranking[: first.size], 1):
            scores[hit] += 1 / (first.rank_constant + rank)
    chosen = sorted(scores, key=lambda hit: (-scores[hit], hit))[: first.size]
    for shard, doc in chosen:
        lists[shard].scores[doc] = scores[shard, doc]
    return chosen
