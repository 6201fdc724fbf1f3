"""What an aggregation reads on a shard: batches of (doc, owner) pairs."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.rows import Rows, in_first_bucket
from tamis.context import DEFAULT_MEMORY_BUDGET
from tamis.errors import MemoryBudgetError
from tamis.hits.fetch import Hit
from tamis.hits.top_sorted import SortedDocs
from tamis.mapping.fields.metadata import DOC_COUNT
from tamis.native import I64
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.searcher import Searcher
from tamis.query.tree import MatchAll, Query
from tamis.view.view import View

__all__ = ["Feed", "Rows", "Shard"]

T = TypeVar("T")

NOT_FOR_KEEPING = DEFAULT_MEMORY_BUDGET * 3 // 4


class Shard(NamedTuple):
    """The search that the aggregations are part of."""

    searcher: Searcher  # on the documents, whatever level a feed is at
    scope: QueryScope
    query: Query
    order: int  # among the shards of a point in time
    fetch_hits: Callable[[dict[str, Any], View, SortedDocs, list[int]], list[Hit]]  # as a body asks, by their ranks

    @property
    def everything(self) -> Query:
        """All the documents that the request may see."""
        return self.scope.alias_filter or MatchAll()


class Feed:
    """Can be read any number of times. No batch is empty."""

    def __init__(
        self,
        shard: Shard,
        view: View,
        owner_count: int,
        make_batches: Callable[[bool], Iterator[Rows]],
        has_scores: bool = False,
    ) -> None:
        """`make_batches` is told whether scores are wanted."""
        self.shard = shard
        self.view = view
        self.searcher = shard.searcher.on(view)
        self.context = shard.searcher.context
        self.owner_count = owner_count
        self.has_weights = DOC_COUNT in view.field_names
        self._make_batches = make_batches
        self.has_scores = has_scores
        self._kept: list[Rows] | None = None if owner_count else []
        self._memos: dict[Hashable, Any] = {}

    def __iter__(self) -> Iterator[Rows]:
        for rows in self._made() if self._kept is None else self._kept:
            self.context.raise_if_cancelled()
            yield rows

    def _made(self) -> Iterator[Rows]:
        kept: list[Rows] = []
        size = 0
        for rows in self._make_batches(self.has_scores):
            if len(rows):
                size += rows.size
                kept.append(rows) if size <= self.context.memory_left - NOT_FOR_KEEPING else kept.clear()
                yield rows
        if size == sum(rows.size for rows in kept) and self.may_keep(size):
            self._kept = kept

    def may_keep(self, size: int) -> bool:
        """Reserves memory, if there is plenty, for what could also be worked out again."""
        if size > self.context.memory_left - NOT_FOR_KEEPING:
            return False
        try:
            self.reserve(size)
        except MemoryBudgetError:  # the node is short of it
            return False
        return True

    def with_scores(self) -> "Feed":
        if self.has_scores:
            return self
        return self.memo(Feed, lambda: Feed(self.shard, self.view, self.owner_count, self._make_batches, True))

    def whole(self) -> Rows:
        """All the batches as one, for what cannot be done a batch at a time."""
        parts = []
        for rows in self:
            self.reserve(rows.size)
            parts.append(rows)
        return Rows.joined(parts)

    def of_query(self, query: Query) -> "Feed":
        """The matches at this feed's level, in one bucket."""
        return query_feed(self.shard, self.view, query, self.has_scores)

    def derived(self, owner_count: int, route: Callable[["Feed"], Iterator[Rows]], view: View | None = None) -> "Feed":
        def make_batches(needs_scores: bool) -> Iterator[Rows]:
            return route(self.with_scores() if needs_scores else self)

        return Feed(self.shard, view or self.view, owner_count, make_batches, self.has_scores)

    def memo(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """Keeps something from one round to the next."""
        if key not in self._memos:
            self._memos[key] = work_out()
        found: T = self._memos[key]
        return found

    def clear(self) -> None:
        self._memos.clear()

    def reserve(self, size: int) -> None:
        self.context.reserve(size, "an aggregation")

    def accumulators(self, dtype: Any = np.float64, initial: float = 0, width: int | None = None) -> NDArray[Any]:
        """An item for each owner, or a row of `width` items, within the request's budget."""
        self.reserve(self.owner_count * (width or 1) * np.dtype(dtype).itemsize)
        shape = self.owner_count if width is None else (self.owner_count, width)
        return np.full(shape, initial, dtype) if initial else np.zeros(shape, dtype)

    def parse_query(self, body: Any) -> Query:
        return parse_query(body, self.shard.scope)

    def matcher(self, query: Query) -> Callable[[I64], NDArray[np.bool_]]:
        """Runs the query once, to tell for any docs whether they match."""
        found = self.searcher.match_set(query, needs_scores=False)
        self.reserve(found.size)
        return found.has

    def weights(self, rows: Rows) -> I64 | None:
        """How many documents each row counts for, if any says so in its `_doc_count`."""
        if not self.has_weights:
            return None
        column = self.view.column(DOC_COUNT, rows.docs)
        return column.reduce(np.maximum, column.values, 1)

    def doc_counts(self) -> I64:
        return self.counts(self)

    def counts(self, batches: Iterable[Rows], weighted: bool = True) -> I64:
        """The number of rows of each owner."""
        counts = self.accumulators(np.int64)
        for rows in batches:
            weights = self.weights(rows) if weighted else None
            if weights is None and self.owner_count == 1:
                counts += len(rows)
            else:
                np.add.at(counts, rows.owners, 1 if weights is None else weights)
        return counts


def query_feed(shard: Shard, view: View, query: Query, has_scores: bool) -> Feed:
    searcher = shard.searcher.on(view)

    def make_batches(needs_scores: bool) -> Iterator[Rows]:
        found = searcher.match_set(query, needs_scores)
        for cut in found.cuts():
            docs = range(cut.start, cut.end) if cut.is_run else found.docs(cut)
            yield Rows(docs, in_first_bucket(cut.size), found.scores_of(cut), ascends=True)
            if searcher.context.must_stop():
                return

    return Feed(shard, view, 1, make_batches, has_scores)
