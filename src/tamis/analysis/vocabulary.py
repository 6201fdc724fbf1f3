"""Numbers distinct byte strings in the order of their first appearance, with an open-addressing hash table."""

import secrets

import numpy as np

from tamis.native import (
    I32,
    I64,
    PADDING,
    U8,
    Array,
    Bytes,
    Growable,
    Int32,
    Strings,
    Struct,
    UInt32,
    UInt64,
    compare_bytes,
    copy,
    entry_point,
    inlined,
    kernel,
    load_prefix,
    load_u64,
    prefetch,
    reserve,
    signed,
    string_at,
    unsigned,
)

ABSENT = -1
LOOKAHEAD = 12  # how many strings before its lookup to `expect` one

_INLINE_LENGTH = 11  # a slot tells strings of up to this length apart by itself
_FIRST_CAPACITY = 64
_MIXER = 0x9E3779B97F4A7C15
_SEED = secrets.randbits(63)  # so that no text can be prepared to collide
_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


class _Slot(Struct):
    head: UInt64  # the first eight bytes
    tail: UInt32  # the length, and the last three bytes, in so far as `head` lacks them
    id: Int32


class Vocabulary(Struct):
    """Call `clear` before use. Strings that are looked up must be followed by `PADDING`."""

    seed: UInt64
    count: int
    capacity: int  # a power of two, at least twice `count`
    slots: Growable[Array[_Slot]]
    data: Growable[U8]
    offsets: Growable[I64]

    def __init__(self) -> None:
        super().__init__(_SEED)

    def strings(self) -> Strings:
        offsets = self.offsets[: self.count + 1].copy()
        return Strings(self.data[: offsets[-1] + PADDING].copy(), offsets)


def intern(strings: Strings) -> tuple[I32, Strings]:
    """Each string's id, and the distinct strings that the ids index."""
    vocabulary = Vocabulary()
    ids = np.empty(len(strings), np.int32)
    _intern_all(vocabulary, strings, ids)
    return ids, vocabulary.strings()


@entry_point
def _intern_all(vocabulary: Vocabulary, strings: Strings, ids: I32) -> None:
    clear(vocabulary)
    for index in range(len(ids)):
        if index + LOOKAHEAD < len(ids):
            expect(vocabulary, string_at(strings, index + LOOKAHEAD))
        ids[index] = add(vocabulary, string_at(strings, index))


@kernel
def clear(vocabulary: Vocabulary) -> None:
    vocabulary.count = 0
    vocabulary.data = reserve(vocabulary.data, PADDING)
    vocabulary.offsets = reserve(vocabulary.offsets, 1)
    vocabulary.offsets[0] = 0
    _rebuild(vocabulary, _FIRST_CAPACITY)


@inlined
def expect(vocabulary: Vocabulary, string: Bytes) -> None:
    """Starts to fetch the string's slot: waiting for memory is most of what a rare string costs."""
    prefetch(vocabulary.slots, _hash(vocabulary, string) & (vocabulary.capacity - 1))


@inlined
def find(vocabulary: Vocabulary, string: Bytes) -> int:
    """The string's id, or ABSENT."""
    return _slot_of(vocabulary, string).id


@kernel
def add(vocabulary: Vocabulary, string: Bytes) -> int:
    """The string's id, which is a new one if the string is."""
    slot = _slot_of(vocabulary, string)
    if slot.id != ABSENT:
        return slot.id
    string_id = vocabulary.count
    start = vocabulary.offsets[string_id]
    vocabulary.data = reserve(vocabulary.data, start + len(string) + PADDING)
    copy(vocabulary.data[start:], string)
    vocabulary.offsets = reserve(vocabulary.offsets, string_id + 2)
    vocabulary.offsets[string_id + 1] = start + len(string)
    vocabulary.count += 1
    _occupy(slot, string, string_id)
    if 2 * vocabulary.count > vocabulary.capacity:
        _rebuild(vocabulary, 2 * vocabulary.capacity)
    return string_id


@kernel
def _rebuild(vocabulary: Vocabulary, capacity: int) -> None:
    """Early strings tend to be the common ones. They go in first, and so are found at the first probe."""
    vocabulary.capacity = capacity
    vocabulary.slots = reserve(vocabulary.slots, capacity)
    for index in range(capacity):
        vocabulary.slots[index].id = ABSENT
    for string_id in range(vocabulary.count):
        if string_id + LOOKAHEAD < vocabulary.count:
            expect(vocabulary, _stored(vocabulary, string_id + LOOKAHEAD))
        string = _stored(vocabulary, string_id)
        _occupy(_slot_of(vocabulary, string), string, string_id)


@inlined
def _slot_of(vocabulary: Vocabulary, string: Bytes) -> _Slot:
    """The slot that holds the string, or the empty one that would."""
    head, tail = _ends(string)
    index = _hash(vocabulary, string)
    while True:
        index &= vocabulary.capacity - 1
        slot = vocabulary.slots[index]
        if slot.id == ABSENT:
            return slot
        looks_alike = slot.head == head and slot.tail == tail
        if looks_alike and (len(string) <= _INLINE_LENGTH or compare_bytes(_stored(vocabulary, slot.id), string) == 0):
            return slot
        index += 1


@inlined
def _hash(vocabulary: Vocabulary, string: Bytes) -> int:
    head, tail = _ends(string)
    state = _mix(vocabulary.seed, head)
    if len(string) > _INLINE_LENGTH:
        for offset in range(8, len(string), 8):
            state = _mix(state, load_prefix(string[offset:]))
    return signed(_mix(state, unsigned(tail)))


@inlined
def _ends(string: Bytes) -> tuple[UInt64, int]:
    """A slot's `head` and `tail`. The length of a word is too hard to predict to branch on it."""
    mask = _BYTE_MASKS[min(len(string), 8)]
    last_eight = load_u64(string, max(len(string) - 8, 0)) & mask
    return load_u64(string, 0) & mask, signed(last_eight >> unsigned(40)) << 8 | min(len(string), 0xFF)


@inlined
def _mix(state: UInt64, word: UInt64) -> UInt64:
    product = (state ^ word) * unsigned(_MIXER)
    return product ^ (product >> unsigned(32))


@inlined
def _occupy(slot: _Slot, string: Bytes, string_id: int) -> None:
    slot.head, slot.tail = _ends(string)
    slot.id = string_id


@inlined
def _stored(vocabulary: Vocabulary, string_id: int) -> Bytes:
    return vocabulary.data[vocabulary.offsets[string_id] : vocabulary.offsets[string_id + 1]]
