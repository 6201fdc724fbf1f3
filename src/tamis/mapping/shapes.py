"""Shapes as users write them, in GeoJSON or well-known text, and as pieces of the plane of longitude and latitude."""

import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import Geometry
from shapely.affinity import translate

from tamis.errors import IllegalArgumentError
from tamis.geo import EARTH_RADIUS, read_distance
from tamis.mapping.fields.geo_shape import ORIENTATIONS
from tamis.mapping.fields.numbers import read_number
from tamis.mapping.parameters import show

Shape = dict[str, Any]  # GeoJSON, with its type spelled as in `DEPTHS`

COLLECTION = "GeometryCollection"
# How many arrays lie around each position of a type's coordinates.
DEPTHS = {
    **{"Point": 0, "LineString": 1, "Polygon": 2, "MultiPoint": 1, "MultiLineString": 2, "MultiPolygon": 3},
    **{"Envelope": 1, "Circle": 0, COLLECTION: 0},
}
TYPES = {name.lower(): name for name in DEPTHS}
MAX_COLLECTIONS = 100  # in well-known text, which is read by recursion
CIRCLE_CORNERS = 360
_BOX = re.compile(r"\s*bbox\s*\(([^,()]*),([^,()]*),([^,()]*),([^,()]*)\)\s*", re.IGNORECASE)
_CIRCLE = re.compile(r"\s*circle\s*\(\s*(\S+)\s+(\S+)\s+([^\s()]+)\s*\)\s*", re.IGNORECASE)


class ShapeReader(NamedTuple):
    closes_rings: bool = False
    ignores_height: bool = True
    takes_circles: bool = False

    def read(self, value: Any) -> Shape:
        given = self._from_text(value) if type(value) is str else value
        if not isinstance(given, dict):
            raise IllegalArgumentError("shape must be an object consisting of type and coordinates")
        kind = TYPES.get(show(given.get("type")).lower())
        if kind is None or (kind == "Circle" and not self.takes_circles):
            raise IllegalArgumentError(f"shape type [{show(given.get('type'))[:100]}] is not supported")
        if kind == COLLECTION:
            return {"type": kind, "geometries": list(map(self.read, _array(given.get("geometries"))))}
        shape: Shape = {
            "type": kind,
            "coordinates": self._positions(given.get("coordinates"), DEPTHS[kind], "Polygon" in kind),
        }
        if kind == "Circle":
            shape["radius"] = read_distance(given.get("radius"))
        if "orientation" in given:
            if show(given["orientation"]).lower() not in ORIENTATIONS:
                raise IllegalArgumentError(f"Unknown orientation [{show(given['orientation'])[:100]}]")
            shape["orientation"] = ORIENTATIONS[given["orientation"].lower()]
        return shape

    def _from_text(self, text: str) -> Any:
        if box := _BOX.fullmatch(text):
            west, east, north, south = box.groups()
            return {"type": "Envelope", "coordinates": [[west, north], [east, south]]}
        if circle := _CIRCLE.fullmatch(text):
            return {"type": "Circle", "coordinates": circle.groups()[:2], "radius": circle[3]}
        if text.upper().count("COLLECTION") > MAX_COLLECTIONS:
            raise IllegalArgumentError(f"a shape may hold at most [{MAX_COLLECTIONS}] collections")
        try:
            geometry = shapely.from_wkt(text, on_invalid="fix" if self.closes_rings else "raise")
        except (shapely.GEOSException, NotImplementedError) as problem:
            raise IllegalArgumentError(f"failed to parse shape [{text[:100]}]: {problem}") from None
        return geometry and geometry.__geo_interface__

    def _positions(self, value: Any, depth: int, holds_rings: bool) -> list[Any]:
        if depth:
            inner = [self._positions(part, depth - 1, holds_rings) for part in _array(value)]
            return self._ring(inner) if holds_rings and depth == 1 else inner
        position = [float(read_number(number)) for number in _array(value)]
        if len(position) not in (2, 3) or not all(map(math.isfinite, position)):
            raise IllegalArgumentError(f"expected 2 or 3 finite coordinates but found {show(value)[:100]}")
        if len(position) == 3 and not self.ignores_height:
            raise IllegalArgumentError(f"found Z value [{position[2]}] but [ignore_z_value] parameter is [false]")
        if abs(position[0]) > 360 or abs(position[1]) > 90:
            raise IllegalArgumentError(f"invalid longitude and latitude {position[:2]}")
        return position

    def _ring(self, positions: list[Any]) -> list[Any]:
        if positions and positions[0] != positions[-1]:
            if not self.closes_rings:
                raise IllegalArgumentError("first and last points of the linear ring must be the same")
            positions.append(positions[0])
        if len(positions) < 4:
            raise IllegalArgumentError("at least 4 polygon points required")
        return positions


def _array(value: Any) -> list[Any] | tuple[Any, ...]:
    if not isinstance(value, list | tuple):
        raise IllegalArgumentError(f"expected an array in a shape but found [{show(value)[:100]}]")
    return value


