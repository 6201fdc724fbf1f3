"""Machine operations that Python has no word for. They can be called from kernels only."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tamis.native.annotations import I64, Bytes
from tamis.native.lowering import ADDRESS, WORD, SpanType, check_range, item_address, make_span, size_of, span_length
from tamis.native.lowering import store as store_item

ArrayT = TypeVar("ArrayT", bound=NDArray[Any])
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])
_BYTES = SpanType(types.uint8)
_WORDS = SpanType(types.int64)
_INT32 = cgutils.int32_t


def _lowered_by(definition: Callable[..., Any]) -> Callable[[FunctionT], FunctionT]:
    """Gives a typed and documented stub its machine code. `definition` maps argument types to signature and emitter."""
    return lambda _stub: intrinsic(definition)


def _conversion(result: Any) -> Callable[..., Any]:
    def define(_typing: Any, value: Any) -> Any:
        return result(result), lambda _context, _builder, _signature, arguments: arguments[0]

    return define


def _bit_operation(result: Any, emit: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def define(_typing: Any, word: Any) -> Any:
        return result(types.uint64), lambda _context, builder, _signature, arguments: emit(builder, arguments[0])

    return define


@_lowered_by(_conversion(types.uint64))
def unsigned(value: int) -> int:
    """The same bits as a uint64."""
    raise NotImplementedError


@_lowered_by(_conversion(types.int64))
def signed(value: int) -> int:
    """The same bits as an int64."""
    raise NotImplementedError


@_lowered_by(_conversion(types.float32))
def float32(value: float) -> float:
    raise NotImplementedError


@_lowered_by(_bit_operation(types.int64, lambda builder, word: builder.ctpop(word)))
def popcount(word: int) -> int:
    raise NotImplementedError


@_lowered_by(_bit_operation(types.int64, lambda builder, word: builder.cttz(word, cgutils.false_bit)))
def trailing_zeros(word: int) -> int:
    """64 for zero."""
    raise NotImplementedError


@_lowered_by(_bit_operation(types.int64, lambda builder, word: builder.ctlz(word, cgutils.false_bit)))
def leading_zeros(word: int) -> int:
    """64 for zero."""
    raise NotImplementedError


@_lowered_by(_bit_operation(types.uint64, lambda builder, word: builder.bswap(word)))
def byte_swap(word: int) -> int:
    raise NotImplementedError


def _word_pointer(context: Any, builder: Any, data: Any, offset: Any) -> Any:
    """Only the word's first byte is checked, since the other seven may be padding that lies outside a slice."""
    check_range(context, builder, data, offset, offset)
    return builder.bitcast(item_address(builder, _BYTES, data, offset), WORD.as_pointer())


def _define_load_u64(_typing: Any, data: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_word_pointer(context, builder, *arguments), align=1)

    return types.uint64(_BYTES, types.int64), emit


@_lowered_by(_define_load_u64)
def load_u64(data: Bytes, offset: int) -> int:
    """Eight bytes from any offset, little-endian, as a uint64."""
    raise NotImplementedError


