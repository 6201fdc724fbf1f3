"""Elasticsearch's formulas, which turn each similarity of two vectors into a score that is never negative."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tamis.mapping.fields import DenseVectorField
from tamis.native import F32, I64
from tamis.segment.vectors import Metric, Vectors

_GREATEST_BYTE_PRODUCT = 128 * 128


def vector_scores(field: DenseVectorField, vectors: Vectors, query: F32, ordinals: I64) -> F32:
    if field.metric == Metric.L2_NORM:
        return _scores(field, vectors.squared_distances(query, ordinals))
    measure = vectors.cosines if field.metric == Metric.COSINE else vectors.products
    return _scores(field, measure(query, ordinals))


def score_of(field: DenseVectorField, similarity: float) -> float:
    """The similarity is a cosine, a dot product or a distance, as the field has it."""
    with np.errstate(over="ignore"):
        measure = np.array([similarity], np.float32)
        return float(_scores(field, measure**2 if field.metric == Metric.L2_NORM else measure)[0])


def _scores(field: DenseVectorField, measures: NDArray[Any]) -> F32:
    scores: F32
    if field.metric == Metric.L2_NORM:
        scores = 1 / (1 + measures)
    elif field.metric == Metric.MAX_INNER_PRODUCT:
        scores = np.where(measures < 0, 1 / (1 + abs(measures)), 1 + measures)
    elif field.metric == Metric.DOT_PRODUCT and field.holds_bytes:
        scores = 0.5 + measures / (2 * _GREATEST_BYTE_PRODUCT * (field.dims or 1))
    else:
        scores = np.maximum((1 + measures) / 2, 0)
    return scores
