"""Queries on points. A point's encoding starts with its latitude, so the range index finds a band around the globe,
and only the points in that band are tested."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tamis.geo import EARTH_RADIUS, arc_distance
from tamis.mapping.fields.geo_point import LAST_STEP, LATITUDE_STEP, LONGITUDE_STEP, LOW_HALF, GeoPointField
from tamis.native import F64
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Bool, Deferred, Demand, NumberRange, Query

Place = tuple[float, float]  # latitude and longitude
FIRST_RADIUS = 20_000.0  # metres, in a search for the nearest points
RADIUS_GROWTH = 5


class Area(Protocol):
    @property
    def latitudes(self) -> tuple[float, float]:
        """The least and greatest that it holds."""

    def holds(self, latitudes: F64, longitudes: F64) -> NDArray[np.bool_]:
        """For points that lie within its latitudes."""


@dataclass(frozen=True)
class Circle:
    centre: Place
    radius: float

    @property
    def _degrees(self) -> float:
        return math.degrees((self.radius + 1) / EARTH_RADIUS)

    @property
    def latitudes(self) -> tuple[float, float]:
        return self.centre[0] - self._degrees, self.centre[0] + self._degrees

    def holds(self, latitudes: F64, longitudes: F64) -> NDArray[np.bool_]:
        reach = 180.0
        if abs(self.centre[0]) + self._degrees < 90:
            reach = math.degrees(
                math.asin(math.sin(math.radians(self._degrees)) / math.cos(math.radians(self.centre[0])))
            )
        is_inside: NDArray[np.bool_] = np.abs(np.abs(longitudes - self.centre[1]) - 180) >= 180 - reach
        is_inside[is_inside] = arc_distance(*self.centre, latitudes[is_inside], longitudes[is_inside]) <= self.radius
        return is_inside


@dataclass(frozen=True)
class Box:
    """If `left` is greater than `right`, it crosses the date line."""

    top: float
    left: float
    bottom: float
    right: float

    @property
    def latitudes(self) -> tuple[float, float]:
        return self.bottom, self.top

    def holds(self, latitudes: F64, longitudes: F64) -> NDArray[np.bool_]:
        """A point was rounded down to the grid, so the lower edges are too: a point on an edge is inside."""
        is_east = longitudes >= min(math.floor(self.left / LONGITUDE_STEP), LAST_STEP) * LONGITUDE_STEP
        is_west = longitudes <= self.right
        return is_east & is_west if self.left <= self.right else is_east | is_west


@dataclass(frozen=True)
class Polygon:
    corners: Sequence[Place]

    @property
    def latitudes(self) -> tuple[float, float]:
        return min(self.corners)[0], max(self.corners)[0]

    def holds(self, latitudes: F64, longitudes: F64) -> NDArray[np.bool_]:
        """By the number of edges that a ray to the east crosses."""
        is_inside = np.zeros(len(latitudes), np.bool_)
        order = np.argsort(latitudes)
        ascending = latitudes[order]
        for corner, following in zip(self.corners, [*self.corners[1:], self.corners[0]], strict=True):
            (south, south_longitude), (north, north_longitude) = sorted((corner, following))
            level = order[slice(*ascending.searchsorted((south, north)))]
            if len(level):
                slope = (north_longitude - south_longitude) / (north - south)
                is_inside[level] ^= longitudes[level] < south_longitude + slope * (latitudes[level] - south)
        return is_inside


class PointsIn(Deferred):
    """Any of the field's points in the area. Scores its boost."""

    field: str
    area: Area

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        south, north = (
            min(max(math.floor(edge / LATITUDE_STEP), ~LAST_STEP), LAST_STEP) for edge in self.area.latitudes
        )
        band = NumberRange(self.field, south << 32, north << 32 | LOW_HALF)
        found = searcher.collect(Bool(filter=[band, *demand.within]), False, self._narrowing(searcher, band))
        return exactly(found.docs, demand.boost)

    def _narrowing(self, searcher: Searcher, band: NumberRange) -> Callable[[Matches], Matches]:
        def narrow(batch: Matches) -> Matches:
            column = searcher.view.column(band.field, batch.docs)
            is_inside = self.area.holds(*GeoPointField.as_places(column.values))
            if not column.is_single:
                is_inside &= (band.low <= column.values) & (column.values <= band.high)
            return batch._replace(docs=batch.docs[column.reduce(np.logical_or, is_inside, False)])

        return narrow


def nearest(searcher: Searcher, query: Query, field: str, origin: Place, count: int, needs_scores: bool) -> Matches:
    """A query's matches in a circle that holds at least `count` of them, or else all."""
    radius = FIRST_RADIUS
    while radius < EARTH_RADIUS:
        circle = PointsIn(field, Circle(origin, radius))
        matches = searcher.collect(Bool(must=[query], filter=[circle]), needs_scores)
        if len(matches.docs) >= count:
            return matches
        radius *= RADIUS_GROWTH
    return searcher.collect(query, needs_scores)
