"""HDR histograms: counts of values by their leading bits, so that each is known to some significant digits."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tamis.aggs.feed import Feed
from tamis.aggs.key_table import KeyTable
from tamis.aggs.tally import Tally, sorted_entries
from tamis.aggs.values.base import Values
from tamis.errors import IllegalArgumentError
from tamis.native import F64, I64

FRACTION_BITS = 52


class Histogram(NamedTuple):
    """Of one owner. It answers as HdrHistogram's DoubleHistogram does."""

    bins: I64
    counts: I64
    dropped_bits: int

    def quantiles(self, shares: F64) -> F64:
        if not len(self.bins):
            return np.full(len(shares), np.nan)
        ends = np.cumsum(self.counts)
        bins = self.bins[ends.searchsorted(np.ceil(np.nextafter(shares * 100, -1) * ends[-1] / 100))]
        [least] = self._starts(np.append(self.bins[self.bins > 0], 0)[:1])
        unit = math.ldexp(1, math.frexp(least)[1] - 1 - (FRACTION_BITS - self.dropped_bits))
        return np.where((shares > 0) & (bins > 0), self._starts(bins + 1) - unit, self._starts(bins))

    def ranks(self, wanted: F64) -> F64:
        ends = np.append(0, np.cumsum(self.counts))
        shares: F64 = ends[self.bins.searchsorted(wanted.view(np.int64) >> self.dropped_bits, "right")] / ends[-1]
        return shares

    def _starts(self, bins: I64) -> F64:
        return (bins << self.dropped_bits).view(np.float64)


def count_bins(feed: Feed, values: Values, digits: int) -> Tally:
    dropped_bits, extent = _dropped_bits(digits), values.extent
    if extent is not None and extent[0] <= extent[1]:
        extent = tuple(
            ((np.maximum(values.as_doubles(np.array(extent)), 0) + 0.0).view(np.int64) >> dropped_bits).tolist()
        )
    table = KeyTable(feed.context, feed.owner_count, extent)
    for batch in feed:
        rows, doubles = values.doubles(batch)
        if len(doubles) and not doubles.min() >= 0:
            raise IllegalArgumentError("Negative values are not supported by HDR aggregation")
        table.add(rows.owners, (doubles + 0.0).view(np.int64) >> dropped_bits)  # the sum turns -0.0 into 0.0
    return sorted_entries(table)


def histograms(found: Tally, owner_count: int, digits: int) -> list[Histogram]:
    starts = found.owners.searchsorted(np.arange(owner_count + 1)).tolist()
    return [Histogram(found.keys[a:b], found.counts[a:b], _dropped_bits(digits)) for a, b in pairwise(starts)]


def _dropped_bits(digits: int) -> int:
    return FRACTION_BITS - math.ceil(math.log2(10**digits))
