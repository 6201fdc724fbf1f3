"""The values of `dense_vector` fields, and the functions that compare them with a query's vector."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from tamis.errors import IllegalArgumentError
from tamis.mapping.fields import DenseVectorField
from tamis.native import F32, I64
from tamis.script.classes import define, define_functions
from tamis.script.columns import Compound, settle
from tamis.script.documents import DocValues
from tamis.script.errors import illegal
from tamis.script.library.fields import current_doc
from tamis.script.members import checked_index
from tamis.script.values import JavaArray
from tamis.segment.vectors import Vectors

VECTORS_TO_COPY = 256  # at a time, so that they stay in the processor's cache


@dataclass(eq=False)
class DenseVector(Compound):
    """One document's vector or a column of them. To a script it is a `float[]` that cannot be changed."""

    field: DenseVectorField
    segments: list[tuple[int, Vectors]]  # each after the code of its first vector
    codes: Any

    def measure(self, function: Callable[[Vectors, I64], Any]) -> Any:
        results = np.empty(np.size(self.codes), np.float32)
        for places, vectors, ordinals in self._by_segment:
            results[places] = function(vectors, ordinals)
        return results if np.ndim(self.codes) else results[0]

    def element(self, index: Any) -> Any:
        place = checked_index(int(settle(index)), self.field.dims or 0, "ArrayIndexOutOfBoundsException")
        return self.measure(lambda vectors, ordinals: vectors.matrix[ordinals, place])

    def settled(self) -> JavaArray:
        settle(self.codes)
        [(_, vectors, ordinals)] = self._by_segment
        return JavaArray("float", vectors.matrix[ordinals[0]])

    @cached_property
    def _by_segment(self) -> list[tuple[I64, Vectors, I64]]:
        codes, parts = np.atleast_1d(self.codes), []
        for first, vectors in self.segments:
            if len(places := np.flatnonzero((codes >= first) & (codes < first + len(vectors)))):
                parts.append((places, vectors, codes[places] - first))
        return parts


def _vector(values: DocValues) -> DenseVector:
    if settle(values.size() == 0):
        raise illegal("A document doesn't have a value for a vector field! Check doc[<field>].size() first")
    vector = values.get()
    if not isinstance(vector, DenseVector):
        raise illegal("the field holds no vectors")
    return vector


def _magnitude(values: DocValues) -> Any:
    return _vector(values).measure(lambda vectors, ordinals: vectors.magnitudes[ordinals])


def _compare(comparison: Callable[[Vectors, F32, I64], Any], given: Any, source: Any) -> Any:
    """`source` is the field's name or, as Elasticsearch 7 had it, its values."""
    if not isinstance(source, DocValues | str):
        raise illegal("the second argument of a vector function must be the name of a field")
    vector = _vector(current_doc().get(source) if isinstance(source, str) else source)
    field = vector.field
    try:
        query = field.vector(settle(given), "query")
    except IllegalArgumentError as problem:
        raise illegal(problem.reason) from None
    if comparison is Vectors.cosines and not np.vdot(query, query):
        raise illegal("The [cosine] similarity does not support vectors with zero magnitude.")
    if comparison is _differing_bits and not field.holds_bytes:
        raise illegal("hamming distance is only supported for byte vectors")
    return vector.measure(lambda vectors, ordinals: comparison(vectors, query, ordinals))


def _distances(vectors: Vectors, query: F32, ordinals: I64) -> Any:
    return np.sqrt(vectors.squared_distances(query, ordinals))


def _summed(of_elements: Callable[[F32], Any], vectors: Vectors, ordinals: I64) -> Any:
    pieces = (ordinals[first : first + VECTORS_TO_COPY] for first in range(0, len(ordinals), VECTORS_TO_COPY))
    return np.concatenate([of_elements(vectors.matrix[piece]).sum(axis=1) for piece in pieces])


def _taxicab_distances(vectors: Vectors, query: F32, ordinals: I64) -> Any:
    return _summed(lambda matrix: abs(matrix - query), vectors, ordinals)


def _differing_bits(vectors: Vectors, query: F32, ordinals: I64) -> Any:
    def of_elements(matrix: F32) -> Any:
        return np.bitwise_count((matrix.astype(np.int8) ^ query.astype(np.int8)).view(np.uint8))

    return _summed(of_elements, vectors, ordinals)


define("float[]", {
    "columnar float get(int)": DenseVector.element,
    "columnar int size()": lambda vector: vector.field.dims,
    "columnar int getLength()": lambda vector: vector.field.dims,
}, extends="List", instances=(DenseVector,))  # fmt: skip
define("ScriptDocValues", {
    "columnar def getVectorValue()": _vector,
    "columnar float getMagnitude()": _magnitude,
})  # fmt: skip
define_functions("score", {
    "columnar double cosineSimilarity(def, def)": partial(_compare, Vectors.cosines),
    "columnar double dotProduct(def, def)": partial(_compare, Vectors.products),
    "columnar double l1norm(def, def)": partial(_compare, _taxicab_distances),
    "columnar double l2norm(def, def)": partial(_compare, _distances),
    "columnar int hamming(def, def)": partial(_compare, _differing_bits),
})  # fmt: skip
