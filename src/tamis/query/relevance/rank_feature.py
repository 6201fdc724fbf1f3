"""The `rank_feature` query, in the float32 arithmetic of Lucene's FeatureField."""

import numpy as np

from tamis.mapping.fields.features import VALUE_MASK, feature_values
from tamis.native import F32, I64
from tamis.query.matches import Matches
from tamis.query.searcher import Searcher
from tamis.query.tree import Bool, Deferred, Demand, NumberRange, Precomputed, Query

MAX_CACHED_PIVOTS = 1000


class RankFeature(Deferred):
    field: str
    code: int  # of the feature, among those of the field
    function: str  # linear, log, saturation or sigmoid
    constant: float | None = None  # the scaling factor or the pivot; by default about the values' geometric mean
    exponent: float = 1.0

    @property
    def _has_feature(self) -> Query:
        return NumberRange(self.field, self.code, self.code | VALUE_MASK)

    def resolve(self, searcher: Searcher, demand: Demand) -> Query:
        if not demand.is_scored:
            return self._has_feature
        needs_pivot = self.constant is None and self.function == "saturation"
        constant = np.float32(self._typical_value(searcher) if needs_pivot else self.constant or 0)

        def score(batch: Matches) -> Matches:
            values = feature_values(self._encoded(searcher, batch.docs))
            return Matches(batch.docs, (np.float32(demand.boost) * self._curve(values, constant)).astype(np.float32))

        return Precomputed(*searcher.collect(Bool(filter=[self._has_feature, *demand.within]), False, score))

    def _curve(self, values: F32, constant: np.float32) -> np.typing.NDArray[np.floating]:
        if self.function == "log":
            return np.log((constant + values).astype(np.float64))
        if self.function == "saturation":
            return 1 - constant / (values + constant)
        if self.function == "sigmoid":
            with np.errstate(over="ignore"):
                return 1 - 1 / (1 + (values / np.float64(constant)) ** np.float32(self.exponent))
        return values

    def _encoded(self, searcher: Searcher, docs: I64) -> I64:
        column = searcher.view.column(self.field, docs)
        own = np.where(column.values & ~VALUE_MASK == self.code, column.values & VALUE_MASK, 0)
        return column.reduce(np.maximum, own, 0)

    def _typical_value(self, searcher: Searcher) -> float:
        known: dict[tuple[str, int], float] = searcher.view.derived.setdefault(RankFeature, {})
        if (typical := known.get((self.field, self.code))) is None:
            encoded = self._encoded(searcher, searcher.collect(self._has_feature, needs_scores=False).docs)
            typical = feature_values(np.array([int(np.float32(encoded.mean()))])).item() if len(encoded) else 1.0
            if len(known) < MAX_CACHED_PIVOTS and not searcher.context.stop_flag[0]:
                known[self.field, self.code] = typical
        return typical
