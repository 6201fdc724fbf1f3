"""Radix sorts, of integers and of byte strings."""

from tamis.native import (
    I32,
    U64,
    Growable,
    Strings,
    Struct,
    UInt64,
    byte_swap,
    copy,
    fill,
    inlined,
    kernel,
    load_prefix,
    prefetch,
    reserve,
    signed,
    string_at,
    unsigned,
)

INSERTION_SORT_LIMIT = 48
STRING_LOOKAHEAD = 8
DIGIT_BITS = 8
DIGIT_VALUES = 1 << DIGIT_BITS
KEY_BYTES = 7  # of a string; the key's last byte tells how many bytes were left, up to 8


class Sorter(Struct):
    """`items` are sorted by the `keys` beside them. The rest is working space."""

    keys: Growable[U64]
    items: Growable[I32]
    spare_keys: Growable[U64]
    spare_items: Growable[I32]
    digit_starts: Growable[I32]
    unsorted_runs: Growable[I32]


@kernel
def prepare_sorter(sorter: Sorter, count: int) -> None:
    sorter.keys = reserve(sorter.keys, count)
    sorter.items = reserve(sorter.items, count)
    sorter.spare_keys = reserve(sorter.spare_keys, count)
    sorter.spare_items = reserve(sorter.spare_items, count)
    sorter.digit_starts = reserve(sorter.digit_starts, DIGIT_VALUES)


@kernel
def insertion_sort(keys: U64, items: I32) -> None:
    for end in range(1, len(keys)):
        key, item = keys[end], items[end]
        place = end
        while place > 0 and keys[place - 1] > key:
            keys[place], items[place] = keys[place - 1], items[place - 1]
            place -= 1
        keys[place], items[place] = key, item


@inlined
def digit_of(key: UInt64, shift: int) -> int:
    return signed(key >> unsigned(shift)) & (DIGIT_VALUES - 1)


@kernel
def sort_by_digit(starts: I32, keys: U64, items: I32, sorted_keys: U64, sorted_items: I32, shift: int) -> None:
    fill(starts, 0)
    for key in keys:
        starts[digit_of(key, shift)] += 1
    total = 0
    for digit in range(DIGIT_VALUES):
        starts[digit], total = total, total + starts[digit]
    for index in range(len(keys)):
        key = keys[index]
        place = starts[digit_of(key, shift)]
        starts[digit_of(key, shift)] = place + 1
        sorted_keys[place], sorted_items[place] = key, items[index]


@kernel
def sort_by_key(sorter: Sorter, start: int, end: int) -> None:
    """A stable sort of one range of the sorter's keys and items."""
    keys, items = sorter.keys[start:end], sorter.items[start:end]
    if len(keys) <= INSERTION_SORT_LIMIT:
        insertion_sort(keys, items)
        return
    varying_bits = unsigned(0)
    for key in keys:
        varying_bits |= key ^ keys[0]
    spare_keys, spare_items, passes = sorter.spare_keys[: len(keys)], sorter.spare_items[: len(keys)], 0
    for shift in range(0, 64, DIGIT_BITS):
        if digit_of(varying_bits, shift):
            sort_by_digit(sorter.digit_starts, keys, items, spare_keys, spare_items, shift)
            keys, items, spare_keys, spare_items = spare_keys, spare_items, keys, items
            passes += 1
    if passes % 2:
        copy(spare_keys, keys)
        copy(spare_items, items)


@kernel
def push_run(sorter: Sorter, stack_size: int, start: int, end: int, depth: int) -> int:
    sorter.unsorted_runs = runs = reserve(sorter.unsorted_runs, stack_size + 3)
    runs[stack_size], runs[stack_size + 1], runs[stack_size + 2] = start, end, depth
    return stack_size + 3


@inlined
def expect_strings(strings: Strings, indexes: I32) -> None:
    """For a walk through the strings at these indexes: starts to fetch an offset, and the bytes of an earlier one."""
    if len(indexes) > 2 * STRING_LOOKAHEAD:
        prefetch(strings.offsets, indexes[2 * STRING_LOOKAHEAD])
        prefetch(strings.data, strings.offsets[indexes[STRING_LOOKAHEAD]])


@kernel
def sort_strings(sorter: Sorter, strings: Strings, count: int) -> None:
    """Sorts the first `count` items, which index `strings`: by their first bytes, then each run of ties by the next."""
    keys, items = sorter.keys, sorter.items
    stack_size = push_run(sorter, 0, 0, count, 0)
    while stack_size:
        stack_size -= 3
        run = sorter.unsorted_runs[stack_size:]
        start, end, depth = run[0], run[1], run[2]
        for index in range(start, end):
            expect_strings(strings, items[index:count])
            rest = string_at(strings, items[index])[depth:]
            keys[index] = byte_swap(load_prefix(rest)) & ~unsigned(255) | unsigned(min(len(rest), KEY_BYTES + 1))
        sort_by_key(sorter, start, end)
        for index in range(start + 1, end + 1):
            if index == end or keys[index] != keys[start]:
                if index - start > 1 and digit_of(keys[start], 0) > KEY_BYTES:
                    stack_size = push_run(sorter, stack_size, start, index, depth + KEY_BYTES)
                start = index
