"""The `*_bucket` pipelines, which sum up one value of all the buckets of a sibling."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta

from tamis.aggs.base import Aggregation, MultiBucket, Path, Result, SiblingPipeline, Siblings, SingleBucket
from tamis.aggs.metrics.percentiles import DEFAULT_PERCENTS, percent_named
from tamis.aggs.metrics.stats import Columns, as_texts, extended_member, extended_results, stats_results, with_spread
from tamis.aggs.options import read_parameters
from tamis.aggs.pipelines.reading import GapOptions, Gaps, only_path
from tamis.aggs.values.shape import double_text, shape_for
from tamis.context import RequestContext
from tamis.errors import ValidationError
from tamis.native import F64

OptionsT = TypeVar("OptionsT", bound=GapOptions)


class ExtendedOptions(GapOptions, kw_only=True):
    sigma: Annotated[float, Meta(ge=0)] = 2.0


class PercentileOptions(GapOptions, kw_only=True):
    percents: tuple[Annotated[float, Meta(ge=0, le=100)], ...] = DEFAULT_PERCENTS
    keyed: bool = True


class AcrossBuckets(SiblingPipeline):
    """Its path may pass single buckets, and buckets that it names, on its way to the many."""

    def configure(self, body: dict[str, Any]) -> None:
        self.read_options(body, GapOptions)

    def read_options(self, body: dict[str, Any], kind: type[OptionsT]) -> OptionsT:
        options = read_parameters(self.type, body, kind)
        self.paths = [only_path(self.name, options.buckets_path)]
        self.shape, self._gaps = shape_for(options.format), Gaps(options.gap_policy)
        return options

    def check(self, ancestors: Sequence[Aggregation], siblings: Siblings) -> None:
        path, place = self.paths[0], 0
        while isinstance(node := siblings.by_name.get(path[place]), SingleBucket | MultiBucket) and path[place + 1 :]:
            if isinstance(node, MultiBucket) and not path[place + 1].startswith("'"):
                self._many, self._way, self._inside = node, path[: place + 1], path[place + 1 :]
                if self._inside[0] not in (*node.subs.by_name, "_count", "_key"):
                    raise ValidationError(f"No aggregation [{self._inside[0]}] found for path [{'>'.join(path)}]")
                return
            siblings, place = node.subs, min(place + 1 + isinstance(node, MultiBucket), len(path) - 1)
        raise ValidationError(
            "The first aggregation in buckets_path must be a multi-bucket aggregation for aggregation "
            f"[{self.name}], followed by a metric of its buckets, but found buckets path: {'>'.join(path)}"
        )

    def compute(self, bucket: Result, siblings: Siblings, context: RequestContext) -> Result:
        buckets = siblings.member(bucket, self._way)
        values = np.array([self._gaps.read(each, self._many.subs, self._inside) for each in buckets], np.float64)
        known = np.flatnonzero(~np.isnan(values))
        return self.result(values[known], [self._many.bucket_name(buckets[place]) for place in known.tolist()])

    def result(self, values: F64, names: list[str]) -> Result:
        raise NotImplementedError


class Total(AcrossBuckets):
    """`sum_bucket` or `avg_bucket`."""

    typed_name = "simple_value"

    def result(self, values: F64, names: list[str]) -> Result:
        return self.shape.metric(_columns(values)[self.type.removesuffix("_bucket")].item())


class Extreme(AcrossBuckets):
    """`min_bucket` or `max_bucket`."""

    typed_name = "bucket_metric_value"

    def result(self, values: F64, names: list[str]) -> Result:
        extreme = _columns(values)[self.type.removesuffix("_bucket")].item()
        return self.shape.metric(extreme) | {"keys": [names[place] for place in np.flatnonzero(values == extreme)]}


class StatsBucket(AcrossBuckets):
    def result(self, values: F64, names: list[str]) -> Result:
        return self.with_texts(stats_results(_columns(values))[0])

    def with_texts(self, result: Result) -> Result:
        return result | as_texts(result, self.shape) if self.shape.has_text and result["count"] else result


class ExtendedStatsBucket(StatsBucket):
    def configure(self, body: dict[str, Any]) -> None:
        self._sigma = self.read_options(body, ExtendedOptions).sigma

    def result(self, values: F64, names: list[str]) -> Result:
        columns = with_spread(_columns(values), self._sigma)
        return self.with_texts(extended_results(stats_results(columns), columns)[0])

    def member(self, result: Result, path: Path) -> Any:
        return extended_member(self, result, path)


class PercentilesBucket(AcrossBuckets):
    """Each is the value of the nearest rank."""

    def configure(self, body: dict[str, Any]) -> None:
        options = self.read_options(body, PercentileOptions)
        self._percents, self._is_keyed = options.percents, options.keyed

    def result(self, values: F64, names: list[str]) -> Result:
        ranks = (np.array(self._percents) / 100 * (len(values) - 1) + 0.5).astype(np.int64)
        found = np.sort(values)[ranks].tolist() if len(values) else [math.nan] * len(ranks)
        members = list(map(self.shape.metric, found, map(double_text, self._percents)))
        if self._is_keyed:
            return {"values": {key: value for member in members for key, value in member.items()}}
        pairs = zip(self._percents, members, strict=True)
        return {"values": [{"key": key, "value": member.pop(double_text(key))} | member for key, member in pairs]}

    def member(self, result: Result, path: Path) -> Any:
        percent, values = percent_named(self.name, self._percents, path), result["values"]
        return values[double_text(percent)] if self._is_keyed else values[self._percents.index(percent)]["value"]


def _columns(values: F64) -> Columns:
    total = np.array([math.fsum(values)])
    return {
        "count": np.array([len(values)]),
        "min": values.min(initial=math.inf, keepdims=True),
        "max": values.max(initial=-math.inf, keepdims=True),
        "avg": total / len(values),
        "sum": total,
        "sum_of_squares": (values * values).sum(keepdims=True),
    }
