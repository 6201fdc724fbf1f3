"""For kernels that work together on several threads."""

import time
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from tamis.native.annotations import I64
from tamis.native.intrinsics import _lowered_by
from tamis.native.lowering import WORD, SpanType, check_range, item_address

_WORDS = SpanType(types.int64)


def _item_pointer(context: Any, builder: Any, array: Any, index: Any) -> Any:
    check_range(context, builder, array, index, builder.add(index, WORD(1)))
    return builder.bitcast(item_address(builder, _WORDS, array, index), WORD.as_pointer())


def _define_add(_typing: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        *item, amount = arguments
        before = builder.atomic_rmw("add", _item_pointer(context, builder, *item), amount, "monotonic")
        return builder.add(before, amount)

    return types.int64(_WORDS, types.int64, types.int64), emit


@_lowered_by(_define_add)
def add_atomically(array: I64, index: int, amount: int) -> int:
    """Returns the new value."""
    raise NotImplementedError


def _define_replace(_typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        *item, expected, value = arguments
        outcome = builder.cmpxchg(_item_pointer(context, builder, *item), expected, value, "monotonic")
        return builder.extract_value(outcome, 1)

    return types.boolean(_WORDS, types.int64, types.int64, types.int64), emit


@_lowered_by(_define_replace)
def replace_atomically(array: I64, index: int, expected: int, value: int) -> bool:
    """False, and no change, if the item is not as expected."""
    raise NotImplementedError


def _define_clock(_typing: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        moment = cgutils.alloca_once(builder, ir.LiteralStructType([WORD, WORD]))
        read_type = ir.FunctionType(cgutils.int32_t, [cgutils.int32_t, moment.type])
        read = cgutils.get_or_insert_function(builder.module, read_type, "clock_gettime")
        builder.call(read, [cgutils.int32_t(time.CLOCK_MONOTONIC), moment])
        seconds, nanos = cgutils.unpack_tuple(builder, builder.load(moment), 2)
        return builder.add(builder.mul(seconds, WORD(10**9)), nanos)

    return types.int64(), emit


@_lowered_by(_define_clock)
def monotonic_nanos() -> int:
    raise NotImplementedError
