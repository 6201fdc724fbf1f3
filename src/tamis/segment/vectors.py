"""One field's vectors in one segment, and their exact distances from a query.

A vector's *ordinal* is its place among those of the segment, which are in the order of their rows.
"""

import math
from enum import StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from tamis import cores
from tamis.native import F32, I64

ELEMENTS_PER_PART = 1 << 18  # of a scan, which free cores share


class Metric(StrEnum):
    COSINE = "cosine"
    DOT_PRODUCT = "dot_product"
    L2_NORM = "l2_norm"
    MAX_INNER_PRODUCT = "max_inner_product"


def load_faiss() -> Any:
    """Call on the thread that uses it. Our pools share out the cores, so it must start no threads of its own."""
    import faiss  # only those who have vectors pay for it

    faiss.omp_set_num_threads(1)
    return faiss


class Vectors:
    def __init__(self, matrix: F32, rows: I64) -> None:
        self.matrix = matrix
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def magnitudes(self) -> F32:
        lengths: F32 = np.sqrt(np.vecdot(self.matrix, self.matrix))
        return lengths

    def ordinals_of(self, rows: I64) -> I64:
        """Each of the rows must have a vector."""
        is_dense = not len(self) or self.rows[-1] == len(self) - 1
        return rows if is_dense else self.rows.searchsorted(rows)

    def products(self, query: F32, ordinals: I64) -> F32:
        return self._measure("fvec_inner_products_by_idx", query, ordinals)

    def squared_distances(self, query: F32, ordinals: I64) -> F32:
        return self._measure("fvec_L2sqr_by_idx", query, ordinals)

    def cosines(self, query: F32, ordinals: I64) -> F32:
        cosines: F32 = self.products(query / math.sqrt(query.dot(query)), ordinals) / self.magnitudes[ordinals]
        return cosines

    def _measure(self, function: str, query: F32, ordinals: I64) -> F32:
        """Unlike NumPy, faiss reads the vectors where they lie. It checks no bounds."""
        assert query.shape == self.matrix.shape[1:]
        results, step = np.empty(len(ordinals), np.float32), ELEMENTS_PER_PART // len(query)

        def measure_part(first: int) -> None:
            faiss, own = load_faiss(), ordinals[first : first + step]
            addresses = map(faiss.swig_ptr, (results[first:], query, self.matrix, own))
            getattr(faiss, function)(*addresses, len(query), 1, len(own))

        cores.each(measure_part, range(0, len(ordinals), step))
        return results
