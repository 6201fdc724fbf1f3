"""Buckets by key: counting the rows of each (owner, key) pair, merging the shards' counts, and routing."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.feed import Feed, Rows
from tamis.aggs.key_table import KeyTable, add_to_cells
from tamis.aggs.rows import in_first_bucket
from tamis.aggs.streams import NO_ROWS, Stream
from tamis.aggs.values.base import Extent, Flags, Values, double_codes, flip_negative
from tamis.aggs.values.shape import MIXED_TYPES
from tamis.errors import IllegalArgumentError
from tamis.mapping.fields.base import MAX_INT64
from tamis.native import I64, entry_point, inlined, kernel

ROWS_PER_LOT = 1 << 13  # a low guess, to choose a table by

Keyed = Stream[tuple[Rows, I64]]  # batches, with a code for each row; a (doc, owner) pair has no code twice


class Tally(NamedTuple):
    """Unless it is said otherwise, no pair comes twice, and they are sorted by owner and then by key."""

    owners: I64
    keys: NDArray[Any]  # codes, or what all shards know them as
    counts: I64

    def take(self, places: I64 | Flags) -> "Tally":
        return Tally(self.owners[places], self.keys[places], self.counts[places])

    def sorted(self) -> "Tally":
        return self.take(np.lexsort((self.keys, self.owners)))


def tally(feed: Feed, keyed: Keyed, extent: Extent | None = None) -> Tally:
    """It is faster if the codes are known to lie in a narrow extent."""
    return sorted_entries(counted(feed, keyed, extent))


def sorted_entries(table: KeyTable) -> Tally:
    return Tally(*table.entries()) if table.is_sorted else Tally(*table.entries()).sorted()


def counted(feed: Feed, keyed: Keyed, extent: Extent | None) -> KeyTable:
    def count(batches: Iterator[tuple[Rows, I64]]) -> KeyTable:
        table = KeyTable(feed.context, feed.owner_count, extent)
        for rows, codes in batches:
            table.add(rows.owners, codes, feed.weights(rows))
        return table

    return reduce(KeyTable.absorb, feed.shared(count, keyed))


def counted_values(feed: Feed, values: Values) -> KeyTable:
    """The docs that have each."""
    runs, rest = feed.runs_apart(values.count_run)
    table = counted(feed, rest.map(values.distinct), values.extent)
    for codes, counts in runs:
        table.add(in_first_bucket(len(codes)), codes, counts)
    return table


def route_by_key(
    feed: Feed, keyed: Keyed, owners: I64, codes: I64, is_known: Flags | None = None, extent: Extent | None = None
) -> Stream[Rows]:
    """Bucket i takes the rows of `owners[i]` that have `codes[i]`, unless that is not known on this shard."""
    is_wanted = np.ones(len(codes), np.bool_) if is_known is None else is_known
    if extent is not None:
        is_wanted = is_wanted & (codes >= extent[0]) & (codes <= extent[1])
    [wanted] = is_wanted.nonzero()
    if not len(wanted):
        return NO_ROWS
    table = KeyTable(feed.context, feed.owner_count, extent)
    table.expect(keyed.lot_count * ROWS_PER_LOT)
    table.add(owners[wanted], codes[wanted], wanted + 1)

    def routed(batch: tuple[Rows, I64]) -> Rows:
        rows, own_codes = batch
        places, buckets = table.look_up(rows.owners, own_codes)
        return rows.with_owners(buckets) if places is None else rows.take(places, buckets)

    return keyed.map(routed)


def route_by_values(feed: Feed, values: Values, owners: I64, keys: NDArray[Any]) -> Stream[Rows]:
    return route_by_key(feed, feed.map(values.distinct), owners, *values.codes_of(keys), values.extent)


def empty_pairs(owner_count: int, keys: NDArray[Any]) -> Tally:
    """Each of the keys for each owner, with no documents."""
    owners = np.arange(owner_count).repeat(len(keys))
    return Tally(owners, np.tile(keys, owner_count), np.zeros_like(owners))


def sums_by_owner(found: Tally, owner_count: int) -> I64:
    sums = np.zeros(owner_count, np.int64)
    add_to_cells(sums, 0, owner_count, found.owners, found.owners, found.counts)
    return sums


def without_repeats(rows: Rows, codes: I64) -> tuple[Rows, I64]:
    """For the values of a doc that have become equal codes, next to each other or not."""
    is_same_row = (rows.docs[1:] == rows.docs[:-1]) & (rows.owners[1:] == rows.owners[:-1])
    if not is_same_row.any():
        return rows, codes
    order = np.lexsort((codes, np.cumsum(np.append(False, ~is_same_row))))
    firsts = order[np.append(True, ~is_same_row | (codes[order[1:]] != codes[order[:-1]]))]
    return rows.take(firsts), codes[firsts]


def merge_tallies(tallies: Sequence[Tally]) -> Tally:
    return tallies[0] if len(tallies) == 1 else merged_with_places(tallies)[0]


def merged_with_places(tallies: Sequence[Tally]) -> tuple[Tally, I64]:
    """Also where each of the entries, one tally after the other, has gone. They may be unsorted and repeat pairs."""
    owners, counts = np.concatenate([each.owners for each in tallies]), np.concatenate([t.counts for t in tallies])
    keys, ranks = ranked(joined_keys([each.keys for each in tallies]))
    merged, places = summed_pairs(Tally(owners, ranks, counts), len(keys))
    return merged._replace(keys=keys[merged.keys]), places


def summed_pairs(entries: Tally, key_count: int) -> tuple[Tally, I64]:
    """The same for entries whose keys are numbers below `key_count`."""
    if entries.owners.any():
        pairs, places = np.unique(entries.owners * key_count + entries.keys, return_inverse=True)
        owners, keys = np.divmod(pairs, key_count)
    else:
        is_used = np.zeros(key_count, np.bool_)
        is_used[entries.keys] = True
        keys = np.flatnonzero(is_used)
        places = entries.keys if len(keys) == key_count else (np.cumsum(is_used) - 1).take(entries.keys)
        owners = np.zeros(len(keys), np.int64)
    sums = np.zeros(len(keys), np.int64)
    np.add.at(sums, places, entries.counts)
    return Tally(owners, keys, sums), places


def joined_keys(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Integers become doubles only beside doubles."""
    parts = [keys for keys in parts if len(keys)] or parts[:1]
    if len({_are_terms(keys[0]) for keys in parts if len(keys)}) > 1:
        raise IllegalArgumentError(MIXED_TYPES)
    kinds = {keys.dtype.kind for keys in parts}
    return np.concatenate(parts, dtype=object if kinds == {"i", "u"} else None)


