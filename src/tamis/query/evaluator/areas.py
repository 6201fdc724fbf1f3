"""What a point must satisfy beside lying in a band of latitudes, which is a range of its encoding.

area = int64 first longitude of a gap, which may cross the date line; int64 the gap's width; perhaps a circle
circle = float64 latitude, longitude, radius, cosine of the latitude, square of the chord that spans the radius
"""

import math
import struct

import numpy as np

from tamis.geo import EARTH_RADIUS, metres_between
from tamis.mapping.fields.geo_point import LATITUDE_STEP, LONGITUDE_STEP, LOW_HALF
from tamis.native import F64, I64, inlined, kernel, reinterpret

GAP_ITEMS = 2
_ROUNDING_ALLOWANCE = 1 - 1e-9

_metres_between = inlined(metres_between)


def pack_area(gap_start: int, gap_width: int, circle: tuple[float, float, float] | None) -> bytes:
    gap = struct.pack("<2q", gap_start, gap_width)
    if circle is None:
        return gap
    latitude, _, radius = circle
    chord = 2 * math.sin(min(radius / EARTH_RADIUS, math.pi) / 2) * _ROUNDING_ALLOWANCE
    return gap + struct.pack("<5d", *circle, math.cos(math.radians(latitude)), chord**2)


@kernel
def is_in_circle(circle: F64, point: int) -> bool:
    """Most points need no trigonometry: the haversine formula only grows if each sine is replaced by its angle."""
    latitude, longitude = (point >> 32) * LATITUDE_STEP, np.int32(point) * LONGITUDE_STEP
    north, east, cosine = math.radians(abs(latitude - circle[0])), math.radians(longitude - circle[1]), circle[3]
    if north * north + cosine * (cosine + north) * east * east < circle[4]:
        return True
    return bool(_metres_between(circle[0], circle[1], latitude, longitude) <= circle[2])


@inlined
def is_in_area(area: I64, point: int) -> bool:
    if (point & LOW_HALF) - area[0] & LOW_HALF < area[1]:
        return False
    return len(area) == GAP_ITEMS or is_in_circle(reinterpret(area[GAP_ITEMS:], np.float64), point)
