"""All the queries of one request, read against one shard's mapping."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError
from tamis.hits.fetch import Hit
from tamis.hits.highlight import Highlighter
from tamis.hits.top_sorted import SortedDocs
from tamis.mapping.mapping import Mapping
from tamis.query.dsl import QueryScope, parse_query
from tamis.query.explain import explain
from tamis.query.explanation import shown
from tamis.query.relevance.function_score import FunctionScore
from tamis.query.searcher import Searcher
from tamis.query.tree import Bool, MatchAll, MatchNone, Query
from tamis.search.paging import Slice
from tamis.search.request import SearchRequest
from tamis.search.rescore import Rescorer
from tamis.search.restrictions import FirstMatches, Part
from tamis.search.retrievers import DEFAULT_SIZE
from tamis.settings import IndexSettings


class ShardPlace(Struct, frozen=True, gc=False):
    index_name: str
    number: int
    order: int = 0  # among the shards of a point in time


def scope_of(request: SearchRequest, mapping: Mapping, index_name: str, is_inner: bool = False) -> QueryScope:
    alias_filter = None
    if request.alias_filters and index_name in request.alias_filters:
        alias_filter = parse_query(
            request.alias_filters[index_name], QueryScope(mapping, index_name, request.now_millis)
        )
    wanted_hits = request.window or DEFAULT_SIZE
    return QueryScope(
        mapping, index_name, request.now_millis, request.allows_expensive, alias_filter, wanted_hits, is_inner
    )


class ShardQuery:
    def __init__(self, request: SearchRequest, scope: QueryScope, place: ShardPlace, context: RequestContext) -> None:
        self._request = request
        self._named = scope.named
        self.scored = _read_once(request, scope, context)
        for name, boost in request.index_boosts:
            if name == scope.index_name:
                self.scored = Bool(must=[self.scored], boost=boost)
                break
        if scope.alias_filter is not None:
            self.scored = Bool(must=[self.scored], filter=[scope.alias_filter])
        self.of_hits = self.scored  # what a hit has to match
        if request.min_score is not None:
            self.of_hits = FunctionScore(self.of_hits, min_score=request.min_score)
        if request.slice is not None:
            self.of_hits = Bool(must=[self.of_hits], filter=[_slice_of(request.slice, place, scope.mapping.settings)])
        self.aggregated = self.of_hits
        if request.post_filter is not None:
            self.of_hits = Bool(must=[self.of_hits], filter=[parse_query(request.post_filter, scope)])
        if request.terminate_after:
            self.of_hits = FirstMatches(self.of_hits, request.terminate_after)
            self.aggregated = FirstMatches(self.aggregated, request.terminate_after)
        self.highlighter = Highlighter(request.highlight, self.scored, scope) if request.highlight else None
        self.rescorers: list[Rescorer] = []
        self.size = request.window  # how many hits to rank
        for stage in request.rescore:
            self.rescorers.append(Rescorer(stage, parse_query(stage.query.rescore_query, scope)))
            _check_rescore_window(stage.window_size, scope.mapping.settings.max_rescore_window)
            self.size = max(self.size, stage.window_size)
        self.adds_to_hits = request.explain or bool(self._named)

    @property
    def is_cut_short(self) -> bool:
        return isinstance(self.of_hits, FirstMatches) and self.of_hits.is_cut_short

    def with_rescorers(self) -> Query:
        """A query that holds every term whose statistics matter."""
        return Bool(should=[self.of_hits, *(rescorer.query for rescorer in self.rescorers)])

    def rescore(self, searcher: Searcher, top: SortedDocs) -> SortedDocs:
        docs, scores = np.array(top.docs, np.int64), np.array(top.scores, np.float32)
        for rescorer in self.rescorers:
            docs, scores = rescorer.apply(searcher, docs, scores)
        return replace(top, docs=docs[: self._request.window].tolist(), scores=scores[: self._request.window].tolist())

    def add_to_hits(self, searcher: Searcher, docs: Sequence[int], hits: list[Hit]) -> None:
        if self._named:
            self._add_names(searcher, docs, hits)
        for doc, hit in zip(docs if self._request.explain else (), hits, strict=False):
            hit.explanation = explain(searcher, doc, self.scored)
            for rescorer in self.rescorers:
                assert hit.explanation is not None
                hit.explanation = rescorer.explain(searcher, doc, hit.explanation)

    def _add_names(self, searcher: Searcher, docs: Sequence[int], hits: list[Hit]) -> None:
        ascending, with_scores = np.unique(np.array(docs, np.int64)), self._request.named_scores
        found: dict[int, dict[str, float]] = {}
        for name, query in self._named.items():
            does_match, scores = searcher.among(query, ascending, with_scores)
            for number, doc in enumerate(ascending[does_match].tolist()):
                found.setdefault(doc, {})[name] = shown(scores[number]) if with_scores else 0
        for doc, hit in zip(docs, hits, strict=True):
            if names := found.get(doc):
                hit.matched_queries = names if with_scores else list(names)


def _read_once(request: SearchRequest, scope: QueryScope, context: RequestContext) -> Query:
    """Shards that would read it alike share the tree, and what reading it has added to the scope."""
    common = scope.mapping.likeness, id(request)  # the entry keeps the request alive, and so its id unique
    own = common, scope.index_name
    key = own if scope.alias_filter is not None or own in context.queries else common
    query: Query
    if key in context.queries:
        _, query, named, inner_hits = context.queries[key]
        scope.named.update(named)
        scope.inner_hits.update(inner_hits)
    else:
        query = parse_query(request.query, scope)
        if not scope.retrieved:
            context.queries[own if scope.names_read else key] = (
                request,
                query,
                scope.named.copy(),
                scope.inner_hits.copy(),
            )
    return query


def _slice_of(wanted: Slice, place: ShardPlace, settings: IndexSettings) -> Query:
    if wanted.max > settings.max_slices:
        raise IllegalArgumentError(
            f"The number of slices [{wanted.max}] is too large. It must be less than [{settings.max_slices}]. "
            "This limit can be set by changing the [index.max_slices_per_scroll] index level setting."
        )
    part = wanted.of_shard(place.number, settings.number_of_shards)
    if part is None:
        return MatchNone()
    return MatchAll() if part == (0, 1) else Part(wanted.field, *part)


def _check_rescore_window(size: int, limit: int) -> None:
    if size > limit:
        raise IllegalArgumentError(
            f"Rescore window [{size}] is too large. It must be less than [{limit}]. This prevents allocating massive "
            "heaps for storing the results to be rescored. This limit can be set by changing the "
            "[index.max_rescore_window] index level setting."
        )
