"""`median_absolute_deviation`: one digest finds the median, and a second the median distance from it."""

from typing import Any

import numpy as np

from tamis.aggs.base import Metric, Result
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job
from tamis.aggs.metrics.percentiles import DigestOptions
from tamis.aggs.metrics.tdigest import Digests, digest, merge_digests
from tamis.aggs.options import read_parameters
from tamis.aggs.values.base import Values
from tamis.aggs.values.source import NUMERIC, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import F64

HALF = np.array([0.5])


class Options(SourceOptions, kw_only=True):
    compression: float = 1000.0
    execution_hint: str = "default"


class MedianAbsoluteDeviation(Metric):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, Options)
        if not 0 < options.compression < np.inf:
            raise IllegalArgumentError(
                f"[compression] must be greater than 0. Found [{options.compression}] in [{self.name}]"
            )
        accuracy = {"compression": options.compression, "execution_hint": options.execution_hint}
        self._compression = read_parameters(self.type, accuracy, DigestOptions).effective_compression
        self._source = Source(self, options, NUMERIC)

    async def run(self, job: Job) -> list[Result]:
        deviations = await self._medians(job, await self._medians(job, np.zeros(0)))
        return list(map(self._source.shape.metric, deviations.tolist()))

    async def _medians(self, job: Job, centres: F64) -> F64:
        digests = merge_digests(await job.ask(self.digests, centres), self._compression)
        return np.array([each.quantiles(HALF) for each in digests.of_owners(job.owner_count)]).ravel()

    @on_shards
    def digests(self, feed: Feed, centres: F64) -> Digests:
        """Of the values, or of their distances from their owners' centres if those are given."""
        values = self._source.on(feed)
        return digest(feed, _Distances(values, centres) if len(centres) else values, self._compression)


class _Distances(Values):
    def __init__(self, values: Values, centres: F64) -> None:
        super().__init__(values.shape)
        self._values, self._centres = values, centres

    def doubles(self, rows: Rows) -> tuple[Rows, F64]:
        rows, numbers = self._values.doubles(rows)
        return rows, np.abs(numbers - self._centres.take(rows.owners))
