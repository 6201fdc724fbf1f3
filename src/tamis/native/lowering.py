"""Teaches Numba the two types that kernels share with Python: spans (arrays) and structs.

Numba's own arrays are seven words, wrap negative indexes and cannot be members of a record. A span is two words and
can, which makes kernels quicker to compile and to run, and lets one struct carry all that a kernel needs.
"""

# mypy: allow-subclassing-any, allow-untyped-decorators

import operator
import os
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.datamodel.registry import register_default
from numba.core.imputils import (
    RefType,
    iternext_impl,
    lower_builtin,
    lower_cast,
    lower_getattr_generic,
    lower_setattr_generic,
)
from numba.core.pythonapi import NativeValue, unbox
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global

BOUNDS_CHECK = os.environ.get("TAMIS_BOUNDS_CHECK") == "1"

WORD = ir.IntType(64)
ADDRESS = ir.IntType(8).as_pointer()
SPAN = ir.LiteralStructType([ADDRESS, WORD])
SPAN_BYTES = 16
_CONTIGUOUS_BUFFER = 8  # PyBUF_ND


class StructType(types.Type):
    """The address of a record. `members` gives each member's type and offset."""

    mutable = True

    def __init__(self, name: str, members: dict[str, tuple[Any, int]], size: int) -> None:
        self.members = members
        self.size = size
        super().__init__(name)


class SpanType(types.IterableType):
    mutable = True

    def __init__(self, item: Any) -> None:
        self.item = item
        super().__init__(f"Span[{item}]")

    @property
    def iterator_type(self) -> "SpanIteratorType":
        return SpanIteratorType(self)

    def can_convert_from(self, _typing: Any, other: Any) -> Any:
        is_constant_table = isinstance(other, types.Array) and (other.dtype, other.ndim) == (self.item, 1)
        return Conversion.safe if is_constant_table else None


class SpanIteratorType(types.SimpleIteratorType):
    def __init__(self, span: SpanType) -> None:
        self.span = span
        super().__init__(f"iter({span})", widened(span.item))


def size_of(stored: Any) -> int:
    if isinstance(stored, SpanType):
        return SPAN_BYTES
    if isinstance(stored, StructType):
        return stored.size
    return 1 if stored == types.boolean else int(stored.bitwidth) // 8


def widened(stored: Any) -> Any:
    """The type that a stored value is read as."""
    return types.int64 if isinstance(stored, types.Integer) and stored.bitwidth < 64 else stored


def accepts(typing: Any, target: Any, given: Any) -> bool:
    """Numba would silently truncate a float that is given for an integer."""
    if isinstance(target, types.Integer) and isinstance(given, types.Float):
        return False
    return typing.can_convert(types.unliteral(given), target) is not None


def load(context: Any, builder: Any, stored: Any, address: Any) -> Any:
    if isinstance(stored, StructType):
        return address
    pointer = builder.bitcast(address, context.get_data_type(stored).as_pointer())
    return context.cast(builder, context.unpack_value(builder, stored, pointer, 1), stored, widened(stored))


def store(context: Any, builder: Any, stored: Any, address: Any, value: Any, given: Any) -> None:
    if isinstance(stored, StructType):
        cgutils.raw_memmove(builder, address, value, WORD(stored.size), 1)
    else:
        pointer = builder.bitcast(address, context.get_data_type(stored).as_pointer())
        context.pack_value(builder, stored, context.cast(builder, value, given, stored), pointer, 1)


def make_span(builder: Any, address: Any, length: Any) -> Any:
    return builder.insert_value(builder.insert_value(SPAN(None), address, 0), length, 1)


def span_length(builder: Any, span: Any) -> Any:
    return builder.extract_value(span, 1)


def item_address(builder: Any, span_type: SpanType, span: Any, index: Any) -> Any:
    item = ir.ArrayType(ir.IntType(8), size_of(span_type.item))
    items = builder.bitcast(builder.extract_value(span, 0), item.as_pointer())
    return builder.bitcast(builder.gep(items, [index], inbounds=True), ADDRESS)


def check_range(context: Any, builder: Any, span: Any, start: Any, stop: Any) -> None:
    if BOUNDS_CHECK:
        past_end = builder.icmp_unsigned(">", stop, span_length(builder, span))
        with builder.if_then(builder.or_(builder.icmp_unsigned(">", start, stop), past_end), likely=False):
            where = f"out of bounds in {context.fndesc.qualname}"
            context.call_conv.return_user_exc(builder, IndexError, (where,))


@register_default(StructType)
class _StructModel(models.PrimitiveModel):
    def __init__(self, manager: Any, struct_type: StructType) -> None:
        super().__init__(manager, struct_type, ADDRESS)


@register_default(SpanType)
class _SpanModel(models.PrimitiveModel):
    def __init__(self, manager: Any, span_type: SpanType) -> None:
        super().__init__(manager, span_type, SPAN)


@register_default(SpanIteratorType)
class _SpanIteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: SpanIteratorType) -> None:
        super().__init__(manager, iterator, [("span", iterator.span), ("index", types.EphemeralPointer(types.int64))])


@infer_getattr
class _Members(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct_type: StructType, name: str) -> Any:
        return widened(struct_type.members[name][0]) if name in struct_type.members else None


@lower_getattr_generic(StructType)
def _get_member(context: Any, builder: Any, struct_type: StructType, address: Any, name: str) -> Any:
    stored, offset = struct_type.members[name]
    return load(context, builder, stored, builder.gep(address, [WORD(offset)], inbounds=True))


