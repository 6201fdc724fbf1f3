"""How one run of a script serves a batch of documents.

A number or a boolean that differs among the documents is a *column*: a NumPy array, on which the operators work as
they do on NumPy's scalars. Everything else, such as a branch or a method of String, needs one value. It asks for it
with `settle`, which abandons the run if the documents disagree; the script then runs anew on each group that agrees.
So there is one interpreter, and a document at a time is merely the smallest group.

Columns live in variables and operands only: whatever goes into a collection is settled first.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = NDArray[Any]


class Divergence(Exception):
    """Documents with different `keys` must part ways. With no keys, each has to go alone."""

    def __init__(self, keys: Column | None = None) -> None:
        self.keys = keys


class Compound:
    """A value, such as a date, that may have columns inside."""

    __slots__ = ()

    def settled(self) -> Any:
        raise NotImplementedError


def settle(value: Any) -> Any:
    """The one value that all the documents share."""
    if type(value) is np.ndarray:
        keys = value.view(f"i{value.itemsize}") if value.dtype.kind == "f" else value  # NaN agrees with itself
        if (keys != keys[0]).any():
            raise Divergence(keys)
        return plain(value[0])
    return value.settled() if isinstance(value, Compound) else value


def plain(value: Any) -> Any:
    """A script's booleans are Python's, where they are not columns."""
    return bool(value) if type(value) is np.bool_ else value


def whole(number: Any) -> Any:
    """A column as it is, and a single integer as Python's."""
    return number if type(number) is np.ndarray else int(number)


def each_distinct(function: Callable[[int], int], numbers: Any) -> Any:
    """Lifts a function of one integer to a column of them."""
    if type(numbers) is not np.ndarray:
        return function(int(numbers))
    least, greatest = int(numbers.min()), int(numbers.max())
    if greatest - least < len(numbers) // 16:
        return np.array([function(number) for number in range(least, greatest + 1)])[numbers - least]
    distinct, places = np.unique(numbers, return_inverse=True)
    return np.array([function(number) for number in distinct.tolist()])[places]
