"""`geo_bounds` and `geo_centroid`."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np

from tamis.aggs.base import Metric, Path, Result
from tamis.aggs.feed import Feed, Rows
from tamis.aggs.job import Job
from tamis.aggs.options import read_parameters
from tamis.aggs.values.source import GEO, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.mapping.fields.geo_point import LAST_STEP, LATITUDE_STEP, LONGITUDE_STEP
from tamis.native import F64, I64, entry_point, inlined

LATITUDES, EASTERN, WESTERN = range(3)  # the longitudes of each half of the globe are kept apart


class BoundsOptions(SourceOptions, kw_only=True):
    wrap_longitude: bool = True


class GeoBounds(Metric):
    is_plain = True
    value_names = ()

    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, BoundsOptions)
        self._source, self._wraps = Source(self, options, GEO), options.wrap_longitude

    async def run(self, job: Job) -> list[Result]:
        leasts, greatests = zip(*await job.ask(self.extremes), strict=True)
        return list(map(self._result, np.minimum.reduce(leasts).tolist(), np.maximum.reduce(greatests).tolist()))

    @on_shards
    def extremes(self, feed: Feed) -> tuple[F64, F64]:
        def extremes_of(batches: Iterator[tuple[Rows, I64]]) -> tuple[F64, F64]:
            least, greatest = (feed.accumulators(initial=end, width=3) for end in (math.inf, -math.inf))
            for rows, points in batches:
                _widen_bounds(least.ravel(), greatest.ravel(), rows.owners, points)
            return least, greatest

        leasts, greatests = zip(*feed.shared(extremes_of, feed.map(self._source.on(feed).codes)), strict=True)
        return reduce(np.minimum, leasts), reduce(np.maximum, greatests)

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
    is_plain = True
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
        def sums_of(batches: Iterator[tuple[Rows, I64]]) -> I64:
            sums = feed.accumulators(np.int64, width=3)
            for rows, points in batches:
                _add_steps(sums.ravel(), rows.owners, points)
            return sums

        steps: I64 = reduce(np.add, feed.shared(sums_of, feed.map(self._source.on(feed).codes)))
        sums: F64 = steps * np.array([1, LATITUDE_STEP, LONGITUDE_STEP])
        return sums

    def member(self, result: Result, path: Path) -> Any:
        """`lat`, `lon` or `count`."""
        return super().member(result.get("location", {"lat": None, "lon": None}) | {"count": result["count"]}, path)


@inlined
def _steps_of(point: int) -> tuple[int, int]:
    """Of latitude and longitude."""
    return point >> 32, (point & LAST_STEP) - (point & (LAST_STEP + 1))


@inlined
def _widen(least: F64, greatest: F64, place: int, degrees: float) -> None:
    if not least[place] <= degrees <= greatest[place]:
        least[place], greatest[place] = min(least[place], degrees), max(greatest[place], degrees)


@entry_point
def _widen_bounds(least: F64, greatest: F64, owners: I64, points: I64) -> None:
    for index in range(len(points)):
        north, east = _steps_of(points[index])
        _widen(least, greatest, 3 * owners[index] + LATITUDES, north * LATITUDE_STEP)
        _widen(least, greatest, 3 * owners[index] + EASTERN + (east < 0), east * LONGITUDE_STEP)


@entry_point
def _add_steps(sums: I64, owners: I64, points: I64) -> None:
    """Whole numbers add up alike in any order."""
    for index in range(len(points)):
        north, east = _steps_of(points[index])
        own = sums[3 * owners[index] :]
        own[0], own[1], own[2] = own[0] + 1, own[1] + north, own[2] + east
