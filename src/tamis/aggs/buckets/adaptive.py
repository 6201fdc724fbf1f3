"""Routes rows to buckets whose edges differ from owner to owner, since they were fitted to each one's values."""

from collections.abc import Iterator

import numpy as np

from tamis.aggs.feed import Feed, Rows
from tamis.aggs.values.base import Values, distinct_rows
from tamis.native import F64, I64


class Edges:
    """Bucket i belongs to `owners[i]` and starts at `starts[i]`. Both ascend, and no value lies before its owner's."""

    def __init__(self, owners: I64, starts: F64) -> None:
        self._distinct, ranks = np.unique(starts, return_inverse=True)
        self._keys = owners * len(self._distinct) + ranks

    def buckets(self, owners: I64, numbers: F64) -> I64:
        ranks = self._distinct.searchsorted(numbers, "right") - 1
        return self._keys.searchsorted(owners * len(self._distinct) + ranks, "right") - 1

    def route(self, feed: Feed, values: Values) -> Iterator[Rows]:
        for batch in feed:
            places, codes = values.read(batch)
            owners = batch.owners if places is None else batch.owners[places]
            rows, buckets = distinct_rows(batch, places, self.buckets(owners, values.as_doubles(codes)))
            yield rows.with_owners(buckets)
