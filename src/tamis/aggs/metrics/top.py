"""`top_hits` and `top_metrics`: each bucket's first documents. Shards rank theirs, and fetch only those that won."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta, Raw, field, structs

from tamis.aggs.base import Metric, Path, Result
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.ranking import as_matches, best_rows, sort_merits
from tamis.aggs.rows import Rows
from tamis.aggs.values.base import Values
from tamis.aggs.values.source import KEYS, Kind, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.hits.computed_criteria import ComputedCriterion, combine
from tamis.hits.scores import shortest_decimals
from tamis.hits.sort_clauses import BY_RELEVANCE, SCORE, SortClause, parse_sort
from tamis.hits.sorting import Sorter, check_comparable, merge_order, sorter_for
from tamis.hits.top_sorted import SortedDocs
from tamis.mapping.fields import DateField
from tamis.native import F32, I64
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Precomputed

BYTES_PER_HIT = 400

Count = Annotated[int, Meta(ge=0, lt=1 << 31)]


class Ranking(NamedTuple):
    """A shard's best rows, by owner."""

    owners: I64
    sort_values: list[tuple[Any, ...]]
    sort_types: tuple[str, ...]
    totals: I64  # of each owner
    max_scores: F32


class TopDocuments(Metric):
    clauses: tuple[SortClause, ...]
    page: slice
    tracks_scores = False
    passes = 2

    def check_size(self, feed: Feed) -> None:
        raise NotImplementedError

    def fetch(self, feed: Feed, places: I64) -> list[Any]:
        """What to show for these rows of the shard's `Ranking`."""
        raise NotImplementedError

    async def fetched(self, job: Job) -> tuple[list[Ranking], list[list[Any]]]:
        """The shards' rankings, and what they show for each owner's page."""
        rankings = await job.ask(self.rank)
        check_comparable(self.clauses, {ranking.sort_types for ranking in rankings if ranking.sort_values})
        position = merge_order(self.clauses)
        entries: list[list[tuple[Any, int, int]]] = [[] for _ in range(job.owner_count)]
        for shard, ranking in enumerate(rankings):
            for place, (owner, values) in enumerate(zip(ranking.owners.tolist(), ranking.sort_values, strict=True)):
                entries[owner].append((position(values), shard, place))
        pages = [sorted(each)[self.page] for each in entries]
        wanted: list[list[int]] = [[] for _ in rankings]
        for _, shard, place in (entry for page in pages for entry in page):
            wanted[shard].append(place)
        answers = await job.ask_each(self.fetch, [np.array(places, np.int64) for places in wanted])
        shown = list(map(iter, answers))
        return rankings, [[next(shown[shard]) for _, shard, _ in page] for page in pages]

    @on_shards
    def rank(self, feed: Feed) -> Ranking:
        self.check_size(feed)
        sorter = self.sorter(feed, self.clauses)
        read, max_scores = self._read(feed), feed.accumulators(np.float32, -math.inf)
        totals = read.counts(read, weighted=False)
        for rows in read if self.tracks_scores else ():
            np.maximum.at(max_scores, rows.owners, rows.scores)
        rows, ranked = self.best(feed)
        return Ranking(rows.owners, sorter.comparable(ranked.values), sorter.types, totals, max_scores)

    def sorter(self, feed: Feed, clauses: tuple[SortClause, ...]) -> Sorter:
        return sorter_for(clauses, feed.view.mapping, feed.shard.scope.index_name, feed.shard.order)

    def best(self, feed: Feed) -> tuple[Rows, SortedDocs]:
        """The rows of the `Ranking`, and the same as a search would give them."""
        return feed.memo(self, lambda: self._best(self._read(feed)))

    def _read(self, feed: Feed) -> Feed:
        criteria = self.sorter(feed, self.clauses).criteria
        uses_scores = (
            each.needs_scores if isinstance(each, ComputedCriterion) else each.key.field == SCORE for each in criteria
        )
        return feed.with_scores() if self.tracks_scores or any(uses_scores) else feed

    def _best(self, feed: Feed) -> tuple[Rows, SortedDocs]:
        sorter = self.sorter(feed, self.clauses)
        rows = best_rows(feed, sort_merits(feed, sorter.criteria), self.page.stop)
        if not len(rows):
            return rows, SortedDocs(0, [], None, [], False)
        feed.reserve(len(rows) * BYTES_PER_HIT)
        matches, _ = as_matches(rows)
        searcher = Searcher(feed.view, feed.context.for_fetching())
        plan = searcher.plan(Precomputed(*matches) if len(matches.scores) else exactly(matches.docs))
        top = sorter.top(searcher, plan, len(matches.docs), 0, self.tracks_scores, None)
        docs, values = rows.docs.tolist(), dict(zip(top.docs, top.values, strict=True))
        scores = top.scores and shortest_decimals(rows.scores.tolist())
        return rows, SortedDocs(len(docs), docs, scores, [values[doc] for doc in docs], False)


class HitsOptions(Parameters, kw_only=True, forbid_unknown_fields=False):
    """The rest are a search's, and each shard reads them as it does those of `inner_hits`."""

    offset: Count = field(default=0, name="from")
    size: Count = 3
    sort: Any = field(default_factory=list)
    track_scores: bool = False


