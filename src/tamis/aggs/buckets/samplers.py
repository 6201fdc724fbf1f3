"""`sampler` and `diversified_sampler`: one bucket, of each shard's best-scoring documents."""

from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from tamis.aggs.base import SingleBucket
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.ranking import Merited, best_rows, score_merits
from tamis.aggs.streams import Stream
from tamis.aggs.tally import best_of_each, ranked
from tamis.aggs.values.source import KEYS, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import I64

DEFAULT_SIZE = 100

Size = Annotated[int, Meta(gt=0, lt=1 << 31)]


class SamplerOptions(Parameters, kw_only=True):
    shard_size: Size = DEFAULT_SIZE


class DiversifiedOptions(SourceOptions, kw_only=True):
    shard_size: Size = DEFAULT_SIZE
    max_docs_per_value: Size = 1
    execution_hint: Literal["map", "global_ordinals", "bytes_hash"] | None = None  # the result is the same


class Sampler(SingleBucket):
    typed_name = "sampler"

    def configure(self, body: dict[str, Any]) -> None:
        self.size = read_parameters(self.type, body, SamplerOptions).shard_size

    @on_shards
    def route(self, feed: Feed) -> Stream[Rows]:
        batches: Stream[Merited] = self.eligible(feed.with_scores()).map(lambda rows: (rows, [score_merits(rows)]))
        sample = best_rows(feed, batches, self.size)
        return Stream.of(sample.take(np.argsort(sample.docs, kind="stable")))

    def eligible(self, feed: Feed) -> Stream[Rows]:
        return feed


class DiversifiedSampler(Sampler):
    """Documents that have no value count as sharing one."""

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, DiversifiedOptions)
        self.size, self._per_value = options.shard_size, options.max_docs_per_value
        self._source = Source(self, options, KEYS)

    def eligible(self, feed: Feed) -> Stream[Rows]:
        rows = feed.whole()
        column = self._source.on(feed).column(rows)
        if (column.counts > 1).any():
            raise IllegalArgumentError("Sample diversifying key must be a single valued-field")
        count, numbers = _numbered(column.values)
        group_count, groups = _numbered(rows.owners * (count + 1) + column.reduce(np.add, numbers + 1, 0))
        return Stream.of(rows.take(best_of_each(group_count, groups, score_merits(rows), rows.docs, self._per_value)))


def _numbered(codes: I64) -> tuple[int, I64]:
    """Gives the codes small numbers, after how many those may be. Only codes that lie far apart need sorting."""
    least, greatest = int(codes.min(initial=0)), int(codes.max(initial=0))
    if greatest - least <= len(codes):
        return greatest - least + 1, codes - least
    distinct, numbers = ranked(codes)
    return len(distinct), numbers
