"""What NumPy does slowly."""

import numpy as np

from tamis.native import I64


def sorted_distinct(numbers: I64) -> I64:
    """As `np.unique`, which hashes where it is asked for nothing more, and then takes many times as long."""
    ascending = np.sort(numbers)
    is_first = np.ones(len(ascending), np.bool_)
    np.not_equal(ascending[1:], ascending[:-1], out=is_first[1:])
    return ascending[is_first]
