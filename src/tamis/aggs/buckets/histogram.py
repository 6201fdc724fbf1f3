"""`histogram` and `date_histogram`."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from tamis.aggs.base import MultiBucket, Result
from tamis.aggs.buckets.intervals import DateIntervals, Intervals, NumberIntervals, RangeIntervals
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.order import BY_KEY, BucketOrder
from tamis.aggs.rounding import LIMIT, Rounding, read_duration, read_interval
from tamis.aggs.streams import Stream
from tamis.aggs.tally import Tally, counted_values, first_of_each, merge_tallies, route_by_values, sorted_entries
from tamis.aggs.values.base import Values, spans
from tamis.aggs.values.shape import DATES, NUMERIC, Kind, Shape, double_text
from tamis.aggs.values.source import Source, SourceOptions
from tamis.aggs.values.stored import StoredRanges
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError
from tamis.mapping.dates import parse_zone
from tamis.native import F64, I64

Ends = tuple[int | float, int | float]  # infinite where none is given
DATE_KINDS = Kind.DATE, Kind.LONG, Kind.DOUBLE, Kind.UNSIGNED_LONG, Kind.BOOLEAN


class Bounds(Parameters):
    min: int | float | str | None = None
    max: int | float | str | None = None


class SharedOptions(SourceOptions, kw_only=True):
    min_doc_count: Annotated[int, Meta(ge=0)] = 0
    extended_bounds: Bounds | None = None
    hard_bounds: Bounds | None = None
    order: Any = None
    keyed: bool = False


class NumberOptions(SharedOptions, kw_only=True):
    interval: float = 0
    offset: float = 0


class DateOptions(SharedOptions, kw_only=True):
    calendar_interval: str | None = None
    fixed_interval: str | None = None
    interval: str | int | None = None  # either kind, as before Elasticsearch 8
    offset: str | int = 0


class AnyHistogram(MultiBucket):
    """Its keys are those of its `Intervals`."""

    is_plain = True

    def share(self, options: SharedOptions, kinds: Sequence[Kind]) -> None:
        self.source = Source(self, options, kinds)
        self.keyed, self.min_doc_count = options.keyed, options.min_doc_count
        self.fills_gaps = not options.min_doc_count
        self._options = options
        self._order = BucketOrder(options.order, self.subs, BY_KEY)

    def intervals(self, values: Values, feed: Feed, hard: Ends) -> Intervals:
        raise NotImplementedError

    def bound(self, given: Any, now_millis: int) -> int | float:
        raise NotImplementedError

    def within(self, keys: NDArray[Any], hard: Ends) -> NDArray[np.bool_]:
        raise NotImplementedError

    def keys_at(self, extended: Ends) -> Ends:
        raise NotImplementedError

    def keys_between(self, job: Job, firsts: NDArray[Any], lasts: NDArray[Any]) -> tuple[NDArray[Any], I64]:
        """Admits and gives all keys from each first to its last, and how many those are."""
        raise NotImplementedError

    def buckets(self, chosen: Tally) -> list[Result]:
        raise NotImplementedError

    @on_shards
    def count(self, feed: Feed, hard: Ends) -> Tally:
        intervals = self._intervals_on(feed, hard)
        found = sorted_entries(counted_values(feed, intervals))
        found = found._replace(keys=intervals.keys(found.keys))
        is_bounded = self._options.hard_bounds is None or isinstance(intervals, RangeIntervals)
        return found if is_bounded else found.take(self.within(found.keys, hard))

    @on_shards
    def route(self, feed: Feed, hard: Ends, owners: I64, keys: NDArray[Any]) -> Stream[Rows]:
        return route_by_values(feed, self._intervals_on(feed, hard), owners, keys)

    def _intervals_on(self, feed: Feed, hard: Ends) -> Intervals:
        return feed.memo(self, lambda: self.intervals(self.source.on(feed), feed, hard))

    async def run(self, job: Job) -> list[Result]:
        extended, hard = self._read_bounds(job.now_millis)
        found = merge_tallies(await job.ask(self.count, hard))
        if self.min_doc_count:
            found = found.take(found.counts >= self.min_doc_count)
            job.admit(len(found.keys))
        else:
            found = self._with_empty(job, found, extended)
        inside = job.below(len(found.keys), self.route, hard, found.owners, found.keys)
        buckets = await inside.filled(self.buckets(found))
        if self._order.criteria != [BY_KEY]:
            places = await self._order.places(found.owners, found.counts, lambda: inside)
            buckets = [buckets[place] for place in places.tolist()]
        return [{"buckets": own} for own in job.by_owner(buckets, found.owners)]

    def _read_bounds(self, now_millis: int) -> tuple[Ends, Ends]:
        def read(name: str, given: Bounds | None, absent: Ends) -> Ends:
            if given is None:
                return absent
            least = absent[0] if given.min is None else self.bound(given.min, now_millis)
            greatest = absent[1] if given.max is None else self.bound(given.max, now_millis)
            if least > greatest and given.min is not None and given.max is not None:
                raise IllegalArgumentError(
                    f"[{name}.min][{least}] cannot be greater than [{name}.max][{greatest}] "
                    f"for histogram aggregation [{self.name}]"
                )
            return least, greatest

        extended = read("extended_bounds", self._options.extended_bounds, (math.inf, -math.inf))
        hard = read("hard_bounds", self._options.hard_bounds, (-math.inf, math.inf))
        if extended[0] < hard[0] or extended[1] > hard[1]:
            raise IllegalArgumentError(
                f"Extended bounds have to be inside hard bounds, hard bounds: [{hard[0]}--{hard[1]}], "
                f"extended bounds: [{extended[0]}--{extended[1]}]"
            )
        return extended, hard

    def _with_empty(self, job: Job, found: Tally, extended: Ends) -> Tally:
        """Fills the gaps between each owner's keys, and out to the extended bounds."""
        least, greatest = self.keys_at(extended)
        shown, firsts, lasts = _ends_by_owner(found)
        if least < math.inf and greatest > -math.inf:
            ends = np.array([[least], [greatest]], found.keys.dtype).repeat(job.owner_count, 1)
            ends[:, shown] = firsts, lasts
            shown, (firsts, lasts) = np.arange(job.owner_count), ends
        firsts = np.minimum(firsts, least) if least < math.inf else firsts
        lasts = np.maximum(lasts, greatest) if greatest > -math.inf else lasts
        keys, counts = self.keys_between(job, firsts, lasts)
        if len(keys) == len(found.keys):
            return found
        return merge_tallies([found, Tally(shown.repeat(counts), keys, np.zeros(len(keys), np.int64))])


