"""`percentiles` and `percentile_ranks`."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tamis.aggs.base import Metric, Path, Result
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.metrics.hdr import Histogram, count_bins, histograms
from tamis.aggs.metrics.tdigest import Digest, Digests, digest, merge_digests
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.tally import Tally, merge_tallies
from tamis.aggs.values.shape import double_text
from tamis.aggs.values.source import NUMERIC, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError, MalformedContentError
from tamis.native import F64

DEFAULT_PERCENTS = 1.0, 5.0, 25.0, 50.0, 75.0, 95.0, 99.0
BYTES_PER_RESULT = 100
MOST_PLAIN_ANSWERS = 16  # for each bucket
MOST_PLAIN_COMPRESSION = 200  # the greater it is, the more values are sorted


class DigestOptions(Parameters):
    compression: float = 100.0
    execution_hint: Literal["default", "high_accuracy", "DEFAULT", "HIGH_ACCURACY"] = "default"

    @property
    def effective_compression(self) -> float:
        return max(self.compression, 10) * (1 if self.execution_hint.lower() == "default" else 2)


class HdrOptions(Parameters):
    number_of_significant_value_digits: int = 3


class SharedOptions(SourceOptions, kw_only=True):
    keyed: bool = True
    tdigest: DigestOptions | None = None
    hdr: HdrOptions | None = None


class PercentOptions(SharedOptions, kw_only=True):
    percents: tuple[float, ...] | float = DEFAULT_PERCENTS


class RankOptions(SharedOptions, kw_only=True):
    values: list[float] | float


class Distribution(Metric):
    """Answers the same questions about each owner's values."""

    value_names = None

    def share(self, options: SharedOptions, asked: Sequence[float] | float) -> None:
        self.source, self._keyed = Source(self, options, NUMERIC), options.keyed
        self.asked = sorted(asked) if isinstance(asked, Sequence) else [asked]
        if options.hdr and options.tdigest:
            raise MalformedContentError(f"[{self.type}] Only one percentiles method should be declared.")
        self._digits = options.hdr.number_of_significant_value_digits if options.hdr else None
        if self._digits is not None and not 0 <= self._digits <= 5:
            raise IllegalArgumentError("[numberOfSignificantValueDigits] must be between 0 and 5")
        tdigest = options.tdigest or DigestOptions()
        if not 0 <= tdigest.compression < math.inf:
            raise IllegalArgumentError(
                f"[compression] must be greater than or equal to 0. Found [{tdigest.compression}]"
            )
        self._compression = tdigest.effective_compression
        is_coarse = self._compression <= MOST_PLAIN_COMPRESSION and not options.hdr
        self.is_plain = is_coarse and len(self.asked) <= MOST_PLAIN_ANSWERS

    @property
    def typed_name(self) -> str:
        return f"{'tdigest' if self._digits is None else 'hdr'}_{self.type}"

    def answers(self, sketch: Digest | Histogram, asked: F64) -> F64:
        raise NotImplementedError

    @on_shards
    def digests(self, feed: Feed) -> Digests:
        return digest(feed, self.source.on(feed), self._compression)

    @on_shards
    def bins(self, feed: Feed, digits: int) -> Tally:
        return count_bins(feed, self.source.on(feed), digits)

    async def _answer_all(self, job: Job, asked: Sequence[float]) -> list[list[float]]:
        job.context.reserve(job.owner_count * len(asked) * BYTES_PER_RESULT, "percentiles")
        sketches: Sequence[Digest | Histogram]
        if self._digits is None:
            sketches = merge_digests(await job.ask(self.digests), self._compression).of_owners(job.owner_count)
        else:
            sketches = histograms(merge_tallies(await job.ask(self.bins, self._digits)), job.owner_count, self._digits)
        questions = np.array(asked, np.float64)
        return [self.answers(sketch, questions).tolist() for sketch in sketches]

    async def run(self, job: Job) -> list[Result]:
        names = list(map(double_text, self.asked))
        return [{"values": self._shown(names, answers)} for answers in await self._answer_all(job, self.asked)]

    def _shown(self, names: list[str], answers: list[float]) -> Any:
        if self._keyed and not self.source.shape.has_text:
            return dict(zip(names, answers, strict=True))
        texts = map(self.source.shape.text, answers)
        if not self._keyed:
            return [
                {"key": key, "value": answer} | ({} if text is None else {"value_as_string": text})
                for key, answer, text in zip(self.asked, answers, texts, strict=True)
            ]
        shown: Result = {}
        for name, answer, text in zip(names, answers, texts, strict=True):
            shown[name] = answer
            if text is not None:
                shown[f"{name}_as_string"] = text
        return shown

    async def sort_values(self, job: Job, path: Path) -> F64:
        return np.array(await self._answer_all(job, [percent_named(self.name, self.asked, path)])).ravel()

    def member(self, result: Result, path: Path) -> Any:
        key, values = percent_named(self.name, self.asked, path), result["values"]
        return values[double_text(key)] if self._keyed else values[self.asked.index(key)]["value"]


def percent_named(name: str, asked: Sequence[float], path: Path) -> float:
    """`load.99.9` has come apart at its last dot."""
    if not path and len(asked) == 1:
        return asked[0]
    if not path:
        raise IllegalArgumentError(
            "buckets_path must reference either a number value or a single value numeric metric aggregation, but "
            f"[{name}] contains multiple values. Please specify which to use."
        )
    given = ".".join(path)
    for key in asked:
        if given in (double_text(key), f"{key:.0f}" if key.is_integer() else None):
            return key
    raise IllegalArgumentError(f"[{name}] has no value named [{given}]")


class Percentiles(Distribution):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, PercentOptions)
        self.share(options, options.percents)
        if not self.asked:
            raise MalformedContentError(f"[percents] must not be empty: [{self.name}]")
        for place, percent in enumerate(self.asked):
            if not 0 <= percent <= 100:
                raise MalformedContentError(f"percent must be in [0,100], got [{percent}]: [{self.name}]")
            if place and percent == self.asked[place - 1]:
                raise MalformedContentError(f"percent [{percent}] has been specified twice: [{self.name}]")

    def answers(self, sketch: Digest | Histogram, asked: F64) -> F64:
        return sketch.quantiles(asked / 100)


class PercentileRanks(Distribution):
    def configure(self, body: dict[str, Any]) -> None:
        options = read_parameters(self.type, body, RankOptions)
        self.share(options, options.values)
        if not self.asked:
            raise MalformedContentError(f"[values] must not be an empty array: [{self.name}]")

    def answers(self, sketch: Digest | Histogram, asked: F64) -> F64:
        return sketch.ranks(asked) * 100
