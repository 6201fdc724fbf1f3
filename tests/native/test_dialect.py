import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.native import (
    I32,
    U8,
    Array,
    Float32,
    Growable,
    Int32,
    Strings,
    Struct,
    UInt64,
    compare_bytes,
    copy,
    entry_point,
    fill,
    hash_bytes,
    kernel,
    popcount,
    prefetch,
    reinterpret,
    reserve,
    string_at,
)
from tamis.native.compiler import EntryPoint
from tamis.native.lowering import BOUNDS_CHECK

SQUARES = np.arange(8, dtype=np.int32) ** 2
STEP = 1


class Item(Struct):
    number: Int32
    weight: Float32
    seen: bool


class Output(Struct):
    numbers: Growable[I32]
    size: int


class Job(Struct):
    items: Array[Item]
    output: Output


@kernel
def push(output: Output, number: int) -> None:
    output.numbers = reserve(output.numbers, output.size + 1)
    output.numbers[output.size] = number
    output.size += 1


@kernel
def tail(numbers: I32) -> I32:
    return numbers[1:]


@entry_point
def run(job: Job) -> tuple[int, float]:
    weight = 0.0
    for item in job.items:
        item.seen = True
        weight += item.weight
        push(job.output, item.number + tail(SQUARES)[1])
    return job.output.size, weight


@entry_point
def shuffle_bytes(data: U8) -> int:
    prefetch(data, 100)
    fill(data[:4], 255)
    copy(data[4:], data[3:6])
    return popcount(reinterpret(data, np.uint64)[0])


@entry_point
def compare_and_hash(strings: Strings) -> tuple[int, UInt64, UInt64]:
    left, right = string_at(strings, 0), string_at(strings, 1)
    return compare_bytes(left, right), hash_bytes(left), hash_bytes(right)


@kernel
def step(number: int) -> int:
    return number + STEP


def call_step(number: int) -> int:
    return step(number)


def test_structs_are_shared_with_kernels():
    job = Job(items=Item.table([Item(number, 0.5) for number in range(100)]))
    gc.collect()
    assert run(job) == (100, 50.0)
    assert job.output.numbers[: job.output.size].tolist() == list(range(4, 104))
    assert job.items["seen"].all()


def test_any_contiguous_buffer_is_an_array():
    data = bytearray(8)
    assert shuffle_bytes(data) == 40
    assert data == b"\xff" * 5 + bytes(3)


@pytest.mark.parametrize("wrong", [np.zeros(8, np.int32), np.zeros(16, np.uint8)[::2], None])
def test_an_unsuitable_array_is_refused(wrong):
    with pytest.raises(TypeError):
        shuffle_bytes(wrong)


@pytest.mark.skipif(not BOUNDS_CHECK, reason="needs TAMIS_BOUNDS_CHECK=1")
def test_bounds_checks_name_the_kernel():
    with pytest.raises(IndexError, match="shuffle_bytes"):
        shuffle_bytes(bytearray(3))


@settings(derandomize=True, deadline=None)
@given(st.binary(max_size=10), st.binary(max_size=12), st.binary(max_size=12))
def test_strings_compare_and_hash_by_content(prefix, left, right):
    strings = Strings.of([prefix + left, prefix + right])
    order, left_hash, right_hash = compare_and_hash(strings)
    assert np.sign(order) == (left > right) - (left < right)
    assert (left_hash == right_hash) == (left == right)
    assert strings.to_list() == [prefix + left, prefix + right]


def test_the_cache_key_covers_the_constants_of_inner_kernels(monkeypatch):
    before = EntryPoint(call_step).cache_path
    assert EntryPoint(call_step).cache_path == before
    monkeypatch.setitem(globals(), "STEP", 2)
    assert EntryPoint(call_step).cache_path != before
