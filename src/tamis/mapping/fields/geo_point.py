"""`geo_point`, on Lucene's grid: 32 bits of latitude, then 32 of longitude, each signed and rounded down."""

import math
import re
from typing import Any

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import Bounds, Form, NumbersField, Shortcut
from tamis.mapping.fields.numbers import NUMBER
from tamis.mapping.parameters import Parameter, Update, boolean, show

LATITUDE_STEP = 180 / (1 << 32)
LONGITUDE_STEP = 360 / (1 << 32)
LAST_STEP = (1 << 31) - 1
LOW_HALF = (1 << 32) - 1
GEOHASH_DIGITS = "0123456789bcdefghjkmnpqrstuvwxyz"
MAX_GEOHASH_LENGTH = 12
WELL_KNOWN_TEXT = re.compile(r"\s*point\s*\(([^()]*)\)\s*", re.IGNORECASE)


class GeoPointField(NumbersField):
    type = "geo_point"
    takes_objects = True
    shortcut = Shortcut(Form.POINT)

    ignore_z_value = Parameter("ignore_z_value", True, boolean, Update.FREELY)
    null_value = Parameter[Any]("null_value", None, lambda value: value)

    def encode(self, value: Any) -> int:
        latitude, longitude = self.read_place(value)
        row = min(math.floor(latitude / LATITUDE_STEP), LAST_STEP)
        column = min(math.floor(longitude / LONGITUDE_STEP), LAST_STEP)
        return row << 32 | column & LOW_HALF

    def read_place(self, value: Any, wraps: bool = False) -> tuple[float, float]:
        latitude, longitude = self._read_point(value)
        if self.ignore_malformed or wraps:
            latitude, longitude = _wrap_around(latitude, longitude)
        if not -90 <= latitude <= 90:
            raise IllegalArgumentError(f"illegal latitude value [{latitude}] for {self.name}")
        if not -180 <= longitude <= 180:
            raise IllegalArgumentError(f"illegal longitude value [{longitude}] for {self.name}")
        return latitude, longitude

    def _read_point(self, value: Any) -> tuple[float, float]:
        """The latitude and longitude. Arrays, GeoJSON and well-known text give the longitude first."""
        match value:
            case {"lat": latitude, "lon": longitude, **others} if not others:
                return _coordinate(latitude), _coordinate(longitude)
            case {"geohash": str(geohash), **others} if not others:
                return _read_geohash(geohash)
            case {"type": str(shape), "coordinates": list(numbers), **others} if (
                shape.lower() == "point" and not others
            ):
                return self._read_pair(numbers)[::-1]
            case list():
                return self._read_pair(value)[::-1]
            case str() if well_known := WELL_KNOWN_TEXT.fullmatch(value):
                return self._read_pair(well_known[1].split())[::-1]
            case str() if "," in value:
                return self._read_pair(value.split(","))
            case str() if type(value) is str:
                return _read_geohash(value)
        raise IllegalArgumentError("geo_point expected: [lat] and [lon], a GeoJSON point, an array or a string")

    def _read_pair(self, numbers: list[Any]) -> tuple[float, float]:
        if len(numbers) not in (2, 3):
            raise IllegalArgumentError(f"expected 2 or 3 coordinates but found: [{len(numbers)}]")
        first, second, *height = map(_coordinate, numbers)
        if height and not self.ignore_z_value:
            raise IllegalArgumentError(
                f"Exception parsing coordinates: found Z value [{height[0]}] but [ignore_z_value] parameter is [false]"
            )
        return first, second

    def stored_value(self, value: Any) -> str:
        return "{}, {}".format(*self.read_place(value))

    def check_format(self, format: str) -> None:
        check_geometry_format(format)

    def fetched_value(self, value: Any, format: str | None) -> Any:
        latitude, longitude = self.read_place(value)
        return (
            f"POINT ({longitude} {latitude})"
            if format == "wkt"
            else {"type": "Point", "coordinates": [longitude, latitude]}
        )

    def number_range(self, bounds: Bounds) -> tuple[int, int]:
        raise IllegalArgumentError(
            f"Geometry fields do not support exact searching, use dedicated geometry queries instead: [{self.name}]"
        )

    def sort_value(self, encoded: int) -> str:
        return "{}, {}".format(*self.as_places(encoded))

    @staticmethod
    def as_places(encoded: Any) -> tuple[Any, Any]:
        """The latitude and longitude of one encoded point, or of an array of them."""
        column = (encoded & LAST_STEP) - (encoded & (LAST_STEP + 1))
        return (encoded >> 32) * LATITUDE_STEP, column * LONGITUDE_STEP


def check_geometry_format(format: str) -> None:
    if format not in ("geojson", "wkt"):
        raise IllegalArgumentError(f"Unrecognized geometry format [{format}].")


def _coordinate(value: Any) -> float:
    if not NUMBER.fullmatch(show(value).strip()) or not math.isfinite(float(show(value))):
        raise IllegalArgumentError(f"a coordinate must be a number, not [{show(value)[:100]}]")
    return float(value)


def _read_geohash(geohash: str) -> tuple[float, float]:
    _, left, bottom, _ = geohash_cell(geohash)
    return bottom, left


def geohash_of(latitude: float, longitude: float, length: int) -> str:
    columns, rows = (
        f"{min(int(share * 2**32), LOW_HALF):032b}" for share in (longitude / 360 + 0.5, latitude / 180 + 0.5)
    )
    bits = "".join(column + row for column, row in zip(columns, rows, strict=True))
    return "".join(GEOHASH_DIGITS[int(bits[start : start + 5], 2)] for start in range(0, 5 * length, 5))


def geohash_cell(geohash: str) -> tuple[float, float, float, float]:
    """Its top, left, bottom and right. The bits halve the longitude and the latitude in turn."""
    if not geohash or geohash.strip(GEOHASH_DIGITS):
        raise IllegalArgumentError(f"unsupported symbol in geohash [{geohash[:100]}]")
    bits = "".join(f"{GEOHASH_DIGITS.index(digit):05b}" for digit in geohash[:MAX_GEOHASH_LENGTH])
    width, height = 360 / (1 << len(bits[::2])), 180 / (1 << len(bits[1::2]))
    left, bottom = int(bits[::2], 2) * width - 180, int(bits[1::2], 2) * height - 90
    return bottom + height, left, bottom, left + width


def _wrap_around(latitude: float, longitude: float) -> tuple[float, float]:
    """The same place with coordinates in range: going over a pole leads to the far side of the globe."""
    latitude = math.remainder(latitude, 360)
    if abs(latitude) > 90:
        latitude, longitude = math.copysign(180, latitude) - latitude, longitude + 180
    return latitude, math.remainder(longitude, 360)
