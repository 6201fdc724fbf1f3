"""A t-digest for each owner: centroids that stand for few values at the ends of the distribution, and more between.

Few values are kept exactly. Many are first gathered in narrow bins, so that only those in crowded bins need sorting.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tamis.aggs.feed import Feed
from tamis.aggs.values.base import NOTHING, Values, double_codes
from tamis.native import F64, I64, Array, Struct, entry_point, inlined, kernel, reinterpret, signed, unsigned
from tamis.segment.columns import GREATEST, LEAST
from tamis.segment.sorting import Sorter, prepare_sorter, sort_by_key

EXACT_VALUES = 20  # times the compression, as in Elasticsearch
MOST_BINS = 1 << 11  # for each owner
VALUES_PER_BIN = 8
LEAST_BINS = 1 << 8  # fewer would all be crowded
SAMPLE_SIZE = 128
LEAST_PENDING = 1 << 17
BYTES_PER_CENTROID = 100


class Digest(NamedTuple):
    means: F64
    weights: F64
    compression: float

    def quantiles(self, shares: F64) -> F64:
        if not len(self.means):
            return np.full(len(shares), np.nan)
        ranks, values = self._points()
        quantiles: F64 = np.interp(shares * ranks[-1], ranks, values)
        return quantiles

    def ranks(self, wanted: F64) -> F64:
        """The share of the values below each; those that equal it count half."""
        if not len(self.means):
            return np.full(len(wanted), np.nan)
        (ranks, values), total = self._points(), self.weights.sum()
        before, after = values.searchsorted(wanted), values.searchsorted(wanted, "right")
        between = np.interp(wanted, values, ranks)
        equal = (ranks.take(before, mode="clip") + ranks[after - 1]) / 2
        shares = (np.where(before < after, equal, between) + 0.5) / total
        return np.where(after == 0, 0.0, np.where(before == len(values), 1.0, shares))

    def _points(self) -> tuple[F64, F64]:
        """Ranks from 0 and their values. A centroid that is too heavy to be a blend is one value throughout."""
        ends = np.cumsum(self.weights)
        middles, total = ends - (self.weights + 1) / 2, ends[-1]
        limits = _most_weight.function(middles + 0.5, total, self.compression)  # type: ignore[attr-defined]
        reach = np.where(self.weights > limits, (self.weights - 1) / 2, 0)
        return np.stack((middles - reach, middles + reach), 1).ravel(), self.means.repeat(2)


class Digests(NamedTuple):
    """By owner and then by mean."""

    owners: I64
    means: F64
    weights: F64
    compression: float

    def of_owners(self, owner_count: int) -> list[Digest]:
        starts = self.owners.searchsorted(np.arange(owner_count + 1)).tolist()
        return [Digest(self.means[a:b], self.weights[a:b], self.compression) for a, b in pairwise(starts)]


class Bin(Struct):
    count: float
    example: float  # the first of its values
    excess: float  # the sum of their differences from that one
    scatter: float  # the same without signs


def digest(feed: Feed, values: Values, compression: float) -> Digests:
    parts = [Digests(NOTHING, np.zeros(0), np.zeros(0), compression)]
    pending = 0
    for batch in feed:
        rows, doubles = values.doubles(batch)
        parts.append(_binned(feed.owner_count, rows.owners, doubles, compression))
        pending += len(parts[-1].means)
        if pending > max(len(parts[0].means), LEAST_PENDING):
            parts, pending = [_merged(feed, parts)], 0
    return _merged(feed, parts)


def _merged(feed: Feed, parts: list[Digests]) -> Digests:
    """The first part has been reserved for."""
    feed.reserve(sum(len(part.means) for part in parts[1:]) * BYTES_PER_CENTROID)
    merged = _compressed(parts, parts[0].compression)
    feed.context.release((sum(len(part.means) for part in parts) - len(merged.means)) * BYTES_PER_CENTROID)
    return merged


def merge_digests(parts: Sequence[Digests], compression: float) -> Digests:
    return parts[0] if len(parts) == 1 else _compressed(parts, compression)


def _compressed(parts: Iterable[Digests], compression: float) -> Digests:
    all_owners, all_means, all_weights, _ = zip(*parts, strict=True)
    owners, means, weights = np.concatenate(all_owners), np.concatenate(all_means), np.concatenate(all_weights)
    order = np.empty(len(owners), np.int64)
    _sort_centroids(Sorter(), owners, double_codes(means), order)
    owners, means, weights = owners.take(order), means.take(order), weights.take(order)
    count = _blend(owners, means, weights, compression)
    return Digests(owners[:count].copy(), means[:count].copy(), weights[:count].copy(), compression)


def _binned(owner_count: int, owners: I64, values: F64, compression: float) -> Digests:
    """In no order. The bins are even in the values' codes, so each spans a fixed share of its values' size."""
    bin_count = min(len(values) // (owner_count * VALUES_PER_BIN), MOST_BINS)
    if bin_count < LEAST_BINS:
        return Digests(owners, values, np.ones(len(values)), compression)
    sample = values[:: len(values) // SAMPLE_SIZE]
    least, greatest = sample.min(), sample.max()
    if least == 0 < greatest:  # zero's code is far from all others
        least = sample[sample > 0].min()
    low, high = double_codes(np.array([least, greatest])).tolist()
    margin = (high - low) // 4
    low, shift = max(low - margin, LEAST), ((high - low + 2 * margin) // bin_count).bit_length()
    found = Digests(np.empty_like(owners), np.empty_like(values), np.empty_like(values), compression)
    count = _bin_values(Bin.array(owner_count * bin_count), bin_count, low, shift, owners, values, *found)
    return Digests(found.owners[:count].copy(), found.means[:count].copy(), found.weights[:count].copy(), compression)


@inlined
def _most_weight(rank: float, total: float, compression: float) -> float:
    """Of a centroid whose middle has that many of the values before it."""
    return (total > EXACT_VALUES * compression) * 2 * rank * (total - rank) / (total * compression)


@inlined
def _bin_of(bits: int, low: int, shift: int, bin_count: int) -> int:
    code = bits ^ (bits >> 63 & GREATEST)
    return signed(min((unsigned(max(code, low)) - unsigned(low)) >> unsigned(shift), unsigned(bin_count - 1)))


@entry_point
def _bin_values(
    bins: Array[Bin],
    bin_count: int,
    low: int,
    shift: int,
    owners: I64,
    values: F64,
    found_owners: I64,
    means: F64,
    weights: F64,
    compression: float,
) -> int:
    """Makes a centroid of each bin, or of each of its values if it is crowded. Returns how many they are."""
    bits, count = reinterpret(values, np.int64), 0
    for index in range(len(values)):
        own, value = bins[owners[index] * bin_count + _bin_of(bits[index], low, shift, bin_count)], values[index]
        own.example = own.example if own.count else value
        own.count += 1
        own.excess += value - own.example
        own.scatter += abs(value - own.example)
    for owner in range(len(bins) // bin_count):
        own_bins, total, before = bins[owner * bin_count : (owner + 1) * bin_count], 0.0, 0.0
        for place in range(bin_count):
            total += own_bins[place].count
        for place in range(bin_count):
            own = own_bins[place]
            size = own.count
            if size and (not own.scatter or size <= _most_weight(before + size / 2, total, compression)):
                found_owners[count], means[count], weights[count] = owner, own.example + own.excess / size, size
                count += 1
                own.count = 0
            before += size
    for index in range(len(values)):
        if bins[owners[index] * bin_count + _bin_of(bits[index], low, shift, bin_count)].count:
            found_owners[count], means[count], weights[count] = owners[index], values[index], 1
            count += 1
    return count


@entry_point
def _sort_centroids(sorter: Sorter, owners: I64, codes: I64, order: I64) -> None:
    prepare_sorter(sorter, len(order))
    for index in range(len(order)):
        sorter.keys[index], sorter.items[index] = codes[index] ^ LEAST, index
    sort_by_key(sorter, 0, len(order))
    for index in range(len(order)):
        sorter.keys[index] = owners[sorter.items[index]]
    sort_by_key(sorter, 0, len(order))
    for index in range(len(order)):
        order[index] = sorter.items[index]


@kernel
def _blend_one(means: F64, weights: F64, start: int, end: int, count: int, compression: float) -> int:
    """Moves one owner's centroids down to `count`, blending neighbours. Returns the new count."""
    total = before = 0.0
    for index in range(start, end):
        total += weights[index]
    first = count
    while start < end:
        mean = means[start]
        weight = 0.0
        while start < end and (not weight or means[start] == mean):
            weight += weights[start]
            start += 1
        blended = weights[count - 1] + weight if count > first else np.inf
        is_inner = count > first + 1 and start < end  # the least and the greatest value stay as they are
        if is_inner and blended <= _most_weight(before + weight - blended / 2, total, compression):
            means[count - 1] += (mean - means[count - 1]) * weight / blended
            weights[count - 1] = blended
        else:
            means[count], weights[count] = mean, weight
            count += 1
        before += weight
    return count


@entry_point
def _blend(owners: I64, means: F64, weights: F64, compression: float) -> int:
    start = count = 0
    while start < len(owners):
        owner, end, first = owners[start], start, count
        while end < len(owners) and owners[end] == owner:
            end += 1
        count = _blend_one(means, weights, start, end, count, compression)
        for index in range(first, count):
            owners[index] = owner
        start = end
    return count
