"""How a score came about."""

import numpy as np
from msgspec import Struct


class Explanation(Struct):
    value: float
    description: str
    details: list["Explanation"] = []


def shown(value: float) -> float:
    """With the fewest digits that give the same float32."""
    return float(str(np.float32(value)))