class TopHits(TopDocuments):
    value_names = ()

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, HitsOptions)
        self._body = body
        self.clauses = parse_sort(options.sort) or BY_RELEVANCE
        self.page = slice(options.offset, options.offset + options.size)
        self.tracks_scores = options.track_scores or self.clauses == BY_RELEVANCE

    def check_size(self, feed: Feed) -> None:
        limit = feed.view.mapping.settings.max_inner_result_window
        if self.page.stop > limit:
            raise IllegalArgumentError(
                f"Top hits result window is too large, the top hits aggregator [{self.name}]'s from + size must be "
                f"less than or equal to: [{limit}] but was [{self.page.stop}]. This limit can be set by changing the "
                "[index.max_inner_result_window] index level setting."
            )

    async def run(self, job: Job) -> list[Result]:
        rankings, pages = await self.fetched(job)
        totals = np.add.reduce([ranking.totals for ranking in rankings]).tolist()
        totals = totals if job.total_as_int else [{"value": total, "relation": "eq"} for total in totals]
        max_scores = shortest_decimals(np.maximum.reduce([ranking.max_scores for ranking in rankings]).tolist())
        return [
            {"hits": {"total": total, "max_score": best, "hits": list(map(Raw, page))}}
            for total, best, page in zip(totals, max_scores, pages, strict=True)
        ]

    @on_shards
    def fetch(self, feed: Feed, places: I64) -> list[bytes]:
        hits = feed.shard.fetch_hits(self._body, feed.view, self.best(feed)[1], places.tolist())
        return list(map(msgspec.json.encode, hits))

    def member(self, result: Result, path: Path) -> Any:
        """A pipeline can read the one hit of a bucket: `_score`, `_sort`, or `_source.` and a field."""
        first, *keys = ".".join(path).split(".")
        if first not in ("_score", "_sort", "_source") or self.page.stop - self.page.start != 1:
            raise IllegalArgumentError(
                f"property paths for top_hits [{self.name}] require configuring it with size to 1, and one of "
                "[_source, _sort, _score]"
            )
        if not result["hits"]["hits"]:
            return None
        found = msgspec.json.decode(result["hits"]["hits"][0])
        if first == "_sort":
            return found.get("sort", [None])[0]
        for key in (first, *keys):
            found = found.get(key) if isinstance(found, dict) else None
        return found


class MetricsOptions(Parameters, kw_only=True):
    metrics: SourceOptions | list[SourceOptions]
    sort: Any
    size: Annotated[int, Meta(ge=1, lt=1 << 31)] = 1


class TopMetrics(TopDocuments):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, MetricsOptions)
        self.clauses, self.page = parse_sort(options.sort), slice(0, options.size)
        for metric in options.metrics if isinstance(options.metrics, list) else [options.metrics]:
            Source(self, metric, KEYS)
        if not self.clauses or not self.sources or any(source.field is None for source in self.sources):
            raise IllegalArgumentError(f"[{self.type}] needs a [sort], and [metrics] that each name a [field]")
        self.value_names = [str(source.field) for source in self.sources]

    def check_size(self, feed: Feed) -> None:
        limit = feed.view.mapping.settings.top_metrics_max_size
        if self.page.stop > limit:
            raise IllegalArgumentError(
                f"[top_metrics.size] must not be more than [{limit}] but was [{self.page.stop}]. This limit can be "
                "set by changing the [index.top_metrics_max_size] index level setting."
            )

    async def run(self, job: Job) -> list[Result]:
        return [{"top": page} for page in (await self.fetched(job))[1]]

    @on_shards
    def fetch(self, feed: Feed, places: I64) -> list[dict[str, Any]]:
        rows, ranked = self.best(feed)
        sorter = self.sorter(feed, tuple(_showing_dates(clause, feed) for clause in self.clauses))
        sorts = sorter.shown([ranked.values[place] for place in places.tolist()])
        columns = [_one_each(source.on(feed), rows.take(places)) for source in self.sources]
        return [
            {"sort": sort, "metrics": dict(zip(self.value_names or (), values, strict=True))}
            for sort, *values in zip(sorts, *columns, strict=True)
        ]

    def member(self, result: Result, path: Path) -> Any:
        """Of the first document."""
        names = self.value_names or ()
        name = ".".join(path) or (names[0] if len(names) == 1 else None)
        if name not in names:
            return result
        value = result["top"][0]["metrics"][name] if result["top"] else None
        shape = self.sources[names.index(name)].shape
        return shape.parse(value, 0) if value is not None and shape.kind in (Kind.DATE, Kind.BOOLEAN) else value


def _showing_dates(clause: SortClause, feed: Feed) -> SortClause:
    mapped = feed.view.mapping.field(clause.field)
    return structs.replace(clause, format=clause.format or mapped.pattern) if isinstance(mapped, DateField) else clause


def _one_each(values: Values, rows: Rows) -> Sequence[Any]:
    """Each row's value: the mean of its numbers, or the first of its terms."""
    column, shape = values.column(rows), values.shape
    has_value = column.counts > 0
    if shape.kind in (Kind.LONG, Kind.DOUBLE, Kind.DATE):
        keys = combine(column, values.keys(column.values), "avg")[has_value]
    else:
        keys = values.keys(column.values[column.starts[:-1][has_value]])
    shown = (shape.key(key) for key in keys.tolist())
    given = (each.get("key_as_string", each["key"]) for each in shown)
    return [next(given) if is_there else None for is_there in has_value.tolist()]