def _are_terms(key: Any) -> tuple[bool, ...]:
    return tuple(isinstance(part, bytes) for part in (key if isinstance(key, tuple) else [key]))


def ranked(keys: NDArray[Any]) -> tuple[NDArray[Any], I64]:
    """The different keys in order, and each key's place among them."""
    if keys.dtype == np.float64:  # by their codes, which tell -0.0 from 0.0
        codes, ranks = np.unique(double_codes(keys), return_inverse=True)
        return flip_negative(codes).view(np.float64), ranks
    if keys.dtype != object:
        return np.unique(keys, return_inverse=True)
    listed = keys.tolist()
    places = {key: place for place, key in enumerate(sorted(dict.fromkeys(listed)))}
    return np.fromiter(places, object, len(places)), np.fromiter(map(places.__getitem__, listed), np.int64, len(listed))


def first_of_each(owners: I64, size: int) -> Flags:
    """Which of the ascending owners are among the first `size` that are equal."""
    is_among_first = np.ones(len(owners), np.bool_)
    if size < len(owners):
        is_among_first[size:] = owners[size:] != owners[: len(owners) - size]
    return is_among_first


def best_of_each(owner_count: int, owners: I64, scores: I64, codes: I64, size: int) -> I64:
    """The places of each owner's `size` highest scores, in no order. Of those that tie, the least code is best."""
    if len(owners) <= size:
        return np.arange(len(owners))
    best, ends = np.empty(min(len(owners), owner_count * size), np.int64), np.zeros(2 * owner_count + 1, np.int64)
    return best[: _keep_best(owners, scores, codes, size, ends[owner_count:], ends[:owner_count], best)]


def contenders(owner_count: int, owners: I64, scores: I64, size: int) -> I64:
    """The ascending places of each owner's `size` highest scores, and of all that tie with those."""
    best, floors = best_of_each(owner_count, owners, scores, owners, size), np.full(owner_count, MAX_INT64)
    np.minimum.at(floors, owners[best], scores[best])
    return np.flatnonzero(scores >= floors.take(owners))


@inlined
def _is_worse(scores: I64, codes: I64, first: int, second: int) -> bool:
    if scores[first] != scores[second]:
        return bool(scores[first] < scores[second])
    return bool(codes[first] > codes[second])


@kernel
def _replace_worst(scores: I64, codes: I64, heap: I64, entry: int) -> None:
    place = 0
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and _is_worse(scores, codes, heap[child + 1], heap[child]):
            child += 1
        if not _is_worse(scores, codes, heap[child], entry):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = entry


@entry_point
def _keep_best(owners: I64, scores: I64, codes: I64, size: int, starts: I64, sizes: I64, best: I64) -> int:
    """Each owner's part of `best` is a heap with the worst on top. Returns how long they are together."""
    starts[1] = len(owners) if len(sizes) == 1 else 0
    for owner in owners[: len(owners) - starts[1]]:
        starts[owner + 1] += 1
    for owner in range(len(sizes)):
        starts[owner + 1] = starts[owner] + min(starts[owner + 1], size)
    for entry in range(len(owners)):
        owner = owners[entry]
        heap, place = best[starts[owner] : starts[owner + 1]], sizes[owner]
        if place < len(heap):
            sizes[owner] += 1
            while place and _is_worse(scores, codes, entry, heap[(place - 1) // 2]):
                heap[place] = heap[(place - 1) // 2]
                place = (place - 1) // 2
            heap[place] = entry
        elif _is_worse(scores, codes, heap[0], entry):
            _replace_worst(scores, codes, heap, entry)
    return int(starts[len(sizes)])
