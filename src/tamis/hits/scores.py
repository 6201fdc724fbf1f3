"""Scores are float32, and replies show them as Java does: `0.2876821`, not `0.28768208622932434`."""

import math
from collections.abc import Sequence

import numpy as np

from tamis.native import F64, brief_entry_point, float32, kernel

# Rounding to 6 digits finds any spelling that short, and 9 digits tell all float32 values apart.
FEWEST_DIGITS = 6
MOST_DIGITS = 9


def shortest_decimals(scores: Sequence[float]) -> list[float]:
    """For each float32, the double with the fewest digits that reads back as it."""
    values = np.array(scores, np.float64)
    _shorten_all(values)
    shortened: list[float] = values.tolist()
    return shortened


@brief_entry_point
def _shorten_all(values: F64) -> None:
    for position in range(len(values)):
        if 0.0 < values[position] < math.inf:
            values[position] = _shorten(values[position])


@kernel
def _shorten(value: float) -> float:
    whole_digits = math.floor(math.log10(value)) + 1
    for digits in range(FEWEST_DIGITS, MOST_DIGITS + 1):
        decimals = digits - whole_digits
        scale = math.pow(10.0, abs(decimals))  # a negative power of ten would not be exact
        rounded = round(value * scale) / scale if decimals >= 0 else round(value / scale) * scale
        if float32(rounded) == float32(value):
            return rounded
    return value
