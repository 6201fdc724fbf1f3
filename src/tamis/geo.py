"""Distances on the globe, as Lucene measures them."""

import re
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tamis.errors import ParseError

EARTH_RADIUS = 6_371_008.7714  # the mean, in metres

METRES_PER_UNIT = {
    **dict.fromkeys(("in", "inch"), 0.0254),
    **dict.fromkeys(("yd", "yards"), 0.9144),
    **dict.fromkeys(("ft", "feet"), 0.3048),
    **dict.fromkeys(("km", "kilometers"), 1000.0),
    **dict.fromkeys(("NM", "nmi", "nauticalmiles"), 1852.0),
    **dict.fromkeys(("mm", "millimeters"), 0.001),
    **dict.fromkeys(("cm", "centimeters"), 0.01),
    **dict.fromkeys(("mi", "miles"), 1609.344),
    **dict.fromkeys(("m", "meters"), 1.0),
}
_DISTANCE = re.compile(r"\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)\s*([a-zA-Z]*)\s*", re.ASCII)


def read_distance(value: Any) -> float:
    """In metres, from a number or from text such as `12km`."""
    match = _DISTANCE.fullmatch(str(value))
    if match is None or (unit := match[2] or "m") not in METRES_PER_UNIT:
        raise ParseError(f"failed to parse distance [{str(value)[:100]}]: it takes a number and a unit, as in [12km]")
    return float(match[1]) * METRES_PER_UNIT[unit]


def metres_between(latitude: float, longitude: float, other_latitude: float, other_longitude: float) -> float:
    """By the haversine formula. The coordinates are degrees. Kernels compile this very function."""
    first, second = np.radians(latitude), np.radians(other_latitude)
    across = np.sin(np.radians(np.subtract(longitude, other_longitude)) / 2)
    haversine = np.sin((first - second) / 2) ** 2 + np.cos(first) * np.cos(second) * across**2
    distance: float = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))
    return distance


# The same, of arrays.
arc_distance = cast(Callable[[ArrayLike, ArrayLike, ArrayLike, ArrayLike], NDArray[np.float64]], metres_between)


def plane_distance(
    latitude: ArrayLike, longitude: ArrayLike, other_latitude: ArrayLike, other_longitude: ArrayLike
) -> NDArray[np.float64]:
    """In metres, as if the earth were flat: close enough over short distances, away from the poles."""
    east = np.subtract(other_longitude, longitude) * np.cos(np.radians(np.add(latitude, other_latitude) / 2))
    distance: NDArray[np.float64] = EARTH_RADIUS * np.radians(np.hypot(east, np.subtract(other_latitude, latitude)))
    return distance
