"""The three phases of a search on one view: statistics (dfs), ranking (query) and fetch."""

from collections.abc import Sequence

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.hits.fetch import Hit, fetch_hits
from tamis.hits.scores import shortest_decimals
from tamis.hits.sorting import Sorter, SortValue, sorter_for
from tamis.hits.top_sorted import top_sorted
from tamis.query.dsl import QueryScope
from tamis.query.plan import Plan
from tamis.query.ranking import top_scores
from tamis.query.searcher import Searcher
from tamis.query.statistics import Statistics
from tamis.search.request import COUNT_NONE, SearchRequest
from tamis.search.results import ShardTop
from tamis.search.shard_query import ShardQuery
from tamis.view.view import View

MAX_CHEAP_COST = 5_000_000  # roughly nanoseconds, in the worst case
BYTES_PER_RANKED_HIT = 80  # a doc and a score, as Python objects in lists


class ShardSearch:
    """Lasts from the first phase to the last, so that all of them see one view. Only their answers leave the shard."""

    def __init__(self, request: SearchRequest, view: View, index_name: str, context: RequestContext) -> None:
        self._request = request
        self._view = view
        self._index_name = index_name
        self._context = context
        self._query = ShardQuery(request, QueryScope(view.mapping, index_name, request.now_millis))
        self._searcher = Searcher(view, context)
        _check_window(request, view.mapping.settings.max_result_window)
        self._sorter = sorter_for(request.sort, view.mapping, index_name) if request.sort else None
        # To the kernels, a limit of zero means not to count at all.
        self._count_limit = 0 if request.count_limit == COUNT_NONE else request.count_limit or 1
        self.plan = Plan(self._query.of_hits, view)
        # The ranking, best first:
        self._docs: Sequence[int] = ()
        self._scores: list[float] | None = None
        self._sort_values: Sequence[tuple[SortValue, ...]] = ()

    @property
    def ranks_cheaply(self) -> bool:
        return self.plan.cost <= MAX_CHEAP_COST and not self._query.rescorers

    @property
    def fetches_cheaply(self) -> bool:
        """If there are few hits."""
        return not self._query.adds_to_hits

    def statistics(self) -> Statistics:
        return Plan(self._query.with_rescorers(), self._view).statistics()

    def rank(self, statistics: Statistics | None) -> ShardTop:
        """With `statistics`, terms weigh what they would if all the searched shards were one."""
        if statistics is not None or not self.plan.can_run:
            self._searcher.statistics = statistics
            self.plan = self._searcher.plan(self._query.of_hits)
        top = self._rank_by_sort(self._sorter) if self._sorter and self._request.size else self._rank_by_score()
        self._context.raise_if_cancelled()
        self._context.reserve(len(self._docs) * BYTES_PER_RANKED_HIT, "the best matches of each shard")
        return top

    def fetch(self, first: int, end: int) -> list[Hit]:
        """The hits from rank `first` up to but not including rank `end`."""
        docs = self._docs[first:end]
        scores = [None] * len(docs) if self._scores is None else self._scores[first:end]
        hits = fetch_hits(self._view, self._index_name, docs, scores, self._request.fetch, self._context)
        if self._sorter is not None:
            for hit, values in zip(hits, self._sorter.shown(self._sort_values[first:end]), strict=True):
                hit.sort = values
        if self._query.adds_to_hits:
            self._query.add_to_hits(self._searcher, docs, hits)
        return hits

    def _rank_by_score(self) -> ShardTop:
        top = top_scores(self.plan, self._query.size, self._count_limit, self._context)
        self._docs, scores = top.docs, top.scores
        if self._query.rescorers:
            self._docs, scores = self._query.rescore(self._searcher, top.docs, scores)
        self._scores = scores = shortest_decimals(scores)
        return ShardTop(top.total, scores[0] if scores else None, scores, None, (), top.stopped)

    def _rank_by_sort(self, sorter: Sorter) -> ShardTop:
        request, context = self._request, self._context
        top = top_sorted(self.plan, sorter.keys, request.window, self._count_limit, request.track_scores, context)
        self._docs = top.docs
        self._scores = None if top.scores is None else shortest_decimals(top.scores)
        self._sort_values = top.values
        max_score = None
        if request.track_scores:  # the best score need not be among the first by this sort
            max_score = max(shortest_decimals(top_scores(self.plan, 1, 0, context).scores), default=None)
        return ShardTop(top.total, max_score, None, sorter.comparable(top.values), sorter.types, top.stopped)


def _check_window(request: SearchRequest, limit: int) -> None:
    if (window := request.offset + request.size) > limit:
        raise IllegalArgumentError(
            f"Result window is too large, from + size must be less than or equal to: [{limit}] but was [{window}]. "
            "See the scroll api for a more efficient way to request large data sets. "
            "This limit can be set by changing the [index.max_result_window] index level setting."
        )
