"""The dialect that kernels are written in, and the cache of their machine code.

A kernel is a plain function whose annotations are its Numba signature:

    @entry_point
    def total(values: I32) -> int:
        result = 0
        for value in values:
            result += value
        return result

Inside a kernel:

- An array is an address and a length. It has `len`, iteration, `a[i]`, `a[i] = x` and `a[i:j]`. Indexes are never
  negative and slices are not clamped; `TAMIS_BOUNDS_CHECK=1` checks both.
- Integers read from arrays and structs are int64, apart from uint64 ones. One variable must not be assigned both
  kinds, as Numba would make it a float. Signed overflow is undefined: hash and shift masks in uint64.
- Nothing is allocated and nothing is reference-counted. Space comes from the caller or from a `Growable` field.
- There is no recursion and no `:=`, and arguments are positional.
"""

from tamis.native.annotations import (
    F32,
    F64,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bytes,
    Float32,
    Growable,
    Int32,
    UInt8,
    UInt32,
    UInt64,
)
from tamis.native.compiler import brief_entry_point, cache_directory, entry_point, inlined, kernel
from tamis.native.intrinsics import (
    add_atomically,
    byte_swap,
    copy,
    fill,
    float32,
    leading_zeros,
    load_u64,
    monotonic_nanos,
    popcount,
    prefetch,
    reinterpret,
    replace_atomically,
    reserve,
    signed,
    store_u64,
    trailing_zeros,
    unsigned,
)
from tamis.native.strings import PADDING, Strings, compare_bytes, hash_bytes, load_prefix, string_at
from tamis.native.structs import Array, Struct

__all__ = [
    "F32",
    "F64",
    "I32",
    "I64",
    "PADDING",
    "U8",
    "U16",
    "U32",
    "U64",
    "Array",
    "Bytes",
    "Float32",
    "Growable",
    "Int32",
    "Strings",
    "Struct",
    "UInt8",
    "UInt32",
    "UInt64",
    "add_atomically",
    "brief_entry_point",
    "byte_swap",
    "cache_directory",
    "compare_bytes",
    "copy",
    "entry_point",
    "fill",
    "float32",
    "hash_bytes",
    "inlined",
    "kernel",
    "leading_zeros",
    "load_prefix",
    "load_u64",
    "monotonic_nanos",
    "popcount",
    "prefetch",
    "reinterpret",
    "replace_atomically",
    "reserve",
    "signed",
    "store_u64",
    "string_at",
    "trailing_zeros",
    "unsigned",
]
