"""Finds values among uneven edges, which may differ from owner to owner."""

from collections.abc import Iterator

import numpy as np

from tamis.aggs.feed import Feed, Rows
from tamis.aggs.values.base import Values, distinct_rows, double_codes
from tamis.native import F64, I64, entry_point


class Edges:
    """Bucket i belongs to `owners[i]` and starts at `starts[i]`. Both ascend, and no value lies before its owner's."""

    def __init__(self, owner_count: int, owners: I64, starts: F64) -> None:
        self._firsts, self._starts = owners.searchsorted(np.arange(owner_count + 1)), double_codes(starts)

    def buckets(self, owners: I64, numbers: F64) -> I64:
        return locate(self._starts, self._firsts, owners, double_codes(numbers + 0.0))  # which leaves no -0.0

    def route(self, feed: Feed, values: Values) -> Iterator[Rows]:
        for batch in feed:
            places, codes = values.read(batch)
            owners = batch.owners if places is None else batch.owners[places]
            rows, buckets = distinct_rows(batch, places, self.buckets(owners, values.as_doubles(codes)))
            yield rows.with_owners(buckets)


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
