"""The grids that part the globe into cells. Cells are numbered in the order in which ties are broken."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamis.errors import IllegalArgumentError
from tamis.geo import read_distance
from tamis.mapping.fields.geo_point import GEOHASH_DIGITS, MAX_GEOHASH_LENGTH
from tamis.native import F64, I64, entry_point, inlined
from tamis.query.geo import Box

MAX_ZOOM = 29
EQUATOR = 2 * np.pi * 6_378_137.0  # in metres
POLE_TO_POLE = np.pi * 6_356_752.314245


class Grid:
    column_bits: int
    row_bits: int

    def cells(self, latitudes: F64, longitudes: F64) -> I64:
        columns = _steps((longitudes + 180) / 360, self.column_bits)
        return self._numbers(columns, _steps(self._share(latitudes), self.row_bits))

    def overlaps(self, cells: I64, box: Box) -> NDArray[np.bool_]:
        """A cell that only touches the box does not."""
        columns, rows = self._parts(cells)
        west, east = ((edge + 180) / 360 * (1 << self.column_bits) for edge in (box.left, box.right))
        low, high = np.sort(self._share(np.array([box.top, box.bottom]))) * (1 << self.row_bits)
        join = np.logical_and if box.left <= box.right else np.logical_or
        does_overlap: NDArray[np.bool_] = join(columns + 1 > west, columns < east) & (rows + 1 > low) & (rows < high)
        return does_overlap

    def names(self, cells: I64) -> Iterable[str]:
        raise NotImplementedError

    def _share(self, latitudes: F64) -> F64:
        """How far each lies along the rows, from 0 to 1."""
        raise NotImplementedError

    def _numbers(self, columns: I64, rows: I64) -> I64:
        return columns << self.row_bits | rows

    def _parts(self, cells: Any) -> tuple[Any, Any]:
        return cells >> self.row_bits, cells & ((1 << self.row_bits) - 1)


class Geohashes(Grid):
    def __init__(self, precision: int | str = 5) -> None:
        """The length of a geohash, or a distance that no cell's diagonal may exceed."""
        is_length = str(precision).lstrip("-").isdecimal()
        self._length = int(precision) if is_length else _length_for(read_distance(precision))
        if not 1 <= self._length <= MAX_GEOHASH_LENGTH:
            raise IllegalArgumentError(
                f"Invalid geohash aggregation precision of {precision}. Must be between 1 and {MAX_GEOHASH_LENGTH}."
            )
        self.column_bits, self.row_bits = (5 * self._length + 1) // 2, 5 * self._length // 2

    def names(self, cells: I64) -> Iterable[str]:
        digits = cells[:, None] >> np.arange(5 * self._length - 5, -1, -5) & 31
        letters = np.frombuffer(GEOHASH_DIGITS.encode(), np.uint8)[digits]
        return map(bytes.decode, letters.view(f"S{self._length}").ravel().tolist())

    def _numbers(self, columns: I64, rows: I64) -> I64:
        """Their bits take turns, starting with the column's."""
        odd, even = (rows, columns) if self._length % 2 else (columns, rows)
        _interleave(odd, even)
        return odd

    def _parts(self, cells: Any) -> tuple[Any, Any]:
        odd, even = (sum((cells >> 2 * bit + first & 1) << bit for bit in range(self.column_bits)) for first in (1, 0))
        return (even, odd) if self._length % 2 else (odd, even)

    def _share(self, latitudes: F64) -> F64:
        return (latitudes + 90) / 180


class Tiles(Grid):
    """Those of web maps, in Mercator's projection."""

    def __init__(self, precision: int | str = 7) -> None:
        if not str(precision).isdecimal() or int(precision) > MAX_ZOOM:
            raise IllegalArgumentError(
                f"Invalid geotile_grid precision of {precision}. Must be between 0 and {MAX_ZOOM}."
            )
        self.column_bits = self.row_bits = int(precision)

    def names(self, cells: I64) -> Iterable[str]:
        return map(f"{self.row_bits}/{{}}/{{}}".format, *(part.tolist() for part in self._parts(cells)))

    def _share(self, latitudes: F64) -> F64:
        heights: F64 = np.arctanh(np.sin(np.radians(latitudes.clip(-89, 89))))
        return 0.5 - heights / (2 * np.pi)


def _steps(shares: F64, bits: int) -> I64:
    return (shares * (1 << bits)).astype(np.int64).clip(0, (1 << bits) - 1)


@inlined
def _spread(bits: int) -> int:
    """Puts a zero before each of 30 bits."""
    bits = (bits | bits << 16) & 0x0000FFFF0000FFFF
    bits = (bits | bits << 8) & 0x00FF00FF00FF00FF
    bits = (bits | bits << 4) & 0x0F0F0F0F0F0F0F0F
    bits = (bits | bits << 2) & 0x3333333333333333
    return (bits | bits << 1) & 0x5555555555555555


@entry_point
def _interleave(odd: I64, even: I64) -> None:
    """Leaves the result in `odd`."""
    for index in range(len(odd)):
        odd[index] = _spread(odd[index]) << 1 | _spread(even[index])


def _length_for(distance: float) -> int:
    """Elasticsearch's estimate."""
    if distance <= 0:
        return MAX_GEOHASH_LENGTH
    halvings = max(int(np.ceil(np.log2((EQUATOR + POLE_TO_POLE) / distance))), 1)
    pairs, rest = divmod(halvings, 5)  # two characters halve a cell five times each way
    return 2 * pairs + (rest > 0) + (rest > 3)
