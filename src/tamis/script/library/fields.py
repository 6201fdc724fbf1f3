"""Reading documents: `doc`, the `field` API, points, and the `emit` of runtime fields."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tamis.geo import EARTH_RADIUS, arc_distance
from tamis.script.budget import CURRENT
from tamis.script.classes import define, define_functions
from tamis.script.columns import Compound, settle
from tamis.script.documents import NO_VALUES, Doc, DocValues, GeoPoint
from tamis.script.errors import illegal

MAX_EMITTED = 100


@dataclass(eq=False, slots=True)
class Field(Compound):
    """`field('name')`, for which a missing value or field is no error."""

    values: DocValues

    def get(self, index: int, default: Any) -> Any:
        return self.values.get(index) if index >= 0 and settle(self.values.size() > index) else default

    def settled(self) -> list[Any]:
        return self.values.settled()


def current_doc() -> Doc:
    doc = CURRENT.get().doc
    assert doc is not None, "only contexts that have `doc` offer these functions"
    return doc


def field_named(name: str) -> Field:
    doc = current_doc()
    return Field(doc.get(name) if doc.documents.has_field(name) else DocValues(NO_VALUES, 0))


def _point(values: DocValues) -> GeoPoint:
    point = values.get()
    if not isinstance(point, GeoPoint):
        raise illegal("the field holds no points")
    return point


def _arc_distance(values: DocValues, lat: Any, lon: Any) -> Any:
    point = _point(values)
    return arc_distance(point.lat, point.lon, lat, lon)


def _plane_distance(values: DocValues, lat: Any, lon: Any) -> Any:
    point = _point(values)
    east = np.radians(lon - point.lon) * np.cos(np.radians((lat + point.lat) / 2))
    return np.hypot(east, np.radians(lat - point.lat)) * EARTH_RADIUS


def _or_default(distance: Any) -> Any:
    return lambda values, lat, lon, default: distance(values, lat, lon) if settle(values.size() > 0) else default


def _emit(value: Any) -> None:
    emitted = CURRENT.get().emitted
    if len(emitted) == MAX_EMITTED:
        raise illegal(f"Runtime field is emitting more than the maximum of [{MAX_EMITTED}] values")
    emitted.append(value)


define("Doc", {
    "columnar def get(String)": Doc.get,
    "columnar boolean containsKey(String)": lambda doc, name: doc.documents.has_field(name),
}, extends="Map", instances=(Doc,))  # fmt: skip
define("ScriptDocValues", {
    "columnar def getValue()": DocValues.get,
    "columnar def get(int)": lambda values, index: values.get(int(settle(index))),
    "columnar int size()": DocValues.size,
    "columnar int getLength()": DocValues.size,
    "columnar boolean isEmpty()": lambda values: values.size() == 0,
    "columnar double getLat()": lambda values: _point(values).lat,
    "columnar double getLon()": lambda values: _point(values).lon,
    "columnar double arcDistance(double, double)": _arc_distance,
    "columnar double planeDistance(double, double)": _plane_distance,
    "columnar double arcDistanceWithDefault(double, double, double)": _or_default(_arc_distance),
    "columnar double planeDistanceWithDefault(double, double, double)": _or_default(_plane_distance),
}, extends="List", instances=(DocValues,))  # fmt: skip
define("Field", {
    "columnar def get(def)": lambda field, default: field.get(0, default),
    "columnar def get(int, def)": lambda field, index, default: field.get(int(settle(index)), default),
    "columnar int size()": lambda field: field.values.size(),
    "columnar boolean isEmpty()": lambda field: field.values.size() == 0,
}, extends="Iterable", instances=(Field,))  # fmt: skip
define("GeoPoint", {
    "columnar double getLat()": lambda point: point.lat,
    "columnar double getLon()": lambda point: point.lon,
}, instances=(GeoPoint,))  # fmt: skip
define("BytesRef", {
    "String utf8ToString()": lambda data: data.decode(errors="replace"),
    "int getLength()": len,
}, instances=(bytes,))  # fmt: skip
define_functions("doc", {
    "def field(String)": field_named,
    "columnar def $(String, def)": lambda name, default: field_named(name).get(0, default),
})  # fmt: skip
define_functions("emit", {
    "columnar void emit(def)": _emit,
    "columnar void emit(double, double)": lambda lat, lon: _emit(GeoPoint(lat, lon)),
})  # fmt: skip
