"""BM25, in float32 and in Lucene's order of operations, so that scores agree to the last bit."""

import math

import numpy as np

from tamis.native import F32, Float32, UInt64, float32, inlined, kernel, signed, unsigned
from tamis.segment.norms import LENGTH_OF_NORM
from tamis.segment.postings import GREATEST_FREQUENCY_OF_CLASS, NO_IMPACT, NO_IMPACTS


def inverse_norms(k1: float, b: float, average_length: float) -> F32:
    k1_32, b_32, one = np.float32(k1), np.float32(b), np.float32(1)
    with np.errstate(divide="ignore"):
        return one / (k1_32 * ((one - b_32) + b_32 * LENGTH_OF_NORM / np.float32(average_length)))


@inlined
def idf(doc_freq: int, doc_count: int) -> Float32:
    return float32(math.log(1.0 + (doc_count - doc_freq + 0.5) / (doc_freq + 0.5)))


@inlined
def weight_of(boost: Float32, k1: Float32, term_idf: Float32) -> Float32:
    return boost * (float32(1) + k1) * term_idf


@inlined
def bm25(weight: Float32, frequency: Float32, inverse_norm: Float32) -> Float32:
    return weight - weight / (float32(1) + frequency * inverse_norm)


@inlined
def least_norm_of(impacts: UInt64, frequency_class: int) -> int:
    return signed(impacts >> unsigned(8 * frequency_class)) & 255


@kernel
def best_score(weight: Float32, impacts: UInt64, inverse_norm_of: F32) -> Float32:
    """No posting that the impacts describe scores more."""
    best, frequency_class = float32(0), 0
    while impacts != NO_IMPACTS:
        norm = least_norm_of(impacts, 0)
        strength = GREATEST_FREQUENCY_OF_CLASS[frequency_class] * inverse_norm_of[norm]
        best = strength if norm != NO_IMPACT and strength > best else best
        impacts, frequency_class = impacts >> unsigned(8) | NO_IMPACTS << unsigned(56), frequency_class + 1
    return bm25(weight, best, float32(1))
