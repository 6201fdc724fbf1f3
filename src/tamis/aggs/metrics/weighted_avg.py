"""`weighted_avg`. A document that lacks a value or a weight is left out."""

import math
from typing import Any

import numpy as np
from msgspec import structs

from tamis.aggs.base import Metric, Result
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.values.source import NUMERIC, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import F64


class WeightedOptions(Parameters, kw_only=True):
    value: SourceOptions
    weight: SourceOptions
    format: str | None = None
    value_type: str | None = None


class WeightedAvg(Metric):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, WeightedOptions)
        value = structs.replace(options.value, format=options.format, value_type=options.value_type)
        self._value, self._weight = Source(self, value, NUMERIC), Source(self, options.weight, NUMERIC)

    async def run(self, job: Job) -> list[Result]:
        sums = np.add.reduce(await job.ask(self.sums)).tolist()
        return [self._value.shape.metric(total / weight if weight else math.nan) for total, weight in sums]

    @on_shards
    def sums(self, feed: Feed) -> F64:
        """Of the weighted values, and of their weights."""
        values, weights, sums = self._value.on(feed), self._weight.on(feed), feed.accumulators(width=2)
        for batch in feed:
            rows, numbers = values.doubles(batch)
            places, codes = weights.read(rows)
            if places is not None:
                if (places[1:] == places[:-1]).any():
                    raise IllegalArgumentError(
                        "Encountered more than one weight for a single document. Use a script to combine multiple "
                        "weights-per-doc into a single value."
                    )
                rows, numbers = rows.take(places), numbers[places]
            factors = weights.as_doubles(codes)
            for column, terms in enumerate((numbers * factors, factors)):
                sums[:, column] += np.bincount(rows.owners, terms, feed.owner_count)
        return sums
