"""`matrix_stats`: the moments of some fields, and how they vary together, over the documents that have them all.

The means come first, and then the sums of deviations from them, which keep their digits where raw powers would not.
"""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from msgspec import field

from tamis.aggs.base import Metric, Result
from tamis.aggs.feed import Feed
from tamis.aggs.job import Job
from tamis.aggs.options import Parameters, read_parameters
from tamis.aggs.values.source import NUMERIC, Source, SourceOptions
from tamis.aggs.wire import on_shards
from tamis.errors import IllegalArgumentError, ParsingError
from tamis.hits.computed_criteria import combine
from tamis.hits.sort_clauses import MODES
from tamis.native import F64, I64
from tamis.query.dsl.options import read_choice

BYTES_PER_PAIR = 200  # of fields, in a result


class MatrixOptions(Parameters, kw_only=True):
    fields: str | tuple[str, ...] = ()
    missing: dict[str, Any] = field(default_factory=dict)
    mode: str = "avg"


class MatrixStats(Metric):
    value_names = ()

    def configure(self, body: dict[str, Any]) -> None:
        if "script" in body:
            raise ParsingError(f"Unexpected token in [{self.name}]. Multi-field aggregations do not support scripts.")
        options = read_parameters(self.type, body, MatrixOptions)
        given = [options.fields] if isinstance(options.fields, str) else options.fields
        if not given:
            raise IllegalArgumentError(f"[{self.type}] needs some [fields]")
        self._names, self._mode = (
            sorted(dict.fromkeys(given), key=_table_slot),
            read_choice("mode", options.mode, MODES),
        )
        for name in self._names:
            Source(self, SourceOptions(field=name, missing=options.missing.get(name)), NUMERIC)

    async def run(self, job: Job) -> list[Result]:
        job.context.reserve(job.owner_count * len(self._names) ** 2 * BYTES_PER_PAIR, "a matrix of statistics")
        totals = np.add.reduce(await job.ask(self.sums))
        counts, means = totals[:, 0], totals[:, 1:] / totals[:, :1].clip(1)
        products, powers = map(np.add.reduce, zip(*await job.ask(self.deviations, means), strict=True))
        with np.errstate(all="ignore"):
            return list(map(self._result, counts, means, products, powers))

    @on_shards
    def sums(self, feed: Feed) -> F64:
        """Each owner's count, and then each field's sum."""
        sums = feed.accumulators(width=1 + len(self._names))
        for owners, columns in self._complete_rows(feed):
            for place, numbers in enumerate((None, *columns)):
                sums[:, place] += np.bincount(owners, numbers, feed.owner_count)
        return sums

    @on_shards
    def deviations(self, feed: Feed, means: F64) -> tuple[F64, F64]:
        """The sums of their products, for each pair of fields, and of each field's third and fourth powers."""
        count, width = means.shape
        products = feed.accumulators(width=width * width).reshape(count, width, width)
        powers = feed.accumulators(width=2 * width).reshape(count, 2, width)
        for owners, columns in self._complete_rows(feed):
            offsets = [numbers - mean.take(owners) for numbers, mean in zip(columns, means.T, strict=True)]
            for first, second in combinations_with_replacement(range(width), 2):
                product = offsets[first] * offsets[second]
                products[:, first, second] += np.bincount(owners, product, count)
                products[:, second, first] = products[:, first, second]
                if first == second:
                    powers[:, 0, first] += np.bincount(owners, product * offsets[first], count)
                    powers[:, 1, first] += np.bincount(owners, product * product, count)
        return products, powers

    def _complete_rows(self, feed: Feed) -> Iterator[tuple[I64, list[F64]]]:
        for rows in feed:
            is_complete, columns = np.ones(len(rows), np.bool_), []
            for values in (source.on(feed) for source in self.sources):
                column = values.column(rows)
                is_complete &= column.counts > 0
                columns.append(combine(column, values.as_doubles(column.values), self._mode))
            yield rows.owners[is_complete], [numbers[is_complete] for numbers in columns]

    def _result(self, count: float, means: F64, products: F64, powers: F64) -> Result:
        if not count:
            return {"doc_count": 0}
        squares = products.diagonal()
        covariances, correlations = products / (count - 1), products / np.sqrt(np.outer(squares, squares))
        np.fill_diagonal(correlations, 1)
        skewness, kurtosis = math.sqrt(count) * powers[0] / squares**1.5, count * powers[1] / squares**2
        fields = [
            {
                "name": name,
                "count": int(count),
                "mean": _shown(means[place]),
                "variance": _shown(covariances[place, place]),
                "skewness": _shown(skewness[place]),
                "kurtosis": _shown(kurtosis[place]),
                "covariance": dict(zip(self._names, map(_shown, covariances[place]), strict=True)),
                "correlation": dict(zip(self._names, map(_shown, correlations[place]), strict=True)),
            }
            for place, name in enumerate(self._names)
        ]
        return {"doc_count": int(count), "fields": fields}


def _shown(number: float) -> float | str:
    return "NaN" if math.isnan(number) else float(number)


def _table_slot(name: str) -> int:
    """Elasticsearch lists the fields as a small Java hash table does, and programs read them by their place."""
    code = reduce(lambda code, character: (31 * code + ord(character)) % (1 << 32), name, 0)
    return (code ^ code >> 16) % 16
