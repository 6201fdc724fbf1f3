"""`rate`: the documents, values or sum of a date histogram's bucket, for each unit of time."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tamis.aggs.base import Aggregation, Path, Result, Siblings
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.metrics.stats import Summary
from tamis.aggs.options import read_parameters
from tamis.aggs.rounding import CALENDAR_UNITS, Rounding
from tamis.aggs.values.shape import NUMERIC, shape_for
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.native import F64, I64


class Options(SourceOptions, kw_only=True):
    unit: str | None = None
    mode: Literal["sum", "value_count"] | None = None


class Rate(Summary):
    def configure(self, body: dict[str, Any]) -> None:
        options = self._options = read_parameters(self.type, body, Options)
        if options.unit is not None and options.unit not in CALENDAR_UNITS:
            raise IllegalArgumentError(f"Unsupported unit {options.unit}")
        if options.field is not None or options.script is not None:
            self.source = Source(self, options, NUMERIC)
        elif options.mode is not None:
            raise IllegalArgumentError("The mode parameter is only supported with field or script")

    def check(self, ancestors: Sequence[Aggregation], siblings: Siblings) -> None:
        dated = [ancestor for ancestor in ancestors if ancestor.rounding is not None]
        if not dated or dated[-1].rounding is None:
            raise IllegalArgumentError(
                "The rate aggregation can only be used inside a date histogram aggregation or composite aggregation "
                "with one date histogram value source"
            )
        self._histogram, self._rounding = dated[-1], dated[-1].rounding
        interval = self._rounding.interval
        self._unit = unit = CALENDAR_UNITS[self._options.unit] if self._options.unit else interval
        if unit.months and not interval.months:
            kind = f"non-month based calendar interval histogram [{interval.unit}]"
            raise IllegalArgumentError(
                f"Cannot use month-based rate unit [{unit.unit}] with "
                f"{kind if interval.unit else 'fixed interval based histogram,'} only week, day, hour, minute and "
                "second are supported for this histogram"
            )
        if interval.months and not unit.months and self._histogram is not ancestors[-1]:
            raise IllegalArgumentError(
                f"Cannot use non month-based rate unit [{unit.unit}] with calendar interval histogram "
                f"[{interval.unit}] only month, quarter and year are supported for this histogram"
            )

    @on_shards
    def count(self, feed: Feed) -> I64:
        return feed.doc_counts()

    async def run(self, job: Job) -> list[Result]:
        shape = shape_for(self._options.format)
        return list(map(shape.metric, (await self.sort_values(job, ())).tolist()))

    async def sort_values(self, job: Job, path: Path) -> F64:
        if self.sources:
            name = "count" if self._options.mode == "value_count" else "sum"
            amounts = (await self.columns(job, [name]))[name]
        else:
            amounts = np.add.reduce(await job.ask(self.count))
        rates: F64 = amounts / self._lengths(job, self._rounding)
        return rates

    def _lengths(self, job: Job, rounding: Rounding) -> Any:
        """Of the buckets, in units. Only months differ from one another."""
        if self._unit.months:
            return rounding.interval.months / self._unit.months
        if not rounding.interval.months:
            return rounding.interval.millis / self._unit.millis
        starts = [self._histogram.start_of(bucket) for bucket in job.owner_buckets]
        millis = {start: np.nan if start is None else rounding.following(start) - start for start in set(starts)}
        return np.array([millis[start] for start in starts]) / self._unit.millis
