"""`MovingFunctions`, which a `moving_fn` aggregation applies to a window of buckets. All pass over NaN."""

import math
from collections.abc import Callable
from typing import Any

from tamis.script.budget import allocate_entries
from tamis.script.classes import define
from tamis.script.errors import illegal
from tamis.script.numbers import DOUBLE

PADDING = 1e-10  # keeps a multiplicative season from dividing by zero


def _of_window(function: Callable[..., float], if_empty: float = math.nan) -> Callable[..., float]:
    def call(window: list[float], *arguments: Any) -> float:
        allocate_entries(len(window))
        values = [DOUBLE(value) for value in window if value == value]  # which divide by zero as Java's do
        return function(values, *arguments) if values else if_empty

    return call


def _linear_weighted(values: list[float]) -> float:
    """Elasticsearch divides by one more than the sum of the weights."""
    weights = range(1, len(values) + 1)
    return sum(value * weight for value, weight in zip(values, weights, strict=True)) / (sum(weights) + 1)


def _holt(values: list[float], alpha: float, beta: float) -> float:
    level, trend = values[0], 0.0
    for value in values[1:]:
        previous, level = level, alpha * value + (1 - alpha) * (level + trend)
        trend = beta * (level - previous) + (1 - beta) * trend
    return level


def _holt_winters(values: list[float], alpha: float, beta: float, gamma: float, period: int, multiplies: bool) -> float:
    if not 0 < 2 * period <= len(values):
        raise illegal(
            f"Holt-Winters aggregation requires at least (2 * period == {2 * period}) data-points to function.  "
            f"Only [{len(values)}] were provided."
        )
    values = [value + PADDING * multiplies for value in values]
    level, trend = sum(values[:period]) / period, 0.0
    seasons = [value / level if level else DOUBLE(0) for value in values[:period]]
    for value in values[period:]:
        season, expected = seasons[-period], level + trend
        seen = value / expected if multiplies else value - (level - trend)
        seasons.append(gamma * seen + (1 - gamma) * season)
        previous, level = level, alpha * (value / season if multiplies else value - season) + (1 - alpha) * expected
        trend = beta * (level - previous) + (1 - beta) * trend
    return (level + trend) * seasons[-period] if multiplies else level + trend + seasons[-period]


define("MovingFunctions", {
    "static double max(double[])": _of_window(max),
    "static double min(double[])": _of_window(min),
    "static double sum(double[])": _of_window(sum, if_empty=0),
    "static double unweightedAvg(double[])": _of_window(lambda values: sum(values) / len(values)),
    "static double stdDev(double[], double)":
        _of_window(lambda values, mean: math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))),
    "static double linearWeightedAvg(double[])": _of_window(_linear_weighted),
    "static double ewma(double[], double)": _of_window(lambda values, alpha: _holt(values, alpha, 0)),
    "static double holt(double[], double, double)": _of_window(_holt),
    "static double holtWinters(double[], double, double, double, int, boolean)": _of_window(_holt_winters),
})  # fmt: skip
