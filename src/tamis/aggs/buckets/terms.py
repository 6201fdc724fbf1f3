"""`terms`, exact across shards.

Each shard offers its most frequent terms, and the count at which it has cut its list off. A term that no shard has
offered has at most the sum of those. If that could still put it among the best, the shards offer longer lists. Then
they count each term that could be among the best and that they have not offered.
"""

import sys
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from tamis.aggs.base import Result
from tamis.aggs.buckets.by_term import BYTES_PER_OFFER, ByTerm
from tamis.aggs.buckets.term_filter import TermFilter
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.order import BY_COUNT, KEY, BucketOrder
from tamis.aggs.tally import (
    Tally,
    best_of_each,
    first_of_each,
    merge_tallies,
    merged_with_places,
    sums_by_owner,
)
from tamis.aggs.values.base import NOTHING
from tamis.aggs.values.shape import KEYS, TERMS, Kind
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import I64

ALL = sys.maxsize
LENGTHENING = 16


class Options(SourceOptions, kw_only=True):
    size: int = 10
    shard_size: int | None = None
    min_doc_count: Annotated[int, Meta(ge=0)] = 1
    shard_min_doc_count: Annotated[int, Meta(ge=0)] = 0
    show_term_doc_count_error: bool = False
    order: Any = None
    include: Any = None
    exclude: Any = None
    # These choose among ways to the same result, and there is only one here.
    collect_mode: Literal["depth_first", "breadth_first"] | None = None
    execution_hint: Literal["map", "global_ordinals"] | None = None


class Offer(NamedTuple):
    best: Tally
    totals: I64  # for each owner, of all its terms
    cutoffs: I64  # for each owner, a count that no other term exceeds; 0 if there is none


class Counts(NamedTuple):
    found: Tally
    errors: I64  # by how much each count may be too low
    totals: I64
    unseen: I64  # for each owner, the most that a term may have that is not found


