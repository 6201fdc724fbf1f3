"""Hands a view's vectors to scripts."""

import numpy as np

from tamis.mapping.fields import DenseVectorField
from tamis.native import I64
from tamis.script.documents import FieldValues
from tamis.script.library.vectors import DenseVector
from tamis.view.view import View


def vector_values(view: View, field: DenseVectorField, docs: I64) -> FieldValues:
    """A vector's code counts the vectors before it in the view."""
    held, codes, count = [], np.full(len(docs), -1), 0
    for base, segment in zip(view.bases, view.segments, strict=True):
        if segment.vector_count(field.name):
            vectors = segment.vectors(field.name)
            places = np.flatnonzero((docs >= base) & (docs < base + segment.row_count))
            rows = docs[places] - base
            ordinals = vectors.rows.searchsorted(rows)
            codes[places] = np.where(vectors.rows.take(ordinals, mode="clip") == rows, count + ordinals, -1)
            held.append((count, vectors))
            count += len(vectors)
    has_vector = codes >= 0
    starts = None if has_vector.all() else np.append(0, np.cumsum(has_vector)).astype(np.int32)
    return FieldValues(starts, codes[has_vector], lambda some: DenseVector(field, held, some))
