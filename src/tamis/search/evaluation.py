"""The measures of `_rank_eval`: how well a ranking agrees with people's ratings."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from tamis.errors import IllegalArgumentError
from tamis.query.dsl.options import Parameters

Ratings = Sequence[int | None]  # of the hits, best first; None for one that was not rated
Rating = Annotated[int, Meta(ge=-100, le=100)]


class Metric(Parameters, kw_only=True):
    name: ClassVar[str]
    k: Annotated[int, Meta(ge=1)] = 10

    def measure(self, hits: Ratings, rated: Sequence[int]) -> tuple[float, dict[str, Any]]:
        """The score and its details. `rated` holds the ratings of all rated documents, found or not."""
        raise NotImplementedError


class BinaryMetric(Metric, kw_only=True):
    relevant_rating_threshold: Annotated[int, Meta(ge=0)] = 1

    def relevant(self, ratings: Ratings) -> list[bool]:
        return [rating is not None and rating >= self.relevant_rating_threshold for rating in ratings]


class Precision(BinaryMetric):
    name = "precision"
    ignore_unlabeled: bool = False

    def measure(self, hits: Ratings, rated: Sequence[int]) -> tuple[float, dict[str, Any]]:
        found, retrieved = sum(self.relevant(hits)), len(hits) - self.ignore_unlabeled * hits.count(None)
        return found / (retrieved or 1), {"relevant_docs_retrieved": found, "docs_retrieved": retrieved}


class Recall(BinaryMetric):
    name = "recall"

    def measure(self, hits: Ratings, rated: Sequence[int]) -> tuple[float, dict[str, Any]]:
        found, relevant = sum(self.relevant(hits)), sum(self.relevant(rated))
        return found / (relevant or 1), {"relevant_docs_retrieved": found, "relevant_docs": relevant}


class MeanReciprocalRank(BinaryMetric):
    name = "mean_reciprocal_rank"

    def measure(self, hits: Ratings, rated: Sequence[int]) -> tuple[float, dict[str, Any]]:
        relevant = self.relevant(hits)
        rank = relevant.index(True) + 1 if any(relevant) else -1
        return max(1 / rank, 0.0), {"first_relevant": rank}


class DiscountedCumulativeGain(Metric):
    name = "dcg"
    normalize: bool = False
    unknown_doc_rating: Rating | None = None

    def measure(self, hits: Ratings, rated: Sequence[int]) -> tuple[float, dict[str, Any]]:
        gain = _gain([self.unknown_doc_rating if rating is None else rating for rating in hits])
        ideal = _gain(sorted(rated, reverse=True)[: len(hits)]) if self.normalize else 0
        normalized = {"ideal_dcg": ideal, "normalized_dcg": gain / ideal} if ideal else {}
        score = normalized.get("normalized_dcg", 0.0) if self.normalize else gain
        return score, {"dcg": gain, **normalized, "unrated_docs": hits.count(None)}


class ExpectedReciprocalRank(Metric):
    """By Chapelle and others, 2009."""

    name = "expected_reciprocal_rank"
    maximum_relevance: Rating
    unknown_doc_rating: Rating | None = None

    def measure(self, hits: Ratings, rated: Sequence[int]) -> tuple[float, dict[str, Any]]:
        score, still_looking = 0.0, 1.0
        for rank, rating in enumerate((self.unknown_doc_rating if each is None else each for each in hits), 1):
            if rating is not None:
                if rating > self.maximum_relevance:
                    raise IllegalArgumentError(f"rating [{rating}] is above the [maximum_relevance]")
                satisfied = (2**rating - 1) / 2**self.maximum_relevance
                score += still_looking * satisfied / rank
                still_looking *= 1 - satisfied
        return score, {"unrated_docs": hits.count(None)}


def _gain(ratings: Ratings) -> float:
    return sum(((2**rating - 1) / math.log2(rank + 1) for rank, rating in enumerate(ratings, 1) if rating), 0.0)


METRICS = {
    metric.name: metric
    for metric in (Precision, Recall, MeanReciprocalRank, DiscountedCumulativeGain, ExpectedReciprocalRank)
}
