"""`filters` and `adjacency_matrix`: a bucket for each of some queries, and for each pair of them."""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from tamis.aggs.base import MultiBucket, Result
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.streams import NO_ROWS, Matched, Stream
from tamis.aggs.tally import Keyed, Tally, merge_tallies, route_by_key, tally
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import I64
from tamis.query.limits import MAX_CLAUSES
from tamis.query.match_set import MatchSet

Clause = dict[str, Any]


class FiltersOptions(Parameters, kw_only=True):
    filters: dict[str, Clause] | list[Clause] | None = None
    other_bucket: bool | None = None
    other_bucket_key: str | None = None
    keyed: bool = True


class MatrixOptions(Parameters, kw_only=True):
    filters: dict[str, Clause]
    separator: str = "&"


class ByQueries(MultiBucket):
    def take_filters(self, filters: dict[str, Clause] | list[Clause] | None) -> None:
        """Named ones go in the order of their names, and the others are named by their place."""
        if not filters:
            raise IllegalArgumentError("[filters] cannot be empty.")
        named = sorted(filters.items()) if isinstance(filters, dict) else list(enumerate(filters))
        self.names, self.queries = [str(name) for name, _ in named], [query for _, query in named]

    def match_sets(self, feed: Feed) -> list[MatchSet]:
        return feed.memo(self, lambda: [feed.match_set(feed.parse_query(query)) for query in self.queries])


class Filters(ByQueries):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, FiltersOptions)
        self.take_filters(body.get("filters"))
        self._is_anonymous = isinstance(options.filters, list)
        self.keyed = options.keyed or self._is_anonymous
        self._has_other = options.other_bucket_key is not None if options.other_bucket is None else options.other_bucket
        if self._has_other:
            self.names.append(options.other_bucket_key or "_other_")

    async def run(self, job: Job) -> list[Result]:
        count = job.owner_count * len(self.names)
        job.admit(count)
        buckets = [{"key": name} for _ in range(job.owner_count) for name in self.names]
        return [{"buckets": each} for each in job.by_owner(await job.below(count, self.route).counted(buckets))]

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        match_sets = self.match_sets(feed)
        if feed.matched and not feed.has_scores:
            return self._route_bitmap(feed.matched, match_sets)
        return feed.flat_map(partial(self._route_batch, match_sets))

    def _route_bitmap(self, matched: Matched, match_sets: list[MatchSet]) -> Stream[Rows]:
        buckets = list(map(matched.narrowed, match_sets))
        if self._has_other:
            buckets.append(reduce(partial(Matched.narrowed, keeps_marked=False), match_sets, matched))
        stream = Stream.joined([bucket.rows(number) for number, bucket in enumerate(buckets)])
        stream.shortcut = lambda: ([np.array([bucket.matches.total for bucket in buckets])], NO_ROWS)
        return stream

    def _route_batch(self, match_sets: list[MatchSet], rows: Rows) -> Iterator[Rows]:
        is_other, width = np.ones(len(rows), np.bool_), len(self.names)
        for number, wanted in enumerate(match_sets):
            does_match = wanted.has(rows.docs)
            is_other &= ~does_match
            yield _moved(rows.take(does_match), width, number)
        if self._has_other:
            yield _moved(rows.take(is_other), width, width - 1)

    def keyed_buckets(self, buckets: list[Result]) -> dict[str, Result] | list[Result]:
        """Those without a name lose their keys too, but stay in a list."""
        names = [bucket.pop("key") for bucket in buckets]
        return buckets if self._is_anonymous else dict(zip(names, buckets, strict=True))


def _moved(rows: Rows, width: int, number: int) -> Rows:
    return rows.with_owners(rows.owners * width + number)


class AdjacencyMatrix(ByQueries):
    """Only the buckets that have documents are shown. The pair of filters i and j has the code `i * count + j`."""

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, MatrixOptions)
        if len(options.filters) > MAX_CLAUSES:
            raise IllegalArgumentError(
                f"Number of filters is too large, must be less than or equal to: [{MAX_CLAUSES}] but was "
                f"[{len(options.filters)}]."
            )
        self.take_filters(body.get("filters"))
        self._separator = options.separator

    async def run(self, job: Job) -> list[Result]:
        found = merge_tallies(await job.ask(self.count))
        job.admit(len(found.keys))
        pairs = zip(found.keys.tolist(), found.counts.tolist(), strict=True)
        buckets = [{"key": self._name(code), "doc_count": count} for code, count in pairs]
        await job.below(len(buckets), self.route, found.owners, found.keys).filled(buckets)
        return [{"buckets": sorted(own, key=self.bucket_name)} for own in job.by_owner(buckets, found.owners)]

    def _name(self, code: int) -> str:
        return self._separator.join(self.names[place] for place in sorted(set(divmod(code, len(self.names)))))

    @on_shards
    def count(self, feed: Feed) -> Tally:
        return tally(feed, self._keyed(feed), (0, len(self.names) ** 2))

    @on_shards
    def route(self, feed: Feed, owners: I64, codes: I64) -> Stream[Rows]:
        return route_by_key(feed, self._keyed(feed), owners, codes, extent=(0, len(self.names) ** 2))

    def _keyed(self, feed: Feed) -> Keyed:
        match_sets = self.match_sets(feed)

        def pairs(batch: Rows) -> Iterator[tuple[Rows, I64]]:
            for first, wanted in enumerate(match_sets):
                feed.context.raise_if_cancelled()
                rows = batch.take(wanted.has(batch.docs))
                for second in range(first, len(match_sets)) if len(rows) else ():
                    both = rows.take(match_sets[second].has(rows.docs))
                    yield both, np.full(len(both), first * len(match_sets) + second)

        return feed.flat_map(pairs)
