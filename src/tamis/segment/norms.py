"""A field's length in each row, in one byte, by Lucene's encoding: exact up to 39, then to four significant bits."""

import numpy as np

from tamis.native import inlined
from tamis.segment.encoding import bits_needed

EXACT_LENGTHS = 24
NORM_WITHOUT_NORMS = 1  # Lucene scores a field that has no norms as one term long


def _decode(norm: int) -> int:
    if norm < EXACT_LENGTHS:
        return norm
    exponent, mantissa = divmod(norm - EXACT_LENGTHS, 8)
    return EXACT_LENGTHS + ((mantissa | 8) << (exponent - 1) if exponent else mantissa)


LENGTH_OF_NORM = np.array([_decode(norm) for norm in range(256)], np.float32)


@inlined
def encode_norm(length: int) -> int:
    excess = length - EXACT_LENGTHS
    if excess < 8:
        return length
    shift = bits_needed(excess) - 4
    return EXACT_LENGTHS + ((excess >> shift) & 7 | (shift + 1) << 3)
