"""`geo_bounds` and `geo_centroid`."""

import math
from typing import Any

import numpy as np

from tamis.aggs.base import Metric, Path, Result
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.values.source import GEO, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.native import F64

LATITUDES, EASTERN, WESTERN = range(3)  # the longitudes of each half of the globe are kept apart


class BoundsOptions(SourceOptions, kw_only=True):
    wrap_longitude: bool = True


class GeoBounds(Metric):
    value_names = ()

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, BoundsOptions)
        self._source, self._wraps = Source(self, options, GEO), options.wrap_longitude

    async def run(self, job: Job) -> list[Result]:
        leasts, greatests = zip(*await job.ask(self.extremes), strict=True)
        return list(map(self._result, np.minimum.reduce(leasts).tolist(), np.maximum.reduce(greatests).tolist()))

    @on_shards
    def extremes(self, feed: Feed) -> tuple[F64, F64]:
        values = self._source.on(feed)
        least, greatest = (feed.accumulators(initial=end, width=3) for end in (math.inf, -math.inf))
        for rows, codes in map(values.codes, feed):
            latitudes, longitudes = values.places(codes)
            for column, numbers in ((LATITUDES, latitudes), (EASTERN + (longitudes < 0), longitudes)):
                np.minimum.at(least.ravel(), rows.owners * 3 + column, numbers)
                np.maximum.at(greatest.ravel(), rows.owners * 3 + column, numbers)
        return least, greatest

    def _result(self, least: list[float], greatest: list[float]) -> Result:
        if least[LATITUDES] == math.inf:
            return {}
        left, right = min(least[EASTERN:]), max(greatest[EASTERN:])
        if self._wraps and 0 <= 360 - (least[EASTERN] - greatest[WESTERN]) < right - left:
            left, right = least[EASTERN], greatest[WESTERN]  # narrower across the date line
        top_left, bottom_right = {"lat": greatest[LATITUDES], "lon": left}, {"lat": least[LATITUDES], "lon": right}
        return {"bounds": {"top_left": top_left, "bottom_right": bottom_right}}

    def member(self, result: Result, path: Path) -> Any:
        """`top`, `left`, `bottom` or `right`."""
        corners = result.get("bounds", {"top_left": {}, "bottom_right": {}})
        edges = {
            edge: corner.get(axis)
            for name, corner in corners.items()
            for edge, axis in zip(name.split("_"), ("lat", "lon"), strict=True)
        }
        return super().member(edges, path)


class GeoCentroid(Metric):
    value_names = ()

    def configure(self, body: dict[str, Any]) -> None:
        self._source = Source(self, read_parameters(self.type, body, SourceOptions), GEO)

    async def run(self, job: Job) -> list[Result]:
        return [
            ({"location": {"lat": latitudes / count, "lon": longitudes / count}} if count else {})
            | {"count": int(count)}
            for count, latitudes, longitudes in np.add.reduce(await job.ask(self.sums)).tolist()
        ]

    @on_shards
    def sums(self, feed: Feed) -> F64:
        values, sums = self._source.on(feed), feed.accumulators(width=3)
        for rows, codes in map(values.codes, feed):
            for column, numbers in enumerate((None, *values.places(codes))):
                sums[:, column] += np.bincount(rows.owners, numbers, feed.owner_count)
        return sums

    def member(self, result: Result, path: Path) -> Any:
        """`lat`, `lon` or `count`."""
        return super().member(result.get("location", {"lat": None, "lon": None}) | {"count": result["count"]}, path)
