"""Finds values among uneven edges, which may differ from owner to owner."""

import numpy as np

from tamis.aggs.feed import Rows
from tamis.aggs.values.base import Flags, Values, double_codes
from tamis.native import F64, I64, entry_point


class Edges:
    """Bucket i belongs to `owners[i]` and starts at `starts[i]`. Both ascend, and no value lies before its owner's."""

    def __init__(self, owner_count: int, owners: I64, starts: F64) -> None:
        self._firsts, self._starts = owners.searchsorted(np.arange(owner_count + 1)), double_codes(starts)

    def placed(self, values: Values, batch: Rows) -> tuple[Rows, F64]:
        """Each value, with a row whose owner is its bucket. A script may give one to an owner that had none before."""
        has_buckets = np.diff(self._firsts) > 0
        rows, numbers = finite_values(values, batch if has_buckets.all() else batch.take(has_buckets[batch.owners]))
        codes = double_codes(numbers + 0.0)  # which leaves no -0.0
        return rows.with_owners(locate(self._starts, self._firsts, rows.owners, codes)), numbers

    def routed(self, values: Values, batch: Rows) -> list[Rows]:
        rows, _ = self.placed(values, batch)
        return [rows if values.is_complete else rows.take(_differs(rows.docs) | _differs(rows.owners))]


def finite_values(values: Values, batch: Rows) -> tuple[Rows, F64]:
    rows, numbers = values.doubles(batch)
    is_finite = np.isfinite(numbers)
    return (rows, numbers) if is_finite.all() else (rows.take(is_finite), numbers[is_finite])


def _differs(numbers: I64) -> Flags:
    differs: Flags = np.diff(numbers, prepend=-1) != 0
    return differs


def locate(starts: I64, firsts: I64, owners: I64, codes: I64) -> I64:
    """The last of its owner's `starts[firsts[owner] : firsts[owner + 1]]` that is not above each code."""
    places = np.empty(len(codes), np.int64)
    _locate(starts, firsts, owners, codes, places)
    return places


@entry_point
def _locate(starts: I64, firsts: I64, owners: I64, codes: I64, places: I64) -> None:
    for index in range(len(codes)):
        place = firsts[owners[index]]
        size = firsts[owners[index] + 1] - place
        while size > 1:
            half = size >> 1
            place += half * (starts[place + half] <= codes[index])
            size -= half
        places[index] = place
