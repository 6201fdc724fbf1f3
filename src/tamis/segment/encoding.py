"""Varints and bit-packed integers. A reader may load eight bytes past the end, which every section allows."""

from tamis.native import (
    I32,
    PADDING,
    U8,
    Bytes,
    Growable,
    Struct,
    copy,
    inlined,
    kernel,
    leading_zeros,
    load_u64,
    reserve,
    signed,
    store_u64,
    unsigned,
)

MAX_VARINT_BYTES = 10


class Output(Struct):
    data: Growable[U8]
    size: int


def written(output: Output) -> Bytes:
    return output.data[: output.size]


@inlined
def make_room(output: Output, count: int) -> None:
    output.data = reserve(output.data, output.size + count + PADDING)


@kernel
def skip_ahead(output: Output, count: int) -> int:
    """Leaves `count` bytes to be filled in later, and returns where they start."""
    make_room(output, count)
    output.size += count
    return output.size - count


@kernel
def put_bytes(output: Output, data: Bytes) -> None:
    start = skip_ahead(output, len(data))
    copy(output.data[start:], data)


@kernel
def put_varint(output: Output, value: int) -> None:
    make_room(output, MAX_VARINT_BYTES)
    data, size = output.data, output.size
    while value >= 128:
        data[size] = value | 128
        value >>= 7
        size += 1
    data[size] = value
    output.size = size + 1


@inlined
def read_varint(data: Bytes, offset: int) -> tuple[int, int]:
    """The value, and the offset after it."""
    value = data[offset] & 127
    shift = 7
    while data[offset] >= 128:
        offset += 1
        value |= (data[offset] & 127) << shift
        shift += 7
    return value, offset + 1


@inlined
def bits_needed(largest: int) -> int:
    return 64 - leading_zeros(largest)


@inlined
def packed_size(count: int, width: int) -> int:
    return (count * width + 7) >> 3


@kernel
def put_packed(output: Output, values: I32, base: int, width: int) -> None:
    """Writes each value less `base` in `width` bits, lowest bit first."""
    offset = skip_ahead(output, packed_size(len(values), width))
    data = output.data
    pending = pending_bits = 0
    for value in values:
        pending |= (value - base) << pending_bits
        store_u64(data, offset, pending)
        pending_bits += width
        offset += pending_bits >> 3
        pending >>= pending_bits & ~7
        pending_bits &= 7
    store_u64(data, offset, pending)


@inlined
def read_packed(data: Bytes, width: int, index: int) -> int:
    """The width is at most 56 bits, or exactly 64."""
    bit = index * width
    mask = -1 if width == 64 else (1 << width) - 1
    return signed(load_u64(data, bit >> 3) >> unsigned(bit & 7)) & mask


@inlined
def first_at_least(data: Bytes, width: int, start: int, end: int, target: int) -> int:
    """The first index from `start` whose packed value is at least `target`, or `end`. The values ascend."""
    count = end - start
    while count > 0:
        half = count >> 1
        is_below = read_packed(data, width, start + half) < target
        start = start + half + 1 if is_below else start
        count = count - half - 1 if is_below else half
    return start