def _ends_by_owner(found: Tally) -> tuple[I64, NDArray[Any], NDArray[Any]]:
    """The owners that have keys, and the first and last key of each."""
    owners = found.owners
    if not len(owners) or owners[0] == owners[-1]:
        return owners[:1], found.keys[:1], found.keys[-1:]
    starts = np.flatnonzero(first_of_each(owners, 1))
    return owners[starts], found.keys[starts], found.keys[np.roll(starts, -1) - 1]


class Histogram(AnyHistogram):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, NumberOptions)
        if not 0 < options.interval < math.inf:
            raise IllegalArgumentError(f"[interval] must be >0 for histogram aggregation [{self.name}]")
        self.share(options, (*NUMERIC, Kind.RANGE))
        self.interval, self.offset = options.interval, options.offset

    def intervals(self, values: Values, feed: Feed, hard: Ends) -> Intervals:
        if isinstance(values, StoredRanges):
            return RangeIntervals(values, feed, (self.interval, self.offset), hard)
        return NumberIntervals(values, self.interval, self.offset)

    def bound(self, given: Any, now_millis: int) -> float:
        return float(Shape(Kind.DOUBLE).parse(given, now_millis))

    def within(self, keys: F64, hard: Ends) -> NDArray[np.bool_]:
        return (keys * self.interval >= hard[0]) & (keys * self.interval <= hard[1])

    def keys_at(self, extended: Ends) -> Ends:
        least, greatest = np.floor((np.array(extended) - self.offset) / self.interval).tolist()
        return least, greatest

    def keys_between(self, job: Job, firsts: F64, lasts: F64) -> tuple[F64, I64]:
        job.admit(int(np.fmin((lasts - firsts + 1).sum(), LIMIT)))
        counts = (lasts - firsts + 1).astype(np.int64)
        return firsts.repeat(counts) + spans(counts * 0, counts), counts

    def buckets(self, chosen: Tally) -> list[Result]:
        shape = self.source.shape
        shown = shape if shape.has_text else Shape(Kind.DOUBLE)
        return shown.buckets(chosen.keys * self.interval + self.offset, chosen.counts)

    def bucket_name(self, bucket: Result) -> str:
        return str(bucket.get("key_as_string") or double_text(bucket["key"]))


class DateHistogram(AnyHistogram):
    rounding: Rounding

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, DateOptions)
        self.share(options, (*DATE_KINDS, Kind.DATE_RANGE))
        interval = read_interval(options.calendar_interval, options.fixed_interval, options.interval)
        zone = parse_zone(self.source.time_zone or "UTC")
        self.rounding = Rounding(interval, zone, read_duration("offset", options.offset))

    def intervals(self, values: Values, feed: Feed, hard: Ends) -> Intervals:
        if isinstance(values, StoredRanges):
            return RangeIntervals(values, feed, self.rounding, hard)
        return DateIntervals(values, self.rounding)

    def bound(self, given: Any, now_millis: int) -> int:
        shape = self.source.shape
        instant = (shape if shape.kind in DATES else Shape(Kind.DATE)).parse(given, now_millis)
        return int(min(max(instant, -LIMIT), LIMIT))

    def within(self, keys: I64, hard: Ends) -> NDArray[np.bool_]:
        least, greatest = self._rounded(hard)
        return (keys >= least) & (keys < greatest)

    def keys_at(self, extended: Ends) -> Ends:
        least, greatest = self._rounded(extended)
        return least + self.rounding.offset, greatest + self.rounding.offset

    def _rounded(self, ends: Ends) -> Ends:
        """As in Elasticsearch, without regard to the offset."""
        rounding = self.rounding._replace(offset=0)
        least, greatest = (rounding.round_one(end) if isinstance(end, int) else end for end in ends)
        return least, greatest

    def keys_between(self, job: Job, firsts: I64, lasts: I64) -> tuple[I64, I64]:
        if not len(firsts):
            return firsts, firsts
        first, last = min(firsts.tolist()), max(lasts.tolist())
        job.check_brevity(self.rounding.most_between(first, last) + self.rounding.probes_between(first, last))
        if self.rounding.most_between(first, last) <= 2 * job.max_buckets:
            starts = self.rounding.starts_around(first, last)
            places = starts.searchsorted(firsts)
            counts = starts.searchsorted(lasts, "right") - places
            job.admit(sum(counts.tolist()))
            return starts[spans(places, counts)], counts
        parts = []
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
            too_many = self.rounding.most_between(first, last) > 2 * job.max_buckets + 2
            parts.append(firsts[:0] if too_many else self.rounding.starts(first, last))
            job.admit(LIMIT if too_many else len(parts[-1]))
        return np.concatenate(parts), np.array([len(part) for part in parts])

    def buckets(self, chosen: Tally) -> list[Result]:
        shape = self.source.shape
        return (shape if shape.has_text else Shape(Kind.LONG)).buckets(chosen.keys, chosen.counts)
