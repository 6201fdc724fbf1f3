"""All the terms of all shards, for the choices that no shard can narrow down.

There may be millions, so they travel packed, and the coordinator works on their *ranks*: their places in key order.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.tally import Tally, empty_pairs, joined_keys, ranked, summed_pairs
from tamis.aggs.values.base import NOTHING, Flags, Values, spans, tuples_of
from tamis.native import I64, PADDING, Bytes, Strings, compare_bytes, entry_point, string_at
from tamis.view.arrays import sorted_distinct

BYTES_PER_LISTED = 80  # besides its text, on a shard and on the coordinator


class KeyList(NamedTuple):
    """One source's keys on one shard. They may be more than the entries need."""

    keys: NDArray[Any]  # or the text of ascending terms, if there are...
    offsets: I64
    places: I64  # of each entry's key

    @staticmethod
    def of(values: Values, codes: I64) -> "KeyList":
        dictionary = values.dictionary
        if dictionary is not None and (terms := dictionary.all_if_many(len(codes))):
            return KeyList(terms.data, terms.offsets, codes)
        used, places = np.unique(codes, return_inverse=True)
        if dictionary is None:
            return KeyList(values.keys(used), NOTHING, places)
        terms = dictionary.strings(used)
        return KeyList(terms.data, terms.offsets, places)

    @property
    def key_count(self) -> int:
        return len(self.offsets) - 1 if len(self.offsets) else len(self.keys)

    def unpacked(self) -> NDArray[Any]:
        return _unpacked(self.keys, self.offsets) if len(self.offsets) else self.keys


class Listing(NamedTuple):
    """One shard's."""

    entries: Tally  # of codes, in no order
    parts: list[KeyList]

    @staticmethod
    def of(values: Values, found: Tally) -> "Listing":
        return Listing(found, [KeyList.of(*part) for part in values.parts(found.keys)])


class _RankedPart:
    """One source's keys on all shards."""

    def __init__(self, lists: Sequence[KeyList]) -> None:
        self._terms: Strings | None = None
        if all(len(each.offsets) or not each.key_count for each in lists):
            self._terms, self._keys, ranks = _merged_terms(lists)
        else:
            self._keys, ranks = ranked(joined_keys([each.unpacked() for each in lists]))
        firsts = accumulate((each.key_count for each in lists), initial=0)
        self.count = len(self._keys)
        self.ranks = np.concatenate([ranks[at:].take(each.places) for at, each in zip(firsts, lists, strict=False)])

    def keys(self, ranks: I64) -> NDArray[Any]:
        if self._terms is None:
            return self._keys.take(ranks)
        places, offsets = self._keys.take(ranks), self._terms.offsets
        lengths = offsets.take(places + 1) - offsets.take(places)
        return _unpacked(self._terms.data.take(spans(offsets.take(places), lengths)), np.append(0, np.cumsum(lengths)))


class Census:
    def __init__(self, listings: Sequence[Listing], owner_count: int, unmatched: Sequence[Listing] = ()) -> None:
        """Every owner gets the terms of `unmatched` too, with no documents."""
        self._listings = listings
        parts = zip(*(each.parts for each in (*listings, *unmatched)), strict=True)
        first, *others = self._parts = [_RankedPart(lists) for lists in parts]
        self._ranks, self._count = first.ranks, first.count  # of the entries, one listing after the other
        for part in others:
            pairs, self._ranks = np.unique(self._ranks * part.count + part.ranks, return_inverse=True)
            self._count = len(pairs)
        owners = np.concatenate([each.entries.owners for each in listings])
        counts = np.concatenate([each.entries.counts for each in listings])
        entries = Tally(owners, self._ranks[: len(owners)], counts)
        if unmatched:
            empty = empty_pairs(owner_count, sorted_distinct(self._ranks[len(owners) :]))
            entries = Tally(*map(np.concatenate, zip(entries, empty, strict=True)))
        self.found = summed_pairs(entries, self._count)[0]

    def keys(self, ranks: I64) -> NDArray[Any]:
        if len(self._parts) == 1:
            return self._parts[0].keys(ranks)
        examples = np.empty(self._count, np.int64)
        examples[self._ranks] = np.arange(len(self._ranks))
        return tuples_of([part.keys(part.ranks.take(examples.take(ranks))) for part in self._parts])

    def with_keys(self, chosen: Tally) -> Tally:
        return chosen._replace(keys=self.keys(chosen.keys))

    def codes_by_shard(self, ranks: I64) -> Iterator[tuple[I64, Flags]]:
        """As `Values.codes_of` would give them there, for the keys that each has listed."""
        first = 0
        for entries, _ in self._listings:
            own, first = self._ranks[first : first + len(entries.keys)], first + len(entries.keys)
            codes, is_known = np.zeros(self._count, np.int64), np.zeros(self._count, np.bool_)
            codes[own], is_known[own] = entries.keys, True
            yield codes.take(ranks), is_known.take(ranks)


def _unpacked(text: Bytes, offsets: I64) -> NDArray[Any]:
    return np.fromiter(Strings(text, offsets).to_list(), object, len(offsets) - 1)


def _merged_terms(lists: Sequence[KeyList]) -> tuple[Strings, I64, I64]:
    """Their terms one after the other, a place among those for each rank, and the rank of each."""
    texts, ends, runs = [], [np.zeros(1, np.int64)], []
    size = count = 0
    for each in lists:
        if each.key_count:
            texts.append(each.keys[: each.offsets[-1]])
            ends.append(each.offsets[1:] + size)
            runs.append(np.arange(count, count + each.key_count))
            size, count = size + len(texts[-1]), count + each.key_count
    terms = Strings(np.concatenate([*texts, np.zeros(PADDING, np.uint8)]), np.concatenate(ends))
    equals, merged_away = np.arange(count), []
    while len(runs) > 1:
        left, right, *runs = runs
        merged = np.empty(len(left) + len(right), np.int64)
        runs.append(merged[: _merge(terms, left, right, merged, equals)])
        merged_away.append(right)
    firsts, ranks = runs[0] if runs else NOTHING, np.zeros(count, np.int64)
    ranks[firsts] = np.arange(len(firsts))
    for right in reversed(merged_away):
        ranks[right] = ranks.take(equals.take(right))
    return terms, firsts, ranks


@entry_point
def _merge(terms: Strings, left: I64, right: I64, merged: I64, equals: I64) -> int:
    """Of places of ascending terms. A term that both have keeps its left place, which `equals` notes at its right."""
    count = on_left = on_right = 0
    while on_left < len(left) or on_right < len(right):
        if on_left == len(left) or on_right == len(right):
            order = 1 if on_left == len(left) else -1
        else:
            order = compare_bytes(string_at(terms, left[on_left]), string_at(terms, right[on_right]))
        merged[count] = left[on_left] if order <= 0 else right[on_right]
        if order == 0:
            equals[right[on_right]] = left[on_left]
        count, on_left, on_right = count + 1, on_left + (order <= 0), on_right + (order >= 0)
    return count
