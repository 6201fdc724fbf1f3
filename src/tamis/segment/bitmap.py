"""Sets of rows, as arrays of 64-bit words: row r is bit r % 64 of word r // 64."""

import numpy as np
from numpy.typing import NDArray

from tamis.native import I32, U64, UInt64, brief_entry_point, inlined, kernel, popcount, unsigned

WORD_ROWS = 64
WORD_SHIFT = 6


def empty_bitmap(row_count: int) -> U64:
    return np.zeros(-(-row_count // WORD_ROWS), np.uint64)


def bitmap_of(flags: NDArray[np.bool_]) -> U64:
    words = empty_bitmap(len(flags))
    packed = np.packbits(flags, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def flags_of(bitmap: U64, row_count: int) -> NDArray[np.bool_]:
    return np.unpackbits(bitmap.view(np.uint8), count=row_count, bitorder="little").view(np.bool_)


def cardinality(bitmap: U64) -> int:
    return int(np.bitwise_count(bitmap).sum())


@inlined
def words_for(row_count: int) -> int:
    return (row_count + WORD_ROWS - 1) >> WORD_SHIFT


@inlined
def bit_of(row: int) -> UInt64:
    return unsigned(1) << unsigned(row & (WORD_ROWS - 1))


@inlined
def set_bit(bitmap: U64, row: int) -> None:
    bitmap[row >> WORD_SHIFT] |= bit_of(row)


@inlined
def has_bit(bitmap: U64, row: int) -> bool:
    return bool(bitmap[row >> WORD_SHIFT] & bit_of(row))


@inlined
def without_lowest_bit(word: UInt64) -> UInt64:
    return word & (word - unsigned(1))


@kernel
def count_bits(bitmap: U64) -> int:
    count = 0
    for word in bitmap:
        count += popcount(word)
    return count


@brief_entry_point
def set_bits(bitmap: U64, rows: I32) -> int:
    """Returns how many are set then."""
    for row in rows:
        set_bit(bitmap, row)
    return count_bits(bitmap)
