"""Byte strings as kernels see them."""

from collections.abc import Sequence, Sized
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from tamis.native.annotations import I64, Bytes, UInt64
from tamis.native.compiler import entry_point, inlined, kernel
from tamis.native.intrinsics import byte_swap, copy, load_u64, unsigned
from tamis.native.structs import Struct

PADDING = 8  # readable bytes that must follow any string, since kernels read a word at a time

_PADDING_BYTES = np.zeros(PADDING, np.uint8)
_MIXER = 0x9E3779B97F4A7C15  # above int64's range, so Numba takes it for a uint64


class Strings(Struct):
    """Byte strings in one buffer: string i is `data[offsets[i] : offsets[i + 1]]`, and `PADDING` follows the last."""

    data: Bytes
    offsets: I64

    @classmethod
    def of(cls, strings: Sequence[bytes]) -> Self:
        return cls(np.frombuffer(b"".join([*strings, bytes(PADDING)]), np.uint8), _offsets(strings))

    @classmethod
    def of_texts(cls, texts: Sequence[str]) -> Self:
        """In UTF-8."""
        joined = "".join([*texts, "\0" * PADDING])
        offsets = _offsets(texts if joined.isascii() else list(map(str.encode, texts)))
        return cls(np.frombuffer(joined.encode(), np.uint8), offsets)

    @classmethod
    def empty(cls, count: int) -> Self:
        return cls(_PADDING_BYTES, np.zeros(count + 1, np.int64))

    @staticmethod
    def joined(parts: Sequence["Strings"]) -> "Strings":
        if len(parts) == 1:
            return parts[0]
        data, offsets, size = [], [np.zeros(1, np.int64)], 0
        for part in parts:
            own = part.offsets
            first, end = own.item(0), own.item(-1)
            data.append(part.data[first:end])
            offsets.append(own[1:] + (size - first))
            size += end - first
        return Strings(np.concatenate([*data, _PADDING_BYTES]), np.concatenate(offsets))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def size(self) -> int:
        """Of all the strings together."""
        offsets = self.offsets
        return offsets.item(-1) - offsets.item(0)

    def at(self, index: int) -> bytes:
        offsets = self.offsets
        return self.data[offsets.item(index) : offsets.item(index + 1)].tobytes()

    def between(self, start: int, stop: int) -> "Strings":
        """Shares their buffer."""
        return Strings(self.data, self.offsets[start : stop + 1])

    def picked(self, indexes: I64) -> "Strings":
        offsets = np.append(0, np.diff(self.offsets)[indexes].cumsum())
        picked = Strings(np.empty(offsets[-1] + PADDING, np.uint8), offsets)
        _pick(self, indexes, picked)
        return picked

    def to_list(self) -> list[bytes]:
        first = self.offsets[0]
        data = self.data[first : self.offsets[-1]].tobytes()
        return [data[start:end] for start, end in pairwise((self.offsets - first).tolist())]


def _offsets(strings: Sequence[Sized]) -> I64:
    return np.fromiter(accumulate(map(len, strings), initial=0), np.int64, len(strings) + 1)


@inlined
def string_at(strings: Strings, index: int) -> Bytes:
    return strings.data[strings.offsets[index] : strings.offsets[index + 1]]


@entry_point
def _pick(strings: Strings, indexes: I64, picked: Strings) -> None:
    for place in range(len(indexes)):
        copy(string_at(picked, place), string_at(strings, indexes[place]))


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
