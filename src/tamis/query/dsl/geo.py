"""`geo_distance`, `geo_bounding_box` and `geo_polygon`."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

from tamis.errors import IllegalArgumentError, ParsingError
from tamis.geo import read_distance
from tamis.mapping.fields.geo_point import GeoPointField, geohash_cell
from tamis.query.dsl.geo_shape import by_shape, geo_field
from tamis.query.dsl.options import Options, boosted, only_field, read_choice, read_options
from tamis.query.dsl.reader import QueryReader
from tamis.query.geo import Area, Box, Circle, Place, PointsIn, Polygon
from tamis.query.tree import MatchNone, Query

MAX_CORNERS = 10_000
_ENVELOPE = re.compile(r"\s*bbox\s*\(([^,()]*),([^,()]*),([^,()]*),([^,()]*)\)\s*", re.IGNORECASE)
_GEOHASH = re.compile(r"[0-9b-z]+")
_EDGES = ("top", "left", "bottom", "right")
_CORNERS = {
    spelling: (vertical, horizontal)
    for vertical in ("top", "bottom")
    for horizontal in ("left", "right")
    for spelling in (f"{vertical}_{horizontal}", f"{vertical}{horizontal.title()}")
}

PlaceReader = Callable[[Any], Place]


class GeoOptions(Options):
    ignore_unmapped: bool = False
    validation_method: str = "strict"


class DistanceOptions(GeoOptions, kw_only=True):
    distance: str | float
    distance_type: str = "arc"  # as in Elasticsearch, a query always measures along the arc


OptionsT = TypeVar("OptionsT", bound=GeoOptions)


def build_geo_distance(body: dict[str, Any], reader: QueryReader) -> Query:
    return _build("geo_distance", body, reader, DistanceOptions, _read_circle)


def build_geo_bounding_box(body: dict[str, Any], reader: QueryReader) -> Query:
    return _build("geo_bounding_box", body, reader, GeoOptions, lambda box, _, read_place: read_box(box, read_place))


def build_geo_polygon(body: dict[str, Any], reader: QueryReader) -> Query:
    return _build("geo_polygon", body, reader, GeoOptions, _read_polygon)


def _build(
    kind: str,
    body: dict[str, Any],
    reader: QueryReader,
    options_class: type[OptionsT],
    read_area: Callable[[Any, OptionsT, PlaceReader], Area | Box | Circle],
) -> Query:
    given = {key: body[key] for key in options_class.__struct_fields__ if key in body}
    options = read_options(kind, given, options_class)
    name, definition = only_field(kind, {key: value for key, value in body.items() if key not in given})
    wraps = (
        read_choice("validation_method", options.validation_method, ("strict", "coerce", "ignore_malformed"))
        != "strict"
    )
    field = geo_field(name, options.ignore_unmapped, reader)
    if field is None:
        return MatchNone()
    if isinstance(field, GeoPointField):
        area = read_area(definition, options, lambda point: field.read_place(point, wraps))
        if isinstance(area, Box | Circle):
            return area.points_of(field.name, options.boost)
        return PointsIn(field.name, area, boost=options.boost)
    points = GeoPointField(name, {}, reader.scope.mapping.tree.environment)
    area = read_area(definition, options, lambda point: points.read_place(point, wraps))
    return boosted(by_shape(field, "intersects", _as_shape(area)), options.boost)


def _as_shape(area: Area | Box | Circle) -> dict[str, Any]:
    if isinstance(area, Circle):
        return {"type": "circle", "coordinates": area.centre[::-1], "radius": area.radius}
    if isinstance(area, Box):
        return {"type": "envelope", "coordinates": [[area.left, area.top], [area.right, area.bottom]]}
    assert isinstance(area, Polygon)
    return {"type": "polygon", "coordinates": [[corner[::-1] for corner in (*area.corners, area.corners[0])]]}


def _read_circle(centre: Any, options: DistanceOptions, read_place: PlaceReader) -> Circle:
    read_choice("distance_type", options.distance_type, ("arc", "plane"))
    radius = read_distance(options.distance)
    if radius <= 0:
        raise IllegalArgumentError("distance must be greater than zero")
    return Circle(read_place(centre), radius)


def read_box(definition: Any, read_place: PlaceReader) -> Box:
    edges: dict[str, Any] = {}
    for key, value in definition.items() if isinstance(definition, dict) else ():
        if key in _EDGES:
            edges[key] = value
        elif key in _CORNERS:  # a geohash stands for its cell's outer corner
            is_cell = isinstance(value, str) and _GEOHASH.fullmatch(value)
            cell = dict(zip(_EDGES, geohash_cell(value) if is_cell else read_place(value) * 2, strict=True))
            edges |= {edge: cell[edge] for edge in _CORNERS[key]}
        elif key == "wkt" and (envelope := _ENVELOPE.fullmatch(str(value))):
            edges |= zip(("left", "right", "top", "bottom"), envelope.groups(), strict=True)
        else:
            raise ParsingError(f"failed to parse bounding box. unexpected field [{key}] or value")
    if missing := [edge for edge in _EDGES if edge not in edges]:
        raise ParsingError(f"failed to parse bounding box. its [{missing[0]}] is missing")
    top, left = read_place({"lat": edges["top"], "lon": edges["left"]})
    bottom, right = read_place({"lat": edges["bottom"], "lon": edges["right"]})
    if top < bottom:
        raise IllegalArgumentError(f"top is below bottom corner: {top} vs. {bottom}")
    is_whole_circle = float(edges["right"]) - float(edges["left"]) >= 360
    return Box(top, -180, bottom, 180) if is_whole_circle else Box(top, left, bottom, right)


def _read_polygon(definition: Any, _: GeoOptions, read_place: PlaceReader) -> Area:
    if (
        not isinstance(definition, dict)
        or definition.keys() != {"points"}
        or not isinstance(definition["points"], list)
    ):
        raise ParsingError("[geo_polygon] query takes a list of [points]")
    if len(definition["points"]) > MAX_CORNERS:
        raise IllegalArgumentError(f"a polygon may have at most [{MAX_CORNERS}] points")
    corners = list(map(read_place, definition["points"]))
    if len(set(corners)) < 3:
        raise IllegalArgumentError("too few points defined for geo_polygon query")
    return Polygon(corners)
