"""Byte strings as kernels see them."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from tamis.native.annotations import I64, Bytes, UInt64
from tamis.native.compiler import inlined, kernel
from tamis.native.intrinsics import byte_swap, load_u64, unsigned
from tamis.native.structs import Struct

PADDING = 8  # readable bytes that must follow any string, since kernels read a word at a time

_MIXER = 0x9E3779B97F4A7C15  # above int64's range, so Numba takes it for a uint64


class Strings(Struct):
    """Byte strings in one buffer: string i is `data[offsets[i] : offsets[i + 1]]`, and `PADDING` follows the last."""

    data: Bytes
    offsets: I64

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        offsets = np.fromiter(accumulate(map(len, strings), initial=0), np.int64, len(strings) + 1)
        return cls(np.frombuffer(b"".join([*strings, bytes(PADDING)]), np.uint8), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def to_list(self) -> list[bytes]:
        first = self.offsets[0]
        data = self.data[first : self.offsets[-1]].tobytes()
        return [data[start:end] for start, end in pairwise((self.offsets - first).tolist())]


@inlined
def string_at(strings: Strings, index: int) -> Bytes:
    return strings.data[strings.offsets[index] : strings.offsets[index + 1]]


@inlined
def load_prefix(string: Bytes) -> UInt64:
    """The first eight bytes, little-endian, with zeros past the string's end."""
    word = load_u64(string, 0)
    return word if len(string) >= 8 else word & ((unsigned(1) << unsigned(8 * len(string))) - unsigned(1))


@inlined
def hash_bytes(string: Bytes) -> UInt64:
    """Well mixed in all 64 bits. Segments store filters made with it, so it is part of the file format."""
    state = unsigned(len(string)) * _MIXER
    for offset in range(0, len(string), 8):
        state = (state ^ load_prefix(string[offset:])) * _MIXER
        state ^= state >> unsigned(32)
    state *= _MIXER
    return state ^ (state >> unsigned(29))


@kernel
def compare_bytes(left: Bytes, right: Bytes) -> int:
    """Negative, zero or positive as `left` sorts before, with or after `right`."""
    for offset in range(0, min(len(left), len(right)), 8):
        left_word, right_word = byte_swap(load_prefix(left[offset:])), byte_swap(load_prefix(right[offset:]))
        if left_word != right_word:
            return -1 if left_word < right_word else 1
    return len(left) - len(right)
