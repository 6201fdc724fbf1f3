"""Queries by how the shapes or points of a document lie to a given shape."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Geometry

from tamis.mapping.fields import Bounds, GeoPointField
from tamis.mapping.fields.geo_point import LONGITUDE_STEP
from tamis.mapping.fields.geo_shape import GeoShapeField
from tamis.native import F64
from tamis.query.geo import Box, PointsIn
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher, exactly
from tamis.query.tree import Bool, ConstantScore, Deferred, Demand, Exists, MatchNone, NumberRange, Query

BYTES_PER_STORED_BYTE = 4  # of a shape, once it is decoded


def in_relation(field: GeoShapeField | GeoPointField, relation: str, pieces: Sequence[Geometry]) -> Query:
    """Scores its boost."""
    if relation == "disjoint":
        return ConstantScore(Bool(filter=[Exists(field.name)], must_not=[in_relation(field, "intersects", pieces)]))
    if not pieces:
        return MatchNone()
    if isinstance(field, GeoShapeField):
        return ShapesThat(field, relation, shapely.union_all(pieces))
    if relation == "contains":
        if not all(isinstance(piece, shapely.Point) for piece in pieces):
            return MatchNone()
        return ConstantScore(Bool(filter=[in_relation(field, "intersects", [point]) for point in pieces]))
    # A point was rounded to the grid, so the shape grows by one step: a point on its edge is inside.
    region = shapely.union_all(pieces).buffer(LONGITUDE_STEP, cap_style="square", join_style="mitre")
    any_inside = PointsIn(field.name, _Region(region, is_inside=True))
    if relation == "intersects":
        return any_inside
    return ConstantScore(Bool(filter=[any_inside], must_not=[PointsIn(field.name, _Region(region, is_inside=False))]))


def _prepared_copy(shape: Geometry) -> Geometry:
    """GEOS indexes a prepared shape as it is used, without the GIL. Shards that shared one would corrupt the heap."""
    own = copy.copy(shape)
    shapely.prepare(own)
    return own


@dataclass(frozen=True)
class _Region:
    """The inside or the outside of a shape."""

    shape: Geometry
    is_inside: bool

    @property
    def box(self) -> Box:
        west, south, east, north = self.shape.bounds if self.is_inside else (-180, -90, 180, 90)
        return Box(north, west, south, east)

    def holds(self, latitudes: F64, longitudes: F64) -> NDArray[np.bool_]:
        is_inside: NDArray[np.bool_] = shapely.intersects_xy(_prepared_copy(self.shape), longitudes, latitudes)
        return is_inside if self.is_inside else ~is_inside


class ShapesThat(Deferred):
    """The bounds of a document's pieces find the candidates, and only those are decoded. Scores its boost."""

    field: GeoShapeField
    relation: str  # intersects, within or contains
    shape: Geometry

    def __repr__(self) -> str:
        """In full, since it is a key of the filter cache."""
        return f"{self.field.name} {self.relation} {self.shape.wkb_hex}"

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        candidates = Bool(filter=[*self._by_bounds(), *demand.within])
        return exactly(
            searcher.collect(candidates, False, lambda batch: self._narrow(searcher, batch)).docs, demand.boost
        )

    def _by_bounds(self) -> list[Query]:
        west, south, east, north = (edge + 0.0 for edge in self.shape.bounds)
        limits = {
            "intersects": [Bounds(high=east), Bounds(high=north), Bounds(low=west), Bounds(low=south)],
            "within": [Bounds(west, east), Bounds(south, north)] * 2,
            "contains": [Bounds(high=west), Bounds(high=south), Bounds(low=east), Bounds(low=north)],
        }[self.relation]
        return [
            NumberRange(edge.name, *edge.number_range(limit))
            for edge, limit in zip(self.field.edges, limits, strict=True)
        ]

    def _narrow(self, searcher: Searcher, batch: Matches) -> Matches:
        column = searcher.view.column(self.field.name, batch.docs)
        stored = searcher.view.terms_of(self.field.name, batch.docs.repeat(column.counts), column.values)
        size = len(stored.data) * BYTES_PER_STORED_BYTE
        searcher.context.reserve(size, "the shapes to compare")
        shape = _prepared_copy(self.shape)
        pieces = shapely.from_wkb(np.array(stored.to_list(), object))
        if self.relation == "intersects":
            fits = column.reduce(np.logical_or, shapely.intersects(shape, pieces), False)
        elif self.relation == "within":
            fits = column.reduce(np.logical_and, shapely.covers(shape, pieces), False)
        else:
            fits = np.ones(len(batch.docs), np.bool_)
            for part in shapely.get_parts(shape):
                fits &= column.reduce(np.logical_or, shapely.covers(pieces, part), False)
        searcher.context.release(size)
        return batch._replace(docs=batch.docs[fits])
