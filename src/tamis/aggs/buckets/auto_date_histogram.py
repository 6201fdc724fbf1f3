"""`auto_date_histogram`: each owner gets the finest interval at which its dates fit the wanted number of buckets."""

import math
from functools import partial
from itertools import chain
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from tamis.aggs.base import MultiBucket, Result
from tamis.aggs.buckets.edges import Edges, finite_values
from tamis.aggs.buckets.histogram import DATE_KINDS
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.rounding import CALENDAR_UNITS, LIMIT, Rounding
from tamis.aggs.rows import in_first_bucket
from tamis.aggs.streams import Stream
from tamis.aggs.values.base import NOTHING
from tamis.aggs.values.shape import Kind, Shape
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import parse_zone
from tamis.mapping.dates.gregorian import DAY, HOUR, MINUTE, SECOND
from tamis.mapping.fields.base import MIN_INT64
from tamis.native import F64, I64


class Scale(NamedTuple):
    letter: str
    rough_millis: int
    multiples: tuple[int, ...]  # of the unit, that a bucket may span


SCALES = {
    "second": Scale("s", SECOND, (1, 5, 10, 30)),
    "minute": Scale("m", MINUTE, (1, 5, 10, 30)),
    "hour": Scale("h", HOUR, (1, 3, 12)),
    "day": Scale("d", DAY, (1, 7)),
    "month": Scale("M", 30 * DAY, (1, 3)),
    "year": Scale("y", 365 * DAY, (1, 5, 10, 20, 50, 100)),
}


class Options(SourceOptions, kw_only=True):
    buckets: Annotated[int, Meta(gt=0)] = 10
    minimum_interval: str = "second"


class AutoDateHistogram(MultiBucket):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, Options)
        if options.minimum_interval not in SCALES:
            raise IllegalArgumentError(f"minimum_interval must be one of [{', '.join(SCALES)}]")
        self._source, self._target = Source(self, options, DATE_KINDS), options.buckets
        self._units = list(SCALES)[list(SCALES).index(options.minimum_interval) :]

    async def run(self, job: Job) -> list[Result]:
        most = job.max_buckets // max((SCALES[unit].multiples[-1] for unit in self._units[:-1]), default=1)
        if self._target > most:
            raise IllegalArgumentError(f"buckets must be less than {most}")
        leasts, greatests = zip(*await job.ask(self.extremes), strict=True)
        extents = zip(np.minimum.reduce(leasts).tolist(), np.maximum.reduce(greatests).tolist(), strict=True)
        fits = [self._fit(job, first, last) for first, last in extents]
        starts = np.concatenate([NOTHING, *(own for own, _ in fits)])
        owners = np.arange(job.owner_count).repeat([len(own) for own, _ in fits])
        shape = self._source.shape
        buckets = (shape if shape.has_text else Shape(Kind.LONG)).buckets(starts, starts * 0)
        buckets = await job.below(len(starts), self.route, owners, starts.astype(np.float64)).counted(buckets)
        return [
            {"buckets": own, "interval": interval}
            for own, (_, interval) in zip(job.by_owner(buckets, owners), fits, strict=True)
        ]

    def _fit(self, job: Job, least: float, greatest: float) -> tuple[I64, str]:
        """The starts of an owner's buckets, and the name of their interval."""
        if least > greatest:
            return NOTHING, f"1{SCALES[self._units[0]].letter}"
        zone = parse_zone(self._source.time_zone or "UTC")
        first, last = (math.floor(min(max(end, -LIMIT), LIMIT)) for end in (least, greatest))
        for unit in self._units:
            scale, rounding = SCALES[unit], Rounding(CALENDAR_UNITS[unit], zone)
            most = self._target * scale.multiples[-1]
            if last - first <= (most + 2) * scale.rough_millis:
                starts = rounding.starts(first, last)
                if len(starts) <= most and starts[-1] - starts[0] <= most * scale.rough_millis:
                    multiple = next(each for each in scale.multiples if len(starts) <= self._target * each)
                    job.admit(len(starts[::multiple]))
                    return starts[::multiple], f"{multiple}{scale.letter}"
        job.admit(rounding.most_between(first, last))
        return rounding.starts(first, last), "1y"

    @on_shards
    def extremes(self, feed: Feed) -> tuple[F64, F64]:
        least, greatest = feed.accumulators(initial=math.inf), feed.accumulators(initial=-math.inf)
        values = self._source.on(feed)
        runs, rest = feed.runs_apart(values.extremes)
        ends = [(in_first_bucket(2), values.as_doubles(codes)) for codes in runs]
        found = ((rows.owners, instants) for rows, instants in rest.map(partial(finite_values, values)))
        for owners, instants in chain(ends, found):
            np.minimum.at(least, owners, instants)
            np.maximum.at(greatest, owners, instants)
        return least, greatest

    @on_shards
    def route(self, feed: Feed, owners: I64, starts: F64) -> Stream[Rows]:
        values = self._source.on(feed)

        def count_run(run: range) -> I64 | None:
            if values.shape.kind is not Kind.DATE:
                return None
            return values.count_between(run, np.append(MIN_INT64, starts[1:].astype(np.int64)))

        return feed.routed(partial(Edges(feed.owner_count, owners, starts).routed, values), count_run)
