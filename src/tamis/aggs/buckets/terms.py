"""`terms`, exact across shards.

Each shard offers its most frequent terms, and the count at which it has cut its list off. A term that no shard has
offered has at most the sum of those. If that could still put it among the best, the shards offer longer lists. Then
they count each term that could be among the best and that they have not offered. Other orders take a `Census`.
"""

import sys
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from tamis.aggs.base import Result
from tamis.aggs.buckets.by_term import BYTES_PER_OFFER, ByTerm
from tamis.aggs.buckets.term_filter import TermFilter
from tamis.aggs.census import Census, Listing
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import MOST_BRIEF_BUCKETS, Job, Level
from tamis.aggs.options import read_parameters
from tamis.aggs.order import BY_COUNT, KEY, BucketOrder
from tamis.aggs.streams import Stream
from tamis.aggs.tally import (
    Tally,
    best_of_each,
    empty_pairs,
    first_of_each,
    merge_tallies,
    merged_with_places,
    route_by_key,
    sums_by_owner,
)
from tamis.aggs.values.base import Flags
from tamis.aggs.values.shape import KEYS, TERMS, Kind
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import I64

LENGTHENING = 16
OFFERS_PER_BUCKET = 16  # that take about as long
MOST_OFFERS = 1 << 12  # of a shard; a census is quicker than longer lists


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
    census: Census | None = None  # if the keys that are found are its ranks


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
        is_short = max(options.size, options.shard_size or 0) <= MOST_BRIEF_BUCKETS
        self.is_plain = is_short and self.filter.accepts_all and not self.reads_other_docs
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
    def offer(self, feed: Feed, length: int, least_count: int, is_alone: bool) -> Offer:
        found = self._frequent(feed, least_count)
        totals, cutoffs = sums_by_owner(found, feed.owner_count), np.zeros(feed.owner_count, np.int64)
        best = self._best(found, feed.owner_count, length, self._is_by_count)
        if self._is_by_count and len(best.owners) < len(found.owners) and not is_alone:
            cutoffs += totals
            np.minimum.at(cutoffs, best.owners, best.counts)
            cutoffs[sums_by_owner(best, feed.owner_count) == totals] = 0
        return Offer(self.with_keys(feed, best), totals, cutoffs)

    @on_shards
    def offer_any(self, feed: Feed, length: int) -> Tally:
        """The first terms of the shard, whether they match or not."""
        everything = _everything(feed)
        return self.with_keys(everything, self._best(self.entries(everything), 1, length, by_count=False))

    def _frequent(self, feed: Feed, least_count: int) -> Tally:
        found = self.entries(feed)
        return found.take(found.counts >= least_count) if least_count > 1 else found

    def _best(self, found: Tally, owner_count: int, length: int, by_count: bool) -> Tally:
        ties = ~found.keys if self._keys_descend else found.keys
        scores = found.counts if by_count else ~ties
        return found.take(best_of_each(owner_count, found.owners, scores, ties, length)).sorted()

    @on_shards
    def list_all(self, feed: Feed, least_count: int, room: int) -> Listing | None:
        found = self._frequent(feed, least_count)
        return self.listing(feed, found) if self.listed_size(feed, found) <= room else None

    @on_shards
    def list_any(self, feed: Feed) -> Listing:
        everything = _everything(feed)
        return self.listing(everything, self.entries(everything))

    @on_shards
    def route_listed(self, feed: Feed, owners: I64, codes: I64, is_known: Flags) -> Stream[Rows]:
        values = self.values(feed)
        return route_by_key(feed, feed.map(values.distinct), owners, codes, is_known, values.extent)

    async def run(self, job: Job) -> list[Result]:
        options = self._options
        job.check_brevity(job.owner_count * options.size // OFFERS_PER_BUCKET)
        counts = await self._count(job)
        if counts.census is None and self._shows_unmatched(job, [counts.found]):
            counts = await self._with_unmatched(job, counts)
        found, errors, totals, unseen, census = counts
        if options.min_doc_count > 1:
            frequent = np.flatnonzero(found.counts >= options.min_doc_count)
            totals = totals - sums_by_owner(found, job.owner_count)
            found, errors = found.take(frequent), errors[frequent]
            totals += sums_by_owner(found, job.owner_count)

        def level() -> Level:
            assert census is not None
            arguments = ((found.owners, *own) for own in census.codes_by_shard(found.keys))
            return job.below_each(len(found.keys), self.route_listed, arguments)

        places = await self._order.places(found.owners, found.counts, level, options.size)
        job.admit(len(places))
        chosen = found.take(places) if census is None else census.with_keys(found.take(places))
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

    def _shows_unmatched(self, job: Job, tallies: list[Tally]) -> bool:
        """Terms without documents come last by count, so there may be no room for them."""
        if self._options.min_doc_count or not job.owner_count:
            return False
        sizes = np.max([np.bincount(found.owners, minlength=job.owner_count) for found in tallies], axis=0)
        return not self._is_by_count or bool(sizes.min() < self._options.size)

    def _least_count(self, job: Job) -> int:
        return max(self._options.shard_min_doc_count, self._options.min_doc_count if job.shard_count == 1 else 0)

    async def _count(self, job: Job) -> Counts:
        """Shards cannot tell which terms come first in other orders, or which are too rare to be among the "others"."""
        options = self._options
        is_refined = job.shard_count > 1 and options.shard_size is None
        needs_all = not (self._is_by_count or self._is_by_key) or (is_refined and options.min_doc_count > 1)
        if needs_all and (counts := await self._count_all(job)):
            return counts
        if is_refined and self._is_by_count:
            return await self._count_exactly(job)
        shard_size = options.shard_size if job.shard_count > 1 else None
        return await self._gather(job, max(options.size, shard_size or 0))

    async def _count_all(self, job: Job) -> Counts | None:
        """None if there is no room for that, and the most frequent terms will do."""
        room = job.context.memory_left // (2 * job.shard_count) if self._is_by_count else sys.maxsize
        answers = await job.ask(self.list_all, self._least_count(job), room)
        listings = [listing for listing in answers if listing is not None]
        if len(listings) < len(answers):
            return None
        shows_unmatched = self._shows_unmatched(job, [listing.entries for listing in listings])
        unmatched = await job.ask(self.list_any) if shows_unmatched else []
        _reserve_unmatched(job, max((len(listing.entries.keys) for listing in unmatched), default=0))
        census = Census(listings, job.owner_count, unmatched)
        errors, unseen = np.zeros(len(census.found.keys), np.int64), np.zeros(job.owner_count, np.int64)
        return Counts(census.found, errors, sums_by_owner(census.found, job.owner_count), unseen, census)

    async def _count_exactly(self, job: Job) -> Counts:
        """Or as well as the request's memory allows."""
        size = self._options.size
        length = 2 * size + 20
        longest = max(
            job.context.memory_left // (2 * BYTES_PER_OFFER * job.shard_count * max(job.owner_count, 1)), length
        )
        while True:
            found, errors, totals, unseen, _ = await self._gather(job, length)
            to_beat = np.zeros(job.owner_count, np.int64)
            by_count = np.lexsort((-found.counts, found.owners))
            last = by_count[first_of_each(found.owners, size) & ~first_of_each(found.owners, size - 1)]
            to_beat[found.owners[last]] = found.counts[last]
            is_open = (unseen > 0) & (unseen >= to_beat)
            if not is_open.any() or length == longest:
                break
            length = min(length * LENGTHENING, longest)
            is_long = length * job.owner_count > MOST_OFFERS and not self._shows_unmatched(job, [found])
            if is_long and (counts := await self._count_all(job)):
                return counts
        doubtful = np.flatnonzero((errors > 0) & (found.counts + errors >= to_beat[found.owners]))
        if len(doubtful):
            exact = await job.ask(self.count_these, found.owners[doubtful], found.keys[doubtful])
            found.counts[doubtful], errors[doubtful] = np.add.reduce(exact), 0
        return Counts(found, errors, totals, unseen * is_open)

    async def _gather(self, job: Job, length: int) -> Counts:
        offers = await job.ask(self.offer, length, self._least_count(job), job.shard_count == 1)
        if len(offers) == 1:
            best, totals, cutoffs = offers[0]
            return Counts(best, np.zeros(len(best.keys), np.int64), totals, cutoffs)
        found, places = merged_with_places([offer.best for offer in offers])
        unseen = np.add.reduce([offer.cutoffs for offer in offers])
        errors = unseen[found.owners]
        np.subtract.at(errors, places, np.concatenate([offer.cutoffs[offer.best.owners] for offer in offers]))
        return Counts(found, errors, np.add.reduce([offer.totals for offer in offers]), unseen)

    async def _with_unmatched(self, job: Job, counts: Counts) -> Counts:
        keys = merge_tallies(await job.ask(self.offer_any, self._options.size)).keys
        _reserve_unmatched(job, len(keys))
        merged, places = merged_with_places([counts.found, empty_pairs(job.owner_count, keys)])
        errors = np.zeros(len(merged.keys), np.int64)
        errors[places[: len(counts.errors)]] = counts.errors
        return counts._replace(found=merged, errors=errors)


def _everything(feed: Feed) -> Feed:
    return feed.memo(Terms, lambda: feed.of_query(feed.shard.everything))


def _reserve_unmatched(job: Job, count: int) -> None:
    job.context.reserve(count * job.owner_count * BYTES_PER_OFFER, "the terms that no document matches")
