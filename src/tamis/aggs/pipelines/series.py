"""The pipelines that go along a histogram: `derivative`, `cumulative_sum`, `serial_diff` and `moving_fn`."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeVar

from tamis.aggs.base import Aggregation, MultiBucket, ParentPipeline, Result, Siblings
from tamis.aggs.options import read_parameters
from tamis.aggs.pipelines.reading import INSERT_ZEROS, GapOptions, Gaps, PathOptions, only_path
from tamis.aggs.rounding import average_millis
from tamis.aggs.scripts import runner
from tamis.aggs.values.shape import shape_for
from tamis.context import RequestContext
from tamis.errors import IllegalArgumentError, ParsingError, ValidationError
from tamis.script import contexts, parse_script

HISTOGRAMS = ("histogram", "date_histogram", "auto_date_histogram")

OptionsT = TypeVar("OptionsT", bound=PathOptions)


class DerivativeOptions(GapOptions, kw_only=True):
    unit: str | None = None


class SerialDiffOptions(GapOptions, kw_only=True):
    lag: int = 1


class MovingOptions(GapOptions, kw_only=True):
    window: int
    script: Any
    shift: int = 0


class SeriesPipeline(ParentPipeline):
    typed_name = "simple_value"

    def read_options(self, body: dict[str, Any], kind: type[OptionsT]) -> OptionsT:
        options = read_parameters(self.type, body, kind)
        self.paths = [only_path(self.name, options.buckets_path)]
        self.gaps = Gaps(options.gap_policy if isinstance(options, GapOptions) else INSERT_ZEROS)
        self.shape = shape_for(options.format)
        return options

    def check(self, ancestors: Sequence[Aggregation], siblings: Siblings) -> None:
        about = f"{self.type} aggregation [{self.name}]"
        if not ancestors or ancestors[-1].type not in HISTOGRAMS:
            raise ValidationError(
                f"{about} must have a histogram, date_histogram or auto_date_histogram as parent"
                + ("" if ancestors else " but doesn't have a parent")
            )
        if getattr(ancestors[-1], "min_doc_count", 0):
            raise ValidationError(f"parent histogram of {about} must have min_doc_count of 0")

    def known(self, buckets: list[Result], parent: MultiBucket) -> list[float | None]:
        return [self.gaps.read_known(bucket, parent.subs, self.paths[0]) for bucket in buckets]


class Derivative(SeriesPipeline):
    typed_name = "derivative"

    def configure(self, body: dict[str, Any]) -> None:
        unit = self.read_options(body, DerivativeOptions).unit
        self._unit = None if unit is None else average_millis(unit)

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        values = (self.gaps.read(bucket, parent.subs, self.paths[0]) for bucket in buckets)
        for (earlier, before), (bucket, value) in pairwise(zip(buckets, values, strict=True)):
            if before is not None and value is not None:
                bucket[self.name] = self.shape.metric(value - before)
                if self._unit:
                    units = (bucket["key"] - earlier["key"]) / self._unit
                    bucket[self.name] |= self.shape.metric((value - before) / units, "normalized_value")
        return buckets


class CumulativeSum(SeriesPipeline):
    def configure(self, body: dict[str, Any]) -> None:
        self.read_options(body, PathOptions)

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        total = 0.0
        for bucket, value in zip(buckets, self.known(buckets, parent), strict=True):
            total += value or 0
            bucket[self.name] = self.shape.metric(total)
        return buckets


class SerialDiff(SeriesPipeline):
    def configure(self, body: dict[str, Any]) -> None:
        self._lag = self.read_options(body, SerialDiffOptions).lag
        if self._lag <= 0:
            raise ParsingError(
                f"Lag must be a positive, non-zero integer.  Value supplied was {self._lag} in [{self.name}]: [lag]."
            )

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        values = self.known(buckets, parent)
        for bucket, value, before in zip(buckets[self._lag :], values[self._lag :], values, strict=False):
            if value is not None and before is not None:
                bucket[self.name] = self.shape.metric(value - before)
        return buckets


class MovingFunction(SeriesPipeline):
    """Its window holds the values before a bucket's own, not counting skipped gaps, and `shift` moves it on."""

    def configure(self, body: dict[str, Any]) -> None:
        options = self.read_options(body, MovingOptions)
        if options.window <= 0:
            raise IllegalArgumentError("[window] must be a positive, non-zero integer.")
        self._window, self._shift, self._script = options.window, options.shift, parse_script(options.script)

    def apply(self, buckets: list[Result], parent: MultiBucket, context: RequestContext) -> list[Result]:
        run = runner(self._script, contexts.MOVING_FUNCTION, context)
        known = [pair for pair in zip(buckets, self.known(buckets, parent), strict=True) if pair[1] is not None]
        values = [value for _, value in known]
        for end, (bucket, _) in enumerate(known, self._shift):
            window = values[max(end - self._window, 0) : max(end, 0)]
            bucket[self.name] = self.shape.metric(float(run({}, values=window)))
        return buckets