def pieces_of(shape: Shape, orientation: str = "right") -> list[Geometry]:
    """Valid points, lines and polygons, none of which crosses the date line."""
    return [part for whole in _unwrapped(shape, orientation) for part in _cut_at_date_line(whole)]


def _unwrapped(shape: Shape, orientation: str) -> Iterator[Geometry]:
    """Their longitudes may go beyond 180 degrees."""
    kind, coordinates = shape["type"], shape.get("coordinates", [])
    orientation = shape.get("orientation", orientation)
    if kind == COLLECTION or kind.startswith("Multi"):
        parts = [{"type": kind.removeprefix("Multi"), "coordinates": part} for part in coordinates]
        for part in shape.get("geometries", parts):
            yield from _unwrapped(part, orientation)
    elif kind == "Point":
        yield shapely.Point(coordinates[:2])
    elif kind == "LineString":
        if len(coordinates) < 2:
            raise IllegalArgumentError("at least two points in the line is required")
        yield shapely.make_valid(shapely.LineString([position[:2] for position in coordinates]))
    elif kind == "Envelope":
        if len(coordinates) != 2 or coordinates[0][1] < coordinates[1][1]:
            raise IllegalArgumentError("an envelope takes its top left corner and then its bottom right one")
        (west, north, *_), (east, south, *_) = coordinates
        yield shapely.MultiPoint(
            shapely.box(west, south, east + 360 * (east < west), north).exterior.coords
        ).convex_hull
    elif kind == "Circle":
        yield _circle(*coordinates[:2], shape["radius"])  # type: ignore[call-arg]
    elif coordinates:
        yield _polygon([np.array([position[:2] for position in ring]) for ring in coordinates], orientation)


def _polygon(rings: list[Any], orientation: str) -> Geometry:
    """One that is wider than a hemisphere and runs against the orientation is meant to cross the date line."""
    width = np.ptp(rings[0][:, 0])
    if 180 < width < 360 and shapely.LinearRing(rings[0]).is_ccw != (orientation == "right"):
        for ring in rings:
            ring[ring[:, 0] < 0, 0] += 360
    polygon = shapely.Polygon(rings[0], rings[1:])
    if not polygon.is_valid:
        raise IllegalArgumentError(f"invalid polygon: {shapely.is_valid_reason(polygon)}")
    return polygon


def _circle(longitude: float, latitude: float, radius: float) -> Geometry:
    """As a polygon. One that holds a pole is the cap beyond its rim."""
    if radius <= 0:
        raise IllegalArgumentError("the radius of a circle must be greater than zero")
    angle, centre = min(radius / EARTH_RADIUS, math.pi), math.radians(latitude)
    if angle > math.pi / 2 + abs(centre):
        antipode = {"type": "Circle", "coordinates": [longitude % 360 - 180, -latitude]}
        rest = pieces_of(antipode | {"radius": max(EARTH_RADIUS * math.pi - radius, 0.01)})
        return shapely.box(-180, -90, 180, 90).difference(shapely.union_all(rest))
    bearings = (np.arange(CIRCLE_CORNERS) + 0.5) * math.tau / CIRCLE_CORNERS
    sines = math.sin(centre) * math.cos(angle) + math.cos(centre) * math.sin(angle) * np.cos(bearings)
    ahead = math.cos(centre) * math.cos(angle) - math.sin(centre) * math.sin(angle) * np.cos(bearings)
    turns = np.arctan2(np.sin(bearings) * math.sin(angle), ahead)
    rim = list(zip(longitude + np.degrees(turns), np.degrees(np.arcsin(sines)), strict=True))
    if angle + abs(centre) > math.pi / 2:
        rim.sort()
        west, east, pole = longitude - 180, longitude + 180, math.copysign(90, latitude)
        rim += [(east, rim[-1][1]), (east, pole), (west, pole), (west, rim[0][1])]
    return shapely.Polygon(rim)


def _cut_at_date_line(geometry: Geometry) -> Iterator[Geometry]:
    west, _, east, _ = geometry.bounds
    if west >= -180 and east <= 180:
        yield geometry
        return
    for shift in (-360, 0, 360):
        part = translate(geometry, shift).intersection(shapely.box(-180, -90, 180, 90))
        yield from (piece for piece in shapely.get_parts(part) if not piece.is_empty)


def well_known_text(shape: Shape) -> str:
    kind = shape["type"]
    if kind == COLLECTION:
        return f"{kind.upper()} ({','.join(map(well_known_text, shape['geometries']))})"
    if kind == "Envelope":
        (west, north, *_), (east, south, *_) = shape["coordinates"]
        return f"BBOX ({west}, {east}, {north}, {south})"
    return f"{kind.upper()} {_as_text([shape['coordinates']] if kind == 'Point' else shape['coordinates'])}"


def _as_text(positions: list[Any]) -> str:
    if positions and isinstance(positions[0], float):
        return " ".join(map(str, positions))
    return f"({', '.join(map(_as_text, positions))})" if positions else "EMPTY"