@lower_setattr_generic(StructType)
def _set_member(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    stored, offset = signature.args[0].members[name]
    address = builder.gep(arguments[0], [WORD(offset)], inbounds=True)
    store(context, builder, stored, address, arguments[1], signature.args[1])


@infer_global(len)
class _Length(AbstractTemplate):
    def generic(self, arguments: Any, _keywords: Any) -> Any:
        return types.int64(*arguments) if isinstance(arguments[0], SpanType) else None


@lower_builtin(len, SpanType)
def _length(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return span_length(builder, arguments[0])


@infer_global(operator.getitem)
class _GetItem(AbstractTemplate):
    def generic(self, arguments: Any, _keywords: Any) -> Any:
        span, index = arguments
        if isinstance(span, SpanType) and isinstance(index, types.Integer):
            return widened(span.item)(span, types.int64)
        if isinstance(span, SpanType) and isinstance(index, types.SliceType) and not index.has_step:
            return span(span, types.slice2_type)
        return None


@infer_global(operator.setitem)
class _SetItem(AbstractTemplate):
    def generic(self, arguments: Any, _keywords: Any) -> Any:
        span, index, value = arguments
        if isinstance(span, SpanType) and isinstance(index, types.Integer) and accepts(self.context, span.item, value):
            return types.none(span, types.int64, span.item)
        return None


def _checked_address(context: Any, builder: Any, span_type: SpanType, span: Any, index: Any) -> Any:
    check_range(context, builder, span, index, builder.add(index, WORD(1)))
    return item_address(builder, span_type, span, index)


@lower_builtin(operator.getitem, SpanType, types.Integer)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span_type = signature.args[0]
    return load(context, builder, span_type.item, _checked_address(context, builder, span_type, *arguments))


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span_type, (span, index, value) = signature.args[0], arguments
    address = _checked_address(context, builder, span_type, span, index)
    store(context, builder, span_type.item, address, value, span_type.item)
    return context.get_dummy_value()


@lower_builtin(operator.getitem, SpanType, types.SliceType)
def _get_slice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, bounds = arguments
    start, stop = builder.extract_value(bounds, 0), builder.extract_value(bounds, 1)
    is_open_ended = builder.icmp_signed("==", stop, WORD(types.int64.maxval))
    stop = builder.select(is_open_ended, span_length(builder, span), stop)
    check_range(context, builder, span, start, stop)
    return make_span(builder, item_address(builder, signature.args[0], span, start), builder.sub(stop, start))


@lower_builtin("getiter", SpanType)
def _iterate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.span = arguments[0]
    iterator.index = cgutils.alloca_once_value(builder, WORD(0))
    return iterator._getvalue()


@lower_builtin("iternext", SpanIteratorType)
@iternext_impl(RefType.BORROWED)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    span_type = signature.args[0].span
    iterator = context.make_helper(builder, signature.args[0], arguments[0])
    index = builder.load(iterator.index)
    has_item = builder.icmp_signed("<", index, span_length(builder, iterator.span))
    result.set_valid(has_item)
    with builder.if_then(has_item):
        result.yield_(load(context, builder, span_type.item, item_address(builder, span_type, iterator.span, index)))
        builder.store(builder.add(index, WORD(1), flags=["nsw"]), iterator.index)


@lower_cast(types.Array, SpanType)
def _span_of_table(context: Any, builder: Any, array_type: Any, _span_type: SpanType, value: Any) -> Any:
    array = context.make_array(array_type)(context, builder, value)
    return make_span(builder, builder.bitcast(array.data, ADDRESS), array.nitems)


def _unbox_buffer(python_object: Any, item_size: int, unboxing: Any) -> tuple[Any, Any, Any]:
    """The address and length of a contiguous buffer, and whether that failed. The caller's reference keeps it alive."""
    builder, python = unboxing.builder, unboxing.pyapi
    view = cgutils.alloca_once_value(builder, ir.ArrayType(WORD, 12)(None))  # a Py_buffer
    view_address = builder.bitcast(view, ADDRESS)
    get_buffer = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(cgutils.int32_t, [python.pyobj, ADDRESS, cgutils.int32_t]), "PyObject_GetBuffer"
    )
    release = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.VoidType(), [ADDRESS]), "PyBuffer_Release"
    )
    builder.call(get_buffer, [python_object, view_address, cgutils.int32_t(_CONTIGUOUS_BUFFER)])
    address, _, size, found_item_size = (builder.load(cgutils.gep_inbounds(builder, view, 0, i)) for i in range(4))
    builder.call(release, [view_address])
    failed = builder.icmp_signed("!=", found_item_size, WORD(item_size))
    with builder.if_then(failed, likely=False):
        python.err_set_string("PyExc_TypeError", f"a kernel needs a contiguous array of {item_size}-byte items")
    return builder.inttoptr(address, ADDRESS), builder.udiv(size, WORD(item_size)), failed


@unbox(SpanType)
def _unbox_span(span_type: SpanType, python_object: Any, unboxing: Any) -> Any:
    address, length, failed = _unbox_buffer(python_object, size_of(span_type.item), unboxing)
    return NativeValue(make_span(unboxing.builder, address, length), is_error=failed)


@unbox(StructType)
def _unbox_struct(_struct_type: StructType, python_object: Any, unboxing: Any) -> Any:
    address, _, failed = _unbox_buffer(python_object, 1, unboxing)
    return NativeValue(address, is_error=failed)
