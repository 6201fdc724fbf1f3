"""What `terms` shares with the other aggregations that count every term and then choose some."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.base import MultiBucket, Result
from tamis.aggs.buckets.term_filter import TermFilter
from tamis.aggs.census import BYTES_PER_LISTED, Listing
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job, Level
from tamis.aggs.key_table import KeyTable
from tamis.aggs.streams import Stream
from tamis.aggs.tally import Tally, counted_values, route_by_values
from tamis.aggs.values.base import Values
from tamis.aggs.values.source import Source
from tamis.aggs.wire import on_shards
from tamis.native import I64

BYTES_PER_ENTRY = 24
BYTES_PER_OFFER = 200  # a term as Python holds it, on a shard and on the coordinator


class ByTerm(MultiBucket):
    source: Source
    filter: TermFilter

    def values(self, feed: Feed) -> Values:
        return self.source.on(feed)

    def buckets(self, chosen: Tally) -> list[Result]:
        return self.source.shape.buckets(chosen.keys, chosen.counts)

    def entries(self, feed: Feed) -> Tally:
        """Of codes, in no order."""
        kept: list[Tally] = feed.memo(self, list)
        if kept:
            return kept[0]
        values = self.values(feed)
        found = self.accepted(feed, Tally(*counted_values(feed, values).entries()))
        if feed.may_keep(len(found.keys) * BYTES_PER_ENTRY):
            kept.append(found)
        return found

    def accepted(self, feed: Feed, found: Tally) -> Tally:
        if self.filter.accepts_all:
            return found
        return found.take(self.filter.accepted(self.values(feed), found.keys, feed.shard.scope.now_millis))

    def with_keys(self, feed: Feed, found: Tally) -> Tally:
        feed.reserve(len(found.keys) * BYTES_PER_OFFER)
        return found._replace(keys=self.values(feed).keys(found.keys))

    def listed_size(self, feed: Feed, found: Tally) -> int:
        dictionary = self.values(feed).dictionary
        return len(found.keys) * (BYTES_PER_LISTED + (0 if dictionary is None else dictionary.mean_size))

    def listing(self, feed: Feed, found: Tally) -> Listing:
        feed.reserve(self.listed_size(feed, found))
        return Listing.of(self.values(feed), found)

    def level(self, job: Job, chosen: Tally) -> Level:
        return job.below(len(chosen.keys), self.route, chosen.owners, chosen.keys)

    @on_shards
    def count_these(self, feed: Feed, owners: I64, keys: NDArray[Any]) -> I64:
        found, (codes, is_known) = self.entries(feed), self.values(feed).codes_of(keys)
        table, counts = KeyTable(feed.context, feed.owner_count, None), np.zeros(len(keys), np.int64)
        table.add(owners[is_known], codes[is_known], np.flatnonzero(is_known) + 1)
        places, asked = table.look_up(found.owners, found.keys)
        counts[asked] = found.counts if places is None else found.counts[places]
        return counts

    @on_shards
    def route(self, feed: Feed, owners: I64, keys: NDArray[Any]) -> Stream[Rows]:
        return route_by_values(feed, self.values(feed), owners, keys)
