"""All the terms of all shards, for the choices that no shard can narrow down.

There may be millions, so they travel packed, and the coordinator works on their *ranks*: their places in key order.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.tally import Tally, joined_keys, ranked, summed_pairs
from tamis.aggs.values.base import NOTHING, Flags, Values, spans
from tamis.native import I64, PADDING, Bytes, Strings, compare_bytes, entry_point, string_at

BYTES_PER_LISTED = 80  # besides its text, on a shard and on the coordinator


class Listing(NamedTuple):
    """One shard's. Its keys may be more than its entries need."""

    entries: Tally  # in no order; each key is a place among `keys`
    keys: NDArray[Any]  # or the text of ascending terms, if there are...
    offsets: I64
    codes: I64  # of the keys, unless those are their places

    @staticmethod
    def of(values: Values, found: Tally) -> "Listing":
        dictionary = values.dictionary
        if dictionary is not None and (terms := dictionary.all_if_many(len(found.keys))):
            return Listing(found, terms.data, terms.offsets, NOTHING)
        codes, places = np.unique(found.keys, return_inverse=True)
        if dictionary is None:
            return Listing(found._replace(keys=places), values.keys(codes), NOTHING, codes)
        terms = dictionary.strings(codes)
        return Listing(found._replace(keys=places), terms.data, terms.offsets, codes)

    @property
    def key_count(self) -> int:
        return len(self.offsets) - 1 if len(self.offsets) else len(self.keys)

    def unpacked(self) -> NDArray[Any]:
        return _unpacked(self.keys, self.offsets) if len(self.offsets) else self.keys


class Census:
    def __init__(self, listings: Sequence[Listing], owner_count: int, unmatched: Sequence[Listing] = ()) -> None:
        """Every owner gets the terms of `unmatched` too, with no documents."""
        self._listings, every = listings, [*listings, *unmatched]
        self._terms: Strings | None = None
        if all(len(each.offsets) or not each.key_count for each in every):
            self._terms, self._keys, ranks = _merged_terms(every)
        else:
            self._keys, ranks = ranked(joined_keys([each.unpacked() for each in every]))
        self._ranks = np.split(ranks, np.cumsum([each.key_count for each in every]))
        parts = [self._by_rank(place, each) for place, each in enumerate(every)]
        if unmatched:
            known = np.unique(np.concatenate([part.keys for part in parts[len(listings) :]]))
            owners = np.arange(owner_count).repeat(len(known))
            parts[len(listings) :] = [Tally(owners, np.tile(known, owner_count), owners * 0)]
        self.found = summed_pairs(Tally(*map(np.concatenate, zip(*parts, strict=True))), len(self._keys))[0]

    def keys(self, ranks: I64) -> NDArray[Any]:
        if self._terms is None:
            return self._keys.take(ranks)
        places, offsets = self._keys.take(ranks), self._terms.offsets
        lengths = offsets.take(places + 1) - offsets.take(places)
        return _unpacked(self._terms.data.take(spans(offsets.take(places), lengths)), np.append(0, np.cumsum(lengths)))

    def with_keys(self, chosen: Tally) -> Tally:
        return chosen._replace(keys=self.keys(chosen.keys))

    def codes_by_shard(self, ranks: I64) -> list[tuple[I64, Flags]]:
        """As `Values.codes_of` would give them there, for the keys that each has listed."""
        by_shard = []
        for listing, own in zip(self._listings, self._ranks, strict=False):
            codes, is_known = np.zeros(len(self._keys), np.int64), np.zeros(len(self._keys), np.bool_)
            codes[own], is_known[own] = listing.codes if len(listing.codes) else np.arange(len(own)), True
            by_shard.append((codes.take(ranks), is_known.take(ranks)))
        return by_shard

    def _by_rank(self, place: int, listing: Listing) -> Tally:
        return listing.entries._replace(keys=self._ranks[place].take(listing.entries.keys))


def _unpacked(text: Bytes, offsets: I64) -> NDArray[Any]:
    return np.fromiter(Strings(text, offsets).to_list(), object, len(offsets) - 1)


def _merged_terms(listings: Sequence[Listing]) -> tuple[Strings, I64, I64]:
    """Their terms one after the other, a place among those for each rank, and the rank of each."""
    texts, ends, runs = [], [np.zeros(1, np.int64)], []
    size = count = 0
    for each in listings:
        if each.key_count:
            texts.append(each.keys[: each.offsets[-1]])
            ends.append(each.offsets[1:] + size)
            runs.append(np.arange(count, count + each.key_count))
            size, count = size + len(texts[-1]), count + each.key_count
    terms, equals = (
        Strings(np.concatenate([*texts, np.zeros(PADDING, np.uint8)]), np.concatenate(ends)),
        np.arange(count),
    )
    merges = []
    while len(runs) > 1:
        left, right, *runs = runs
        merged = np.empty(len(left) + len(right), np.int64)
        runs.append(merged[: _merge(terms, left, right, merged, equals)])
        merges.append(right)
    firsts, ranks = runs[0] if runs else NOTHING, np.zeros(count, np.int64)
    ranks[firsts] = np.arange(len(firsts))
    for right in reversed(merges):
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
