"""Values on a shard. They are handled as *codes*: int64 numbers in the values' order, which only that shard knows."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamis.aggs.rows import Rows
from tamis.aggs.values.shape import Kind, Shape
from tamis.mapping.fields import GeoPointField
from tamis.mapping.fields.base import MAX_INT64, MIN_INT64
from tamis.native import F64, I64, U64, Strings, entry_point, hash_bytes, string_at
from tamis.view.columns import ColumnValues

Flags = NDArray[np.bool_]
Extent = tuple[int, int]  # the least and the greatest; the first is greater if there is nothing
NOTHING: I64 = np.zeros(0, np.int64)
EMPTY_EXTENT = 0, -1
SAMPLED_TERMS = 64


class Dictionary(ABC):
    """Terms in byte order. A term's code is its place."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def terms(self, codes: I64) -> list[bytes]: ...

    def strings(self, codes: I64) -> Strings:
        return Strings.of(self.terms(codes))

    @cached_property
    def mean_size(self) -> int:
        """Of a sample of the terms."""
        sample = np.arange(0, len(self), len(self) // SAMPLED_TERMS + 1)
        return int(self.strings(sample).offsets[-1]) // max(len(sample), 1)

    def all_if_many(self, count: int) -> Strings | None:
        """All the terms, where that is quicker than picking so many out."""
        return None

    @abstractmethod
    def find(self, terms: list[bytes]) -> tuple[I64, Flags]:
        """How many terms come before each, and whether it is one of them."""

    @abstractmethod
    def hashes(self, codes: I64) -> I64: ...


class Values:
    """Has no values at all, as an unmapped field. Subclasses `read` some."""

    dictionary: Dictionary | None = None  # for terms
    extent: Extent | None = EMPTY_EXTENT  # no code lies outside; None if that cannot be known in advance
    is_complete = False  # every doc has exactly one value

    def __init__(self, shape: Shape) -> None:
        self.shape = shape

    def read(self, rows: Rows) -> tuple[I64 | None, I64]:
        """The row of each value, or None if each row has one, and the codes. Both ascend, the codes within a row."""
        return NOTHING, NOTHING

    def read_doubles(self, rows: Rows) -> tuple[I64 | None, F64]:
        places, codes = self.read(rows)
        return places, self.as_doubles(codes)

    def count_run(self, run: range) -> tuple[I64, I64] | None:
        """Codes and how many of these docs have each, if the index tells that sooner than `read` would."""
        return None

    def count_between(self, run: range, starts: I64) -> I64 | None:
        """The same for the codes from each of the ascending `starts` up to the next. No code is below the first."""
        return None

    def extremes(self, run: range) -> I64 | None:
        """The same for their least and greatest code."""
        return None

    def codes(self, rows: Rows) -> tuple[Rows, I64]:
        """A row for each value."""
        places, codes = self.read(rows)
        return rows if places is None else rows.take(places), codes

    def distinct(self, rows: Rows) -> tuple[Rows, I64]:
        """A row for each different value of a doc."""
        return distinct_rows(rows, *self.read(rows))

    def doubles(self, rows: Rows) -> tuple[Rows, F64]:
        places, doubles = self.read_doubles(rows)
        return rows if places is None else rows.take(places), doubles

    def column(self, rows: Rows) -> ColumnValues:
        places, codes = self.read(rows)
        every = np.arange(len(rows) + 1)
        return ColumnValues(every if places is None else places.searchsorted(every), codes, places is None)

    def as_doubles(self, codes: I64) -> F64:
        return self.keys(codes).astype(np.float64, copy=False)

    def places(self, codes: I64) -> tuple[F64, F64]:
        """The latitudes and longitudes of geo points."""
        return GeoPointField.as_places(codes)

    def keys(self, codes: I64) -> NDArray[Any]:
        if self.dictionary is not None:
            return np.fromiter(self.dictionary.terms(codes), object, len(codes))
        if self.shape.kind is Kind.DOUBLE:
            return flip_negative(codes).view(np.float64)
        return (codes ^ MIN_INT64).view(np.uint64) if self.shape.kind is Kind.UNSIGNED_LONG else codes

    def parts(self, codes: I64) -> list[tuple["Values", I64]]:
        """The values and codes of each source, where a key combines several."""
        return [(self, codes)]

    def codes_of(self, keys: NDArray[Any]) -> tuple[I64, Flags]:
        """The least code that is not below each key, and whether it is the key's. Other indices' keys may not fit."""
        if not len(keys):
            return NOTHING, np.zeros(0, np.bool_)
        if (self.dictionary is not None) != isinstance(keys[0], bytes):
            return np.zeros(len(keys), np.int64), np.zeros(len(keys), np.bool_)
        if self.dictionary is not None:
            return self.dictionary.find(keys.tolist())
        if self.shape.kind is Kind.DOUBLE:
            return double_codes(keys.astype(np.float64)), np.ones(len(keys), np.bool_)
        bias = -MIN_INT64 if self.shape.kind is Kind.UNSIGNED_LONG else 0
        if keys.dtype == np.int64 and not bias:
            return keys, np.ones(len(keys), np.bool_)
        whole = [int(-(-min(max(key, MIN_INT64 + bias), MAX_INT64 + bias) // 1)) for key in keys.tolist()]
        is_known = [number == key for number, key in zip(whole, keys.tolist(), strict=True)]
        return np.array([number - bias for number in whole], np.int64), np.array(is_known)


def distinct_rows(rows: Rows, places: I64 | None, codes: I64) -> tuple[Rows, I64]:
    """Takes what `Values.read` gives, or a rising function of its codes."""
    if places is None:
        return rows, codes
    is_repeat = (codes[1:] == codes[:-1]) & (places[1:] == places[:-1])
    if is_repeat.any():
        is_first = np.append(True, ~is_repeat)
        places, codes = places[is_first], codes[is_first]
    return rows.take(places), codes


def occurring(counts: I64 | None, least: int = 0) -> tuple[I64, I64] | None:
    """From a count for each code to what `Values.count_run` gives."""
    if counts is None:
        return None
    [places] = counts.nonzero()
    return places + least, counts[places]


def spans(starts: I64, counts: I64) -> I64:
    """`counts[i]` numbers from each `starts[i]` on."""
    if len(starts) == 1:
        return np.arange(starts.item(), starts.item() + counts.item())
    return np.arange(counts.sum()) + (starts - (np.cumsum(counts) - counts)).repeat(counts)


def tuples_of(columns: list[NDArray[Any]]) -> NDArray[Any]:
    return np.fromiter(zip(*(column.tolist() for column in columns), strict=True), object, len(columns[0]))


def flip_negative(bits: I64) -> I64:
    """Turns the bits of doubles into codes, and back."""
    return bits ^ (bits >> 63 & MAX_INT64)


def double_codes(doubles: F64) -> I64:
    return flip_negative(doubles.view(np.int64))


def hashes_of(terms: Strings) -> I64:
    hashes = np.empty(len(terms), np.uint64)
    _hash_terms(terms, hashes)
    return hashes.view(np.int64)


@entry_point
def _hash_terms(terms: Strings, hashes: U64) -> None:
    for index in range(len(hashes)):
        hashes[index] = hash_bytes(string_at(terms, index))
