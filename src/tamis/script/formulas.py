"""The formulas that scripts share with the `function_score` query. They take single numbers or arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np

RANDOM_BITS = 24  # as many as a float32 holds

# From distances and a scale to scores that fall from 1, and are `decay` at that scale.
CURVES: dict[str, Callable[[Any, float, float], Any]] = {
    "gauss": lambda distances, scale, decay: np.exp(np.square(distances) * (np.log(decay) / scale**2)),
    "exp": lambda distances, scale, decay: np.exp(distances * (np.log(decay) / scale)),
    "linear": lambda distances, scale, decay: np.maximum(1 - distances * ((1 - decay) / scale), 0),
}


def random_fractions(keys: Any, seed: int) -> Any:
    """From 0 up to 1, by a hash of the seed and of each int64 key."""
    state = keys.view(np.uint64) + np.uint64(seed * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64's finaliser
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    return (state >> np.uint64(64 - RANDOM_BITS)) / float(1 << RANDOM_BITS)
