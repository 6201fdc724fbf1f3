"""The annotations of kernels and structs, which mypy and Numba both read."""

import types as python_types
from typing import Annotated, Any, TypeAlias, TypeVar, get_args, get_origin

import numpy as np
from numba.core import types
from numba.np.numpy_support import from_dtype
from numpy.typing import NDArray

from tamis.native.lowering import SpanType

U8: TypeAlias = NDArray[np.uint8]
U16: TypeAlias = NDArray[np.uint16]
U32: TypeAlias = NDArray[np.uint32]
U64: TypeAlias = NDArray[np.uint64]
I32: TypeAlias = NDArray[np.int32]
I64: TypeAlias = NDArray[np.int64]
F32: TypeAlias = NDArray[np.float32]
F64: TypeAlias = NDArray[np.float64]
Bytes: TypeAlias = NDArray[np.uint8]  # says that the kernel only reads it

UInt8: TypeAlias = Annotated[int, np.uint8]
Int32: TypeAlias = Annotated[int, np.int32]
UInt32: TypeAlias = Annotated[int, np.uint32]
UInt64: TypeAlias = Annotated[int, np.uint64]
Float32: TypeAlias = Annotated[float, np.float32]

GROWABLE = "growable"
ArrayT = TypeVar("ArrayT")
# An array field that starts empty, is enlarged by `reserve`, and is freed with its struct.
Growable: TypeAlias = Annotated[ArrayT, GROWABLE]

_PLAIN = {int: types.int64, float: types.float64, bool: types.boolean, python_types.NoneType: types.none}
_ARRAYS = {NDArray[item]: item for item in (*(np.dtype(code).type for code in "bBhHiIfd"), np.int64, np.uint64)}  # type: ignore[valid-type]


def is_growable(annotation: Any) -> bool:
    return get_origin(annotation) is Annotated and get_args(annotation)[1] == GROWABLE


def numba_type(annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in _PLAIN:
        return _PLAIN[annotation]
    if annotation in _ARRAYS:
        return SpanType(from_dtype(np.dtype(_ARRAYS[annotation])))
    if is_growable(annotation):
        return numba_type(arguments[0])
    if origin is Annotated:
        return from_dtype(np.dtype(arguments[1]))
    if origin is tuple:
        return types.Tuple([numba_type(argument) for argument in arguments])
    if origin is not None and issubclass(origin, np.ndarray):
        return SpanType(arguments[0].numba_type)
    return annotation.numba_type
