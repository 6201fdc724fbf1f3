"""`variable_width_histogram`: buckets around the places where values cluster.

Each shard cuts its sorted values into many small clusters, and the coordinator joins the nearest until few are left.
"""

import heapq
import math
from functools import partial
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from tamis.aggs.base import MultiBucket, Result
from tamis.aggs.buckets.edges import Edges, finite_values
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.streams import Stream
from tamis.aggs.values.source import NUMERIC, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import F64, I64

CLUSTERS_PER_BUCKET = 50
BYTES_PER_VALUE = 48
BYTES_PER_CLUSTER = 300
COUNT, SUM, LEAST, GREATEST = range(4)  # the columns of a table of clusters


class WidthOptions(SourceOptions, kw_only=True):
    buckets: Annotated[int, Meta(gt=0, lt=1 << 31)] = 10
    shard_size: Annotated[int, Meta(gt=1, lt=1 << 31)] | None = None
    initial_buffer: Annotated[int, Meta(gt=0)] | None = None  # at least so many values shape the clusters; all do


class VariableWidthHistogram(MultiBucket):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, WidthOptions)
        self._target, self._shard_size = options.buckets, options.shard_size or options.buckets * CLUSTERS_PER_BUCKET
        for name, size in (
            ("initial_buffer", options.initial_buffer),
            ("3/4 of shard_size", self._shard_size * 3 // 4),
        ):
            if size is not None and size < self._target:
                raise IllegalArgumentError(
                    f"{name} must be at least buckets but was [{size}<{self._target}] for [{self.name}]"
                )
        self._source = Source(self, options, NUMERIC)

    async def run(self, job: Job) -> list[Result]:
        clusters = [np.concatenate(parts) for parts in zip(*await job.ask(self.cluster), strict=True)]
        job.context.reserve(sum(map(len, clusters)) * BYTES_PER_CLUSTER, "joining the clusters of a histogram")
        each = [_starts(own, self._target) for own in clusters]
        owners = np.arange(job.owner_count).repeat(list(map(len, each)))
        starts = np.array([start for own in each for start in own], np.float64)
        parts = np.stack(await job.ask(self.measure, owners, starts))
        used = np.flatnonzero(parts[:, :, COUNT].sum(axis=0))
        job.admit(len(used))
        buckets = [self._head(parts[:, bucket]) for bucket in used]
        buckets = await job.below(len(used), self.route, owners[used], starts[used]).counted(buckets)
        return [{"buckets": own} for own in job.by_owner(buckets, owners[used])]

    def _head(self, parts: F64) -> Result:
        centre = parts[:, SUM].sum() / parts[:, COUNT].sum()
        head: Result = {}
        for name, number in (("min", parts[:, LEAST].min()), ("key", centre), ("max", parts[:, GREATEST].max())):
            head |= self._source.shape.metric(float(number), name)
        return head

    @on_shards
    def cluster(self, feed: Feed) -> list[F64]:
        """A table for each owner."""
        rows, numbers = finite_values(self._source.on(feed), feed.whole())
        feed.reserve(len(numbers) * BYTES_PER_VALUE)
        ends = np.cumsum(np.bincount(rows.owners, minlength=feed.owner_count))
        grouped = numbers[np.argsort(rows.owners, kind="stable")]
        return [_clusters(np.sort(grouped[start:end]), self._shard_size) for start, end in pairwise([0, *ends])]

    @on_shards
    def measure(self, feed: Feed, owners: I64, starts: F64) -> F64:
        """The table of the buckets."""
        edges, table = Edges(feed.owner_count, owners, starts), np.tile([0, 0, math.inf, -math.inf], (len(starts), 1))
        for rows, numbers in feed.map(partial(edges.placed, self._source.on(feed))):
            buckets = rows.owners
            table[:, COUNT] += np.bincount(buckets, None, len(starts))
            table[:, SUM] += np.bincount(buckets, numbers, len(starts))
            np.minimum.at(table[:, LEAST], buckets, numbers)
            np.maximum.at(table[:, GREATEST], buckets, numbers)
        return table

    @on_shards
    def route(self, feed: Feed, owners: I64, starts: F64) -> Stream[Rows]:
        return feed.flat_map(partial(Edges(feed.owner_count, owners, starts).routed, self._source.on(feed)))


def _clusters(ascending: F64, most: int) -> F64:
    """Half of the cuts are at the widest gaps, and the others share the values out evenly."""
    gaps = np.diff(ascending, prepend=-math.inf)
    firsts = np.flatnonzero(gaps)
    if len(firsts) > most:
        widest = firsts[np.argpartition(-gaps[firsts], most // 2)[: most // 2]]
        firsts = np.union1d(widest, ascending.searchsorted(ascending[:: -(-2 * len(ascending) // most)]))
    ends = np.append(firsts[1:], len(ascending))[: len(firsts)]
    return np.stack([ends - firsts, np.add.reduceat(ascending, firsts), ascending[firsts], ascending[ends - 1]], axis=1)


def _starts(table: F64, target: int) -> list[float]:
    """Joins the clusters with the nearest centres. An edge lies in the gap between two, or midway in their overlap."""
    clusters = dict(enumerate(table[np.argsort(table[:, SUM] / table[:, COUNT])].tolist()))
    after, before = list(range(1, len(table) + 1)), list(range(-1, len(table)))

    def distance(left: int) -> float:
        if left not in clusters or after[left] not in clusters:
            return math.inf
        first, second = clusters[left], clusters[after[left]]
        return float(second[SUM] / second[COUNT] - first[SUM] / first[COUNT])

    nearest = sorted((distance(left), left) for left in clusters)
    while len(clusters) > target:
        expected, left = heapq.heappop(nearest)
        if expected == distance(left):
            first, second = clusters[left], clusters.pop(after[left])
            first[COUNT], first[SUM] = first[COUNT] + second[COUNT], first[SUM] + second[SUM]
            first[LEAST], first[GREATEST] = min(first[LEAST], second[LEAST]), max(first[GREATEST], second[GREATEST])
            after[left] = after[after[left]]
            before[after[left]] = left
            for changed in (before[left], left):
                heapq.heappush(nearest, (distance(changed), changed))
    edges = {left[GREATEST] / 2 + right[LEAST] / 2 for left, right in pairwise(clusters.values())}
    return [-math.inf, *sorted(edges)] if clusters else []