class Terms(ByTerm):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, Options)
        self.source = Source(self, options, KEYS)
        self.take_options(options)

    def take_options(self, options: Options) -> None:
        self._options = options
        for name, size in (("size", options.size), ("shardSize", options.shard_size)):
            if size is not None and not 0 < size < 1 << 31:
                raise IllegalArgumentError(f"[{name}] must be greater than 0. Found [{size}] in [{self.name}]")
        self.reads_other_docs = options.min_doc_count == 0
        self.filter = TermFilter(self.name, options.include, options.exclude)
        self._order = BucketOrder(options.order, self.subs, BY_COUNT)
        first, last = self._order.criteria[0], self._order.criteria[-1]
        self._is_by_count = self._order.criteria == [BY_COUNT, last]
        self._is_by_key = first.path == KEY
        self._keys_descend = last.descends

    @property
    def typed_name(self) -> str:
        kind = self.source.shape.kind
        return "sterms" if kind in TERMS else "dterms" if kind is Kind.DOUBLE else "lterms"

    @on_shards
    def offer(self, feed: Feed, length: int, least_count: int) -> Offer:
        found = self.entries(feed)
        if least_count > 1:
            found = found.take(found.counts >= least_count)
        totals, cutoffs = sums_by_owner(found, feed.owner_count), np.zeros(feed.owner_count, np.int64)
        best = self._best(found, feed.owner_count, length, self._is_by_count)
        if self._is_by_count and len(best.owners) < len(found.owners):
            cutoffs += totals
            np.minimum.at(cutoffs, best.owners, best.counts)
            cutoffs[sums_by_owner(best, feed.owner_count) == totals] = 0
        return Offer(self.with_keys(feed, best), totals, cutoffs)

    @on_shards
    def offer_any(self, feed: Feed, length: int) -> Tally:
        """The first terms of the shard, whether they match or not."""
        everything = feed.memo(Terms, lambda: feed.of_query(feed.shard.everything))
        return self.with_keys(everything, self._best(self.entries(everything), 1, length, by_count=False))

    def _best(self, found: Tally, owner_count: int, length: int, by_count: bool) -> Tally:
        ties = ~found.keys if self._keys_descend else found.keys
        scores = found.counts if by_count else ~ties
        return found.take(best_of_each(owner_count, found.owners, scores, ties, length)).sorted()

    async def run(self, job: Job) -> list[Result]:
        options = self._options
        found, errors, totals, unseen = await self._count(job)
        if options.min_doc_count == 0:
            found, errors = await self._with_unmatched(job, found, errors)
        elif options.min_doc_count > 1:
            is_frequent = found.counts >= options.min_doc_count
            totals = totals - sums_by_owner(found.take(~is_frequent), job.owner_count)
            found, errors = found.take(is_frequent), errors[is_frequent]
        places = await self._order.places(found.owners, found.counts, lambda: self.level(job, found))
        places = places[first_of_each(found.owners, options.size)]
        chosen = found.take(places)
        job.admit(len(places))
        buckets = self.buckets(chosen)
        if options.show_term_doc_count_error:
            for bucket, error in zip(buckets, errors[places].tolist(), strict=True):
                bucket["doc_count_error_upper_bound"] = error
        await self.level(job, chosen).filled(buckets)
        others = totals - sums_by_owner(chosen, job.owner_count)
        return [
            {"doc_count_error_upper_bound": error, "sum_other_doc_count": other, "buckets": own}
            for error, other, own in zip(
                unseen.tolist(), others.tolist(), job.by_owner(buckets, chosen.owners), strict=True
            )
        ]

    async def _count(self, job: Job) -> Counts:
        options = self._options
        if not (self._is_by_count or self._is_by_key):
            return await self._gather(job, ALL)
        if job.shard_count == 1:
            counts = await self._gather(job, options.size)
            return counts._replace(errors=counts.errors * 0, unseen=counts.unseen * 0)
        if options.shard_size is not None:
            return await self._gather(job, max(options.size, options.shard_size))
        if self._is_by_key and options.min_doc_count <= 1:
            return await self._gather(job, options.size)
        return await self._count_exactly(job)

    async def _count_exactly(self, job: Job) -> Counts:
        """Or as well as the request's memory allows."""
        size, least = self._options.size, self._options.min_doc_count
        length = 2 * size + 20
        longest = max(
            job.context.memory_left // (2 * BYTES_PER_OFFER * job.shard_count * max(job.owner_count, 1)), length
        )
        if least > 1:  # all the rare terms have to be known, since they are not among the "other" documents
            return await self._gather(job, longest if self._is_by_count else ALL)
        while True:
            found, errors, totals, unseen = await self._gather(job, length)
            to_beat = np.zeros(job.owner_count, np.int64)
            by_count = np.lexsort((-found.counts, found.owners))
            last = by_count[first_of_each(found.owners, size) & ~first_of_each(found.owners, size - 1)]
            to_beat[found.owners[last]] = found.counts[last]
            is_open = (unseen > 0) & (unseen >= to_beat)
            if not is_open.any() or length == longest:
                break
            length = min(length * LENGTHENING, longest)
        doubtful = np.flatnonzero((errors > 0) & (found.counts + errors >= to_beat[found.owners]))
        if len(doubtful):
            exact = await job.ask(self.count_these, found.owners[doubtful], found.keys[doubtful])
            found.counts[doubtful], errors[doubtful] = np.add.reduce(exact), 0
        return Counts(found, errors, totals, unseen * is_open)

    async def _gather(self, job: Job, length: int) -> Counts:
        least = max(self._options.shard_min_doc_count, self._options.min_doc_count if job.shard_count == 1 else 0)
        offers = await job.ask(self.offer, length, least)
        if len(offers) == 1:
            return Counts(offers[0].best, offers[0].best.counts * 0, offers[0].totals, offers[0].cutoffs)
        found, places = merged_with_places([offer.best for offer in offers])
        unseen = np.add.reduce([offer.cutoffs for offer in offers])
        errors = unseen[found.owners]
        np.subtract.at(errors, places, np.concatenate([offer.cutoffs[offer.best.owners] for offer in offers]))
        return Counts(found, errors, np.add.reduce([offer.totals for offer in offers]), unseen)

    async def _with_unmatched(self, job: Job, found: Tally, errors: I64) -> tuple[Tally, I64]:
        length = self._options.size if self._is_by_count or self._is_by_key else ALL
        keys = merge_tallies(await job.ask(self.offer_any, length)).keys if job.owner_count else NOTHING
        job.context.reserve(len(keys) * job.owner_count * BYTES_PER_OFFER, "the terms that no document matches")
        owners = np.arange(job.owner_count).repeat(len(keys))
        merged, places = merged_with_places([found, Tally(owners, np.tile(keys, job.owner_count), owners * 0)])
        all_errors = np.zeros(len(merged.keys), np.int64)
        all_errors[places[: len(errors)]] = errors
        return merged, all_errors
