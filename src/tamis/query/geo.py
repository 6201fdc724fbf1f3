"""Queries on points. The evaluator finds those in a box or a circle. For another area, those in its box are tested.

A point's encoding starts with its latitude, so a box is a range of values with a gap in the longitudes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tamis.geo import EARTH_RADIUS
from tamis.mapping.fields.geo_point import LAST_STEP, LATITUDE_STEP, LONGITUDE_STEP, LOW_HALF, GeoPointField
from tamis.native import F64
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Bool, Deferred, Demand, PointRange, Query

Place = tuple[float, float]  # latitude and longitude
FIRST_RADIUS = 20_000.0  # metres, in a search for the nearest points
LEAST_RADIUS = 1.0
MOST_GROWTH = 5
MANY_POINTS = 5000  # beyond those needed; a circle with more is narrowed...
CLOSE_ENOUGH = 1.2  # ...unless it is only this much wider than one with too few
SPARE_POINTS = 2  # a circle grows to what should hold this many times the points needed


@dataclass(frozen=True)
class Box:
    """If `left` is greater than `right`, it crosses the date line."""

    top: float
    left: float
    bottom: float
    right: float

    def points_of(self, field: str, boost: float = 1.0) -> PointRange:
        """A point was rounded down to the grid, so the edges are too: a point on an edge is inside."""
        south, north = _step(self.bottom, LATITUDE_STEP), _step(self.top, LATITUDE_STEP)
        west, east = _step(self.left, LONGITUDE_STEP), _step(self.right, LONGITUDE_STEP)
        gap_width = west - east - 1 + (LOW_HALF + 1 if self.left <= self.right else 0)
        return PointRange(field, south << 32, north << 32 | LOW_HALF, east + 1, max(gap_width, 0), boost=boost)


def _step(degrees: float, step: float) -> int:
    return min(max(math.floor(degrees / step), ~LAST_STEP), LAST_STEP)


class Area(Protocol):
    @property
    def box(self) -> Box:
        """One that holds all of it."""

    def holds(self, latitudes: F64, longitudes: F64) -> NDArray[np.bool_]: ...


@dataclass(frozen=True)
class Circle:
    centre: Place
    radius: float

    @property
    def box(self) -> Box:
        (latitude, longitude), angle = self.centre, (self.radius + 1) / EARTH_RADIUS
        top, bottom = latitude + math.degrees(angle), latitude - math.degrees(angle)
        if max(top, -bottom) >= 90:
            return Box(top, -180, bottom, 180)
        reach = math.degrees(math.asin(min(math.sin(angle) / math.cos(math.radians(latitude)), 1)))
        return Box(top, math.remainder(longitude - reach, 360), bottom, math.remainder(longitude + reach, 360))

    def points_of(self, field: str, boost: float = 1.0) -> PointRange:
        points = self.box.points_of(field, boost)
        points.circle = *self.centre, self.radius
        return points


@dataclass(frozen=True)
class Polygon:
    corners: Sequence[Place]

    @property
    def box(self) -> Box:
        latitudes, longitudes = zip(*self.corners, strict=True)
        return Box(max(latitudes), min(longitudes), min(latitudes), max(longitudes))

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
        def narrow(batch: Matches) -> Matches:
            column = searcher.view.column(self.field, batch.docs)
            is_inside = self.area.holds(*GeoPointField.as_places(column.values))
            return batch._replace(docs=batch.docs[column.reduce(np.logical_or, is_inside, False)])

        candidates = Bool(filter=[self.area.box.points_of(self.field), *demand.within])
        return exactly(searcher.collect(candidates, False, narrow).docs, demand.boost)


def nearest(searcher: Searcher, query: Query, field: str, origin: Place, count: int, needs_scores: bool) -> Matches:
    """A query's matches in a circle that holds at least `count` of them, or else all."""
    radius, too_small, too_great, many = FIRST_RADIUS, 0.0, math.inf, count + MANY_POINTS

    def within(radius: float) -> Query:
        return Bool(must=[query], filter=[Circle(origin, radius).points_of(field)])

    while radius < EARTH_RADIUS and too_great > CLOSE_ENOUGH * too_small + LEAST_RADIUS:
        found = searcher.match_set(within(radius), needs_scores, many)
        if count <= found.total < many:
            return searcher.listed(found)
        too_small, too_great = (radius, too_great) if found.total < count else (too_small, radius)
        if too_great == math.inf:
            radius *= min(math.sqrt(SPARE_POINTS * count / max(found.total, 0.01)), MOST_GROWTH)
        else:
            radius = max(math.sqrt(too_small * too_great), too_great / MOST_GROWTH)
    return searcher.collect(query if too_great == math.inf else within(too_great), needs_scores)