def _define_store_u64(_typing: Any, data: Any, offset: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data, offset, word = arguments
        check_range(context, builder, data, offset, builder.add(offset, WORD(8)))
        builder.store(word, _word_pointer(context, builder, data, offset), align=1)

    return types.none(_BYTES, types.int64, types.uint64), emit


@_lowered_by(_define_store_u64)
def store_u64(data: Bytes, offset: int, word: int) -> None:
    raise NotImplementedError


def _define_prefetch(_typing: Any, array: Any, index: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        hint_type = ir.FunctionType(ir.VoidType(), [ADDRESS, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
        builder.call(hint, [item_address(builder, array, *arguments), _INT32(0), _INT32(3), _INT32(1)])

    return types.none(array, types.int64), emit


@_lowered_by(_define_prefetch)
def prefetch(array: NDArray[Any], index: int) -> None:
    """Starts to bring an item into the cache. The index may lie outside the array."""
    raise NotImplementedError


def _define_copy(_typing: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        count = span_length(builder, arguments[1])
        check_range(context, builder, arguments[0], WORD(0), count)
        addresses = [builder.extract_value(span, 0) for span in arguments]
        cgutils.raw_memmove(builder, *addresses, count, size_of(target.item))

    return types.none(target, target), emit


@_lowered_by(_define_copy)
def copy(target: ArrayT, source: ArrayT) -> None:
    """Copies all of `source` to the start of `target`. They may overlap."""
    raise NotImplementedError


def _define_fill(_typing: Any, array: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        span, item = arguments
        with cgutils.for_range(builder, span_length(builder, span)) as loop:
            store_item(context, builder, array.item, item_address(builder, array, span, loop.index), item, array.item)

    return types.none(array, array.item), emit


@_lowered_by(_define_fill)
def fill(array: NDArray[Any], value: float) -> None:
    raise NotImplementedError


def _define_reinterpret(_typing: Any, array: Any, item: Any) -> Any:
    result = SpanType(item.instance_type)

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        size = builder.mul(span_length(builder, arguments[0]), WORD(size_of(array.item)))
        length = builder.udiv(size, WORD(size_of(result.item)))
        return make_span(builder, builder.extract_value(arguments[0], 0), length)

    return result(array, item), emit


@_lowered_by(_define_reinterpret)
def reinterpret(array: NDArray[Any], item: type[np.generic]) -> NDArray[Any]:
    """The same memory as items of another type, like `array.view(item)`. It need not be aligned."""
    raise NotImplementedError


def _define_reserve(_typing: Any, array: Any, needed: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        span, needed = arguments
        result = cgutils.alloca_once_value(builder, span)
        with builder.if_then(builder.icmp_signed(">", needed, span_length(builder, span)), likely=False):
            doubled = builder.mul(span_length(builder, span), WORD(2))
            length = builder.select(builder.icmp_signed(">", doubled, needed), doubled, needed)
            reallocate = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(ADDRESS, [ADDRESS, WORD]), "PyMem_RawRealloc"
            )
            size = builder.mul(length, WORD(size_of(array.item)))
            address = builder.call(reallocate, [builder.extract_value(span, 0), size])
            with builder.if_then(cgutils.is_null(builder, address), likely=False):
                context.call_conv.return_user_exc(builder, MemoryError, ())
            builder.store(make_span(builder, address, length), result)
        return builder.load(result)

    return array(array, types.int64), emit


@_lowered_by(_define_reserve)
def reserve(array: ArrayT, needed: int) -> ArrayT:
    """Makes a `Growable` member at least `needed` items long: `owner.member = reserve(owner.member, needed)`.

    Old items are kept and new ones are not initialised. Slices and local copies of the old array become invalid.
    """
    raise NotImplementedError


# For kernels that work together on several threads


def _shared_item(context: Any, builder: Any, array: Any, index: Any) -> Any:
    check_range(context, builder, array, index, builder.add(index, WORD(1)))
    return builder.bitcast(item_address(builder, _WORDS, array, index), WORD.as_pointer())


def _define_add(_typing: Any, array: Any, index: Any, amount: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        *item, amount = arguments
        before = builder.atomic_rmw("add", _shared_item(context, builder, *item), amount, "monotonic")
        return builder.add(before, amount)

    return types.int64(_WORDS, types.int64, types.int64), emit


@_lowered_by(_define_add)
def add_atomically(array: I64, index: int, amount: int) -> int:
    """Returns the new value."""
    raise NotImplementedError


def _define_replace(_typing: Any, array: Any, index: Any, expected: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        *item, expected, value = arguments
        outcome = builder.cmpxchg(_shared_item(context, builder, *item), expected, value, "monotonic")
        return builder.extract_value(outcome, 1)

    return types.boolean(_WORDS, types.int64, types.int64, types.int64), emit


@_lowered_by(_define_replace)
def replace_atomically(array: I64, index: int, expected: int, value: int) -> bool:
    """False, and no change, if the item is not as expected."""
    raise NotImplementedError


def _define_clock(_typing: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        moment = cgutils.alloca_once(builder, ir.LiteralStructType([WORD, WORD]))
        read_type = ir.FunctionType(_INT32, [_INT32, moment.type])
        read = cgutils.get_or_insert_function(builder.module, read_type, "clock_gettime")
        builder.call(read, [_INT32(time.CLOCK_MONOTONIC), moment])
        seconds, nanos = cgutils.unpack_tuple(builder, builder.load(moment), 2)
        return builder.add(builder.mul(seconds, WORD(10**9)), nanos)

    return types.int64(), emit


@_lowered_by(_define_clock)
def monotonic_nanos() -> int:
    raise NotImplementedError
